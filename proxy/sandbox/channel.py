"""The thread that serves a sandbox from outside while its command runs."""

import os
import select
import shutil
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

from proxy.config.file import ConfigFile
from proxy.disk.nofollow import Confined
from proxy.util.errors import EXPECTED
from proxy.util.paths import within

assert sys.platform == "linux"

_CHORE_SECONDS = 1
_LONGEST_REQUEST = 8192


class Attendant:
    """It keeps the folder of notices, which the sandbox can only read: the root's name, the
    config, and a socket. Anything inside can use that, so it decides nothing. An empty request gets
    the news. Any other names an empty folder of the copy, to be removed with its mount."""

    def __init__(
        self,
        notices: str,
        copy: Confined,
        state: str,
        news: Callable[[], str],
        chore: Callable[[], object],
    ) -> None:
        self._notices, self._copy, self._news, self._chore = notices, copy, news, chore
        self._config, self._posted = ConfigFile(state), object()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._untold = ""  # what a caller did not wait for

    def __enter__(self) -> None:
        Path(self._notices, "root").write_bytes(os.fsencode(self._copy.root))
        self._post_config()
        self._listener = socket.socket(socket.AF_UNIX)
        folder = os.open(self._notices, os.O_PATH)
        try:  # a socket's path has at most 107 bytes
            self._listener.bind(f"/proc/self/fd/{folder}/socket")
        finally:
            os.close(folder)
        self._listener.listen()
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _serve(self) -> None:
        due = monotonic() + _CHORE_SECONDS
        while True:
            if select.select([self._listener], [], [], max(due - monotonic(), 0))[0]:
                try:
                    line, _ = self._listener.accept()
                except OSError:
                    return
                with line, suppress(*EXPECTED, ValueError):
                    self._answer(line)
            if monotonic() >= due:
                with suppress(*EXPECTED):
                    self._post_config()
                    self._chore()
                due = monotonic() + _CHORE_SECONDS

    def _answer(self, line: socket.socket) -> None:
        line.settimeout(_CHORE_SECONDS)
        if not (path := os.fsdecode(line.recv(_LONGEST_REQUEST))):
            self._untold = f"{self._untold}\n{self._news()}".strip("\n")
            line.sendall(os.fsencode(self._untold))
            self._untold = ""
        elif path == os.path.normpath(path) and within(os.path.dirname(path), self._copy.root):
            self._copy.remove_folder(path)
            line.sendall(b"removed")

    def _post_config(self) -> None:
        """So that `serve` inside has the person's limits and denials."""
        if (config := self._config.current()) is not self._posted:
            with suppress(FileNotFoundError):
                shutil.copyfile(self._config.path, draft := f"{self._notices}.draft")
                os.replace(draft, os.path.join(self._notices, "config.toml"))
            self._posted = config
