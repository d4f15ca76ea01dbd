"""Orders of events that real processes reach only by chance."""

import os

import pytest

from proxy.change.marks.concerns import Concern
from proxy.gate import decisions
from proxy.run import summary
from proxy.util.units import KB
from proxy.workspace import contents
from tests.proxy.run.test_rules import ALLOW
from tests.support.project import IDENTITY
from tests.support.stepped_run import stepped
from tests.support.world import numbered, snapshot

COMMITTED = "git init -q; git add -A; git commit -qm start"


def test_a_conflict_that_is_there_from_the_start_is_not_approved_unseen(world):
    with stepped(world, {"f": "old\n"}) as run:
        run.command("echo theirs > f")
        run.person("echo mine > f")
        run.end()
        assert "is stale" in world.cli("approve", "--all", status=1).stderr
        assert (run.root / "f").read_text() == "mine\n" and world.queue()[0].conflict


def test_a_save_follows_what_the_command_has_moved(world):
    with stepped(world, {"a": "a\n", "d/x": "x\n"}) as run:
        run.command("mv a b; mv d e")
        run.settle()
        run.person("echo mine >> a; echo new > d/y")
        run.settle()
        assert [(run.workspace / name).read_text() for name in ("b", "e/y")] == [
            "a\nmine\n",
            "new\n",
        ]


def test_a_folder_keeps_what_it_holds_when_its_mode_changes(world):
    with stepped(world, {"d/x": "x\n"}) as run:
        run.command("chmod 700 d")
        live = snapshot(run.workspace)
        for turn in (run.settle, run.start):
            turn()
            assert snapshot(run.workspace) == live


def test_a_move_is_not_torn_apart_by_the_edits_that_follow_it(world):
    with stepped(world, {"a": numbered(20)}) as run:
        for script in ("mv a b", "echo one >> b", "true", "true"):
            run.command(script)
            run.look()
        assert run.pending() == [("a→b",)]


def test_a_file_that_never_rests_does_not_hold_up_the_others(world):
    with stepped(world, {}) as run:
        run.command("echo done > f")
        for _ in range(5):
            run.command("echo more >> log")
            run.look()
        assert run.pending() == [("f",)]


def test_a_write_from_an_older_read_is_marked_however_late_it_comes(world):
    with stepped(world, {"f": "one\n"}) as run:
        run.person("echo mine >> f")
        for script in ("true", "echo two >> f", "printf 'one\\ntwo\\n' > f", "echo three >> f"):
            run.command(script)
            run.settle()
        assert run.pending() == [("f",), ("f", Concern.OVERRIDES), ("f",)]


def test_no_rule_lets_git_clean_take_an_ignored_file(world):
    world.configure(ALLOW)
    world.env |= IDENTITY
    files = {".gitignore": "*.local\n", "notes.local": "only copy\n", "log.local": "one\n"}
    with stepped(world, files, COMMITTED) as run:
        run.command("git clean -qfx notes.local; echo two >> log.local")
        run.end()
        assert run.pending() == [("notes.local", Concern.REVERTS)]


def test_a_folder_that_ignores_itself_is_one_marked_change(world):
    with stepped(world, {}) as run:
        run.command("mkdir -p cache/v; cd cache; echo '*' > .gitignore; seq 5 | tee a b v/c")
        run.command("mkdir logs; cd logs; echo '*.log' > .gitignore; echo x > keep")
        run.end()
        assert run.pending() == [
            ("logs/.gitignore",),
            ("logs/keep",),
            ("cache", Concern.NEWLY_IGNORED),
        ]


def test_in_a_burst_past_max_pending_one_refusal_does_not_stop_the_rest(world):
    world.configure("max_pending = 2\nno_delete = true")
    with stepped(world, {"old": "old\n"}) as run:
        for burst in "abc":
            run.command(f"seq 9 | split -l 1 - {burst}; rm -f old")
            run.settle()
        assert [*run.end().unreviewed.unqueued] == [str(run.root / "old")]
        assert len(run.pending()) < 20
        run.approve_all()
        assert len(os.listdir(run.root)) == 28


@pytest.mark.parametrize("script", ["mv d e", "rm -r d", "chmod 700 .", r"ln -s $(ls d) l"])
def test_names_that_are_not_utf_8_can_be_moved_and_removed_with_their_folder(world, script):
    with stepped(world, {"d/caf\udce9": "x\n"}) as run:
        run.command(script)
        live = snapshot(run.workspace), run.workspace.stat().st_mode
        assert not run.end().unreviewed.unqueued
        run.approve_all()
        assert (snapshot(run.root), run.root.stat().st_mode) == live


def test_a_file_that_keeps_changing_does_not_fill_the_disk_with_bases(world, monkeypatch):
    monkeypatch.setattr(contents, "_SLACK", 100 * KB)
    with stepped(world, {"f": numbered(20)}) as run:
        for _ in range(30):
            (run.root / "log").write_bytes(os.urandom(50 * KB))
            run.settle()
        held = os.scandir(os.path.join(run.run.workspace.folder, contents.CONTENTS))
        assert sum(entry.stat().st_size for entry in held) < 500 * KB
        run.command("sed -i s/line.2$/theirs/ f; rm log")
        run.person("sed -i s/line.18/mine/ f")
        run.end()
        run.approve_all()
        assert os.listdir(run.root) == ["f"]
        assert (run.root / "f").read_text() == numbered(20, l2="theirs", l18="mine")


def test_a_save_that_the_command_never_saw_is_merged_and_not_called_reverted(world):
    world.env |= IDENTITY
    files = dict.fromkeys("fg", numbered(20))
    with stepped(world, files, f"{COMMITTED}; sed -i s/line.10/early/ g") as run:
        run.command("git checkout -q g; sed -i s/line.2$/theirs/ f g")
        run.person("sed -i s/line.18/mine/ f g")
        run.end()
        assert run.pending() == [("f",), ("g", Concern.REVERTS)]
        run.approve_all()
        assert (run.root / "f").read_text() == numbered(20, l2="theirs", l18="mine")


def test_uncommitted_work_is_guarded_whatever_its_name(world):
    world.env |= IDENTITY
    before = f"{COMMITTED}; for name in *; do echo mine >> \"$name\"; done; echo new > 'c\nd'"
    with stepped(world, dict.fromkeys(["a\nb", "e\r", "f g"], "old\n"), before) as run:
        run.command("git stash -qu")
        run.end()
        assert [Concern.REVERTS in marks for _, *marks in run.pending()] == [True] * 4


def test_a_resumed_command_starts_at_the_persons_new_head(world):
    world.env |= IDENTITY
    with stepped(world, {"f": "one\n"}, COMMITTED) as run:
        run.command("echo theirs >> f; git stash -q")
        run.end()
        run.person("echo mine > g; git add g; git commit -qm mine")
        run.start()
        run.command('test -z "$(git status -s)"; git stash pop -q')
        run.end()
        assert run.pending() == [("f",)]


def test_a_clone_that_the_command_made_can_still_be_read_when_it_resumes(world):
    world.env |= IDENTITY
    with stepped(world, {"f": "one\n"}, COMMITTED) as run:
        run.command("git clone -q . lib; git -C lib commit -q --allow-empty -m more")
        run.end()
        run.start()
        run.command('test "$(git -C lib log --format=%s | xargs)" = "more start"')
        run.end()


@pytest.mark.parametrize("moved", [False, True])
def test_after_a_crash_heads_are_said_to_part_only_if_the_persons_has_moved(world, moved, capsys):
    world.env |= IDENTITY
    with stepped(world, {"f": "one\n"}, COMMITTED) as run:
        run.command("git commit -q --allow-empty -m theirs")
        run.person("git commit -q --allow-empty -m mine" * moved)
        run.start()
        run.end()
        assert ("no longer follows yours" in capsys.readouterr().out) == moved


def test_after_a_crash_head_still_follows_if_it_had_followed(world):
    world.env |= IDENTITY
    with stepped(world, {"f": "one\n"}, COMMITTED) as run:
        run.command("echo theirs >> f; git stash -q")
        for message in ("first", "second"):
            run.person(f"git commit -q --allow-empty -m {message}")
            run.start()
            run.command(f'test "$(git log -1 --format=%s)" = {message}')
        run.end()


def test_a_resumed_task_gets_the_newest_repository_of_a_folder(world):
    world.env |= IDENTITY
    with stepped(world, {}) as run:
        for name in ("old", "new"):
            run.command(
                f"git init -q lib; cd lib; echo {name} > f; git add f; git commit -qm {name}"
            )
            run.end()
            if name == "old":
                decisions.reject(world.gate, [entry.id for entry in world.queue()], "test")
            run.start()
        run.command('test "$(git -C lib log --format=%s)" = new')
        run.end()


def test_the_checkpoint_is_there_before_the_command_starts(world):
    with stepped(world, {"a": "old\n"}) as run:
        assert len(world.json("checkpoints")) == 1
        run.command("echo new > a")
        run.settle()
        run.approve_all()
        run.end()
        assert "-old\n+new\n" in world.cli("diff", "--task", run.task).stdout
        assert len(world.json("checkpoints")) == 1


def test_approving_twice_takes_no_checkpoint_of_the_time_after_the_task(world):
    world.configure("checkpoints = false")
    with stepped(world, {"a": "old\n"}) as run:
        run.command("echo new > a")
        run.end()
        run.approve_all()
    world.configure("")
    assert "already applied" in world.cli("approve", 1, status=1).stderr
    assert not world.json("checkpoints")


def test_the_closing_totals_count_a_rewritten_line_once(world):
    with stepped(world, {"a": "one\n"}) as run:
        for script in ("echo two > a; echo b > b", "echo three > a"):
            run.command(script)
            run.settle()
        assert "3 changes wait for review (+2 −1)" in summary.totals(run.end())


@pytest.mark.parametrize(
    ("scripts", "amounts"),
    [
        (["rm -r pkg"], "(2 files in removed folders)"),
        (["rm pkg/a", "rm -r pkg"], "(2 files in removed folders)"),
        (["rm -r pkg", "mkdir pkg; echo one > pkg/a"], "(+0 −1)"),
        (["rm -r pkg; echo hi > pkg"], "(+1 −0, and 2 files in removed folders)"),
        (["rm c d e"], "(+0 −3)"),
    ],
)
def test_the_closing_totals_count_each_removed_file_once(world, scripts, amounts):
    world.configure("max_pending = 2")  # so that one change deletes several files
    files = {"pkg/a": "one\n", "pkg/b": "two\n", "c": "c\n", "d": "d\n", "e": "e\n"}
    with stepped(world, files) as run:
        for script in scripts:
            run.command(script)
            run.settle()
        assert f"for review {amounts}" in summary.totals(run.end())
