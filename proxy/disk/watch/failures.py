"""Catch the failures to watch a folder that the watchdog library logs and does not raise."""

import logging
import os
from collections.abc import Callable

_WATCHDOG_LOG = logging.getLogger("watchdog")


class WatchFailures(logging.Handler):
    """A log handler that calls `failed` with each folder that watchdog could not add to a watch.

    Until this handler is closed, Python also prints none of watchdog's log to standard error.
    """

    def __init__(self, failed: Callable[[str, OSError], None]) -> None:
        super().__init__()
        self._failed = failed
        _WATCHDOG_LOG.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        match record.args, record.exc_info:
            case (bytes(folder), OSError() as error), _:
                self._failed(os.fsdecode(folder), error)
            case (bytes(folder),), (_, OSError() as error, _):
                self._failed(os.fsdecode(folder), error)

    def close(self) -> None:
        _WATCHDOG_LOG.removeHandler(self)
        super().close()
