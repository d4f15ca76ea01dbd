"""What Claude Code does by itself, after a hook has had its say."""

import json

from tests.real_clients import person
from tests.real_clients.driving import RealClient
from tests.support.world import Symlink

SETTINGS = ".claude/settings.json"


def test_a_write_that_it_refuses_ends_at_once_and_takes_no_credit(world):
    settings = json.dumps({"permissions": {"ask": ["Edit(/asked.txt)"]}})
    world.write({"real.txt": "old\n", "link.txt": Symlink("real.txt")})
    world.write({"asked.txt": "old\n", SETTINGS: settings})
    with person.hooked(world, "claude-code", flags=["--allowedTools", "Bash"]) as client:
        client.do("read", "link.txt")
        client.start("write", "link.txt", "new\n")
        assert not person.waiting(client)
        assert str(world.root / "real.txt") in client.result()

        for path in ("asked.txt", SETTINGS):
            old = world.read(path)
            client.do("read", path)
            client.start("write", path, "{}\n")
            change, _ = person.approve(client)
            assert (change.state, world.read(path)) == ("failed", old)
            assert "claude-code did not write it" in change.reason

        client.do("shell", "echo shell > asked.txt")
    assert {change["state"] for change in world.json("log")} == {"failed"}
    (entry,) = world.json("log", "--outside")
    assert entry["command"] == "echo shell > asked.txt"


def test_a_staging_agent_is_told_which_of_its_tools_show_its_changes(world):
    world.write({"a.txt": "on disk\n"})
    world.cli("install", "claude-code", world.root, "--stage", "--yes")
    with RealClient(world, "claude-code") as client:
        client.start_ours("write_file", path="a.txt", content="staged\n")
        assert "Only Writegate's tools show it" in client.result()
        assert "on disk" in client.do("read", "a.txt")
        client.start_ours("read_text_file", path="a.txt")
        assert client.result().startswith("staged")
