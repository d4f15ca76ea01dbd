"""Without `run`, the server asks before it shows a secret file, and the log masks its values."""

import os

from tests.support.credentials import private_key
from tests.support.world import Symlink, edit

REAL = "KEY=real-value\n"


def test_every_way_to_a_secret_files_content_asks_first(world):
    world.write(
        {".env": REAL, ".env.local": Symlink("plain"), "plain": REAL, "a.pem": private_key()}
    )
    agent = world.serve("--stage", "--hold", "0")
    patch = "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-KEY=guess\n+KEY=new\n"
    for tool, arguments in [
        *(("read_text_file", {"path": path}) for path in (".env", ".env.local", "a.pem")),
        ("read_media_file", {"path": ".env"}),
        ("search_text", {"path": ".env", "pattern": "KEY"}),
        ("edit_file", {"path": ".env", "edits": edit("KEY", "K"), "dryRun": True}),
        ("apply_patch", {"patch": patch}),
        ("copy_path", {"from": ".env.local", "to": "copy"}),
        ("move_file", {"source": ".env", "destination": "moved"}),
    ]:
        assert "asks the person first" in agent.call(tool, **arguments).refusal, (tool, arguments)
    assert "holds secrets" in agent.call("read_multiple_files", paths=[".env"]).ok
    assert ".env" in agent.call("list_directory", path=".").ok
    assert {entry.kind for entry in world.queue()} == {"read"}
    assert "needs an answer of its own" in world.cli("approve", "--all", status=1).stderr
    world.approve(world.queue()[0].id)
    assert agent.call("read_text_file", path=".env").text.startswith(REAL)


def test_a_search_leaves_them_out_and_says_so_unless_a_rule_allows_the_read(world):
    world.write({".env": REAL, ".env.example": "KEY=\n", "ca.pem": "KEY, a certificate\n"})
    agent = world.serve("--hold", "0")
    found = agent.call("search_text", path=".", pattern="KEY").ok
    assert ".env.example:1" in found and "ca.pem:1" in found and "real-value" not in found
    assert "[Not searched, since they hold secrets: .env. " in found
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\n')
    assert "real-value" not in agent.call("search_text", path=".", pattern="KEY").ok
    world.configure('[[rule]]\naction = "allow"\npaths = [".env"]\nkinds = ["read"]\n')
    assert "real-value" in agent.call("search_text", path=".", pattern="KEY").ok
    assert agent.call("read_text_file", path=".env").ok == REAL


def test_neither_the_log_nor_a_merge_shows_the_values(world):
    world.write({".env": "A=old\n\n\n\nB=old\n"})
    agent = world.serve()
    number, sent = world.held(agent, "write_file", path=".env", content="A=new\n\n\n\nB=old\n")
    world.write({".env": "A=old\n\n\n\nB=real-value\n"})
    world.cli("show", number)
    world.approve(number)
    assert "not as you sent it" in sent.reply().text and "real-value" not in sent.reply().text
    for flag in ("-p", "--json"):
        shown = world.cli("log", flag).stdout
        assert "+A=********" in shown and "A=new" not in shown and "A=old" not in shown
        assert "+A=new" in world.cli("log", flag, "--show-secrets").stdout


def test_a_read_only_server_saves_nothing(world):
    world.write({".env": REAL, "a": "a"})
    agent = world.serve("--read-only")
    assert agent.call("read_text_file", path="a").ok == "a"
    agent.close()
    assert world.json("checkpoints") == [] and world.gate.blobs.is_empty()


def test_the_backup_of_an_upgrade_is_pruned_after_keep_days(world):
    world.configure("keep_days = 1")
    old, new = (world.state / f"queue.db.format-{number}" for number in (1, 2))
    for backup in (old, new):
        backup.write_bytes(b"queue")
    os.utime(old, (0, 0))
    assert "Removed 1 saved file" in world.cli("prune").stdout
    assert (old.exists(), new.exists()) == (False, True)
