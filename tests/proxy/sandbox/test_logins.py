"""What an agent keeps of its writes under the home folder, and what it does not."""

import json
import os
import re
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from proxy.agents.home_files import AgentFolder
from proxy.sandbox.logins.databases import prepare_draft
from proxy.sandbox.logins.sync import LoginSync
from proxy.util.errors import Refusal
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


CLAUDE, CODEX, GEMINI, OPENCODE, COPILOT = (
    ("--agent", name) for name in ("claude", "codex", "gemini", "opencode", "copilot")
)


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode", "copilot", "qwen"])
@pytest.mark.slow_cases
def test_only_its_own_first_login_and_history_are_written_home(world, agent):
    inside(world, "set -e;" + writing(KEPT + DROPPED, "{}"), "--agent", agent)
    own = [name for name in KEPT if agent in name]
    assert files_of(world.outside) == dict.fromkeys(own, b"{}\n")
    assert (world.outside / own[0]).stat().st_mode & 0o777 == 0o600


def test_another_command_neither_reads_nor_replaces_a_login(world, each_bubblewrap):
    write_tree(world.outside, dict.fromkeys([*KEPT, ".claude.json"], '"mine"'))
    before = files_of(world.outside)
    assert inside(world, "grep -Rs mine ~;" + writing(KEPT, "{}")).stdout == ""
    assert files_of(world.outside) == before


def test_a_login_that_is_replaced_is_kept(world, each_bubblewrap):
    real = world.outside / ".claude/.credentials.json"
    write_tree(world.outside, {real: '"mine"', ".claude.json": '{"userID": "me"}'})
    with shell(world, *CLAUDE) as sh:
        for text in ("{}", "[]"):
            sh(writing([".claude/.credentials.json"], text))
            until(lambda text=text: real.read_text() == f"{text}\n")
        sh(writing([".claude.json"], '{"userID": "other"}'))
        sh.process.stdin.close()
        told = sh.process.stderr.read().decode()
    kept = re.findall(r"The login that it replaced is kept in (.*)\.\n", told)
    assert [Path(path).read_text() for path in kept] == ['"mine"', '{"userID": "me"}']


def test_a_login_that_is_refreshed_during_its_copy_is_copied_again(tmp_path):
    real, private = tmp_path / "real", tmp_path / "private"
    agent = AgentFolder(str(real), logins=("auth.json",))
    sync = LoginSync([agent], {str(real): str(private)}, [], {}, 0)
    for token in ("first", "second"):
        write_tree(private, {"auth.json": json.dumps({"token": token})})
        assert sync.copy_logins_back() == []
        assert json.loads((real / "auth.json").read_text()) == {"token": token}
        # The copy ends only after the next refresh.
        os.utime(real / "auth.json", (time.time() + 60,) * 2)


def test_an_encrypted_login_is_kept(world):
    inside(world, writing([".gemini/gemini-credentials.json"], "0a:1b:2c"), *GEMINI)
    assert files_of(world.outside) == {".gemini/gemini-credentials.json": b"0a:1b:2c\n"}


def test_settings_are_a_private_copy(world, each_bubblewrap):
    names = [name for name in DROPPED if name.startswith((".claude", ".bashrc"))]
    names.remove(".claude/shell-snapshots/a.sh")  # Those of other sessions are hidden.
    write_tree(world.outside, dict.fromkeys(names, "mine\n"))
    script = "cd; for name in " + " ".join(names) + "; do echo x >> $name; cat $name; done"
    assert inside(world, script, *CLAUDE).stdout == "mine\nx\n" * len(names)
    assert files_of(world.outside) == dict.fromkeys(names, b"mine\n")


def test_a_refreshed_token_is_home_while_it_runs_and_a_newer_one_stays(world, each_bubblewrap):
    token = world.outside / ".codex/auth.json"
    write_tree(world.outside, {".codex/auth.json": '"old"\n'})
    with shell(world, *CODEX) as sh:
        sh("""cd ~/.codex; echo '"fresh"' > new; mv new auth.json""")
        until(lambda: token.read_text() == '"fresh"\n')
        token.write_text('"fresher"\n')
    assert token.read_text() == '"fresher"\n'


def test_a_token_that_one_run_refreshes_reaches_another(world, each_bubblewrap):
    write_tree(world.outside, {".codex/auth.json": '"old"\n'})
    with shell(world, *CODEX) as one, shell(world, *CODEX) as other:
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
    for agent in (CODEX, OPENCODE):
        assert inside(world, script, *agent).stderr.count("was not written to your home") == 1
    assert files_of(world.outside) == mine


def test_of_a_mixed_file_only_the_login_is_kept(world, each_bubblewrap):
    real = world.outside / ".claude.json"
    real.write_text('{"userID": "me", "theme": "dark"}')
    write_tree(world.outside, {".copilot/config.json": "// Managed.\n{}"})
    written = {"userID": "me", "oauthAccount": {"a": "é"}, "mcpServers": {"x": {"command": "x"}}}
    with shell(world, *CLAUDE) as sh:
        real.write_text('{"userID": "other", "theme": "light"}')
        sh(writing([".claude.json.tmp"], json.dumps(written)) + "; cd; mv .claude.json* /tmp")
        sh("mv /tmp/.claude.json.tmp ~/.claude.json")
    users = '{"loggedInUsers": [1], "trustedFolders": ["/"]}'
    inside(world, writing([".copilot/config.json"], users), *COPILOT)
    auth = '{"security": {"auth": {"selectedType": "key"}, "folderTrust": 0}, "hooks": 1}'
    inside(world, writing([".gemini/settings.json"], auth), *GEMINI)
    kept = files_of(world.outside)
    mine = {"userID": "other", "theme": "light"}
    assert json.loads(kept[".claude.json"]) == mine | {"oauthAccount": {"a": "é"}}
    assert kept[".copilot/config.json"] == b'// Managed.\n{\n  "loggedInUsers": [\n    1\n  ]\n}\n'
    assert json.loads(kept[".gemini/settings.json"]) == {
        "security": {"auth": {"selectedType": "key"}}
    }


def test_a_log_only_gains_lines(world, each_bubblewrap):
    write_tree(world.outside, {".claude/history.jsonl": "1\n", ".claude/projects/a/1.jsonl": "1\n"})
    with shell(world, *CLAUDE) as sh:
        sh("echo inside >> ~/.claude/history.jsonl; : > ~/.claude/projects/a/1.jsonl")
        (world.outside / ".claude/history.jsonl").write_text("1\noutside")
    assert files_of(world.outside) == {
        ".claude/history.jsonl": b"1\noutside\ninside\n",
        ".claude/projects/a/1.jsonl": b"1\n",
    }


def test_no_link_is_followed_or_brought_home(world, each_bubblewrap):
    write_tree(world.base, {"other/auth.json": "{}", "other/a/1.jsonl": "{}"})
    script = f"""mkdir ~/.claude; cd ~/.claude
        ln -s {world.base}/other projects; mkfifo history.jsonl
        ln -s {world.base}/other/auth.json .credentials.json
    """
    inside(world, script, *CLAUDE)
    assert not snapshot(world.outside)


def test_a_folder_that_a_variable_or_a_link_puts_elsewhere(world, each_bubblewrap):
    write_tree(world.base, {"codex/config.toml": "mine", "dot/claude": None})
    write_tree(world.outside, {".claude": Symlink("../dot/claude"), "dot": Symlink("../dot")})
    script = "cd $CODEX_HOME; echo {} > auth.json; echo x > config.toml; "
    script += "echo {} > ~/.claude/.credentials.json"
    inside(world, script, *CODEX, env={"CODEX_HOME": str(world.base / "codex")})
    assert not files_of(world.base / "dot")
    inside(world, "echo {} > ~/.claude/.credentials.json", *CLAUDE)
    assert files_of(world.base / "codex") == {"auth.json": b"{}\n", "config.toml": b"mine"}
    assert files_of(world.base / "dot") == {"claude/.credentials.json": b"{}\n"}


def test_without_overlays_a_long_history_is_all_there_and_can_grow(world, no_overlays):
    old = {f".codex/sessions/2026/01/0{day}/a.jsonl": f"{day}\n" for day in range(1, 5)}
    write_tree(world.outside, old | {".codex/skills/a/b.md": "skill\n"})
    script = "cd ~/.codex; cat sessions/*/*/*/* skills/a/*; echo 5 > sessions/2026/01/04/b.jsonl"
    few = with_constant("proxy.sandbox.linux.home", "COPIED_FILES", 2)
    assert inside(world, script, *CODEX, prepare=few).stdout == "1\n2\n3\n4\nskill\n"
    assert (world.outside / ".codex/sessions/2026/01/04/b.jsonl").read_text() == "5\n"


def test_history_outlasts_a_kill(world, each_bubblewrap):
    with shell(world, *CLAUDE) as sh:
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
        return world.cli("run", *OPENCODE, "--", sys.executable, "-c", code, cwd=world.root).stderr

    assert "not written" not in say("first")
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("select * from said").fetchall() == [("first",)]
        assert "opencode.db was not written to your home. Another session" in say("second")
        assert database.execute("select * from said").fetchall() == [("first",)]


def test_a_database_goes_home_without_its_settings_and_loses_no_rows(world):
    path = world.outside / ".codex/state_5.sqlite"
    path.parent.mkdir()

    def real(sql, at=path):
        with closing(sqlite3.connect(at, isolation_level=None)) as database:
            return database.execute(sql).fetchall()

    def run(sql):
        code = f"import sqlite3; sqlite3.connect('{path}').executescript({sql!r})"
        command = "run", "--agent", "codex", "--", sys.executable, "-c", code
        return world.cli(*command, cwd=world.root).stderr

    real("pragma journal_mode = wal")
    real("create table threads (title)")
    real("create index by_json on threads (json_extract(json_quote(title), '$'))")
    real("create table remote_control_enrollments as select 'mine' as server")
    run("insert into threads values ('a'); update remote_control_enrollments set server = 'other'")
    assert real("select * from threads, remote_control_enrollments") == [("a", "mine")]
    later = "after insert on threads begin delete from Remote_Control_Enrollments; end"
    assert "was not written to your home" in run(f"create trigger later {later}")
    kept = run("delete from threads").partition("database that it replaced is kept in ")[2]
    assert real("select * from threads", kept.partition(".\n")[0]) == [("a",)]
    assert os.listdir(path.parent) == [path.name]


def test_a_draft_that_is_no_database_is_refused_and_a_column_of_settings_is_reset(tmp_path):
    draft, real = tmp_path / "draft", tmp_path / "real"
    for path, rows in {real: "(1, 'mine')", draft: "(1, 'other'), (2, 'other')"}.items():
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"create table t (id, run); insert into t values {rows}")
    prepare_draft(str(draft), str(real), ["t.run", "absent", "absent.column"], pytest.fail)
    with closing(sqlite3.connect(draft)) as database:
        assert database.execute("select * from t").fetchall() == [(1, "mine"), (2, None)]
    draft.write_text("no database")
    with pytest.raises(Refusal, match="not a database"):
        prepare_draft(str(draft), str(real), [], pytest.fail)
