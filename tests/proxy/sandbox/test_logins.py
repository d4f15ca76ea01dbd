"""What an agent keeps of its writes under the home folder, and what it does not."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.constants import with_constant
from tests.support.sandboxes import inside, shell
from tests.support.wire import until
from tests.support.world import Symlink, snapshot, write_tree

pytestmark = pytest.mark.usefixtures("bubblewrap")

KEPT = [
    *(".claude/.credentials.json", ".claude/projects/-shop/1.jsonl", ".claude/history.jsonl"),
    *(".codex/auth.json", ".codex/sessions/2026/01/02/rollout.jsonl"),
    *(".gemini/oauth_creds.json", ".gemini/tmp/shop/chats/session.jsonl"),
    *(".local/share/opencode/auth.json", ".copilot/session-state/1/events.jsonl"),
    *(".qwen/oauth_creds.json", ".qwen/projects/-shop/chats/1.jsonl"),
]
DROPPED = [
    *(".claude/settings.json", ".claude/CLAUDE.md", ".claude/projects/-shop/memory/MEMORY.md"),
    *(".claude/shell-snapshots/a.sh", ".codex/config.toml", ".codex/hooks.json", ".gemini/.env"),
    *(".config/opencode/plugins/a.js", ".local/share/opencode/bin/a", ".copilot/hooks/a.json"),
    *(".copilot/mcp-config.json", ".qwen/extensions/a/b.json", ".bashrc"),
]


def files_of(home):
    return {name: content for name, (_, content) in snapshot(home).items() if content is not None}


def writing(names, text):
    return ";".join(f"mkdir -p ~/$(dirname {n}); echo '{text}' > ~/{n}" for n in names)


def test_a_first_login_and_history_are_kept_and_nothing_else(world, each_bubblewrap):
    inside(world, "set -e;" + writing(KEPT + DROPPED, "{}"))
    assert files_of(world.outside) == dict.fromkeys(KEPT, b"{}\n")
    assert (world.outside / KEPT[0]).stat().st_mode & 0o777 == 0o600


def test_an_encrypted_login_is_kept(world):
    inside(world, writing([".gemini/gemini-credentials.json"], "0a:1b:2c"))
    assert files_of(world.outside) == {".gemini/gemini-credentials.json": b"0a:1b:2c\n"}


def test_settings_are_a_private_copy(world, each_bubblewrap):
    write_tree(world.outside, dict.fromkeys(DROPPED, "mine\n"))
    script = "cd; for name in " + " ".join(DROPPED) + "; do echo x >> $name; cat $name; done"
    assert inside(world, script).stdout == "mine\nx\n" * len(DROPPED)
    assert files_of(world.outside) == dict.fromkeys(DROPPED, b"mine\n")


def test_a_refreshed_token_is_home_while_it_runs_and_a_newer_one_stays(world, each_bubblewrap):
    token = world.outside / ".codex/auth.json"
    write_tree(world.outside, {".codex/auth.json": '"old"\n'})
    with shell(world) as sh:
        sh("""cd ~/.codex; echo '"fresh"' > new; mv new auth.json""")
        until(lambda: token.read_text() == '"fresh"\n')
        token.write_text('"fresher"\n')
    assert token.read_text() == '"fresher"\n'


def test_a_token_that_one_run_refreshes_reaches_another(world, each_bubblewrap):
    write_tree(world.outside, {".codex/auth.json": '"old"\n'})
    with shell(world) as one, shell(world) as other:
        assert other("cat ~/.codex/auth.json") == '"old"'
        one(writing([".codex/auth.json"], '"fresh"'))
        until(lambda: other("cat ~/.codex/auth.json") == '"fresh"')
        written = (world.outside / ".codex/auth.json").stat()
    assert (world.outside / ".codex/auth.json").stat().st_ino == written.st_ino


def test_a_login_that_is_cut_off_or_names_settings_is_not_kept(world):
    mine = {".codex/auth.json": b"{}", ".local/share/opencode/auth.json": b"{}"}
    write_tree(world.outside, mine)
    script = writing([".codex/auth.json"], '{"tok') + ";"
    script += writing([".local/share/opencode/auth.json"], '{"a": {"type": "wellknown"}}')
    assert inside(world, script).stderr.count("was not kept") == 2
    assert files_of(world.outside) == mine


def test_of_a_mixed_file_only_the_login_is_kept(world, each_bubblewrap):
    real = world.outside / ".claude.json"
    real.write_text('{"userID": "me", "theme": "dark"}')
    write_tree(world.outside, {".copilot/config.json": "// Managed.\n{}"})
    written = {"userID": "me", "oauthAccount": {"a": "é"}, "mcpServers": {"x": {"command": "x"}}}
    with shell(world) as sh:
        real.write_text('{"userID": "other", "theme": "light"}')
        sh(writing([".claude.json.tmp"], json.dumps(written)) + "; cd; mv .claude.json* /tmp")
        sh("mv /tmp/.claude.json.tmp ~/.claude.json")
        sh(writing([".copilot/config.json"], '{"loggedInUsers": [1], "trustedFolders": ["/"]}'))
        auth = '{"security": {"auth": {"selectedType": "key"}, "folderTrust": 0}, "hooks": 1}'
        sh(writing([".gemini/settings.json"], auth))
    kept = files_of(world.outside)
    mine = {"userID": "other", "theme": "light"}
    assert json.loads(kept[".claude.json"]) == mine | {"oauthAccount": {"a": "é"}}
    assert kept[".copilot/config.json"] == b'// Managed.\n{\n  "loggedInUsers": [\n    1\n  ]\n}\n'
    assert json.loads(kept[".gemini/settings.json"]) == {
        "security": {"auth": {"selectedType": "key"}}
    }


def test_a_log_only_gains_lines(world, each_bubblewrap):
    write_tree(world.outside, {".claude/history.jsonl": "1\n", ".codex/history.jsonl": "1\n"})
    with shell(world) as sh:
        sh("echo inside >> ~/.claude/history.jsonl; : > ~/.codex/history.jsonl")
        (world.outside / ".claude/history.jsonl").write_text("1\noutside")
    assert files_of(world.outside) == {
        ".claude/history.jsonl": b"1\noutside\ninside\n",
        ".codex/history.jsonl": b"1\n",
    }


def test_no_link_is_followed_or_brought_home(world, each_bubblewrap):
    write_tree(world.base, {"other/auth.json": "{}", "other/a/1.jsonl": "{}"})
    script = f"""mkdir ~/.claude ~/.qwen; cd
        ln -s {world.base}/other .codex; ln -s {world.base}/other .claude/projects
        ln -s {world.base}/other/auth.json .claude/.credentials.json; mkfifo .qwen/oauth_creds.json
    """
    inside(world, script)
    assert not snapshot(world.outside)


def test_a_folder_that_a_variable_or_a_link_puts_elsewhere(world, each_bubblewrap):
    write_tree(world.base, {"codex/config.toml": "mine", "dot/claude": None})
    write_tree(world.outside, {".claude": Symlink("../dot/claude"), "dot": Symlink("../dot")})
    script = "cd $CODEX_HOME; echo {} > auth.json; echo x > config.toml; "
    script += "echo {} > ~/.claude/.credentials.json"
    inside(world, script, env={"CODEX_HOME": str(world.base / "codex")})
    assert files_of(world.base / "codex") == {"auth.json": b"{}\n", "config.toml": b"mine"}
    assert files_of(world.base / "dot") == {"claude/.credentials.json": b"{}\n"}


def test_without_overlays_a_long_history_is_all_there_and_can_grow(world, no_overlays):
    old = {f".codex/sessions/2026/01/0{day}/a.jsonl": f"{day}\n" for day in range(1, 5)}
    write_tree(world.outside, old | {".codex/skills/a/b.md": "skill\n"})
    script = "cd ~/.codex; cat sessions/*/*/*/* skills/a/*; echo 5 > sessions/2026/01/04/b.jsonl"
    few = with_constant("proxy.sandbox.linux.home", "COPIED_FILES", 2)
    assert inside(world, script, prepare=few).stdout == "1\n2\n3\n4\nskill\n"
    assert (world.outside / ".codex/sessions/2026/01/04/b.jsonl").read_text() == "5\n"


def test_history_outlasts_a_kill(world, each_bubblewrap):
    with shell(world) as sh:
        sh(writing([".claude/history.jsonl"], "1"))
        sh.process.kill()
    until(lambda: world.cli("pending") and files_of(world.outside))
    assert files_of(world.outside) == {".claude/history.jsonl": b"1\n"}


def test_a_database_is_kept_unless_another_session_has_it(world, each_bubblewrap):
    path = world.outside / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("pragma journal_mode = wal; create table said (text)")

    def say(text):
        """It ends without closing, so that its row is only in the log."""
        code = f"import os, sqlite3; d = sqlite3.connect('{path}');"
        code += f"d.execute('insert into said values (?)', ['{text}']); d.commit(); os._exit(0)"
        return world.cli("run", "--", sys.executable, "-c", code, cwd=world.root).stderr

    assert "not kept" not in say("first")
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("select * from said").fetchall() == [("first",)]
        assert "opencode.db was not kept. Another session" in say("second")
        assert database.execute("select * from said").fetchall() == [("first",)]
