"""The one client that drives every server.

It has no threads, and its own JSON work is off the clock: a cost that both sides shared would
pull every ratio towards 1.
"""

import itertools
import json
import subprocess
import time

from proxy.util.units import MB
from tests.support.wire import Reply


class Client:
    def __init__(self, command, env, stderr):
        self.started = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        self.process = subprocess.Popen([*map(str, command)], MB, env=env, **pipes)
        self.sent = self.answered = 0.0
        self._ids = itertools.count(1)

    def handshake(self):
        info = {"name": "bench", "version": "1"}
        self.send("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=info)
        self.reply()
        self._write({"method": "notifications/initialized"})
        self.send("tools/list")
        assert self.reply().result["tools"]

    def send(self, method, **params):
        self._write({"id": next(self._ids), "method": method, "params": params})

    def start(self, tool, **arguments):
        self.send("tools/call", name=tool, arguments=arguments)

    def reply(self):
        while line := self.process.stdout.readline():
            self.answered = time.perf_counter()
            if "method" not in (message := json.loads(line)):
                return Reply(message)
        raise EOFError(f"{self.process.args} ended without a reply")

    def call(self, tool, **arguments):
        self.start(tool, **arguments)
        return self.reply()

    @property
    def took(self):
        """From the first byte of the latest request to the last byte of its reply."""
        return self.answered - self.sent

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def _write(self, message):
        line = json.dumps({"jsonrpc": "2.0", **message}, default=str).encode() + b"\n"
        self.sent = time.perf_counter()
        self.process.stdin.write(line)
        self.process.stdin.flush()
