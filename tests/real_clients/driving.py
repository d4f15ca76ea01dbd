"""A real client at work in a world, in a network that has only loopback. The test is its model:

    with RealClient(world, "claude-code") as client:
        client.start("write", "a.txt", "a\\n")
        world.approve(world.waiting()[0].id)
        client.result()
        assert "a" in client.do("shell", "cat a.txt")
        client.finish()

A step is ("write", PATH, TEXT), ("edit", PATH, OLD, NEW), ("read", PATH) or ("shell", COMMAND).
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.real_clients import cache, network
from tests.real_clients.model import Model
from tests.real_clients.programs import EVERY_PROGRAM
from tests.support.world import WRITEGATE

DEADLINE = 150  # some take 20 s of CPU to start


class RealClient:
    def __init__(self, world, name, prefix=(), flags=None, env=None, cwd=None, terminal=False):
        """`prefix` goes before its command, and `flags`, by default the lenient ones, after it.
        In `env`, None takes a variable out. On a `terminal` it runs as for a person."""
        self.world, self.program = world, EVERY_PROGRAM[name]
        self.name = name.removesuffix("+patches")
        self.folder = Path(tempfile.mkdtemp(prefix="client-", dir=world.base))
        flags = self.program.lenient if flags is None else flags
        words = self.program.interactive if terminal else self.program.words
        command = [*prefix, cache.MODULES / self.program.path, *words, *flags]
        if terminal:
            sized = f"stty rows 50 cols 160; exec {shlex.join(map(str, command))}"
            command = ["script", "--quiet", "--flush", "--return", "-c", sized, "/dev/null"]
            env = {"TERM": "xterm-256color"} | (env or {})
        unshare = ["unshare", "--net", *["--map-root-user"] * bool(os.getuid())]
        ours, theirs = socket.socketpair()
        first = [sys.executable, "-I", network.__file__, theirs.fileno(), self._environment(env)]
        with ours, theirs, open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                [*map(str, [*unshare, *first, *command])],
                env={"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"},
                cwd=cwd or world.root,
                stdin=subprocess.PIPE if terminal else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            theirs.close()
            _, listeners, *_ = socket.recv_fds(ours, 1, 1)
        assert listeners, f"it got no network of its own: {self.output}"
        self.model, self._calls = Model(self.program.api, socket.socket(fileno=listeners[0])), 0
        threading.Thread(target=self.model.serve_forever, args=[0.05], daemon=True).start()

    def send(self, call):
        """Have the model make any call, once the client has reported on the last."""
        self.request()
        self._calls += 1
        self.model.calls.put(call)

    def start(self, kind, target, *texts):
        """A step with one of the client's own tools. A path is taken from the root."""
        target = target if kind == "shell" else str(self.world.root / target)
        self.send(self.program.call(kind, target, *texts))

    def start_ours(self, tool, /, **arguments):
        self.find_ours(tool)
        self.send(self.program.ours(tool, arguments))

    def find_ours(self, *tools):
        """Some offer a tool only after a search, and begin before our server has started."""
        deadline, search = time.monotonic() + DEADLINE, self.program.search(tools)
        while missing := set(tools) - self.our_tools().keys():
            assert search and time.monotonic() < deadline, f"{self.name} lacks {missing}"
            self.send(search)
            if missing - self.our_tools().keys():
                time.sleep(1)

    def our_tools(self):
        """Each as the model has been told of it so far, by our name for it."""
        found = self.program.api.declarations(self.request())
        prefix = self.program.prefix
        return {name.removeprefix(prefix): one for name, one in found if name.startswith(prefix)}

    def do(self, *step):
        self.start(*step)
        return self.result()

    def press(self, keys):
        os.write(self.process.stdin.fileno(), keys.encode())

    def say(self, text):
        """A new prompt, on its terminal."""
        self.press(text)
        self.until(lambda: text in self.output)
        self.until(lambda: self.has_answered or self.press("\r") or time.sleep(0.5))

    def result(self):
        """What the model is told of its last call."""
        return self.program.api.results(self.request())[-1]

    def request(self):
        """All that the model is sent after its last call, or at the start."""
        self.until(lambda: self.has_answered)
        return self.model.requests[self._calls]

    @property
    def has_answered(self):
        return len(self.model.requests) > self._calls

    @property
    def output(self):
        return (self.folder / "output").read_text(errors="replace")

    def until(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not (value := condition()):
            assert self.process.poll() is None, f"{self.name} has ended: {self.output[-2000:]}"
            assert time.monotonic() < deadline, f"gave up on {self.name}: {self.output[-2000:]}"
            time.sleep(0.01)
        return value

    def finish(self):
        """End the conversation, and see the client end well."""
        self.send(None)
        assert self.process.wait(DEADLINE) == 0, self.output[-2000:]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=DEADLINE)
        self.model.calls.put(None)
        self.model.shutdown()
        self.model.server_close()

    def _environment(self, given):
        programs = [cache.node(), WRITEGATE[0], shutil.which("git") or "/usr/bin/git", "/bin/sh"]
        env = self.world.env | {"PATH": ":".join(dict.fromkeys(map(os.path.dirname, programs)))}
        env |= {k: v.replace("$RUN", str(self.folder)) for k, v in self.program.env.items()}
        env |= {"TERM": "dumb"} | (given or {})
        return json.dumps({name: value for name, value in env.items() if value is not None})
