"""Codex's patches, and what it passes over in silence."""

import re

from proxy.store.shell_commands import ShellCommands
from tests.real_clients import person
from tests.real_clients.driving import RealClient
from tests.real_clients.model import Call
from tests.real_clients.programs import patch
from tests.support.world import WRITEGATE, snapshot

PATCH = """\
*** Begin Patch
*** Add File: new/a.txt
+a
*** Update File: b.txt
*** Move to: moved.txt
@@
-b
+B
*** Delete File: c.txt
*** End Patch
"""


def test_a_patch_is_one_change_over_all_its_files(world):
    world.write({"b.txt": "b\n", "c.txt": "c\n"})
    before = snapshot(world.root)
    with person.hooked(world, "codex") as client:
        for call in (Call("apply_patch", PATCH), in_a_command(client, PATCH)):
            client.send(call)
            assert person.held(client) and snapshot(world.root) == before
            change, told = person.approve(client)
            assert (change.kind, change.state, change.note) == ("patch", "applied", ""), told
            assert sorted(snapshot(world.root)) == ["moved.txt", "new", "new/a.txt"]
            world.cli("undo", change.id)
            assert snapshot(world.root) == before
        assert not [*ShellCommands(str(world.state)).all()], "the command is taken to be running"
    assert not world.json("log", "--outside")


def test_a_patch_after_cd_is_shown_in_that_folder_and_under_the_projects_rules(world):
    world.configure('[[rule]]\naction = "deny"\npaths = ["sub/secret"]')
    world.write({"a": "old\n", "sub/a": "old\n", "sub/secret": "old\n"})
    with person.hooked(world, "codex") as client:
        client.send(in_a_command(client, patch("edit", "a", "old", "new"), "cd sub && "))
        change, told = person.approve(client)
        assert (change.state, change.note) == ("applied", ""), told
        assert (world.read("a"), world.read("sub/a")) == (b"old\n", b"new\n")
        client.send(in_a_command(client, patch("edit", "secret", "old", "new"), "cd sub && "))
        assert not person.waiting(client) and world.read("sub/secret") == b"old\n"


def in_a_command(client, text, before=""):
    return client.program.call("shell", f"{before}apply_patch <<'EOF'\n{text}EOF")


def test_it_skips_hooks_that_it_does_not_trust_and_the_doctor_says_so(world):
    world.cli("install", "codex", "--hooks", "--yes")
    config = world.outside / ".codex/config.toml"
    config.write_text(re.sub("sha256:.", "sha256:x", config.read_text()))
    assert "does not trust" in world.cli("doctor", "codex", status=1).stdout
    with RealClient(world, "codex") as client:
        client.do("write", "a.txt", "a\n")
    assert world.read("a.txt") == b"a\n"
    assert [change["state"] for change in world.json("log")] == ["withdrawn"]  # the doctor's


def test_it_waits_for_a_slow_server(world):
    world.cli("install", "codex", world.root, "--yes")
    slow, config = world.outside / "writegate-slow", world.outside / ".codex/config.toml"
    # Long enough for it to give up on `server/discover`, and fall back on the handshake.
    slow.write_text(f'#!/bin/sh\nsleep 11\nexec {WRITEGATE[0]} "$@"\n')
    slow.chmod(0o755)
    config.write_text(config.read_text().replace(WRITEGATE[0], str(slow)))
    with RealClient(world, "codex") as client:
        client.send(client.program.search(["write_file"]))
        assert "write_file" in client.our_tools()
    config.write_text(config.read_text().replace("required = true", ""))
    assert "slow to start" in world.cli("doctor", "codex", status=1).stdout
