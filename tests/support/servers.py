"""Other MCP servers, to wrap or to compare with."""

import json
import sys
from pathlib import Path

_TESTS = Path(__file__).parents[1]
_SCRIPTS = {
    "official": "@modelcontextprotocol/server-filesystem/dist/index.js",
    "everything": "@modelcontextprotocol/server-everything/dist/index.js",
    "atlas": "atlas-mcp-files/dist/index.js",
}


def npm_server(node_modules, name):
    return ["node", str(node_modules / _SCRIPTS[name])]


class Toy:
    """tests/proxy/server/wrapping/toy_server.py, and what it was sent."""

    def __init__(self, world, *resources):
        self.log = world.base / "toy.log"
        self.log.touch()
        script = _TESTS / "proxy" / "server" / "wrapping" / "toy_server.py"
        self.command = ["--", sys.executable, "-S", str(script), str(self.log), *resources]

    def got(self, method="tools/call"):
        lines = self.log.read_text().split("\n")[:-1]
        return [m.get("params", {}) for m in map(json.loads, lines) if m.get("method") == method]
