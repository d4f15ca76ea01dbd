"""Fixtures for tests that need a sandbox, and ways to run a script in one."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from proxy.sandbox.linux.bubblewrap import Bubblewrap, NoSandbox
from tests.support.forking import Forked
from tests.support.wire import DEADLINE

# Where `.ci/run` puts a release from before overlays, if the system's packages have one.
OLD = Path(sys.prefix, "old-bubblewrap")
_WITHOUT_OVERLAYS = """#!/bin/sh
case " $* " in *" --overlay-src "*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1; esac
exec {} "$@"
"""


@pytest.fixture(scope="session")
def bubblewrap(tmp_path_factory):
    try:
        return Bubblewrap.find(str(tmp_path_factory.mktemp("probe")))
    except NoSandbox as missing:
        assert not os.environ.get("CI"), f"CI must have a sandbox. {missing}"
        pytest.skip(str(missing))


@pytest.fixture
def overlays(bubblewrap):
    if not bubblewrap.overlays:
        pytest.skip("needs bubblewrap 0.11, and a disk that can hold an overlay")


@pytest.fixture
def no_overlays(bubblewrap, world, tmp_path_factory):
    """The world's PATH gets an old bubblewrap, or one that refuses what an old one does."""
    if not ((folder := OLD) / "bwrap").exists():
        folder = tmp_path_factory.mktemp("old")
        (folder / "bwrap").write_text(_WITHOUT_OVERLAYS.format(shutil.which("bwrap")))
        (folder / "bwrap").chmod(0o755)
    world.env["PATH"] = f"{folder}:{world.env['PATH']}"


@pytest.fixture(params=["overlays", pytest.param("no_overlays", marks=pytest.mark.proof)])
def each_bubblewrap(request):
    """Whether this one has overlays."""
    request.getfixturevalue(request.param)
    return request.param == "overlays"


def inside(world, script, *flags, **options):
    """`sh -c SCRIPT` under `writegate run`, to its end."""
    return world.cli("run", *flags, "--", "sh", "-c", script, cwd=world.root, **options)


class Shell:
    """A shell under `writegate run` that is given one command at a time."""

    def __init__(self, process):
        self.process = process

    def __call__(self, command):
        self.process.stdin.write(f"{{ {command}\n}} 2>&1; echo; echo ==done\n".encode())
        self.process.stdin.flush()
        lines = []
        while (line := self.process.stdout.readline()) != b"==done\n":
            assert line, f"the shell has ended: {lines} {self.process.stderr.read()}"
            lines.append(line.decode())
        return "".join(lines).strip()


@contextmanager
def shell(world, *flags):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = Forked(
        ["run", *map(str, flags), "--", "sh"], env=world.env, cwd=world.root, **streams
    )
    try:
        (running := Shell(process))("true")
        yield running
        process.stdin.close()
        process.wait(DEADLINE)
    finally:
        process.kill()
        for name in streams:
            getattr(process, name).close()
