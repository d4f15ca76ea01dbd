"""Someone else changes the files while a change is applied, or between a crash and its recovery."""

import itertools
import shutil
import sys
from functools import partial

import pytest

from tests.faults import tripwire
from tests.faults.scenarios import SCENARIOS, A, Trial, command
from tests.faults.size import FULL
from tests.support.world import snapshot

pytestmark = pytest.mark.proof
MINE = b"the person's own work\n"
CASES = [
    ("overwrite", "a"),
    ("delete-folder", "d/x"),
    *FULL
    * [
        *(("set", path) for path in ("a", "b", "old/a", "d/x")),
        *(("move-over", path) for path in "ab"),
        ("create", "p/q/c"),
        ("delete", "a"),
        ("move-folder", "p/e/x"),
        ("set-that-swaps", "b"),
        ("undo-of-delete", "d/x"),
    ],
]
WITHOUT_SWAP = [
    ("overwrite-without-swap", "a"),
    ("overwrite-without-links", "a"),
    ("move-over-without-swap", "b"),
    ("move-over-without-links", "b"),
    *FULL
    * [
        ("move-over-without-swap", "a"),
        ("move-over-without-links", "a"),
        ("create-without-swap", "p/q/c"),
        ("create-without-links", "p/q/c"),
        ("delete-without-swap", "a"),
        *(("set-without-swap", path) for path in ("a", "b", "old/a")),
    ],
]


def in_place(path, _=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(MINE)


def by_rename(path, _=None):
    """As editors save."""
    in_place(draft := path.with_name("draft"))
    draft.replace(path)


def holders(world):
    files = snapshot(world.root)
    return [name for name, (_, content) in files.items() if content == MINE]


def temporary(world):
    return [name for name in snapshot(world.root) if ".writegate-" in name]


def killed_once(world, name, path, content):
    """Crash at the first step at which `path` holds `content`."""
    trial = Trial(world, SCENARIOS[name])
    trial.run(partial(_kill_once, world.root / path, content), status=-9)
    return trial


def _kill_once(path, content):
    def act(_, what):
        if path.is_file() and path.read_text() == content:
            tripwire.kill(what)

    tripwire.at_every_step(act)


@pytest.mark.parametrize("save", [by_rename, in_place] if FULL else [by_rename])
@pytest.mark.parametrize(("name", "path"), [*CASES, *WITHOUT_SWAP])
def test_a_save_at_every_step_is_never_lost(world, name, path, save, figure):
    trial = Trial(world, SCENARIOS[name])
    for result in trial.at_each_step(partial(save, world.root / path)):
        where = trial.step.read_text(), result.stderr
        _, log = trial.outcome()
        assert holders(world), where
        assert not temporary(world), where
        assert (result.returncode == 0) == (log == trial.after[1]), where
        figure("racing saves", 1)


@pytest.mark.parametrize(("name", "path"), [*CASES, *(WITHOUT_SWAP if FULL else WITHOUT_SWAP[:2])])
def test_a_save_after_a_kill_at_every_step_is_left_alone(world, name, path, figure):
    trial = Trial(world, SCENARIOS[name])
    for _ in trial.at_each_step(tripwire.kill):
        by_rename(world.root / path)
        trial.outcome()
        assert world.read(path) == MINE, trial.step.read_text()
        assert not temporary(world), trial.step.read_text()
        figure("saves after a kill", 1)


@pytest.mark.parametrize("name", ["set", "set-without-swap", "set-without-links"])
def test_a_save_at_every_step_of_a_roll_back_is_never_lost(world, name, figure):
    trial, save = Trial(world, SCENARIOS[name]), partial(by_rename, world.root / "b")
    for number in itertools.count():
        trial.reset()
        trial.run(partial(_kill_once, world.root / "b", "new\n"), status=-9)
        if not trial.at_step(number, save, arguments=["roots"]):
            break
        trial.outcome()
        assert world.read("b") == MINE, trial.step.read_text()
        assert not temporary(world), trial.step.read_text()
        figure("racing saves", 1)
    assert number > 5


def test_a_file_edited_after_the_crash_is_kept_and_reported(world):
    killed_once(world, "set", "b", "new\n")
    in_place(world.root / "b")
    report = command("roots").stderr
    assert f"{world.root}/b was changed by someone else and is left as it is" in report
    assert world.read("b") == MINE
    assert not temporary(world)
    assert world.read("a") == A.encode()
    assert not (world.root / "old").exists(), "the rest is taken back"
    failed = world.json("log", "--state", "failed")
    assert "could not be taken back whole" in failed[0]["reason"]
    assert command("roots").stderr == ""


def test_work_on_top_of_a_finished_write_does_not_unrecord_it(world):
    killed_once(world, "overwrite", "a", "new\n")
    in_place(world.root / "a")
    assert "interrupted after it was written" in command("roots").stderr
    assert world.read("a") == MINE
    assert world.json("log")[0]["state"] == "applied"


def test_a_move_that_never_began_is_not_taken_for_done(world):
    trial = Trial(world, SCENARIOS["move-over"])
    next(_ for _ in trial.at_each_step(tripwire.kill) if trial.step.read_text() == "_rename")
    (world.root / "a").unlink()
    command("roots")
    assert world.read("b") == b"b\n"
    assert not (world.root / "a").exists()
    assert world.json("log")[0]["state"] != "applied"


def test_temporary_files_that_were_swept_away_do_not_make_the_log_lie(world):
    trial = killed_once(world, "overwrite", "a", "new\n")
    for name in temporary(world):
        (world.root / name).unlink()
    assert trial.outcome() == trial.after


@pytest.mark.parametrize(("name", "whole"), [("set", False), ("overwrite", True)])
def test_recovery_waits_for_a_root_that_is_away(world, name, whole):
    trial = killed_once(world, name, "a" if whole else "b", "new\n")
    world.root.rename(away := world.base / "away")
    assert f"{world.root} is gone, or not mounted" in command("roots").stderr
    assert command("roots").stderr == "", "it is said once"
    assert not world.gate.journal.busy()
    away.rename(world.root)
    assert trial.check_whole_or_absent() == whole


def test_what_was_rejected_while_its_root_was_away_is_taken_back(world):
    trial = killed_once(world, "overwrite", "a", "new\n")
    world.root.rename(away := world.base / "away")
    world.cli("reject", 1)
    away.rename(world.root)
    assert trial.outcome() == (trial.before[0], [(1, "write", "rejected")])


def test_other_roots_go_on_while_one_is_away(world):
    killed_once(world, "overwrite", "a", "new\n")
    shutil.rmtree(world.root)
    agent = world.serve(roots=[world.outside])
    assert world.approved(agent, "write_file", path="c", content="c").ok


def test_recovery_waits_for_a_disk_that_is_not_mounted(world, mounts):
    mounts.tmpfs(disk := world.base / "disk")
    mounts.mount(world.root, "--bind", disk)
    trial = killed_once(world, "set", "b", "new\n")
    mounts.unmount(world.root)
    assert "not mounted" in command("roots").stderr
    agent = world.serve()
    number, _ = world.held(agent, "write_file", path="b", content="in the empty mount point")
    assert "interrupted part-way" in world.cli("approve", number, status=1).stderr
    mounts.mount(world.root, "--bind", disk)
    assert trial.outcome()[0] == trial.before[0]


def test_a_waiting_agent_hears_the_truth_when_its_decider_is_killed(world, agent):
    world.write({"a": "old"})
    number, sent = world.held(agent, "write_file", path="a", content="new")
    world.cli("approve", number, prepare=partial(_kill_once, world.root / "a", "new"), status=-9)
    assert sent.reply().ok, "the proxy recovers by itself"
    assert world.read("a") == b"new"


def _save_before_look(path, number, note):
    """Save to `path` just before it is looked at for the Nth time."""
    counter = itertools.count()

    def audit(event, arguments):
        if event == "os.listxattr" and arguments[0] == str(path) and next(counter) == number:
            note.touch()
            by_rename(path)

    sys.addaudithook(audit)


@pytest.mark.skipif(sys.platform != "linux", reason="it sees reads as only Linux makes them")
@pytest.mark.parametrize(
    ("name", "path"),
    [("overwrite", "a"), ("set", "b"), ("undo-of-set", "b"), ("set-that-swaps", "b")],
)
def test_a_save_between_any_two_looks_at_a_file_is_never_lost(world, name, path, figure):
    trial = Trial(world, SCENARIOS[name])
    for number in itertools.count():
        trial.reset()
        trial.step.unlink(missing_ok=True)
        trial.run(partial(_save_before_look, world.root / path, number, trial.step))
        if not trial.step.exists():
            break
        assert holders(world), number
        figure("saves between reads", 1)
    assert number > 1
