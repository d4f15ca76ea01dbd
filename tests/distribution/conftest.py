"""Writegate as people get it. `make test-distribution` builds dist/, then runs these."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import pytest

from proxy import __version__
from tests.bench.terminal import Terminal

TOP = Path(__file__).parents[2]
DIST = TOP / "dist"


def _repository(folder, git):
    """The working tree as a repository of its own, so that what is not committed counts too."""
    listed = subprocess.check_output([git, "ls-files", "-coz", "--exclude-standard"], cwd=TOP)
    for name in os.fsdecode(listed).split("\0"):
        if (TOP / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, folder / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All of it"]):
        subprocess.run([git, *step], cwd=folder, check=True, env={"PATH": os.environ["PATH"]})
    return f"git+{folder.as_uri()}"


@pytest.fixture(params=["wheel", "source archive", "git URL", "binary"])
def writegate(request, installed):
    """The command, outside the checkout and in an environment of its own."""
    return installed(request.param)


@pytest.fixture(scope="session")
def installed(tmp_path_factory, git):
    """Installs Writegate once in each way, whatever the order of the tests."""
    # Each test gets a scratch home, but the installer needs the real one for its cache.
    return cache(partial(_install, tmp_path_factory, git, dict(os.environ)))


def _install(tmp_path_factory, git, env, way):
    folder = tmp_path_factory.mktemp("installed").resolve()
    if way == "binary":
        return shutil.copy(DIST / "writegate", folder)
    if way == "git URL":
        source = _repository(tmp_path_factory.mktemp("repository"), git)
    else:
        ending = "-py3-none-any.whl" if way == "wheel" else ".tar.gz"
        source = DIST / f"writegate-{__version__}{ending}"
    install = [sys.executable, "-m", "uv", "tool", "install", source, "--python", sys.executable]
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder)}
    pins = ["--constraints", TOP / ".ci/constraints.txt"]
    subprocess.run([*install, *pins], cwd=folder, env=env | places, check=True)
    return str(folder / "writegate")


@pytest.fixture
def world(world):
    """With no PATH to find a Python on."""
    world.env["TMPDIR"] = str(world.base)  # a killed executable leaves its unpacked files there
    world.env["PATH"] = str(world.base / "bin")
    (world.base / "bin").mkdir()
    (world.base / "bin/sh").symlink_to(shutil.which("sh"))
    return world


@pytest.fixture
def terminal(world, writegate, monkeypatch):
    """Runs `writegate ARGUMENTS` on a pseudo-terminal."""
    opened = []
    monkeypatch.chdir(world.outside)

    def start(*arguments):
        opened.append(Terminal(world.env, [writegate, *map(str, arguments)]))
        return opened[-1]

    yield start
    for one in opened:
        with suppress(ProcessLookupError):
            os.killpg(one.process.pid, signal.SIGKILL)  # the executable runs as two processes
        one.close()
