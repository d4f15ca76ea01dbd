"""Disks that are full, read-only, separate or gone: a clear message, and nothing lost."""

import errno
import os
import resource
import shutil
import signal
import subprocess
from functools import partial

import pytest

from proxy.change.intents import Delete, Move
from proxy.util.errors import Refusal
from proxy.util.units import KB, MB
from tests.faults import tripwire
from tests.faults.scenarios import (
    ALLOW_ALL,
    FOLDER,
    SCENARIOS,
    Scenario,
    Trial,
    command,
    propose,
    under,
    without,
    write,
)
from tests.faults.size import FULL
from tests.support.world import snapshot


def fill(folder, leaving=0):
    filler = folder / "filler"
    with pytest.raises(OSError, match="No space"), open(filler, "wb", 0) as file:
        while True:
            file.write(bytes(64 * KB))
    os.truncate(filler, max(filler.stat().st_size - leaving, 0))
    return filler


def test_a_full_disk_under_the_root(world, mounts):
    mounts.tmpfs(world.root, "256k")
    world.write({"a": "precious"})
    before, agent = snapshot(world.root), world.serve()
    number, sent = world.held(agent, "write_file", path="a", content="x" * MB)
    cause = f"No space left on device: {world.root}/a"
    assert f"Nothing was written. {cause}" in world.cli("approve", number, status=1).stderr
    assert cause in sent.reply().refusal
    assert snapshot(world.root) == before
    assert world.approved(agent, "write_file", path="a", content="small").ok


def test_a_set_that_does_not_fit_waits_whole_until_there_is_room(world, mounts):
    mounts.tmpfs(world.root)
    trial = Trial(world, SCENARIOS["set"])
    filler = fill(world.root, leaving=4 * KB)
    before = snapshot(world.root)
    assert "No space left" in trial.run(status=1).stderr
    assert trial.outcome() == (before, trial.before[1])
    filler.unlink()
    trial.run(status=0)
    assert trial.outcome() == trial.after


def test_a_checkpoint_that_does_not_fit_is_said_not_to_and_the_gate_goes_on(world, mounts):
    mounts.tmpfs(world.state, "20m")
    world.write({f"{number}.bin": os.urandom(MB) for number in range(20)})
    assert "is full, or nearly" in world.cli("checkpoint", world.root, status=1).stderr
    agent = world.serve()
    assert world.approved(agent, "write_file", path="a", content="a").ok
    for said in (agent.stderr, world.cli("checkpoints").stderr):
        assert f"No checkpoint covers {world.root}. The disk" in said
    assert shutil.disk_usage(world.state).used < 2 * MB, "what did fit is given back"


def test_a_delete_makes_room_on_a_full_disk(world, mounts):
    mounts.tmpfs(world.root)
    fill(world.root)
    world.cli("approve", *propose(world, [Delete("filler")]))
    assert not snapshot(world.root)


@pytest.mark.parametrize("name", ["overwrite", "set", "undo-of-set"] if FULL else ["overwrite"])
def test_a_state_folder_that_fills_at_any_point(world, mounts, name, figure):
    mounts.tmpfs(world.state, "1m")
    trial, statuses = Trial(world, SCENARIOS[name]), []
    while 0 not in statuses:
        trial.reset()
        filler = fill(world.state, leaving=len(statuses) * 4 * KB)
        result = trial.run()
        statuses.append(result.returncode)
        if result.returncode:
            assert "is full" in result.stderr or "No space" in result.stderr
            assert snapshot(world.root) == trial.before[0]
        filler.unlink()
        assert trial.check_whole_or_absent() == (result.returncode == 0)
    assert len(statuses) > 5
    figure("full state folders", len(statuses))


def test_an_agent_is_told_of_a_full_state_folder_and_can_still_read(world, mounts):
    mounts.tmpfs(world.state, "1m")
    world.configure(ALLOW_ALL)
    world.write({"a": "precious"})
    agent = world.serve()
    filler = fill(world.state)
    assert "No space left" in agent.call("write_file", path="a", content="x").refusal
    assert "is full" in agent.call("create_directory", path="d").refusal
    assert agent.call("read_text_file", path="a").ok == "precious"
    filler.unlink()
    assert agent.call("write_file", path="a", content="x").ok


def _cap_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MB, MB))


def test_a_write_that_the_system_cuts_short(world):
    """As on a full disk, but with no need to mount one."""
    world.write({"a": "precious"})
    before = snapshot(world.root)
    (number,) = propose(world, [write("a", "x" * 2 * MB)])
    result = world.cli("approve", number, prepare=_cap_file_size, status=1)
    assert f"Nothing was written. {os.strerror(errno.EFBIG)}: {world.root}/a" in result.stderr
    assert snapshot(world.root) == before


def test_a_read_only_file_is_refused_at_once_and_at_approval(world, agent):
    world.write({"a": "precious"})
    number, sent = world.held(agent, "write_file", path="a", content="x")
    (world.root / "a").chmod(0o444)
    assert "a is read-only" in agent.call("write_file", path="a", content="y").refusal
    assert "a is read-only" in world.cli("approve", number, status=1).stderr
    assert "a is read-only" in sent.reply().refusal
    assert snapshot(world.root) == {"a": ("0o100444", b"precious")}


def test_a_file_system_that_turns_read_only(world, mounts):
    mounts.tmpfs(world.root)
    world.write({"a": "precious"})
    (number,) = propose(world, [write("a", "x")])
    subprocess.run(["mount", "-o", "remount,ro", world.root], check=True)
    assert "read-only" in world.cli("approve", number, status=1).stderr
    assert world.read("a") == b"precious"


def test_a_root_that_disappears_is_not_made_again(world, agent):
    number, sent = world.held(agent, "write_file", path="sub/a", content="x")
    shutil.rmtree(world.root)
    gone = f"{world.root} no longer exists"
    assert gone in world.cli("approve", number, status=1).stderr
    assert gone in sent.reply().refusal
    assert gone in agent.call("create_directory", path="b").refusal
    assert agent.call("list_directory", path=".").failed
    assert not world.root.exists()
    world.root.mkdir()
    assert world.approved(agent, "write_file", path="a", content="x").ok


def _move_away(root, away, _):
    root.rename(away)


@pytest.mark.proof
@pytest.mark.parametrize("name", ["set", "create", "delete-folder"] if FULL else ["move-over"])
def test_a_root_that_disappears_at_any_step_and_comes_back(world, name):
    trial, away = Trial(world, SCENARIOS[name]), world.base / "away"
    for result in trial.at_each_step(partial(_move_away, world.root, away)):
        assert not world.root.exists()
        command("roots")
        away.rename(world.root)
        files, log = trial.outcome()
        where = trial.step.read_text(), result.stderr
        assert files == (trial.after if log == trial.after[1] else trial.before)[0], where
        assert result.returncode or log == trial.after[1], where


@pytest.mark.proof
def test_a_move_across_file_systems_killed_at_every_step(world, mounts, figure):
    mounts.tmpfs(other := world.root / "other")
    trial = Trial(world, Scenario([Move("d", "other/d")], without("d") | under("other/d", FOLDER)))
    whole = [trial.check_whole_or_absent() for _ in trial.at_each_step(tripwire.kill)]
    assert set(whole) == {False, True}
    figure("kills", len(whole))
    world.cli("undo", 1)
    assert snapshot(world.root) == trial.before[0]
    assert not snapshot(other)


def test_a_move_to_a_file_system_that_is_too_small(world, mounts):
    mounts.tmpfs(world.root / "other", "64k")
    world.write({"d/small": "x", "d/large": "x" * MB})
    before = snapshot(world.root)
    (number,) = propose(world, [Move("d", "other/d")])
    assert "No space left" in world.cli("approve", number, status=1).stderr
    assert snapshot(world.root) == before


def test_a_temporary_name_that_is_too_long_blocks_nothing(world):
    limit = os.pathconf(world.root, "PC_PATH_MAX") - 10
    folder = (f"{world.root}/" + ("d" * 199 + "/") * 30)[:limit].rstrip("/")
    os.makedirs(folder)
    first, second = propose(world, [write(f"{folder}/a", "x"), write("b", "x")])
    assert "Nothing was written. File name too long" in world.cli("approve", first, status=1).stderr
    assert world.cli("approve", second).stderr == ""


def test_a_bind_mount_is_another_file_system(world, mounts):
    """As two volumes of a container are. They have one device number, yet rename fails."""
    world.write({"a": "a", "d": None})
    mounts.mount(world.root / "d/volume", "--bind", world.outside)
    world.cli("approve", *propose(world, [Move("a", "d/volume/a")]))
    assert (world.outside / "a").read_text() == "a"
    for path in ("d", "d/volume"):
        with pytest.raises(Refusal, match="mount point"):
            propose(world, [Delete(path, recursive=True)])


def test_a_mounted_file_is_refused_at_once(world, mounts):
    world.write({"a": "", "b": "b"})
    mounts.mount(world.root / "a", "--bind", world.root / "b")
    with pytest.raises(Refusal, match="mount point"):
        propose(world, [write("a", "x")])


def test_a_set_does_not_empty_a_mount_point_to_move_its_folder(world, mounts):
    world.write({"d": None, "e/x": "x"})
    (world.outside / "precious").write_text("precious")
    mounts.mount(world.root / "d/volume", "--bind", world.outside)
    with pytest.raises(Refusal, match="mount point"):
        propose(world, [Delete("e", recursive=True), Move("d", "e")], stage=True)
