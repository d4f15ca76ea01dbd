"""Delete the old queues that upgrades have left, since their records may quote secrets."""

import time
from contextlib import suppress
from pathlib import Path

from proxy.store.prune.priority import DAY


def prune(home: str, keep_days: float) -> list[int]:
    """Delete each backup that is older than `keep_days`, and return the sizes of those files."""
    sizes = []
    for backup in Path(home).glob("queue.db.format-[0-9]*"):
        with suppress(FileNotFoundError):  # Another process may be pruning too.
            if time.time() - (status := backup.stat()).st_mtime >= keep_days * DAY:
                backup.unlink()
                sizes.append(status.st_size)
    return sizes
