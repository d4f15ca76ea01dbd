"""A command that is still running while the test goes on."""

import subprocess
from tempfile import TemporaryFile

from tests.support.forking import Forked
from tests.support.wire import DEADLINE


class Running:
    def __init__(self, world, *arguments, env=None, prepare=None):
        self._output = TemporaryFile("a+b")  # noqa: SIM115
        self.process = Forked(
            [*map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._output,
            env=world.env | (env or {}),
            cwd=world.outside,
            prepare=prepare,
        )

    def send(self, data):
        """All of its input."""
        with self.process.stdin as stdin:
            stdin.write(data)

    def output(self):
        self._output.seek(0)  # it only appends, wherever we read
        return self._output.read().decode()

    def finish(self, status=0):
        try:
            assert self.process.wait(DEADLINE) == status, self.output()
            return self.output()
        finally:
            self.process.kill()
            self.process.stdin.close()
            self._output.close()
