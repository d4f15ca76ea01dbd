"""Each kind of change, set up so that its command can be run again and again from one start."""

import itertools
import json
import os
import shutil
import sqlite3
import stat
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from console.cli import main
from proxy.change.intents import (
    Append,
    Copy,
    Delete,
    Edit,
    Mkdir,
    Move,
    Replacement,
    Transform,
    Transition,
    Write,
)
from proxy.change.nodes import File, Folder, Link, Meta
from proxy.change.records import Agent
from proxy.change.trees import entries_in
from proxy.gate.session import Session
from proxy.queue.state import Gate
from tests.faults import tripwire
from tests.support.world import Symlink, numbered, snapshot, write_tree

A, B = numbered(20), "b\n"
FOLDER = {"x": "x\n", "link": Symlink("x"), "empty": None}


def under(top, files):
    return {f"{top}/{name}": content for name, content in files.items()}


def without(*names):
    return {name: content for name, content in START.items() if name.split("/")[0] not in names}


def write(path, text):
    return Write(path, File.of(text.encode()))


def call(tool, **arguments):
    """What a client sends for one tool call."""
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    messages = (
        {"id": 0, "method": "initialize", "params": hello | {"clientInfo": _CLIENT}},
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}},
    )
    return "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)


_CLIENT = {"name": "tester", "version": "1"}
START = {"a": A, "b": B, **under("d", FOLDER)}
ALLOW_ALL = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


@dataclass(frozen=True)
class Scenario:
    intents: list
    result: dict | None  # None: whatever a run with no fault gives
    command: tuple = ("approve", "--all")
    earlier: tuple = ()  # commands that have run before it
    staged: bool = False
    input: str = ""
    config: str = ""
    file_system: Callable | None = None
    history: Callable | None = None  # what else has happened to the world before it


_SET = [
    Move("a", "old/a"),
    write("a", A),  # just like the file that moved away
    Append("old/a", File.of(b"more\n")),
    write("b", "new\n"),
    Delete("d/x"),
]
_TRANSITIONS = Transform(
    (
        Transition("p/a", File.of(A.encode()), File.of(b"moved\n", Meta(0o755)), source="a"),
        Transition("b", File.of(B.encode()), Folder({"link": Link("a")})),
        Transition("d", Folder({"x": File.of(b"x\n")}, Meta(0o755)), Folder({}, Meta(0o700))),
    )
)
_AFTER_SET = {"old/a": A + "more\n", "a": A, "b": "new\n", "d/link": Symlink("x"), "d/empty": None}
_TWO_HUNKS = Edit("a", (Replacement("line 2\n", "two\n"), Replacement("line 19", "nineteen")))
_OVERWRITE = [write("a", "new\n")], START | {"a": "new\n"}
_BY_PROXY = {"command": ("serve", "."), "input": call("write_file", path="a", content="new\n")}

_CHANGED = {"a": "new\n", "b": B, "e/x": "x\n", "e/y": "y\n"}


def _saved_and_changed(world):
    assert command("checkpoint", str(world.root)).exit_code == 0
    shutil.rmtree(world.root / "d")
    world.write(_CHANGED)


SCENARIOS = {
    "create": Scenario([write("p/q/c", "c\n")], START | {"p/q/c": "c\n"}),
    "overwrite": Scenario(*_OVERWRITE),
    "overwrite-without-swap": Scenario(*_OVERWRITE, file_system=tripwire.like_nfs),
    "overwrite-without-links": Scenario(*_OVERWRITE, file_system=tripwire.like_fat),
    "edit-by-hunk": Scenario(
        [_TWO_HUNKS], START | {"a": numbered(20, l2="two")}, ("approve", "1", "--hunks", "1")
    ),
    "append": Scenario([Append("b", File.of(b"more\n"))], START | {"b": B + "more\n"}),
    "mkdir": Scenario([Mkdir("p/q")], START | {"p/q": None}),
    "delete": Scenario([Delete("a")], without("a")),
    "delete-folder": Scenario([Delete("d", recursive=True)], without("d")),
    "move-folder": Scenario([Move("d", "p/e")], without("d") | under("p/e", FOLDER)),
    "move-over": Scenario([Move("a", "b", overwrite=True)], without("a") | {"b": A}),
    "copy-folder": Scenario([Copy("d", "e")], START | under("e", FOLDER)),
    "set": Scenario(_SET, _AFTER_SET, staged=True),
    "set-that-swaps": Scenario(
        [Move("a", "t"), Move("b", "a"), Move("t", "b")], START | {"a": B, "b": A}, staged=True
    ),
    "set-of-moves": Scenario(
        [Move("b", "c"), Move("a", "b/a")], without("a", "b") | {"c": B, "b/a": A}, staged=True
    ),
    "transitions": Scenario([_TRANSITIONS], None),
    "undo-of-set": Scenario(_SET, START, ("undo", "6"), ("approve", "--all"), staged=True),
    "undo-of-delete": Scenario(
        [Delete("d", recursive=True)], START, ("undo", "1"), ("approve", "1")
    ),
    "restore": Scenario([], START, ("restore", "1", "--yes"), history=_saved_and_changed),
    "checkpoint": Scenario([], START, ("checkpoint",)),
    "later-checkpoint": Scenario([], _CHANGED, ("checkpoint",), history=_saved_and_changed),
    "reject": Scenario([write("a", "new\n")], START, ("reject", "1")),
    "propose": Scenario([], START, **_BY_PROXY),
    # The write removes most of the file, so the rule has to cover marked changes.
    "allowed-by-rule": Scenario(
        [], _OVERWRITE[1], config=ALLOW_ALL + "marked = true\n", **_BY_PROXY
    ),
}
SCENARIOS |= {
    "create-without-swap": replace(SCENARIOS["create"], file_system=tripwire.like_nfs),
    "create-without-links": replace(SCENARIOS["create"], file_system=tripwire.like_fat),
    "delete-without-swap": replace(SCENARIOS["delete"], file_system=tripwire.like_nfs),
    "move-over-without-swap": replace(SCENARIOS["move-over"], file_system=tripwire.like_nfs),
    "set-without-swap": replace(SCENARIOS["set"], file_system=tripwire.like_nfs),
    "move-over-without-links": replace(SCENARIOS["move-over"], file_system=tripwire.like_fat),
    "set-without-links": replace(SCENARIOS["set"], file_system=tripwire.like_fat),
    "swap-without-links": replace(SCENARIOS["set-that-swaps"], file_system=tripwire.like_fat),
}
CHECKPOINTS = ["checkpoint", "later-checkpoint"]
DECISIONS = [name for name, s in SCENARIOS.items() if not (s.input or name in CHECKPOINTS)]


@contextmanager
def _closing_the_queue():
    """As the end of a process would. The queue is about to be swapped for a copy."""
    opened, connect = [], sqlite3.connect
    with patch("sqlite3.connect", lambda *a, **k: opened.append(connect(*a, **k)) or opened[-1]):
        yield
    for connection in opened:
        connection.close()


@_closing_the_queue()
def command(*arguments):
    """A command in the test's own process, which is quicker than a new one."""
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@_closing_the_queue()
def propose(world, intents, **flags):
    session = Session(Gate(str(world.state)), Agent(name="tester", roots=(str(world.root),)), flags)
    try:
        return [session.propose("test", intent).id for intent in intents]
    finally:
        session.close()


def tree_of(world, files):
    """What `snapshot` gives for these files."""
    write_tree(model := world.base / "model", files)
    try:
        return snapshot(model)
    finally:
        shutil.rmtree(model)


class Trial:
    """`before` and `after` are the only two outcomes allowed: each is the files and the log."""

    def __init__(self, world, scenario):
        self.world, self.scenario, self.step = world, scenario, world.base / "step"
        self.folders = [world.root, world.state]
        world.write(START)
        world.configure(scenario.config)
        propose(world, scenario.intents, stage=scenario.staged)
        if scenario.history:
            scenario.history(world)
        if scenario.earlier:
            assert command(*scenario.earlier).exit_code == 0
        self.before = self.outcome()
        for folder in self.folders:
            _mirror(folder, world.base / "start" / folder.name)
        self.run(status=0)
        self.after = self.outcome()
        assert scenario.result is None or self.after[0] == tree_of(world, scenario.result)
        assert self.after[1] != self.before[1]
        self.reset()

    def reset(self):
        for folder in self.folders:
            _mirror(self.world.base / "start" / folder.name, folder)

    def run(self, prepare=None, status=None, arguments=None):
        return self.world.cli(
            *(arguments or self.scenario.command),
            input=self.scenario.input,
            cwd=self.world.root,
            status=status,
            prepare=partial(tripwire.together, self.scenario.file_system, prepare),
        )

    def at_each_step(self, action, **options):
        """Run the command from the start, with `action` at one step after another."""
        for number in itertools.count():
            self.reset()
            if not (result := self.at_step(number, action, **options)):
                return
            yield result

    def at_step(self, number, action, arguments=None, onwards=False):
        """None if there is no such step."""
        self.step.unlink(missing_ok=True)
        prepare = partial(tripwire.at_step, number, action, self.step, onwards)
        result = self.run(prepare, arguments=arguments)
        return result if self.step.exists() else None

    @_closing_the_queue()
    def outcome(self, first="roots"):
        """What the next command, whichever it is, leaves."""
        assert command(first).exit_code == 0
        files = snapshot(self.world.root)
        assert not list((self.world.state / "incoming").iterdir())
        gate = Gate(str(self.world.state))
        log = [(entry.id, entry.kind, entry.state) for entry in gate.changes.newest_first()]
        if self.scenario.command == ("checkpoint",):
            log = [_held_by(gate, each) for each in gate.checkpoints.newest_first()]
        return files, log

    def check_another_checkpoint(self):
        """Whatever the one before it left half done, it is whole and tidies up."""
        assert command("checkpoint", str(self.world.root)).exit_code == 0
        files, log = self.outcome()
        assert log[0] == files
        assert not list(self.world.state.glob("scans/*.incoming"))

    def check_whole_or_absent(self, first="roots"):
        """Returns whether it is whole."""
        found = self.outcome(first)
        where = self.step.read_text() if self.step.exists() else ""
        assert found == (self.before if found[1] == self.before[1] else self.after), where
        return found == self.after


def _held_by(gate, checkpoint):
    """What `snapshot` would give for it, read from the store alone."""

    def described(entry):
        if stat.S_ISLNK(entry.mode):
            return oct(entry.mode | 0o777), os.fsdecode(entry.content)
        blob = Path(gate.blobs.path(entry.content.hex()))
        return oct(entry.mode), blob.read_bytes() if stat.S_ISREG(entry.mode) else None

    top = gate.checkpoints.archive(checkpoint.root).tree(checkpoint).top
    return {path: described(entry) for path, entry in entries_in(top) if path}


def _mirror(source, target):
    _empty(target)
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def _empty(folder):
    """Mount points stay."""
    for child in folder.iterdir() if folder.exists() else ():
        if child.is_symlink() or not child.is_dir():
            child.unlink()
        else:
            _empty(child)
            if not child.is_mount():
                child.rmdir()
