"""The installed command on a real pseudo-terminal."""

import os
import re
import select
import subprocess
import threading
from contextlib import suppress

import pytest

from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE

_STYLE = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    def __init__(self, *arguments, env, program=WRITEGATE, cwd=None):
        termios = pytest.importorskip("termios", reason="needs a Unix pseudo-terminal")
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 140))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | env
        cwd = cwd or env["HOME"]  # A console would watch the repository that the tests run in.
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)], env=env, cwd=cwd, **streams
        )
        os.close(theirs)
        self._received, self._closed = bytearray(), False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.finish()
        self.close()

    def close(self):
        """As when its window is closed. It controls no session, so no SIGHUP is sent."""
        if not self._closed:
            self._closed = True
            self._reader.join(DEADLINE)
            os.close(self._ours)

    @property
    def coloured(self):
        return self._received.decode(errors="replace")

    @property
    def output(self):
        """All that it has written, colours aside."""
        return _STYLE.sub("", self.coloured)

    def shows(self, text):
        until(lambda: text in self.output, repr(text))

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def finish(self):
        status = self.process.wait(DEADLINE)
        self._reader.join(DEADLINE)
        return status

    def _read(self):
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while not self._closed:
                if select.select([self._ours], [], [], 0.05)[0]:
                    if not (data := os.read(self._ours, 65536)):
                        break
                    self._received += data
