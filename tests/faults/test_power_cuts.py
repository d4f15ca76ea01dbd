"""What reaches the device, and in which order. These see real system calls and real devices."""

import os
import re
import shutil
import subprocess
from collections import Counter
from functools import partial

import pytest

from proxy.system import flushing
from tests.faults import tripwire
from tests.faults.scenarios import CHECKPOINTS, DECISIONS, SCENARIOS, Trial
from tests.faults.size import FULL

pytestmark = pytest.mark.proof
CHANGING = (
    r"/^(p?write.*|rename.*|link.*|symlink.*|unlink.*|rmdir|mkdir.*|mknod.*|ftruncate|fallocate"
    r"|f?sync.*|fdatasync|.*chmod.*|.*chown.*|utimensat|.*(set|remove)xattr)$"
)
WRITING = [name for name in DECISIONS if name != "reject"]


def require(program):
    if not shutil.which(program):
        assert not os.environ.get("CI"), f"CI must have {program}"
        pytest.skip(f"needs {program}")


def _attach(log, *options):
    command = ["strace", "-y", "-s0", "-o", log, f"-etrace={CHANGING}", *options]
    tracer = subprocess.Popen([*command, f"-p{os.getpid()}"], stderr=subprocess.PIPE)
    if b"attached" not in tracer.stderr.readline():
        os._exit(77)
    _attach.tracer = tracer  # its pipe has to stay open


def traced(trial, *options):
    """Run the command under strace. Returns its exit status, and each call with its paths."""
    require("strace")
    log = trial.world.base / "strace.log"
    status = trial.run(partial(_attach, log, *options)).returncode
    if status == 77:
        pytest.skip("this machine does not let strace attach")
    calls = re.findall(r"(?m)^(\w+)\((.*)\) += (-?\d+)", log.read_text())
    return status, [
        (name, re.findall(r'(?:\d<|")(/[^>"]*)', given) if result != "-1" else [])
        for name, given, result in calls
    ]


@pytest.mark.parametrize("name", WRITING)
def test_everything_is_synced_before_whatever_relies_on_it(world, name):
    trial = Trial(world, SCENARIOS[name])
    root, state = str(world.root), str(world.state)
    log, unsynced, phases = f"{state}/queue.db-wal", set(), ["saving"]

    def dirty(top):
        return {path for path in unsynced if path.startswith(top) and os.path.lexists(path)}

    for call, paths in traced(trial)[1]:
        paths = [p for p in paths if p.startswith((root, f"{state}/blobs", f"{state}/inc", log))]
        if not paths:
            continue
        if "sync" in call:
            unsynced.discard(paths[0])
            continue
        if paths[0] == log and "write" in call:
            assert not dirty(root), "the log may only say what the disk will keep"
            assert not dirty(f"{state}/blobs"), "and only refer to content that it will keep"
            phase = "logging"
        elif paths[-1].startswith(root):
            assert log not in unsynced, "no file is touched before the log can tell of it"
            phase = "writing"
        else:
            phase = phases[-1]
        phases += [phase] * (phase != phases[-1])
        if call.startswith("rename"):
            lagging = {path for path in unsynced for end in paths if path.startswith(end)}
            assert not {p for p in lagging if ".new" in p or "/incoming/" in p}, "data, then name"
        if re.match("rename|link|symlink|unlink|rmdir|mkdir|mknod", call):
            unsynced.update(os.path.dirname(path) for path in paths)
        elif not (call == "utimensat" and "/blobs/" in paths[0]):  # a blob's time may lag
            unsynced.add(paths[0])
    assert phases[:4] == ["saving", "logging", "writing", "logging"]


@pytest.mark.parametrize("name", [*DECISIONS, *CHECKPOINTS] if FULL else ["mkdir"])
def test_a_kill_at_every_system_call(world, name, figure):
    """These fall inside SQLite's commits and checkpoints, too."""
    trial = Trial(world, SCENARIOS[name])
    whole = set()
    for call, times in Counter(call for call, _ in traced(trial)[1]).items():
        for number in range(1, times + 1):
            trial.reset()
            assert traced(trial, f"-einject={call}:signal=KILL:when={number}")[0] == -9
            whole.add(trial.check_whole_or_absent())
            figure("kills at system calls", 1)
    assert whole == {False, True}


def _copy_devices(images, cuts, flushed):
    """A copy of a device's file holds just what a power cut would leave."""

    def cut(number, _):
        if flushed:  # at worst, one disk has written everything and the other nothing
            flushing._flush(str(flushed), whole_file_system=True)
        for image in images:
            shutil.copyfile(image, cuts / f"{number}-{image.name}")

    tripwire.at_every_step(cut)


@pytest.mark.parametrize("ahead", [None, "root", "state"] if FULL else [None])
@pytest.mark.parametrize(
    "name", [*WRITING, *CHECKPOINTS] if FULL else ["overwrite", "restore", *CHECKPOINTS]
)
def test_a_power_cut_at_every_step(world, mounts, name, ahead, figure):
    """The root and the state folder are each on an ext4 device of their own."""
    require("mkfs.ext4")
    devices = {folder: world.base / f"{folder.name}.img" for folder in (world.root, world.state)}
    for folder, image in devices.items():
        subprocess.run(
            ["mkfs.ext4", "-q", "-b1024", "-I256", image, "3M"], check=True, capture_output=True
        )
        mounts.mount(folder, "-o", "loop", image)
        (folder / "lost+found").rmdir()
    trial = Trial(world, SCENARIOS[name])
    for folder in devices:
        flushing._flush(str(folder), whole_file_system=True)
    (cuts := world.base / "cuts").mkdir()
    trial.run(partial(_copy_devices, [*devices.values()], cuts, ahead and world.base / ahead), 0)
    last = len(list(cuts.iterdir())) // 2
    for image in devices.values():
        shutil.copyfile(image, cuts / f"{last}-{image.name}")
    whole = []
    for number in range(last + 1):
        for folder, image in devices.items():
            mounts.unmount(folder)
            mounts.mount(folder, "-o", "loop", cuts / f"{number}-{image.name}")
        whole.append(trial.check_whole_or_absent())
        if name in CHECKPOINTS:
            trial.check_another_checkpoint()
    assert whole == sorted(whole)
    assert (whole[0], whole[-1]) == (False, True)
    figure("power cuts", len(whole))
    shutil.rmtree(cuts)
