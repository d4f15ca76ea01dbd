"""Each way in and each decision, through real processes. They are few, since each starts slowly."""

import json
from functools import partial

import pytest

from console.app.app import ConsoleApp
from proxy.change.intents import Delete
from proxy.queue.state import Gate
from tests.faults import tripwire
from tests.support.desk import Desk, write
from tests.support.person import Person
from tests.support.running_command import Running
from tests.support.servers import Toy
from tests.support.systems import only_windows
from tests.support.world import WRITEGATE, edit, numbered, snapshot

pytestmark = only_windows  # elsewhere, the rest of the suite does all this and more
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(17)
PATCH = "--- a/d/a.txt\n+++ b/d/a.txt\n@@ -1,1 +1,1 @@\n-one\n+caf\u00e9\n"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_every_tool(world, agent):
    world.write({"d/a.txt": "one\r\n", "d/p.png": PNG})
    before, called = snapshot(world.root), set()

    def call(tool, **arguments):
        called.add(tool)
        return world.approved(agent, tool, **arguments).ok

    assert call("read_text_file", path="d\\a.txt") == call("read_file", path="d/a.txt") == "one\r\n"
    assert "one" in call("read_multiple_files", paths=[str(world.root / "d" / "a.txt")])
    assert agent.call("read_media_file", path="d/p.png").result["content"][0]["type"] == "image"
    for tool in ("list_directory", "list_directory_with_sizes", "directory_tree"):
        assert "a.txt" in call(tool, path="D")
    assert "isFile: true" in call("get_file_info", path="d/a.txt")
    assert str(world.root) in call("list_allowed_directories")
    assert str(world.root / "d" / "a.txt") in call("search_files", path=".", pattern="**/*.txt")
    assert "a.txt" in call("search_text", path=".", pattern="one")
    assert "outside allowed" in agent.call("read_file", path="..\\outside\\a").refusal

    call("edit_file", path="d/a.txt", edits=edit("one", "two"))
    call("append_text_file", path="d/a.txt", content="three\r\n")
    call("write_file", path="e/\u65e5.txt", content="a\nb\n")
    call("apply_patch", patch="--- /dev/null\n+++ b/e/new\n@@ -0,0 +1 @@\n+new\n")
    call("create_directory", path="f")
    call("copy_path", **{"from": "e", "to": "f/e"})
    call("move_file", source="d", destination="f/d")
    call("delete_path", path="e", recursive=True)
    assert {n: data for n, (_, data) in snapshot(world.root).items() if data} == {
        "f/d/a.txt": b"two\r\nthree\r\n",
        "f/d/p.png": before["d/p.png"][1],
        "f/e/\u65e5.txt": b"a\nb\n",
        "f/e/new": b"new\n",
    }
    assert "a.txt" in call("wait_for_change", id=1)
    call("request_directory", path=str(world.outside), reason="to look")
    assert str(world.outside) in call("list_allowed_directories")
    assert called | {"read_media_file"} == agent.tools().keys()

    world.cli("undo", "--task", "1")
    assert snapshot(world.root) == before


def test_decisions_and_rules_from_the_command_line(world):
    world.write({"a": numbered(40), "secret.pem": "key"})
    rule = "[[rule]]\naction = '{}'\npaths = ['{}']\n"
    world.configure(rule.format("deny", "*.pem") + rule.format("allow", "docs/**"))
    agent = world.serve()
    assert "rule 1 denies" in agent.call("read_file", path="SECRET.PEM").refusal
    assert agent.call("write_file", path="docs\\x.md", content="x").ok
    number, sent = world.held(agent, "write_file", path="a", content=numbered(40, l2="x", l38="y"))
    assert b"\n-line 2\n+x\n" in world.cli("show", number, text=False).stdout
    world.cli("approve", number, "--hunks", "2")
    assert "1 of 2 hunks" in sent.reply().ok
    assert world.read("a").decode() == numbered(40, l38="y")

    number, sent = world.held(agent, "write_file", path="a", content=numbered(40, l2="z", l38="y"))
    world.write({"a": numbered(40, l20="mine", l38="y")})
    assert "stale" in world.cli("approve", number, status=1).stderr
    world.cli("reject", number, "--reason", "no")
    assert "Reason: no" in sent.reply().refusal
    assert [entry["state"] for entry in world.json("log")] == ["rejected", "applied", "applied"]


def test_a_staged_set_is_exported_and_a_patch_is_proposed(world):
    world.write({"d/a.txt": "one\n", "b": "b\n"})
    desk, agent = Desk(world), world.serve("--stage")
    assert agent.call("write_file", path="d/a.txt", content="caf\u00e9\n").ok
    assert agent.call("move_file", source="b", destination="d/b").ok
    assert agent.call("write_file", path="c", content="c\r\n").ok
    assert "a.txt" in agent.call("list_changes").ok
    patch = world.cli("export", text=False).stdout
    assert PATCH.encode() in patch
    world.cli("reject", "--all")
    world.cli("propose", "-", "--root", world.root, input=patch)
    world.cli("approve", "--all")
    assert desk.files == {"d/a.txt": "caf\u00e9\n", "d/b": "b\n", "c": "c\r\n"}


@pytest.mark.parametrize("place", ["replace_file", "os.rename", "os.remove"])
def test_a_set_is_whole_or_absent_after_a_kill(world, place):
    """Before the rewrite, after it with the delete still to come, and while tidying up."""
    world.write(before := {"a": "old", "d/b": "b"})
    desk = Desk(world, stage=True)
    for intent in (write("a"), Delete("d", True)):
        desk.propose(intent)
    prepare = partial(tripwire.at_every_step, partial(kill_at, place, str(world.root)))
    world.cli("approve", "--all", prepare=prepare, status=tripwire.KILL)
    assert desk.files not in (before, {"a": "new"})
    with Gate(str(world.state)).exclusive():  # as each command starts
        whole = place == "os.remove"
    assert (desk.files, len(world.queue())) == (({"a": "new"}, 0) if whole else (before, 2))


def kill_at(place, root, _, step):
    if step.startswith(place) and (root in step or place == step):
        tripwire.kill(step)


def test_a_checkpoint_is_compared_and_restored(world):
    world.write({"d/a.txt": "one\n", "run.bat": "@echo\r\n", "readme.md": "text"})
    before = snapshot(world.root)
    checkpoint = world.cli("checkpoint", world.root).stdout.split()[0]
    world.write({"d/a.txt": "caf\u00e9\n", "new/b": "b"})
    (world.root / "run.bat").unlink()
    (world.root / "readme.md").rename(world.root / "t")
    (world.root / "t").rename(world.root / "README.md")
    assert PATCH.encode() in world.cli("diff", checkpoint, text=False).stdout
    world.cli("restore", checkpoint, "--yes")
    assert snapshot(world.root) == before


def test_a_run_works_in_a_copy_until_it_is_approved(world):
    script = "@echo off\r\necho two>d\\a.txt\r\ndel old.exe\r\nmd e\r\necho new>e\\b\r\nexit 3\r\n"
    world.write(before := {"d/a.txt": "one\r\n", "old.exe": "MZ", "work.cmd": script})
    desk = Desk(world)
    assert "--no-sandbox" in world.cli("run", "--", ".\\work", cwd=world.root, status=1).stderr
    world.cli("run", "--no-sandbox", "--", ".\\work", cwd=world.root, status=3)
    assert desk.files == before
    world.cli("approve", "--all")
    assert desk.files == {"d/a.txt": "two\r\n", "e/b": "new\r\n", "work.cmd": script}


def test_what_install_writes_starts_the_server(world):
    world.write({"a": "text"})
    config = world.outside / "AppData" / "Roaming" / "Claude" / "claude_desktop_config.json"
    config.parent.mkdir(parents=True)
    config.write_bytes(before := b'{\r\n  "theme": "caf\xc3\xa9"\r\n}\r\n')
    world.cli("install", "claude-desktop", world.root, "--yes")
    entry = json.loads(config.read_bytes())["mcpServers"]["writegate"]
    assert entry["command"].lower() == WRITEGATE[0].lower()
    agent = world.spawn(entry["command"], *entry["args"]).handshake()
    assert agent.call("read_text_file", path="a").ok == "text"
    world.cli("uninstall", "claude-desktop", "--yes")
    assert json.loads(config.read_bytes())["theme"] == json.loads(before)["theme"]


def test_a_hook_holds_a_clients_own_write(world):
    message = {"session_id": "s", "cwd": str(world.root), "hook_event_name": "PreToolUse"}
    arguments = {"file_path": str(world.root / "a"), "content": "caf\u00e9"}
    hook = Running(world, "hook", "claude-code")
    hook.send(json.dumps(message | {"tool_name": "Write", "tool_input": arguments}).encode())
    world.approve(world.waiting()[0].id)
    assert json.loads(hook.finish())["hookSpecificOutput"]["permissionDecision"] == "allow"


def test_a_wrapped_server_gets_a_write_only_once_it_is_approved(world):
    toy = Toy(world)
    agent = world.launch(world.root, *toy.command).handshake()
    number, sent = world.held(agent, "write_file", path=str(world.root / "a"), content="new")
    assert not toy.got()
    world.approve(number)
    assert sent.reply().ok
    assert [call["name"] for call in toy.got()] == ["write_file"]


@pytest.mark.anyio
async def test_the_console_decides_and_sees_what_goes_around_it(world):
    desk = Desk(world)
    desk.propose(write("d/a.txt", "hello\n"))
    desk.propose(write("b.txt", "unwanted\n"))
    async with ConsoleApp(world.gate).run_test(size=(120, 36)) as pilot:
        person = Person(pilot)
        await person.sees("2 waiting", "+ hello", "Roots", "Activity")
        await person.decide("a")
        await person.sees("+ unwanted")
        await person.decide("r")
        await person.answer("Reject #2", "no")
        await person.sees("Nothing is waiting")
        assert desk.files == {"d/a.txt": "hello\n"}
        world.write({"sneaked.txt": "in"})
        await person.sees("sneaked.txt")
