"""A rejection can be taken back: the work returns to the queue, and only the person applies it."""

import random
from contextlib import suppress

import pytest

from proxy.change.deciders import Decider
from proxy.change.intents import Append, Delete, Edit, Move
from proxy.change.text.replacement import Replacement
from proxy.gate import decisions
from proxy.history import undo_rejection
from proxy.plan.summary import OUTSIDE
from proxy.queue import task_status
from proxy.review.partial_approval import Omission
from proxy.review.pending_change import load_review
from proxy.util.errors import Refusal
from tests.faults.scenarios import command, propose
from tests.proxy.hooks.test_write_hooks import Host
from tests.proxy.store.test_pruning import let_pass, sql
from tests.support.desk import Desk, write
from tests.support.servers import Toy
from tests.support.stepped_run import stepped
from tests.support.world import numbered, snapshot

ALLOW = '[[rule]]\naction = "allow"\npaths = ["**"]\nmarked = true\n'
DENY = '[[rule]]\naction = "deny"\npaths = ["a"]\nkinds = ["write"]\n'


def run(*arguments, status=0):
    done = command(*map(str, arguments))
    assert done.exit_code == status, done.output
    return done


def states(world):
    return [entry.state for entry in world.gate.changes.newest_first()][::-1]


def replacing(path, old, new):
    return Edit(path, (Replacement(old, new),))


def test_a_held_call_returns_and_its_agent_hears_of_each_step_once(world):
    agent = world.serve()
    number, sent = world.held(agent, "write_file", path="a", content="a day's work\n")
    world.cli("reject", number, "--reason", "oops")
    assert "rejected" in sent.reply().refusal
    done = world.cli("undo", number)
    assert done.stdout == "Put back #1 new a\n"
    assert f"In {world.root}, by tester (task 1), rejected 2" in done.stderr
    assert snapshot(world.root) == {}
    assert "put back" in world.cli("pending").stdout

    def take_messages():
        return str(agent.call("list_directory", path=".").result)

    assert "and not yet on disk: the person wants to review it again" in take_messages()
    (world.root / "a").write_text("mine\n")
    load_review(world.gate, [number])  # To be planned again is no news.
    (world.root / "a").unlink()
    load_review(world.gate, [number])
    assert "Change 1" not in take_messages()
    world.approve(number)
    assert world.read("a") == b"a day's work\n"
    assert "was approved and is on disk" in take_messages()
    assert "Change 1" not in take_messages()
    assert "(oops), and put back by" in world.json("log")[0]["reason"]


def test_a_hooked_write_returns_as_one_that_writegate_writes(world):
    host, path = Host(world, "claude-code"), world.outside / "far"
    entry, hook = host.held("Write", path, content="kept\n")
    world.cli("reject", entry.id)
    host.denies(hook)
    path.write_text("mine\n")
    world.cli("undo", entry.id)
    (waiting,) = world.json("pending")  # It is not withdrawn, though its hook has ended.
    assert str(OUTSIDE) in waiting["warnings"] and waiting["conflict"]
    path.unlink()
    load_review(world.gate, [entry.id])
    world.approve(entry.id)
    assert path.read_text() == "kept\n"
    other, hook = host.held("Write", "b", content="b\n")
    world.cli("reject", other.id)
    assert "Change 1 (write" in host.denies(hook)


def test_a_hook_that_missed_the_rejection_does_not_let_its_host_write(world):
    host = Host(world, "claude-code")
    entry, hook = host.held("Write", "a", content="a\n")
    with world.gate.exclusive(), world.gate.db.transaction():
        decisions.reject(world.gate, [entry.id], "test")
        undo_rejection.put_back(world.gate, [entry.id], "test")
    assert "is back in the queue" in host.denies(hook)
    assert states(world) == ["pending"]


def test_a_wrapped_servers_write_returns_and_its_other_calls_cannot(world):
    toy = Toy(world)
    agent = world.serve(*toy.command)
    path = str(world.root / "a")
    for tool, arguments in (("write_file", {"path": path, "content": "a\n"}), ("act", {})):
        number, sent = world.held(agent, tool, **arguments)
        run("reject", number)
        assert sent.reply().refusal
    assert "the agent has to make it again" in run("undo", 2, status=1).stderr
    run("undo", 1)
    assert agent.close() == 0
    run("approve", 1)
    assert (world.read("a"), toy.got()) == (b"a\n", [])


def test_a_patch_returns(world):
    world.write({"a": "old\n"})
    world.cli("propose", "-", input="--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n", cwd=world.root)
    run("reject", 1)
    assert "-old\n+new\n" in run("undo", 1, "--dry-run").stdout
    assert states(world) == ["rejected"]
    run("undo", 1)
    run("approve", 1)
    assert world.read("a") == b"new\n"
    assert [standing.finished for standing in task_status.task_statuses(world.gate)] == [True]


def test_a_set_returns_whole_by_any_of_its_ids_and_the_agent_reads_it_again(world):
    desk = Desk(world, stage=True)
    for intent in (write("old"), write("a", "one"), replacing("a", "one", "two"), Move("a", "b")):
        desk.propose(intent)
    run("reject", 1)
    run("reject", "--all")
    assert not desk.session.scope().files.stat(str(world.root / "b"))
    desk.session.take_messages()
    run("undo", 3)
    assert states(world) == ["rejected", "pending", "pending", "pending"]
    assert desk.session.scope().files.stat(str(world.root / "b"))
    assert desk.session.take_messages().count("are back in the queue") == 1
    run("approve", "--all")
    assert desk.files == {"b": "two"}


def test_what_was_withdrawn_because_it_built_on_the_change_returns_too(world):
    intents = [write("a", "one"), replacing("a", "one", "two"), write("b"), Delete("b")]
    propose(world, intents, stage=True)
    run("reject", 1, 3)
    assert states(world) == ["rejected", "withdrawn"] * 2
    run("undo", 2)
    run("approve", "--all")
    assert Desk(world).files == {"a": "two"}


def test_what_a_client_cancelled_does_not_return(world):
    decisions.withdraw(world.gate, *propose(world, [write("a")]), "The client cancelled the call.")
    assert "is withdrawn" in run("undo", 1, status=1).stderr


def test_a_change_whose_base_was_rejected_later_names_it(world):
    propose(world, [write("a", "one"), replacing("a", "one", "two")], stage=True)
    run("reject", 2)
    run("reject", 1)
    assert "It may need change 1" in run("undo", 2, status=1).stderr
    run("undo", 1, 2)
    assert states(world) == ["pending", "pending"]


def test_work_that_was_staged_afterwards_is_never_lost_to_it(world):
    world.write({"a": numbered(20)})
    desk = Desk(world, stage=True)
    desk.propose(replacing("a", "line 2\n", "first\n"))
    run("reject", 1)
    desk.propose(replacing("a", "line 2\n", "second\n"))
    assert "change 2 was staged after the rejection" in run("undo", 1, status=1).stderr
    assert states(world) == ["rejected", "pending"]
    run("reject", 2)
    desk.propose(replacing("a", "line 18", "third"))
    run("undo", 1)
    desk.approve_all()
    assert desk.files == {"a": numbered(20, l2="first", l18="third")}


def test_a_file_that_changed_meanwhile_is_merged_and_needs_its_new_diff_approved(world):
    world.write({"a": numbered(20)})
    propose(world, [write("a", numbered(20, l2="theirs"))])
    run("reject", 1)
    world.write({"a": numbered(20, l18="mine")})
    assert "stale" in run("undo", 1).stdout
    run("approve", 1, status=1)
    run("approve", 1, "--revision", 2)
    assert world.read("a").decode() == numbered(20, l2="theirs", l18="mine")


def test_what_no_longer_applies_stays_rejected_and_the_rest_returns(world):
    world.write({"a": "one"})
    propose(world, [replacing("a", "one", "two"), write("b"), write("c")], stage=True)
    run("reject", "--all")
    world.write({"a": "other", "c": "new"})
    said = run("undo", 1, status=1).stderr
    assert "Change 1 cannot be put back" in said and "3 cannot be put back. It would change" in said
    assert states(world) == ["rejected", "pending", "rejected"]
    world.write({"a": "one"})
    run("undo", 1, status=1)
    assert states(world) == ["pending", "pending", "rejected"]


@pytest.mark.parametrize("stage", [False, True])
def test_a_rules_rejection_returns_only_once_the_rule_is_gone(world, stage):
    world.configure(DENY)
    desk = Desk(world, stage=stage)
    desk.propose(write("a"))
    assert "Rule 1 denies write access" in run("undo", 1, status=1).stderr
    world.configure(ALLOW)
    run("undo", 1)
    assert [(entry.state, entry.staged) for entry in world.queue()] == [("pending", stage)]
    with pytest.raises(Refusal, match="Only the person"):
        decisions.approve(world.gate, {1: 1}, Decider.from_rules([1]))
    assert desk.files == {}


@pytest.mark.parametrize(
    "intent", [write("a"), replacing("a", "old", "new"), Append("a", write("a").content)]
)
def test_what_was_pruned_is_refused(world, intent):
    world.write({"a": "old"})
    world.configure("checkpoints = false")
    propose(world, [intent])
    run("reject", 1)
    let_pass(world, 31)
    run("prune")
    assert "has been pruned" in run("undo", 1, status=1).stderr
    assert states(world) == ["rejected"]


def test_undo_of_a_task_takes_back_what_it_applied_and_then_its_rejections(world):
    propose(world, [write("a"), write("b"), write("c")])
    run("approve", 1)
    run("reject", "--all")
    assert "Undo them separately" in run("undo", 1, 2, status=1).stderr
    assert "stays rejected" in run("undo", "--task", 1).stderr
    assert states(world) == ["undone", "rejected", "rejected", "applied"]
    run("undo", "--task", 1)
    assert states(world) == ["undone", "pending", "pending", "applied"]


def test_hunks_that_were_left_out_return_as_a_new_change(world):
    world.write({"a": numbered(30)})
    desk = Desk(world)
    desk.propose(write("a", proposed := numbered(30, l2="first", l28="second")))
    run("approve", 1, "--hunks", 1)
    assert "undo 1 --left-out" in run("show", 1).output
    assert "as #2 update a" in run("undo", 1, "--left-out").stdout
    assert "has been put back" in run("undo", 1, "--left-out", status=1).stderr
    assert desk.files == {"a": numbered(30, l2="first")}
    desk.session.scope()
    assert "Change 2 (update" in desk.session.take_messages()
    run("approve", 2)
    assert desk.files == {"a": proposed}


def test_a_large_part_that_was_left_out_stays_out_of_the_queue_and_is_pruned(world):
    world.write({f"d/{number}": "x" for number in range(600)})
    propose(world, [write("taken"), Delete("d", recursive=True)], stage=True)
    review = load_review(world.gate, [1, 2])
    choice = {(path := str(world.root / "d")): Omission(review.steps[path])}
    decisions.approve(world.gate, review.revisions, "test", choice=choice)
    assert sql(world, "SELECT max(length(detail)) < 2000 FROM changes") == [(1,)]
    let_pass(world, 31)
    run("prune")
    assert "pruned" in run("undo", 3, "--left-out", status=1).stderr


def test_files_that_were_left_out_of_a_set_return(world):
    world.write({"gone/x": "x", "from/y": "y", "edited": "old"})
    desk = Desk(world, stage=True)
    rest = [Delete("gone", recursive=True), Move("from", "to"), write("edited"), write("d/new")]
    for intent in (write("taken"), *rest):
        desk.propose(intent)
    review = load_review(world.gate, range(1, 6))
    choice = {p: Omission(steps) for p, steps in review.steps.items() if not p.endswith("taken")}
    decisions.approve(world.gate, review.revisions, "test", choice=choice)
    assert desk.files == {"gone/x": "x", "from/y": "y", "edited": "old", "taken": "new"}
    run("undo", 2, "--left-out")
    run("approve", "--all")
    assert desk.files == {"to/y": "y", "edited": "new", "taken": "new", "d/new": "new"}
    assert not (world.root / "gone").exists()


def test_a_live_run_gets_the_work_back_in_its_copy_and_no_rule_applies_it(world):
    world.configure(ALLOW)
    with stepped(world, {"a": "a\n"}) as live:
        live.command("echo more >> a")
        live.settle()
        run("reject", 1)
        live.settle()
        assert (live.workspace / "a").read_text() == "a\n"
        run("undo", 1)
        live.settle()
        assert (live.workspace / "a").read_text() == "a\nmore\n"
        live.command("echo again >> a; echo b > b")
        live.settle()
        live.end()
        assert {path.name: path.read_text() for path in live.root.iterdir()} == {
            "a": "a\n",
            "b": "b\n",
        }
        live.approve_all()
        assert (live.root / "a").read_text() == "a\nmore\nagain\n"


def test_an_ended_run_gets_its_set_back_and_a_resumed_one_does_not_apply_it(world):
    with stepped(world, {"a": "a\n", "d/x": "x\n"}) as ended:
        ended.command("echo more >> a; mv d e")
        ended.end()
        run("reject", "--task", ended.task)
        run("undo", "--task", ended.task)
        world.configure(ALLOW)
        ended.start()
        assert (ended.workspace / "e/x").exists()
        assert ended.end().allowed == 0
        run("approve", "--all")
        assert (ended.root / "a").read_text() == "a\nmore\n" and (ended.root / "e/x").exists()


@pytest.mark.proof
@pytest.mark.parametrize("seed", range(25))
def test_any_rejection_that_is_taken_back_leaves_the_set_as_it_was(world, seed):
    chance, desk = random.Random(seed), Desk(world, stage=True)
    world.write({"a": "one\ntwo\n", "d/x": "one\n"})
    for number in range(25):
        path, other = chance.choices(["a", "b", "d", "d/x", "e", "e/x"], k=2)
        intents = [
            write(path, f"one\n{number}\n"),
            replacing(path, "one", f"one {number}"),
            Append(path, write(path, f"{number}\n").content),
            Delete(path, recursive=True),
            Move(path, other),
        ]
        with suppress(Refusal):
            desk.propose(chance.choice(intents))
    ids = [entry.id for entry in world.queue()]
    before = load_review(world.gate, ids).change.plan
    run("reject", *(rejected := chance.sample(ids, chance.randint(1, 3))))
    run("undo", chance.choice(rejected))
    assert [entry.id for entry in world.queue()] == ids
    assert load_review(world.gate, ids).change.plan == before
