"""A scratch machine for one row, with the programs and the files that rows measure."""

import random
import re
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryFile

from proxy.util.units import KB
from tests.bench import scratch
from tests.bench.client import Client
from tests.bench.terminal import Terminal
from tests.support.world import WRITEGATE, World

_HERE = Path(__file__).parent
_OFFICIAL = _HERE.parent / "node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"


class Rig(ExitStack):
    def __init__(self):
        super().__init__()
        (base := scratch.new_path()).mkdir()
        self.world = World(base)
        self.root = self.world.root
        self.official_command = ["node", _OFFICIAL, self.root]

    def writegate(self, *arguments):
        return self._connect([*WRITEGATE, "serve", self.root, *arguments])

    def official(self):
        assert _OFFICIAL.exists(), "`make bench` installs the official server, with npm"
        return self._connect(self.official_command)

    def bare(self):
        return self._connect([sys.executable, "-P", _HERE / "bare_server.py"])

    def bare_relay(self):
        return self._connect(
            [sys.executable, "-P", _HERE / "bare_relay.py", *self.official_command]
        )

    def console(self):
        terminal = self.enter_context(closing(Terminal(self.world.env)))
        terminal.shows("waiting")
        return terminal

    def _connect(self, command):
        stderr = self.enter_context(TemporaryFile())  # noqa: SIM115
        client = self.enter_context(closing(Client(command, self.world.env, stderr)))
        try:
            client.handshake()
        except EOFError as error:
            stderr.seek(0)
            error.add_note(stderr.read().decode(errors="replace"))
            raise
        return client


def memory(program, field):
    return memory_in(Path(f"/proc/{program.process.pid}/status").read_text(), field)


def memory_in(status, field):
    """`VmRSS` is what a process holds now, and `VmHWM` the most that it has held."""
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * KB


def source_lines(count):
    """Like a program: indented, with quotes to escape, blank lines, and lines that repeat."""
    pick = random.Random(count).randrange
    function = (
        "def total_{0}(items, rate={1}):\n",
        '    """Sum the prices in basket {0}."""\n',
        "    result = []\n",
        "    for item in items:\n",
        '        if item.kind == "kind-{1}" and item.price > {2}:\n',
        "            result.append(item.price * rate + {2})\n",
        '    log.debug("basket {0}: %d items", len(result))\n',
        "    return sum(result)\n",
        "\n",
        "\n",
    )
    return [function[n % 10].format(n // 10, pick(100), pick(10_000)) for n in range(count)]


def source(size):
    lines = "".join(source_lines(min(size // 20, 100_000)))
    return (lines * (size // len(lines) + 1))[:size]
