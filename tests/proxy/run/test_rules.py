"""Rules and grants act on a run's changes only when that is safe."""

import sys

import pytest

from proxy.change.marks.concerns import Concern, Mark
from proxy.gate import access
from proxy.sandbox.leftovers import Leftovers
from tests.proxy.workspace.test_changes import concerns
from tests.support.stepped_run import stepped
from tests.support.wire import until
from tests.support.world import numbered

ALLOW = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


@pytest.mark.parametrize(("status", "left"), [(0, [".envrc"]), (1, ["a", ".envrc"])])
def test_allow_acts_only_at_a_good_end_and_never_on_a_marked_change(project, status, left):
    project.world.configure(ALLOW)
    shell = project.shell()
    shell.do("echo a > a")
    project.change("a")
    shell.do("echo b > .envrc")
    project.change(".envrc")
    assert project.tree() == {}
    assert ("1 applied by your rules" in shell.end(status)) == (status == 0)
    assert project.pending() == left and ("a" in project.tree()) == (status == 0)
    by = [change["decided_by"] for change in project.world.json("log") if change["decided"]]
    assert by == ["rule 1"] * (status == 0)


def test_a_grant_acts_at_the_end_too(project):
    shell = project.shell()
    (agent,) = project.world.gate.agents.connected()
    access.grant(project.world.gate, agent.id, str(project.root / "docs"))
    shell.do("mkdir docs; echo a > docs/a; echo b > b")
    project.world.waiting(2)
    assert project.tree() == {}
    shell.end()
    assert project.pending() == ["b"] and project.world.read("docs/a") == b"a\n"


def test_deny_acts_at_once_and_the_copy_gets_its_file_back(project):
    project.world.configure('[[rule]]\naction = "deny"\npaths = ["lock"]\nkinds = ["write"]\n')
    project.world.write({"lock": "old\n"})
    shell = project.shell()
    shell.do("echo new > lock")
    shell.sees("lock", "old\n")
    assert "1 rejected by your rules" in shell.end()


@pytest.fixture
def dirty(project):
    project.world.configure(ALLOW)
    project.commit({"a": numbered(20), "b": "b\n", "c": "c\n", "clean": "clean\n"})
    project.world.write({"a": numbered(20, l2="mine"), "new": "untracked\n"})
    project.sh("rm b; echo staged >> c; git add c")
    return project


def test_a_passing_stash_wipes_nothing_and_leaves_nothing(dirty):
    before, shell = dirty.tree(), dirty.shell()
    shell.do("git stash -qu")
    assert [concerns(entry) for entry in dirty.world.waiting(4)] == [{Concern.REVERTS}] * 4
    shell.do("git stash pop -q")
    until(lambda: not dirty.pending(), "an empty queue")
    shell.end()
    assert dirty.tree() == before


def test_a_stash_that_is_left_waits_for_the_person_even_under_a_later_edit(dirty):
    before = dirty.tree()
    done = dirty.run("git stash -qu; sed -i s/line.18/theirs/ a; echo more >> clean")
    assert sorted(dirty.pending()) == ["a", "b", "c", "new"] and "4 marked" in done.stderr
    assert dirty.tree() == before | {"clean": ("0o100644", b"clean\nmore\n")}
    assert "The command left a stash" in done.stderr


def test_work_on_top_of_uncommitted_work_is_not_marked(dirty):
    dirty.run("sed -i s/line.18/theirs/ a; echo more >> new; echo more >> c; echo other > b")
    assert not dirty.pending()
    assert dirty.world.read("a").decode() == numbered(20, l2="mine", l18="theirs")


THESIS = {".gitignore": "out/\n", "out/old": "x\n", "text/thesis.md": numbered(20), "junk": "x\n"}


@pytest.mark.parametrize(
    ("script", "place"),
    [
        ("mv text/thesis.md out/", "out/thesis.md"),
        ("mv text/thesis.md out/final", "out/final"),
        ("mv text out/", "out/text/thesis.md"),
        ("cp text/thesis.md out/; echo more >> out/thesis.md; rm -r text", "out/thesis.md"),
        ("mv text/thesis.md .envrc", ".envrc"),
    ],
)
def test_a_move_out_of_the_review_is_not_applied_as_a_deletion(world, script, place):
    world.configure(ALLOW)
    with stepped(world, THESIS | {".envrc": ""}) as run:
        run.command(f"rm junk; {script}")
        assert run.end().allowed == 1
        marks = [mark for entry in world.queue() for mark in entry.warnings]
        assert Mark(Concern.MOVED_AWAY, ("text/thesis.md", place)) in marks
        assert (run.root / "text/thesis.md").exists() and not (run.root / "junk").exists()


@pytest.mark.parametrize(
    ("config", "is_marked"),
    [
        (ALLOW + '[[rule]]\naction = "deny"\npaths = ["final.md"]\nkinds = ["write"]\n', True),
        (ALLOW + '[[rule]]\naction = "ask"\npaths = ["final.md"]\n', True),
        (ALLOW.replace("**", "text/**"), True),
        ("", False),
    ],
)
def test_nor_is_a_move_onto_a_file_that_the_rules_do_not_allow(world, config, is_marked):
    world.configure(config)
    with stepped(world, THESIS | {"final.md": "old\n"}) as run:
        run.command("mv text/thesis.md final.md")
        assert run.end().allowed == 0 and (run.root / "text/thesis.md").exists()
        marks = [mark for entry in world.queue() for mark in entry.warnings]
        assert marks == (
            [Mark(Concern.MOVED_AWAY, ("text/thesis.md", "final.md"))] if is_marked else []
        )


def test_a_move_onto_a_file_is_applied_where_the_rules_allow_both_ends(world):
    world.configure(ALLOW)
    with stepped(world, THESIS | {"final.md": "old\n"}) as run:
        run.command("mv text/thesis.md final.md")
        assert run.end().allowed == 2 and (run.root / "final.md").read_text() == numbered(20)


def test_nor_is_a_move_to_the_sandboxs_own_home_or_tmp(sandboxed, overlays):
    world, home = sandboxed.world, sandboxed.world.outside
    world.configure(ALLOW)
    world.write({name: f"only copy of {name}\n" for name in "abc"})
    done = sandboxed.run(
        "mkdir ~/Documents ~/.Trash; mv a ~/Documents/; mv b ~/.Trash/; mv c /tmp/moved"
    )
    places = {"a": f"{home}/Documents/a", "b": f"{home}/.Trash/b", "c": "/tmp/moved"}
    assert [entry.warnings for entry in world.queue()] == [
        (Mark(Concern.MOVED_AWAY, move),) for move in places.items()
    ]
    assert sorted(sandboxed.tree()) == [*"abc"] and "3 marked" in done.stderr


@pytest.mark.parametrize("ending", ["failed", "killed"])
def test_a_resumed_command_that_ends_well_does_not_vouch_for_earlier_work(world, ending):
    world.configure(ALLOW)
    with stepped(world, {}) as run:
        run.command("echo half > a; echo half > b")
        if ending == "failed":
            run.run.end(1)
        run.start()
        run.command("echo more >> b; echo whole > c")
        assert run.end().allowed == 1
        run.start()
        assert run.end().allowed == 0
        assert [path.name for path in run.root.iterdir()] == ["c"]


WAIT = "until test -s half; do sleep 0.01; done; echo whole > whole"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows that a job has paused")
@pytest.mark.parametrize(
    ("job", "held"),
    [
        ("(echo start > half; sleep 600; echo end >> half)", ["half", "whole"]),
        ("echo start > half; sleep 600 >> half", ["half"]),
        ("echo start > half; sleep 600", []),
    ],
    ids=["paused", "open", "idle"],
)
def test_what_a_background_job_had_not_finished_is_not_applied(project, job, held):
    project.world.configure(ALLOW)
    done = project.run(f"{job} 2>&- & {WAIT}")
    assert sorted(project.pending()) == held
    assert sorted(project.tree()) == sorted({"half", "whole"} - {*held})
    assert all(concerns(entry) == {Concern.UNFINISHED} for entry in project.world.queue())
    assert "Still running when the command ended: " in done.stderr


def test_nor_is_a_file_that_a_job_had_open_in_the_sandbox(sandboxed):
    sandboxed.world.configure(ALLOW)
    sandboxed.run(f"echo start > half; sleep 600 >> half 2>&- & {WAIT}")
    assert sandboxed.pending() == ["half"] and list(sandboxed.tree()) == ["whole"]


def test_nor_is_what_changed_after_the_command_had_ended(world):
    world.configure(ALLOW)
    with stepped(world, {"old/a": "a\n", "old/b": "b\n"}) as run:
        run.command("echo whole > whole")
        ended = (run.workspace / "whole").stat().st_ctime_ns
        until(
            lambda: run.command("touch old") or (run.workspace / "old").stat().st_ctime_ns > ended,
            "a tick",
        )
        run.command("mkdir new; echo half > new/half; rm old/a")
        assert run.run.end(0, Leftovers(("make",), ended, frozenset(), False)).allowed == 1
        assert dict(run.pending()) == dict.fromkeys(["new/half", "old/a"], Concern.UNFINISHED)


def test_a_move_to_the_sandboxs_own_dev_or_run_is_not_applied_as_a_deletion(sandboxed):
    sandboxed.world.configure(ALLOW)
    sandboxed.world.write({name: f"only copy of {name}\n" for name in "abc"})
    sandboxed.run("mv a /dev/shm/; mv b /run/; mv c /dev/")
    assert [entry.warnings for entry in sandboxed.world.queue()] == [
        (Mark(Concern.MOVED_AWAY, move),)
        for move in [("a", "/dev/shm/a"), ("b", "/run/b"), ("c", "/dev/c")]
    ]
    assert sorted(sandboxed.tree()) == [*"abc"]


def test_shared_memory_is_a_tmpfs_and_a_sparse_file_is_recognised_there(sandboxed):
    sandboxed.world.configure(ALLOW)
    sandboxed.world.write({"a": "start" + "\0" * 100_000 + "end" + "\0" * 100_000})
    result = sandboxed.run(
        "stat -f -c %T /dev/shm; truncate -s 100G /dev/shm/unused; "
        "mkdir /dev/shm/d; cp --sparse=always a /dev/shm/d/b; rm a"
    )
    assert result.stdout == "tmpfs\n"
    [entry] = sandboxed.world.queue()
    assert entry.warnings == (Mark(Concern.MOVED_AWAY, ("a", "/dev/shm/d/b")),)
