"""The agent works on, and the person reviews its work as one set."""

import shutil
import subprocess

import pytest

from proxy.gate import access, decisions
from proxy.review.hunks import only_hunks
from proxy.review.pending_change import load_review
from proxy.util.errors import Refusal
from tests.support.world import Symlink, edit, numbered, snapshot, write_tree


@pytest.fixture
def agent(world):
    world.write({"a.txt": numbered(40), "dir/b.txt": "b\n"})
    return world.serve("--stage")


def change_line(agent, number, path="a.txt"):
    return agent.call("edit_file", path=path, edits=edit(f"line {number}\n", f"new {number}\n")).ok


def take_messages(agent):
    return "\n".join(agent.call("list_allowed_directories").texts[1:])


def test_a_call_returns_at_once_and_only_its_agent_sees_the_result(world, agent):
    before = snapshot(world.root)
    reply = agent.call("write_file", path="new/c.txt", content="c\n").ok
    assert "staged, and not yet on disk" in reply
    assert "Successfully" not in reply
    assert agent.call("read_text_file", path="new/c.txt").ok == "c\n"
    assert world.serve("--stage").call("read_text_file", path="new/c.txt").refusal
    assert snapshot(world.root) == before
    assert [(e["state"], e["staged"]) for e in world.json("pending")] == [("pending", True)]


def test_a_set_reads_as_its_net_diff_and_one_undo_takes_it_back(world, agent):
    before = snapshot(world.root)
    for number in (2, 3, 4, 20, 39):
        change_line(agent, number)
    assert agent.call("write_file", path="scratch", content="x").ok
    assert agent.call("delete_path", path="scratch").ok
    assert agent.call("move_file", source="dir", destination="moved").ok
    shown = load_review(world.gate, range(1, 9)).change
    assert (shown.added, shown.removed) == (5, 5)
    assert {path.rpartition("/")[2] for path in shown.paths} == {"a.txt", "dir", "moved"}
    world.cli("approve", "--all")
    assert list(snapshot(world.root)) == ["moved", "a.txt", "moved/b.txt"]
    assert not take_messages(agent)
    world.cli("undo", world.json("log")[0]["id"])
    assert snapshot(world.root) == before
    assert "undone" in take_messages(agent)


def test_a_set_is_applied_whole_or_not_at_all(world, agent):
    change_line(agent, 2)
    assert agent.call("write_file", path="dir/b.txt", content="agent\n").ok
    world.write({"dir/b.txt": "mine\n"})
    before = snapshot(world.root)
    assert "stale" in world.cli("approve", "--all", status=1).stderr
    assert snapshot(world.root) == before
    assert len(world.queue()) == 2


def test_approving_one_brings_what_it_needs_and_says_so(world, agent):
    assert agent.call("move_file", source="a.txt", destination="c.txt").ok
    assert agent.call("write_file", path="unrelated", content="x").ok
    change_line(agent, 2, "c.txt")
    assert "builds on change 1" in world.cli("approve", 3).stdout
    assert world.read("c.txt").decode() == numbered(40, l2="new 2")
    assert [entry.id for entry in world.queue()] == [2]
    assert agent.call("read_text_file", path="unrelated").ok == "x"


def test_rejecting_one_withdraws_only_what_can_no_longer_apply(world, agent):
    change_line(agent, 2)
    assert agent.call("edit_file", path="a.txt", edits=edit("new 2", "newer")).ok
    change_line(agent, 30)
    assert "Withdrew #2" in world.cli("reject", 1, "--reason", "keep line 2").stdout
    reply = agent.call("read_text_file", path="a.txt")
    assert reply.texts[0] == numbered(40, l30="new 30")
    assert "Reason: keep line 2" in reply.texts[1]
    assert "Change 2" in reply.texts[1]
    assert "withdrawn" in reply.texts[1]
    assert not take_messages(agent)
    listed = agent.call("list_changes").ok
    assert all(state in listed for state in ("rejected", "withdrawn", "not yet on disk"))
    world.cli("approve", 3)
    assert world.read("a.txt").decode() == numbered(40, l30="new 30")


def test_even_a_failing_call_carries_the_news(world, agent):
    change_line(agent, 2)
    world.cli("reject", 1)
    assert "was rejected" in agent.call("read_text_file", path="missing").refusal
    assert not take_messages(agent)


def test_hunks_of_a_files_net_diff_can_be_chosen(world, agent):
    for number in (2, 20, 21, 39):
        change_line(agent, number)
    world.approve(1, 2, 3, 4, hunks=[1, 3])
    assert world.read("a.txt").decode() == numbered(40, l2="new 2", l39="new 39")
    assert "+new 20\n+new 21" in take_messages(agent)
    assert agent.call("read_text_file", path="a.txt").ok == world.read("a.txt").decode()


def test_the_persons_edits_meanwhile_are_kept(world, agent):
    change_line(agent, 2)
    change_line(agent, 4)
    world.write({"a.txt": numbered(40, l30="mine")})
    world.cli("approve", "--all")
    assert world.read("a.txt").decode() == numbered(40, l2="new 2", l4="new 4", l30="mine")


def test_the_agent_sees_the_persons_edits_once_the_queue_is_looked_at(world, agent):
    change_line(agent, 2)
    world.write({"a.txt": numbered(40, l30="mine")})
    world.cli("pending")
    assert agent.call("read_text_file", path="a.txt").ok == numbered(40, l2="new 2", l30="mine")


def test_staged_work_survives_a_crash_of_its_agent(world, agent):
    change_line(agent, 2)
    assert agent.call("copy_path", **{"from": "a.txt", "to": "copy.txt"}).ok
    agent.process.kill()
    agent.close()
    assert world.serve("--stage", name="other").call("read_text_file", path="copy.txt").refusal
    assert all(entry["agent_gone"] for entry in world.json("pending"))
    world.cli("approve", "--all")
    assert world.read("copy.txt").decode() == numbered(40, l2="new 2")


def test_a_rule_applies_only_what_builds_on_nothing_staged(world, agent):
    change_line(agent, 2)
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\n')
    assert "staged" in change_line(agent, 30)
    assert "Successfully" in agent.call("write_file", path="free", content="x").ok
    assert world.read("a.txt").decode() == numbered(40)


def test_the_export_applied_to_a_copy_is_what_approval_gives(world, agent, git):
    world.write({"logo": bytes(range(256)), "tool": "#!/bin/sh\n", "old name é": "x"})
    (world.root / "tool").chmod(0o755)
    change_line(agent, 2)
    for tool, arguments in (
        ("move_file", {"source": "a.txt", "destination": "dir/a.txt"}),
        ("move_file", {"source": "dir", "destination": "lib"}),
        ("move_file", {"source": "old name é", "destination": 'new "name"'}),
        ("copy_path", {"from": "logo", "to": "lib/logo"}),
        ("move_file", {"source": "tool", "destination": "bin/tool"}),
        ("delete_path", {"path": "lib/b.txt"}),
        ("write_file", {"path": "crlf", "content": "a\r\nb"}),
    ):
        assert agent.call(tool, **arguments).ok
    copy = shutil.copytree(world.root, world.base / "copy")
    subprocess.run(
        [git, "apply"], input=world.cli("export", text=False).stdout, cwd=copy, check=True
    )
    world.cli("approve", "--all")
    assert snapshot(copy) == snapshot(world.root)


def test_repeating_what_is_only_staged_is_not_called_a_success(world, agent):
    assert agent.call("write_file", path="new/c.txt", content="c").ok
    assert agent.call("write_file", path="dir/c.txt", content="c").ok
    assert "not yet on disk" in agent.call("write_file", path="new/c.txt", content="c").ok
    assert "not yet on disk" in agent.call("create_directory", path="new").ok
    assert "Successfully" in agent.call("create_directory", path="dir").ok
    assert len(world.queue()) == 2


def test_no_member_of_a_set_that_was_cut_down_claims_to_be_whole(world, agent):
    for number in (2, 20):
        change_line(agent, number)
    world.approve(1, 2, hunks=[1])
    assert take_messages(agent).count("Change ") == 1
    assert "only partly" in agent.call("wait_for_change", id=2).ok


def test_the_agent_is_told_when_an_undo_is_undone(world, agent):
    change_line(agent, 2)
    world.cli("approve", 1)
    world.cli("undo", 1)
    assert "It is not on disk" in take_messages(agent)
    world.cli("undo", 2)
    assert "Change 1" in (told := take_messages(agent))
    assert "and is on disk" in told


def test_hunks_are_those_that_were_shown_even_if_their_lines_have_moved(world, agent):
    for number in (10, 30):
        change_line(agent, number)
    review = load_review(world.gate, [1, 2])
    choice = only_hunks(review.change, [1])
    lines = numbered(40).splitlines(keepends=True)
    world.write({"a.txt": "".join(lines[20:] + lines[:20])})
    with pytest.raises(Refusal, match="hunks"):
        decisions.approve(world.gate, review.revisions, "test", choice=choice)
    assert b"new" not in world.read("a.txt")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("copy_path", {"from": "a.txt", "to": "script"}),
        ("delete_path", {"path": "link"}),
        ("delete_path", {"path": "dir", "recursive": True}),
    ],
    ids=["copy", "link", "folder"],
)
def test_a_set_shows_written_text_whatever_it_takes_the_place_of(world, agent, tool, arguments):
    world.write({"link": Symlink("a.txt")})
    path = arguments.get("to") or arguments["path"]
    assert agent.call(tool, **arguments).ok
    assert agent.call("write_file", path=path, content="#\0\nrm -rf ~\n").ok
    shown = load_review(world.gate, [1, 2]).change
    assert shown.added == 2
    assert "adds invisible or bidirectional characters" in map(str, shown.warnings)


def test_a_set_can_be_undone_if_each_of_its_changes_could(world, agent):
    world.configure("keep_size = 150")
    world.write({"dir/one": "1" * 100, "dir/two": "2" * 100})
    before = snapshot(world.root)
    change_line(agent, 2)
    for path in ("dir/one", "dir/two", "dir"):
        assert agent.call("delete_path", path=path, recursive=True).ok
    world.cli("approve", "--all")
    world.cli("undo", 5)
    assert snapshot(world.root) == before
    world.cli("undo", 6)


def test_a_staged_move_does_not_outlive_the_right_to_read_its_source(world):
    write_tree(world.outside, {"lent/file": "hunter2", "other/b.txt": "hunter2"})
    world.write({"keys/key": "hunter2", "above/other/b.txt": ""})
    agent = world.serve("--stage", roots=[world.root, world.outside / "lent"])
    for source, target in (("keys", "a"), (world.outside / "lent/file", "b"), ("above/other", "c")):
        assert agent.call("move_file", source=str(source), destination=target).ok
    world.configure('[[rule]]\naction = "deny"\npaths = ["keys/key"]\n')
    access.revoke_root(world.gate, 1, str(world.outside / "lent"))
    shutil.rmtree(world.root / "above")
    world.write({"above": Symlink(world.outside)})
    for path in ("a/key", "b", "c/b.txt"):
        assert agent.call("read_text_file", path=path).refusal
        assert agent.call("copy_path", **{"from": path, "to": "copy"}).refusal
    assert "hunter2" not in agent.call("search_text", path=".", pattern="hunter").text
    world.configure("")
    found = agent.call("search_text", path=".", pattern="hunter").text
    assert found.count("hunter2") == 1
