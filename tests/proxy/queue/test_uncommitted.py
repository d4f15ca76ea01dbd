"""A change is marked if it removes work that is in no commit and did not come through the gate."""

import os
import subprocess

import pytest

from proxy.change import intents
from proxy.change.marks import line_authorship
from proxy.change.marks.concerns import Concern
from proxy.change.nodes import File
from proxy.change.text.replacement import Replacement
from proxy.queue.pending import refresh_queue
from tests.proxy.hooks.test_write_hooks import Host
from tests.proxy.run.test_rules import ALLOW
from tests.support.desk import Desk, write
from tests.support.project import IDENTITY
from tests.support.stepped_run import stepped
from tests.support.world import edit, numbered

pytestmark = pytest.mark.usefixtures("git")

COMMIT = "git add -A; git commit -qm work"
START = f"git init -q; {COMMIT}"
MINE = "sed -i 's/^line 2$/mine/' a"
ROT13 = "tr a-zA-Z n-za-mN-ZA-M"
FILTERED = (
    f"git init -q; git config filter.x.clean '{ROT13}'; git config filter.x.smudge '{ROT13}';"
    f"echo 'a filter=x' > .gitattributes; {COMMIT}"
)
TO_UTF16 = "iconv -f utf-8 -t utf-16"
WIDE = f"{TO_UTF16} a > b; mv b a; echo 'a working-tree-encoding=UTF-16' > .gitattributes; {START}"
WIDE_MINE = f"iconv -f utf-16 -t utf-8 a | sed 's/^line 2$/mine/' | {TO_UTF16} > b; mv b a"
CRLF = f"git init -q; git config core.autocrlf true; {COMMIT} 2>/dev/null; rm a; git checkout -q a"


@pytest.fixture(autouse=True)
def allow_everything(world):
    world.configure(f"checkpoints = false\n{ALLOW}")
    world.env |= IDENTITY


def person(world, script):
    subprocess.run(["sh", "-ec", script], cwd=world.root, env=world.env, check=True)


def desk_after(world, script, **options):
    world.write({"a": numbered(20)})
    person(world, script)
    return Desk(world, **options)


def swap(old, new, path="a"):
    return intents.Edit(path, (Replacement(old, new),))


def is_marked(change):
    return change.is_marked(Concern.REVERTS)


def applies(desk, *asked):
    return all(desk.propose(intent).state == "applied" for intent in asked)


@pytest.mark.parametrize(
    ("before", "command"),
    [
        (f"{START}; {MINE}", "git checkout -q .; sed -i 's/^line 2$/theirs/' a"),
        (f"{START}; {MINE}", "rm a"),
        (f"{START}; {MINE}; git add a", "git reset -q --hard"),
        (f"{FILTERED}; {MINE}", "git checkout -q ."),
        (f"{WIDE}; {WIDE_MINE}", "git checkout -q ."),
        (f"{START}; git update-index --assume-unchanged a; {MINE}", "git show HEAD:a > a"),
        (f"{START}; git update-index --skip-worktree a; {MINE}", "git show HEAD:a > a"),
        (f"{START}; sed -i 2d a", "git checkout -q .; echo more >> a"),
        (f"{START}; chmod +x a", "git checkout -q ."),
    ],
    ids=["edit", "rm", "staged", "filter", "utf-16", "assumed", "skipped", "deleted", "mode"],
)
@pytest.mark.slow_cases
def test_no_rule_lets_a_command_take_uncommitted_work(world, before, command):
    with stepped(world, {"a": numbered(20)}, before) as run:
        mine = (run.root / "a").read_bytes()
        run.command(command)
        run.end()
        assert run.pending() == [("a", Concern.REVERTS)]
        assert (run.root / "a").read_bytes() == mine


def test_a_command_may_rewrite_and_remove_what_an_earlier_one_wrote(world):
    with stepped(world, {"a": numbered(20)}, f"{START}; {MINE}") as run:
        for script in ("echo one >> a; echo new > b", "sed -i s/^one/two/ a", "sed -i /two/d a"):
            run.command(script)
            run.settle()
            run.command("echo again > b")
            assert run.end().allowed and not run.pending()
            run.start()
        run.command("rm b")
        assert run.end().allowed == 1
        assert (run.root / "a").read_text() == numbered(20, l2="mine")


def test_the_server_a_hook_and_a_patch_are_judged_alike(world):
    desk_after(world, f"{START}; {MINE}")
    agent, host = world.serve("--hold", "0"), Host(world, "claude-code")
    assert agent.call("edit_file", path="a", edits=edit("line 9\n", "nine\n")).ok
    hook = host.call("Edit", "a", old_string="nine", new_string="hooked")
    host.allows(hook)
    world.write({"a": numbered(20, l2="mine", l9="hooked")})
    host.after(hook)
    world.cli(
        "propose", "-", cwd=world.root, input="--- a/a\n+++ b/a\n@@ -9 +9 @@\n-hooked\n+patched\n"
    )
    assert not world.queue()

    world.held(agent, "edit_file", path="a", edits=edit("mine", "theirs"))
    patch = "--- a/a\n+++ b/a\n@@ -2 +2 @@\n-mine\n+patched\n"
    world.cli("propose", "-", cwd=world.root, input=patch, status=None)
    held, hook = host.held("Edit", "a", old_string="mine", new_string="hooked")
    assert [is_marked(entry) for entry in world.queue()] == [True] * 3
    world.cli("reject", held.id)
    host.denies(hook)
    assert world.read("a").decode() == numbered(20, l2="mine", l9="patched")


@pytest.mark.parametrize(
    ("before", "intent"),
    [
        (f"{START}; {MINE}", write("a", numbered(20, l2="theirs"))),
        (f"{START}; mkdir d; cp a d; {COMMIT}; echo mine >> d/a", intents.Delete("d", True)),
        (f"{START}; echo mine > b", intents.Move("a", "b", overwrite=True)),
        (f"{START}; echo mine > b", intents.Copy("a", "b", overwrite=True)),
        (f"echo b > .gitignore; {START}; echo mine > b", intents.Delete("b")),
        (f"{START}; printf '\\0mine' > b", intents.Delete("b")),
        (f"{START}; ln -s mine b", intents.Delete("b")),
        (f"{START}; echo 'line 5' >> a", write("a", numbered(20, l1="first"))),
        (f"{START}; sed -i '1{{h;d}};$G' a", write("a", numbered(20))),
        (f"{START}; rm a", write("a", numbered(20))),
        ("git init -q", swap("line 2\n", "")),
        (f"git init -q --object-format=sha256; {COMMIT}; {MINE}", swap("mine", "theirs")),
        (f"{START}; git worktree add -q w; echo mine >> w/a", swap("mine", "theirs", "w/a")),
    ],
)
def test_removing_the_persons_work_waits_for_them(world, before, intent):
    change = desk_after(world, before).propose(intent)
    assert change.state == "pending" and is_marked(change)


@pytest.mark.parametrize(
    "before",
    [
        "true",
        START,
        f"{START}; {MINE}",
        f"{START}; sed -i 2d a; echo 'line 9' >> a; git add a",
        f"git init -q --object-format=sha256; {COMMIT}; {MINE}",
        f"mv a old; {START}; git mv old a; {MINE}",
        f"{CRLF}; echo mine >> a",
        f"{WIDE}; {WIDE_MINE}",
        FILTERED,
    ],
)
def test_edits_of_committed_lines_and_of_the_agents_own_are_not_marked(world, before):
    desk = desk_after(world, before)
    assert applies(desk, swap("line 11", "one"), swap("line 12", "two"), swap("one", "line 11"))
    assert applies(desk, swap("line 8\nline 9\n", "line 8\n"), swap("two", "three"))


def test_an_agent_may_take_back_all_of_its_own_work(world):
    desk = desk_after(world, START)
    assert applies(desk, write("a", numbered(21, l3="line 4")), write("a", numbered(20)))
    assert applies(desk, intents.Delete("a"), write("a", numbered(20)))
    assert applies(desk, write("d/b"), intents.Move("d", "e"), intents.Delete("e", True))


@pytest.mark.parametrize(
    ("folder", "ignored", "marked"),
    [("__pycache__", True, False), ("notes", True, True), ("build", False, True)],
)
def test_only_what_a_tool_can_make_again_is_not_the_persons_work(world, folder, ignored, marked):
    world.write({"pkg/b": "b\n", ".gitignore": f"{folder}/\n" if ignored else ""})
    desk = desk_after(world, START)
    world.write({f"pkg/{folder}/deep/c": "in no commit\n"})
    assert is_marked(desk.propose(intents.Delete("pkg", recursive=True))) == marked


@pytest.mark.parametrize(
    ("name", "ignored", "marked"),
    [
        (".coverage", True, False),
        ("src/main.o", True, False),
        ("src/main.o", False, True),
        ("work.log", True, True),
    ],
)
def test_an_ignored_file_that_a_tool_makes_is_not_the_persons_work(world, name, ignored, marked):
    world.write({".gitignore": name if ignored else ""})
    desk = desk_after(world, START)
    world.write({name: "in no commit\n"})
    assert is_marked(desk.propose(write(name, "made again\n"))) == marked


def test_lines_that_the_person_adds_to_an_agents_file_are_theirs(world):
    desk = desk_after(world, START)
    assert applies(desk, write("b", numbered(5)))
    person(world, "echo mine >> b")
    assert applies(desk, swap("line 1", "one", "b"), swap("line 2", "two", "b"))
    assert is_marked(desk.propose(intents.Delete("b")))
    person(world, COMMIT)
    assert applies(desk, intents.Delete("b"))


@pytest.mark.parametrize("stage", [False, True])
def test_moving_a_file_or_its_lines_does_not_change_whose_they_are(world, stage):
    desk = desk_after(world, f"{START}; {MINE}", stage=stage)
    world.configure("checkpoints = false\n" + ("" if stage else ALLOW))
    asked = [
        swap("line 5\n", "five\n"),
        intents.Move("a", "lib/b"),
        swap("mine\nline 3\n", "line 3\nmine\n", "lib/b"),
        swap("five\nline 6\n", "", "lib/b"),
        swap("mine\n", "", "lib/b"),
    ]
    assert [is_marked(desk.propose(intent)) for intent in asked] == [False] * 4 + [True]


def test_what_an_undo_brings_back_is_the_persons_again(world):
    desk = desk_after(world, f"{START}; {MINE}")
    desk.undo(desk.apply(swap("mine", "theirs")))
    assert is_marked(desk.propose(swap("mine", "theirs")))


def test_the_mark_follows_a_file_that_changes_while_the_change_waits(world):
    desk = desk_after(world, START)
    world.configure("checkpoints = false")
    assert not is_marked(desk.propose(intents.Delete("a")))
    for script, marked in ((MINE, True), ("git checkout -q a", False)):
        person(world, script)
        refresh_queue(world.gate)
        assert is_marked(world.queue()[0]) == marked


def test_the_persons_copy_of_a_committed_line_is_found_deep_in_a_long_file(world):
    world.write({"long": numbered(2000)})
    desk = desk_after(world, f"{START}; sed -i '1000a line 7' long")
    assert applies(desk, swap("line 6\nline 7\n", "line 6\n", "long"))
    assert is_marked(desk.propose(swap("line 1000\nline 7\n", "changed\n", "long")))


def test_a_file_too_large_to_compare_by_lines_is_judged_as_a_whole(world, monkeypatch):
    monkeypatch.setattr(line_authorship, "LARGEST_COMPARED", 50)
    desk = desk_after(world, START)
    assert applies(desk, swap("line 5\n", "five\n"), swap("line 6\n", "six\n"))
    person(world, MINE)
    assert applies(desk, intents.Append("a", File.of(b"more\n")))
    assert is_marked(desk.apply(swap("line 7\n", "seven\n")))
    assert is_marked(desk.propose(intents.Delete("a")))


def test_no_program_that_a_repository_names_is_run_whoever_owns_it(world):
    flag = world.base / "ran"
    settings = ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"]
    traps = "; ".join(f"git config {name} 'touch {flag}; cat'" for name in settings)
    desk = desk_after(world, f"echo '* filter=x diff=x' > .gitattributes; {START}; {MINE}; {traps}")
    if os.geteuid() == 0:
        person(world, "chown -R 4242 .")
    assert applies(desk, swap("line 9\n", "nine\n"))
    assert is_marked(desk.propose(write("a", numbered(20))))
    assert not flag.exists()


def test_a_missing_object_is_not_fetched(world):
    flag = world.base / "ran"
    remote = {
        "remote.origin.url": f"ext::touch {flag}",
        "remote.origin.promisor": "true",
        "protocol.ext.allow": "always",
    }
    partial = "; ".join(f"git config {name} '{value}'" for name, value in remote.items())
    lose = "rm -f .git/objects/$(git rev-parse HEAD:a | sed 's|..|&/|')"
    desk = desk_after(world, f"{START}; {MINE}; {lose}; {partial}")
    assert is_marked(desk.propose(swap("mine", "theirs")))
    assert not flag.exists()


def test_git_is_not_run_on_a_repository_in_the_state_folder(world):
    private = world.state / "runs" / "kept"
    private.mkdir(parents=True)
    desk = desk_after(world, f"git init -q --separate-git-dir {private}/.git; {COMMIT}")
    assert is_marked(desk.propose(swap("line 9\n", "nine\n")))
