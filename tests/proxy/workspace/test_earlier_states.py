"""What becomes of a path's queued states when the command goes on to change it."""

import os

import pytest

from proxy.change.nodes import File
from proxy.gate import edit_proposal
from proxy.queue.feed import PendingChanges
from proxy.run import summary
from proxy.util.errors import Refusal
from proxy.util.units import KB, MB
from proxy.workspace import free_space, sync
from proxy.workspace.to_queue import earlier_states
from tests.proxy.run.test_rules import ALLOW
from tests.support.stepped_run import stepped
from tests.support.world import numbered, snapshot

FILES = {".gitignore": "*.csv\nbuild/\n", "data.csv": numbered(20), "d/data.csv": "whole\n"}
GROW = "seq 300000 >>"


def play(run, *scripts):
    for script in scripts:
        run.command(script)
        run.settle()


def sizes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def rows(world):
    return len([*world.gate.changes.newest_first()])


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(free_space, "_GRACE_SECONDS", 0)


@pytest.mark.parametrize("ending", ["live", "at the end", "after a crash"])
@pytest.mark.parametrize(
    ("config", "first", "last"),
    [
        ("", "echo half > data.csv", f"{GROW} data.csv"),
        ("", "rm data.csv", f"{GROW} data.csv"),
        ("", "rm -r d", f"mkdir d; {GROW} d/data.csv"),
        ('max_file_size = "100 KB"', "echo half > new", f"{GROW} new"),
        ("", "echo half > new", "rm new; mkfifo new"),
        ("", "echo half > build", "rm build; mkdir build; echo x > build/x"),
    ],
    ids=["ignored", "deleted", "folder-deleted", "too-large", "pipe", "ignored-folder"],
)
@pytest.mark.slow_cases
def test_no_state_lands_when_the_last_cannot_be_queued(world, config, first, last, ending):
    world.configure(config)
    with stepped(world, FILES) as run:
        before = snapshot(run.root)
        play(run, first)
        assert run.pending()
        run.command(last)
        if ending == "live":
            run.settle()
        elif ending == "at the end":
            run.end()
        else:
            run.start()
        run.approve_all()
        assert snapshot(run.root) == before


def test_the_other_files_of_a_withdrawn_change_are_queued_again(world):
    world.configure("max_pending = 1")
    with stepped(world, FILES) as run:
        play(run, "echo half > data.csv; echo a > a; echo b > b", f"{GROW} data.csv")
        assert "1 not queued" in summary.totals(run.end())
        run.approve_all()
        assert (run.root / "data.csv").read_text() == numbered(20)
        assert [(run.root / name).read_text() for name in "ab"] == ["a\n", "b\n"]


def test_a_half_written_file_is_followed_through_its_moves(world):
    with stepped(world, FILES) as run:
        play(run, "mkdir x; echo half > x/t", "mv x/t x/new.csv", "mv x y", f"{GROW} y/new.csv")
        run.end()
        run.approve_all()
        assert not [path for path in run.root.rglob("*") if path.name in ("t", "new.csv")]


def test_a_folders_move_stays_when_a_file_in_it_cannot_be_queued(world):
    with stepped(world, FILES) as run:
        play(run, "mv d e", "echo half > e/data.csv", f"{GROW} e/data.csv")
        assert run.pending() == [("d→e",)]


def test_a_file_that_shrinks_again_is_queued_again(world):
    with stepped(world, FILES) as run:
        play(run, "echo half > data.csv", f"{GROW} data.csv", "echo small > data.csv")
        assert not run.end().unreviewed.unqueued
        run.approve_all()
        assert (run.root / "data.csv").read_text() == "small\n"


def test_a_state_that_the_person_has_edited_stays(world):
    with stepped(world, FILES) as run:
        play(run, "echo half > data.csv")
        edit_proposal.revise(world.gate, world.gate.changes.get(1), b"mine\n")
        play(run, f"{GROW} data.csv")
        run.end()
        run.approve_all()
        assert (run.root / "data.csv").read_text() == "mine\n"


def test_a_last_state_that_the_planner_refuses_takes_the_earlier_one_along(world):
    world.configure("no_delete = true")
    with stepped(world, {"f": "old\n"}) as run:
        play(run, "echo half > f")
        run.command("rm f; ln -s elsewhere f")
        assert [*run.end().unreviewed.unqueued] == [str(run.root / "f")]
        assert not run.pending()


@pytest.mark.parametrize(("config", "name"), [("no_move = true", "f"), ("", r"$(printf 'f\351')")])
def test_a_half_written_file_goes_when_its_move_cannot_be_queued(world, config, name):
    world.configure(config)
    with stepped(world, {}) as run:
        play(run, "seq 20 > t", f"seq 21 25 >> t; mv t {name}")
        run.end()
        assert run.pending() == ([("f",)] if config else [])


def test_no_rule_applies_a_failed_runs_work_that_is_queued_again(world):
    world.configure(f"max_pending = 1\n{ALLOW}")
    with stepped(world, FILES) as run:
        run.command("echo half > data.csv; echo a > a; echo b > b")
        run.run.end(1)
        run.start()
        run.command(f"{GROW} data.csv")
        assert not run.end().allowed and run.pending()


def test_in_a_copy_too_large_to_scan_only_finished_files_stay_queued(world, monkeypatch):
    with stepped(world, {}) as run:
        play(run, "echo half > f; echo whole > g")
        monkeypatch.setattr(sync, "MOST_FILES", 2)
        run.command("echo rest >> f; touch 1 2 3")
        assert [*run.end().unreviewed.unqueued] == [str(run.root)]
        assert run.pending() == [("g",)]


@pytest.mark.parametrize(
    "config", ["", '[[rule]]\npaths = ["log"]\naction = "deny"\nkinds = ["write"]']
)
def test_space_grows_with_a_logs_size_and_not_with_its_square(world, no_grace, config):
    world.configure(config)
    with stepped(world, {}) as run, (run.workspace / "log").open("ab", 0) as log:
        peak = 0
        for _ in range(30):  # All of its states together are 46 MB.
            log.write(os.urandom(100 * KB))
            run.settle()
            peak = max(peak, sizes_in(world.state))
        content = (run.workspace / "log").read_bytes()
        run.end()
        # One change may hold two whole states, and the first small states stay as well.
        assert peak < 24 * MB and sizes_in(world.state / "blobs") < 2 * len(content) + 2 * MB
        run.approve_all()
        assert config or (run.root / "log").read_bytes() == content


@pytest.mark.parametrize("max_pending", [1000, 5])
def test_temporary_files_leave_no_rows_and_no_content(world, monkeypatch, no_grace, max_pending):
    monkeypatch.setattr(free_space, "KEPT_CHANGES", 3)
    world.configure(f"max_pending = {max_pending}")
    with stepped(world, {}) as run:
        play(run, "mkdir -m 700 tmp")
        for turn in range(4):
            play(run, f"seq {turn}00 {turn}20 | split -l 1 - tmp/t; echo {turn} > keep{turn}")
            play(run, "rm tmp/*")
        run.end()
        assert rows(world) <= 3 + 5 and len(os.listdir(world.state / "blobs")) <= 4 + 3 * 21
        run.approve_all()
        assert sorted(snapshot(run.root)) == ["keep0", "keep1", "keep2", "keep3", "tmp"]


def pile_up(run):
    """From here on, each state of `f` replaces the one before. Returns the newest change."""
    play(run, *["echo more >> f"] * earlier_states.MOST_STATES)
    return run.world.queue()[-1].id


def test_a_state_that_was_shown_is_not_replaced(world):
    with stepped(world, {}) as run:
        world.cli("show", shown := pile_up(run))
        play(run, *["echo later >> f"] * 3)
        assert len(run.pending()) == earlier_states.MOST_STATES + 1
        world.cli("approve", shown)
        assert (run.root / "f").read_text() == "more\n" * earlier_states.MOST_STATES


def test_a_console_that_missed_the_withdrawal_drops_the_change(world, monkeypatch, no_grace):
    monkeypatch.setattr(free_space, "KEPT_CHANGES", 0)
    with stepped(world, {}) as run:
        replaced, waiting = pile_up(run), PendingChanges(world.gate)
        waiting.poll()
        play(run, "echo later >> f")
        waiting.poll()
        assert waiting.oldest_first() == world.queue()
        with pytest.raises(Refusal, match="its run has replaced or undone it"):
            world.approve(replaced)


def test_content_that_another_has_saved_too_is_not_deleted(world, monkeypatch, no_grace):
    monkeypatch.setattr(free_space, "KEPT_CHANGES", 0)
    theirs, twin, only_ours = (File.of(text) for text in (b"theirs\n", b"twin\n", b"ours\n"))
    with stepped(world, {}) as run:
        play(run, "echo theirs > a; echo twin | tee b c; echo ours > d")
        world.gate.blobs.save([theirs])  # As an agent does, a moment before it queues a change.
        play(run, "rm a b d")
        stored = world.gate.blobs.stored()
        assert [file.digest in stored for file in (theirs, twin, only_ours)] == [True, True, False]


@pytest.mark.parametrize("arrived", [False, True])
def test_replacing_a_state_keeps_the_persons_save(world, arrived):
    with stepped(world, {"f": numbered(20)}) as run:
        replaced = pile_up(run)
        run.person("sed -i s/line.2$/mine/ f")
        if arrived:
            run.settle()
        play(run, "echo later >> f")
        run.end()
        assert replaced not in [entry.id for entry in world.queue()]
        run.approve_all()
        added = "more\n" * earlier_states.MOST_STATES + "later\n"
        assert (run.root / "f").read_text() == numbered(20, l2="mine") + added
