"""Nothing changes undecided, and an approval is for what was shown. tests/faults has the rest."""

import json
import os

import pytest

from proxy.change.intents import Move
from tests.faults.scenarios import propose
from tests.support.wire import until
from tests.support.world import Symlink, edit, numbered, snapshot

TREE = {"a.txt": numbered(30), "b.txt": "b\n", "dir/c.txt": "c\n"}
CALLS = {
    "write": ("write_file", {"path": "a.txt", "content": "new\n"}),
    "create": ("write_file", {"path": "new/deep/file", "content": "new\n"}),
    "edit": ("edit_file", {"path": "a.txt", "edits": edit("line 15", "changed")}),
    "append": ("append_text_file", {"path": "a.txt", "content": "more\n"}),
    "delete": ("delete_path", {"path": "dir", "recursive": True}),
    "move": ("move_file", {"source": "b.txt", "destination": "dir/b.txt"}),
    "copy": ("copy_path", {"from": "b.txt", "to": "a.txt", "overwrite": True}),
    "mkdir": ("create_directory", {"path": "made"}),
}


def hold(world, agent, kind):
    tool, arguments = CALLS[kind]
    return world.held(agent, tool, **arguments)


def test_no_console_a_time_out_and_a_crash_write_nothing(world):
    world.write(TREE)
    before, agent = snapshot(world.root), world.serve("--hold", "0")
    for tool, arguments in CALLS.values():
        assert "Not written yet" in agent.call(tool, **arguments).refusal
    agent.process.kill()
    agent.close()
    assert len(world.json("pending")) == len(CALLS)
    world.cli("reject", "--all")
    assert snapshot(world.root) == before


@pytest.mark.parametrize(
    "content", ["a\r\nb\nc\r", "no newline", "\ufeffmark\n", "nul\0\n", "\u202e\u200b\t \n", ""]
)
def test_the_bytes_shown_are_the_bytes_written(world, agent, content):
    world.write({"a.txt": "old\n"})
    number, sent = world.held(agent, "write_file", path="a.txt", content=content)
    shown = world.cli("show", number, text=False).stdout.split(b"@@\n")[1]
    added = b"".join(line[1:] + b"\n" for line in shown.split(b"\n") if line.startswith(b"+"))
    world.cli("approve", number)
    assert sent.reply().ok
    assert world.read("a.txt") == content.encode()
    assert world.read("a.txt") == (added[:-1] if b"\\ No newline" in shown else added)


@pytest.mark.parametrize(
    ("kind", "meanwhile"),
    [
        ("write", {"a.txt": numbered(30, l1="mine")}),
        ("create", {"new/deep/file": "mine\n"}),
        ("edit", {"a.txt": numbered(30, l13="mine")}),
        ("append", {"a.txt": numbered(31)}),
        ("delete", {"dir/c.txt": "C\n"}),
        ("delete", {"dir/mine.txt": ""}),
        ("copy", {"a.txt": "mine\n"}),
        ("copy", {"b.txt": "B\n"}),
    ],
)
def test_a_change_whose_files_moved_on_needs_a_new_approval(world, agent, kind, meanwhile):
    world.write(TREE)
    number, sent = hold(world, agent, kind)
    world.write(meanwhile)
    before = snapshot(world.root)
    assert "stale" in world.cli("approve", number, status=1).stderr
    world.cli("approve", "--all", status=1)
    assert snapshot(world.root) == before
    (entry,) = world.json("pending")
    assert (entry["stale"], entry["revision"]) == (True, 2)
    assert not sent.future.done()
    world.cli("approve", number, "--revision", 2)
    assert sent.reply().ok
    assert snapshot(world.root) != before


def test_a_change_of_the_same_size_and_time_is_noticed(world, agent):
    world.write(TREE)
    number, _ = hold(world, agent, "delete")
    status = (world.root / "dir/c.txt").stat()
    world.write({"dir/c.txt": "C\n"})
    os.utime(world.root / "dir/c.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    world.cli("approve", number, status=1)
    assert world.read("dir/c.txt") == b"C\n"


def test_an_edit_lands_beside_a_distant_one_by_the_person(world, agent):
    world.write(TREE)
    number, sent = hold(world, agent, "edit")
    world.write({"a.txt": "mine\n" + numbered(30)})
    world.cli("approve", number)
    assert sent.reply().ok
    assert world.read("a.txt").decode() == "mine\n" + numbered(30, l15="changed")


@pytest.mark.parametrize("order", [sorted, reversed])
def test_twenty_parallel_edits_to_neighbouring_lines_all_land(world, agent, order):
    world.write({"a.txt": numbered(20)})
    calls = [
        agent.start("edit_file", path="a.txt", edits=edit(f"line {n}\n", f"done {n}\n"))
        for n in range(1, 21)
    ]
    world.cli("approve", *order([entry.id for entry in world.waiting(20)]))
    assert all(call.reply().ok for call in calls)
    assert world.read("a.txt").decode() == numbered(20).replace("line", "done")


def test_a_move_never_overwrites_what_arrived_meanwhile(world, agent):
    world.write({f"{n}.txt": str(n) for n in range(5)})
    calls = [agent.start("move_file", source=f"{n}.txt", destination="one") for n in range(5)]
    world.waiting(5)
    world.cli("approve", "--all", status=1)
    assert sum(not call.reply().failed for call in calls) == 1
    assert sorted(path.read_text() for path in world.root.iterdir()) == list("01234")


def test_a_path_that_resolves_elsewhere_now_needs_a_new_approval(world, agent):
    world.write({"one.txt": "same\n", "two.txt": "same\n", "link": Symlink("one.txt")})
    number, _ = world.held(agent, "write_file", path="link", content="new\n")
    (world.root / "link").unlink()
    world.write({"link": Symlink("two.txt")})
    world.cli("approve", number, status=1)
    assert world.read("one.txt") == world.read("two.txt") == b"same\n"
    assert world.json("pending")[0]["paths"] == [str(world.root / "two.txt")]


def test_a_change_that_can_no_longer_be_planned_fails_and_the_agent_hears_why(world, agent):
    world.write(TREE)
    number, sent = hold(world, agent, "edit")
    world.write({"a.txt": "something else\n"})
    world.cli("approve", number, status=1)
    assert "Nothing was written" in sent.reply().refusal
    assert "Could not find the old text" in sent.reply().refusal
    assert world.json("log")[0]["state"] == "failed"


def test_only_real_questions_are_queued(world, agent):
    world.write(TREE)
    for tool, arguments in (
        ("write_file", {"path": "b.txt", "content": "b\n"}),
        ("edit_file", {"path": "b.txt", "edits": edit("b", "b")}),
        ("edit_file", {"path": "b.txt", "edits": edit("b", "c"), "dryRun": True}),
        ("append_text_file", {"path": "b.txt", "content": ""}),
        ("create_directory", {"path": "dir"}),
        ("move_file", {"source": "b.txt", "destination": "./b.txt"}),
        ("request_directory", {"path": "dir"}),
    ):
        assert agent.call(tool, **arguments).ok
    for tool, arguments, cause in (
        ("edit_file", {"path": "b.txt", "edits": edit("zz", "c")}, "Could not find"),
        ("edit_file", {"path": "none", "edits": edit("b", "c")}, "No such file"),
        ("write_file", {"path": "dir", "content": ""}, "not a regular file"),
        ("write_file", {"path": "b.txt/x", "content": ""}, "not a folder"),
        ("write_file", {"path": "x/", "content": ""}, "ends with a slash"),
        ("write_file", {"path": "x\0", "content": ""}, "NUL"),
        ("write_file", {"path": "x" * 300, "content": ""}, "255 bytes"),
        ("write_file", {"path": "x"}, "content"),
        ("delete_path", {"path": "dir"}, "recursive"),
        ("delete_path", {"path": "none"}, "No such file"),
        ("move_file", {"source": "a.txt", "destination": "b.txt"}, "already exists"),
        ("move_file", {"source": "dir", "destination": "dir/in"}, "into itself"),
        ("copy_path", {"from": "dir", "to": "b.txt", "overwrite": True}, "cannot overwrite"),
        ("create_directory", {"path": "b.txt"}, "not a directory"),
        ("request_directory", {"path": "/no/such/folder"}, "does not exist"),
    ):
        assert cause in agent.call(tool, **arguments).refusal
    assert world.json("log") == []


def test_arguments_sent_as_json_text_are_understood(world, agent):
    world.write(TREE)
    assert world.approved(agent, "edit_file", path="b.txt", edits=json.dumps(edit("b", "c"))).ok
    assert world.approved(agent, "delete_path", path="dir", recursive="true").ok
    assert world.approved(agent, "write_file", path="x.json", content='{"a": 1}').ok
    assert (world.read("b.txt"), world.read("x.json")) == (b"c\n", b'{"a": 1}')
    assert not (world.root / "dir").exists()


def test_an_append_follows_a_files_byte_order_mark(world, agent):
    world.write({"wide.txt": "one\n".encode("utf-16")})
    assert world.approved(agent, "append_text_file", path="wide.txt", content="twö\n").ok
    assert world.read("wide.txt").decode("utf-16") == "one\ntwö\n"


def test_a_write_finds_a_name_in_another_unicode_form(world, agent):
    world.write({"cafe\u0301 at 9\u202fAM.txt": "old"})
    assert world.approved(agent, "write_file", path="café at 9 AM.txt", content="new").ok
    assert [path.read_text() for path in world.root.iterdir()] == ["new"]


def test_a_pipe_never_hangs_a_change(world, agent):
    os.mkfifo(world.root / "pipe")
    assert "pipe" in agent.call("write_file", path="pipe", content="x").refusal
    assert "pipe" in agent.call("edit_file", path="pipe", edits=edit("a", "b")).refusal
    assert "pipe" in agent.call("copy_path", **{"from": "pipe", "to": "copy"}).refusal
    assert world.approved(agent, "delete_path", path="pipe").ok


def test_proxies_share_one_queue(world):
    agents = [world.serve(name=name) for name in ("one", "two")]
    calls = [world.held(a, "create_directory", path=f"d{n}")[1] for n, a in enumerate(agents)]
    assert [entry["agent"] for entry in world.json("pending")] == ["one", "two"]
    world.cli("approve", 2)
    assert calls[1].reply().ok
    world.cli("reject", 1)
    assert until(calls[0].future.done)
    assert calls[0].reply().refusal


def test_a_move_overwrites_only_with_the_bytes_that_were_shown(world):
    world.write({"a": "shown", "b": "precious"})
    (number,) = propose(world, [Move("a", "b", overwrite=True)])
    os.utime(world.root / "a", (0, 0))
    assert not world.json("pending")[0]["stale"]
    world.write({"a": "other"})
    assert "stale" in world.cli("approve", number, status=1).stderr
    assert world.read("b") == b"precious"


def test_a_name_that_does_not_decode_is_found_as_it_was_listed(world, agent):
    world.write({"caf\udce9": "latin"})
    name = agent.call("list_directory", path=".").ok.split()[-1]
    assert agent.call("read_text_file", path=name).ok == "latin"


def test_a_file_is_not_moved_or_copied_to_a_name_that_ends_with_a_slash(world, agent):
    world.write(TREE)
    assert "slash" in agent.call("move_file", source="a.txt", destination="new/").refusal
    assert "slash" in agent.call("copy_path", **{"from": "a.txt", "to": "new/"}).refusal
    assert world.approved(agent, "move_file", source="dir/", destination="new/").ok
