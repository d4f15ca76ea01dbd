"""The real `writegate` console on a pseudo-terminal, timed by what it paints."""

import os
import select
import subprocess
import time

from proxy.util.units import MB
from tests.support.world import WRITEGATE

SIZE = 40, 120
_DEADLINE, _QUIET = 120, 0.05


class Terminal:
    def __init__(self, env, command=WRITEGATE):
        import termios

        self._screen, theirs = os.openpty()
        termios.tcsetwinsize(theirs, SIZE)
        env = env | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(
            command, env=env, cwd=env["HOME"], start_new_session=True, **streams
        )
        os.close(theirs)
        self.painted = b""  # since the latest `settle`

    def press(self, key):
        pressed = time.perf_counter()
        os.write(self._screen, key.encode())
        return pressed

    def shows(self, word):
        """Wait until it is painted, and return the time."""
        deadline = time.monotonic() + _DEADLINE
        while word.encode() not in self.painted:
            assert time.monotonic() < deadline, f"no {word!r} in {self.painted[-2000:]!r}"
            self._read(1)
        return time.perf_counter()

    def settle(self, quiet=_QUIET):
        """Wait until it has stopped painting, and return what it painted."""
        while self._read(quiet):
            pass
        painted, self.painted = self.painted, b""
        return painted

    def watch(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)

    def _read(self, seconds):
        if ready := select.select([self._screen], [], [], seconds)[0]:
            self.painted += os.read(self._screen, MB)
        return ready
