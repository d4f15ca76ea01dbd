"""A scratch machine: a root, a home and a state folder, with real Writegate processes on them."""

import json
import os
import stat
import subprocess
import sysconfig
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile

from proxy import system
from proxy.gate import decisions
from proxy.queue import dependencies
from proxy.queue.state import Gate
from tests.support import systems
from tests.support.forking import Forked, get_ready
from tests.support.wire import DEADLINE, Client, until

WRITEGATE = [str(Path(sysconfig.get_path("scripts"), "writegate" + ".exe" * system.WINDOWS))]
_NEEDED = ["PATH"] + ["COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP"] * system.WINDOWS


def home_variables(folder):
    """Those that make a folder the home, on any system."""
    windows = {"USERPROFILE": "", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}
    places = {"HOME": ""} | (windows if system.WINDOWS else {})
    return {name: str(Path(folder, place)) for name, place in places.items()}


class World:
    def __init__(self, base):
        self.base = Path(base).resolve()
        self.root, self.outside, self.state = (self.base / n for n in ("root", "outside", "state"))
        self.root.mkdir()
        self.outside.mkdir()
        self.env = {
            **{name: os.environ[name] for name in _NEEDED},
            **home_variables(self.outside),
            "WRITEGATE_HOME": str(self.state),
        }
        self._clients = []
        get_ready()

    def close(self):
        for client in self._clients:
            client.close()
        for client in self._clients:
            assert "Traceback" not in client.stderr, client.stderr

    def write(self, files):
        write_tree(self.root, files)

    def read(self, name):
        return (self.root / name).read_bytes()

    def configure(self, text):
        self.state.mkdir(exist_ok=True)
        (self.state / "config.toml").write_text(text, encoding="utf-8")

    def spawn(self, *command, env=None, start=subprocess.Popen):
        """Any stdio server, with no handshake yet."""
        client = Client([*map(str, command)], self.env | (env or {}), self.outside, start)
        self._clients.append(client)
        return client

    def launch(self, *arguments, env=None, prepare=None):
        """`writegate serve ARGUMENTS`, with no handshake yet."""
        return self.spawn("serve", *arguments, env=env, start=partial(Forked, prepare=prepare))

    def serve(self, *flags, roots=None, name="tester", **options):
        roots = [self.root] if roots is None else roots
        return self.launch(*roots, *flags, **options).handshake(name)

    def cli(self, *arguments, status=0, text=True, input=b"", env=None, cwd=None, prepare=None):
        """Run `writegate ARGUMENTS` to its end. A `status` of None accepts any."""
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(input.encode() if isinstance(input, str) else input)
            stdin.seek(0)
            where = {"env": self.env | (env or {}), "cwd": cwd or self.outside, "prepare": prepare}
            process = Forked(
                [*map(str, arguments)], stdin=stdin, stdout=stdout, stderr=stderr, **where
            )
            try:
                code = process.wait(DEADLINE)
            finally:
                process.kill()
            stdout.seek(0)
            stderr.seek(0)
            out, err = stdout.read(), _as_text(stderr.read())
        assert "Traceback" not in err, err
        assert status in (None, code), (code, out, err)
        return subprocess.CompletedProcess(arguments, code, _as_text(out) if text else out, err)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    @cached_property
    def gate(self):
        """The test's own process as one more console."""
        return Gate(str(self.state))

    def queue(self):
        return self.gate.changes.entries(["pending"])

    def waiting(self, count=1):
        """The queue, once this many changes wait."""
        return until(lambda: len(queue := self.queue()) >= count and queue, f"{count} pending")

    def approve(self, *ids, hunks=None):
        """At their current revisions, with what they need."""
        group = dependencies.group_of(self.gate, ids)
        shown = {number: self.gate.changes.entry(number).revision for number in group}
        return decisions.approve(self.gate, shown, "test", hunks)

    def approved(self, client, tool, /, **arguments):
        """Make a call, approve whatever it queues, and return its reply."""
        before = {entry.id for entry in self.queue()}
        sent = client.start(tool, **arguments)
        new = until(lambda: {entry.id for entry in self.queue()} - before or sent.future.done())
        if new is not True:
            self.approve(*new)
        return sent.reply()

    def held(self, client, tool, /, **arguments):
        """Make a call that must be queued. Returns its change's id and the call."""
        before = {entry.id for entry in self.queue()}
        sent = client.start(tool, **arguments)
        until(lambda: sent.future.done() or {entry.id for entry in self.queue()} - before)
        new = {entry.id for entry in self.queue()} - before
        assert new, sent.reply().text
        return min(new), sent


def _as_text(output):
    return output.decode().replace(os.linesep, "\n")


class Symlink(str):
    """In a tree: a link to this target."""


def write_tree(top, files):
    """Each value is text, bytes, a Symlink, or None for a folder."""
    for name, content in files.items():
        path = Path(top, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir(exist_ok=True)
        elif isinstance(content, Symlink):
            systems.require_links()
            path.symlink_to(content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def snapshot(top):
    """Every path under `top`, with its mode and its bytes or target."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            found[path.relative_to(top).as_posix()] = (
                oct(mode),
                path.read_bytes() if stat.S_ISREG(mode) else content,
            )
    return found


def edit(old, new):
    return [{"oldText": old, "newText": new}]


def numbered(count, **changed):
    """`line 1` to `line COUNT`. `numbered(9, l3="x")` has `x` for its third line."""
    return "".join(changed.get(f"l{n}", f"line {n}") + "\n" for n in range(1, count + 1))
