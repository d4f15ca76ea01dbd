"""A state folder that cannot be written: the run says so, and a later command queues the work."""

import errno
import os
import sys
from functools import partial

import pytest

from proxy.run import recovery
from proxy.store.changes import Changes
from proxy.store.errors import StoreError
from proxy.util.errors import Refusal
from proxy.workspace.sync_state import SyncState
from proxy.workspace.to_queue import earlier_states
from tests.faults import tripwire
from tests.support.stepped_run import stepped
from tests.support.world import snapshot

NOT_YET = "Not all of task 1's work is queued yet."


def limit_file_size():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (400 * 1024, resource.RLIM_INFINITY))


def disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def io_error(step):
    if "pymp-" not in step:  # Python's own temporary folder is not in the state folder.
        tripwire.fail(step)


def queue_full(*_):
    raise StoreError("The disk is full.")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size.")
def test_past_the_file_size_limit_a_later_command_queues_everything(project):
    world = project.world
    script = "ulimit -f unlimited; for n in $(seq 39); do seq $n > f$n; done; seq 90000 > large"
    said = project.run(script, prepare=limit_file_size, status=1).stderr
    assert NOT_YET in said and "File too large" in said and "nothing to review" not in said
    for _ in range(2):
        assert NOT_YET in world.cli("pending", prepare=limit_file_size).stderr
    assert "Its work is queued: 40 changes" in world.cli("pending").stderr
    expected = project.bare(script)
    project.approve_all()
    assert project.tree() == expected and not project.kept()


@pytest.mark.parametrize("last", ["echo rest >> f", "rm f", "true"])
@pytest.mark.parametrize("earlier", [0, earlier_states.MOST_STATES])
@pytest.mark.parametrize("failing", ["sync state", "queue"])
@pytest.mark.slow_cases
def test_the_sync_state_and_the_queue_come_to_agree_again(
    world, monkeypatch, failing, earlier, last
):
    with stepped(world, {}) as run:
        for _ in range(earlier + 1):
            run.command("echo more >> g")
            run.settle()
        run.command("echo half > f; echo more >> g")
        with monkeypatch.context() as broken:
            if failing == "sync state":
                broken.setattr("proxy.workspace.sync_state.write_atomic", disk_full)
            else:
                broken.setattr(Changes, "put", queue_full)
            with pytest.raises(StoreError):
                run.settle()
            run.command(f"{last}; echo end >> g")
            with pytest.raises(Refusal, match=NOT_YET):
                run.end()
        expected = snapshot(run.workspace)
        run.held.close()
        recovery.recover(world.gate, print)
        assert not any(entry.conflict for entry in world.queue())
        run.approve_all()
        assert snapshot(run.root) == expected


def test_a_sync_state_that_0_2_saved_is_read(tmp_path):
    (tmp_path / "ignored").write_text('{"top": "/p", "tracked": []}')
    rows = b"\x92\x94\xc4\x00\xcdA\xed\x00\xc4\x00\x94\xc4\x01l\xcd\xa0\x00\x01\xc4\x01x"
    (tmp_path / "agreed").write_bytes(rows)
    sync_state = SyncState.load(str(tmp_path))
    assert sync_state.base.entries["l"].content == b"x" and sync_state.accounts_for(7)


@pytest.mark.proof
@pytest.mark.parametrize("onwards", [False, True], ids=["once", "from then on"])
def test_an_io_error_at_any_step_is_told_and_loses_nothing(project, onwards):
    world, note, ran = project.world, project.world.base / "step", project.world.base / "ran"
    world.cli("pending")
    for number in range(1000):
        world.write({"a": "a\n"})
        ran.unlink(missing_ok=True)
        note.unlink(missing_ok=True)
        fail = partial(tripwire.at_step, number, io_error, note, onwards)
        script = f"echo b >> a; seq 20000 > new; : > {ran}"
        done = project.run(script, prepare=fail, status=None)
        step = note.exists() and note.read_text(), done.stderr
        assert "Traceback" not in done.stderr, step
        if done.returncode == 0:
            assert project.pending() == ["a", "new"] and "2 changes wait" in done.stderr, step
        elif ran.exists():
            assert "a later command will queue it" in done.stderr, step
        world.cli("pending")
        assert project.pending() == ["a", "new"] * ran.exists(), step
        assert not project.unrecovered(), step
        world.cli("reject", "--all")
        if not note.exists():
            break
    assert number > 20
