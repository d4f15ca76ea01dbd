"""A bare JSON-RPC client on a real process, for tests that need control of every line."""

import itertools
import json
import subprocess
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

DEADLINE = 60


def until(condition, what="the condition", seconds=DEADLINE):
    """Wait for a state, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


class Reply:
    def __init__(self, message):
        self.message = message
        self.result = message.get("result", {})
        self.error = message.get("error")
        self.failed = bool(self.error or self.result.get("isError"))
        self.texts = [block["text"] for block in self.result.get("content", []) if "text" in block]
        self.text = self.error["message"] if self.error else "\n".join(self.texts)

    @property
    def ok(self):
        """The text of a reply that must have succeeded."""
        assert not self.failed, self.text
        return self.text

    @property
    def refusal(self):
        """The text of a reply that must have failed."""
        assert self.failed, self.text
        return self.text


class Sent:
    def __init__(self, id):
        self.id, self.future = id, Future()

    def reply(self):
        return self.future.result(DEADLINE)


class Client:
    def __init__(self, command, env, cwd=None, start=subprocess.Popen):
        self._stderr = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._stderr}
        self.process = start(command, env=env, cwd=cwd, **pipes)
        self.others = []  # every message that is not the reply to a `request`
        self.longest_line = 0
        self._ids, self._sent, self._writing = itertools.count(1), {}, threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def handshake(self, name="tester", capabilities=None):
        info = {"name": name, "version": "1"}
        params = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}}
        self.hello = self.request("initialize", params | {"clientInfo": info}).reply()
        self.notify("notifications/initialized")
        return self

    def request(self, method, params=None):
        sent = Sent(next(self._ids))
        self._sent[sent.id] = sent
        self.send({"id": sent.id, "method": method, "params": params or {}})
        return sent

    def notify(self, method, params=None):
        self.send({"method": method, "params": params or {}})

    def start(self, tool, /, **arguments):
        """Call a tool without waiting for its reply."""
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def call(self, tool, /, **arguments):
        return self.start(tool, **arguments).reply()

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list").reply().result["tools"]}

    def cancel(self, sent):
        self.notify("notifications/cancelled", {"requestId": sent.id})

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}, default=str).encode() + b"\n")

    def write(self, data):
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    @property
    def stderr(self):
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace")

    def close(self):
        """End its input, and return its exit status."""
        with suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(DEADLINE)
        finally:
            self.process.kill()
            self._reader.join(DEADLINE)
            self.process.stdout.close()

    def _read(self):
        for line in self.process.stdout:
            self.longest_line = max(self.longest_line, len(line))
            message = json.loads(line)
            if "method" not in message and (sent := self._sent.pop(message.get("id"), None)):
                sent.future.set_result(Reply(message))
            else:
                self.others.append(message)
        for sent in list(self._sent.values()):
            sent.future.set_exception(EOFError("the server ended without a reply"))
