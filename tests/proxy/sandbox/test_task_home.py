"""What a command writes in its home stays with its task."""

import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from proxy.sandbox.home.written import written_in_home
from proxy.workspace import task_workspace
from tests.support.sandboxes import inside, shell
from tests.support.wire import until
from tests.support.world import snapshot, write_tree

pytestmark = pytest.mark.usefixtures("bubblewrap")

WORK = [
    *("report.md", "out/deep/a", ".cache/tool/a", ".config/tool/a", ".claude/plans/a.md"),
    *(".claude/statsig/a", ".claude/history.jsonl", ".profile"),
]
WRITE = "".join(f"mkdir -p ~/$(dirname {name}); echo work >> ~/{name}; " for name in WORK)
READ = f"cd; cat {' '.join(WORK)} .vimrc 2>/dev/null; true"
SEEN = [*["work"] * (len(WORK) - 1), "mine", "work"]


def tried(world, script):
    return world.cli("try", "--task", 1, "--", "sh", "-c", script, cwd=world.root).stdout.split()


def listed(world):
    with task_workspace.opened(world.gate, 1) as (workspace, _):
        return written_in_home(workspace.home)


def test_it_is_there_for_resume_and_try_and_for_no_other_task(world, each_bubblewrap):
    home = world.outside
    write_tree(home, {".profile": "mine\n", ".vimrc": "old\n", ".cache/a": "", ".config/a": ""})
    inside(world, f"{WRITE} touch a")
    (home / ".vimrc").write_text("new\n")
    before = snapshot(home)

    assert tried(world, f"{READ}; {WRITE} rm -r ~/out") == [*SEEN, "new"]
    assert inside(world, READ, "--resume", 1).stdout.split() == [*SEEN, "new"]
    assert inside(world, READ).stdout.split() == ["mine", "new"]
    assert snapshot(home) == before
    kept = listed(world)
    names = [".claude/plans/a.md", ".config/tool", ".profile", "out", "report.md"]
    assert [*kept] == [str(home / name) for name in names]
    assert Path(kept[str(home / "report.md")]).read_text() == "work\n"


def test_a_live_or_killed_task_is_tried_without_its_login(world, each_bubblewrap):
    write_tree(world.outside, {".profile": "mine\n", ".claude/.credentials.json": '"old"'})
    login = "~/.claude/.credentials.json"
    with shell(world, "--agent", "claude") as sh:
        sh(f"{WRITE} echo '\"fresh\"' > {login}; touch a")
        world.waiting()
        assert tried(world, f"{READ}; cat {login}; true") == SEEN
        sh.process.kill()
    until(lambda: world.cli("pending") and (world.outside / ".claude/history.jsonl").exists())
    assert tried(world, f"{READ}; cat {login}; true") == SEEN


def test_a_link_that_it_left_diverts_no_mount(world, each_bubblewrap):
    home, world.root = world.outside, world.outside / "code/shop"
    write_tree(home, {"code/shop/a": "", ".ssh/key": "SECRET"})
    inside(world, f"touch b; cd; mv code old; ln -s {home}/.ssh code; ln -s {home}/.ssh .tool")
    write_tree(home, {".tool/a": ""})
    before = snapshot(home)
    script = "ls; cat ~/.tool/key ~/code/key; touch ~/.tool/new; true"
    assert inside(world, script, "--resume", 1).stdout.split() == ["a", "b"]
    assert tried(world, script) == ["a", "b"]
    assert snapshot(home) == before


def test_a_resumed_agent_has_the_current_login_and_its_own_conversations(world, each_bubblewrap):
    home = world.outside
    write_tree(home, {".claude/projects/p/older.jsonl": "0\n"})
    script = """touch a; cd ~/.claude; echo '"first"' > .credentials.json; echo 1 > history.jsonl
        echo 1 > projects/p/own.jsonl; echo '{"userID": "first", "theme": "x"}' > ~/.claude.json"""
    inside(world, script, "--agent", "claude")
    later = {".claude/.credentials.json": '"second"\n', ".claude.json": '{"userID": "second"}'}
    later |= {".claude/projects/p/later.jsonl": "2\n", ".claude/history.jsonl": "1\n2\n"}
    write_tree(home, later)

    script = "cd ~/.claude; ls projects/p; cat .credentials.json history.jsonl ~/.claude.json"
    seen = inside(world, script, "--resume", 1, "--agent", "claude").stdout.split(maxsplit=5)
    assert seen[:5] == ["older.jsonl", "own.jsonl", '"second"', "1", "2"]
    assert json.loads(seen[5]) == {"userID": "second", "theme": "x"}


def test_a_tasks_database_neither_takes_nor_replaces_a_later_sessions(world, each_bubblewrap):
    path = world.outside / ".local/share/opencode/opencode.db"
    os.makedirs(path.parent)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("pragma journal_mode = wal; create table said (text)")

    def say(text, *flags):
        code = f"import sqlite3; d = sqlite3.connect('{path}', isolation_level=None);"
        code += f"d.execute('insert into said values (?)', ['{text}']); open('a', 'w');"
        code += "print(*(row[0] for row in d.execute('select * from said'))); d.close()"
        command = "--agent", "opencode", *flags, "--", sys.executable, "-c", code
        return world.cli("run", *command, cwd=world.root)

    say("first")
    assert "not written" not in say("second", "--resume", 1).stderr
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("insert into said values ('outside')")
        assert say("third", "--resume", 1).stdout == "first second third\n"
    assert "The task keeps its own copy" in say("fourth", "--resume", 1).stderr
    with closing(sqlite3.connect(path)) as database:
        assert [*database.execute("select * from said")] == [("first",), ("second",), ("outside",)]
