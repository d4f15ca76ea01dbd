"""Open the state folder, recover from crashes, and prune old saved content."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from proxy.gate import forwarded, host_answers
from proxy.gate.kept_folders import KeptFolders
from proxy.queue.state import Gate
from proxy.store.errors import Busy
from proxy.store.prune import backups, saved_content
from proxy.store.prune.priority import DAY
from proxy.util.errors import Refusal


def open_gate(report: Callable[[str], object], home: str | None = None) -> Gate:
    """Open the gate, as every command does first. `report` is told what had to be recovered."""
    gate = Gate(home)
    gate.committer.report = report
    if gate.db.backup:
        report(f"The queue was upgraded to a new format. The old one is kept as {gate.db.backup}.")
    if not gate.journal.is_empty():  # Postponed recoveries are also tried again.
        _recover(gate)
    tidy(gate)
    return gate


def tidy(gate: Gate) -> None:
    """Clean up after processes that have died. This is cheap enough to call at every poll."""
    gate.blobs.delete_leftovers()
    if gate.journal.busy():
        _recover(gate)
    forwarded.settle_abandoned(gate)
    host_answers.withdraw_abandoned(gate)


def prune(gate: Gate) -> saved_content.Pruned:
    config = gate.config.current()
    if gate.config.problem:
        raise Refusal(f"Nothing is pruned while the config is broken. {gate.config.problem}")
    # In a damaged queue, content that is still needed could look unused.
    gate.db.check_integrity()
    folders = KeptFolders(gate, time.time())
    pruned = saved_content.prune(gate.db, gate.blobs, folders, config.keep_days, config.keep_size)
    sizes = backups.prune(gate.home, config.keep_days)
    return pruned._replace(files=pruned.files + len(sizes), freed=pruned.freed + sum(sizes))


def prune_daily(gate: Gate) -> None:
    """Prune if the last pruning was more than a day ago."""
    marker = Path(gate.home, "pruned")
    with suppress(Refusal, OSError):  # `writegate prune` reports the cause of a failure.
        if not marker.exists():
            marker.touch()
        elif time.time() - marker.stat().st_mtime > DAY:
            marker.touch()
            prune(gate)


def _recover(gate: Gate) -> None:
    # Taking the lock runs the recovery. If another process holds the lock, that process has
    # recovered already.
    with suppress(Busy), gate.exclusive(wait=False):
        pass
