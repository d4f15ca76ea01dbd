import gc
import os
import shutil
import signal
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.faults.size import FULL
from tests.support import newest_git
from tests.support.world import World, home_variables

pytest_plugins = ["tests.support.sandboxes", "tests.support.networks"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.umask(0o022)
# Fewer frames make a console test cheaper. Textual reads this when it is first imported.
os.environ["TEXTUAL_FPS"] = "20"
# A shell's background job ignores Ctrl+C, and every process that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # the same goes for `nohup`
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_xdist_auto_num_workers():
    """Two more than the cores, since a test often waits for a process or for a screen."""
    return os.cpu_count() + 2


def pytest_collection_modifyitems(items):
    if FULL:
        for item in items:
            item.add_marker(pytest.mark.timeout(3600))
    for _, cases in groupby(items, lambda item: (item.path, item.originalname)):
        for number, item in enumerate(cases):
            is_later_case = number > 0 and item.get_closest_marker("slow_cases")
            if is_later_case or item.get_closest_marker("new_interpreter"):
                item.add_marker(pytest.mark.proof)


def pytest_collection_finish():
    """Or the collector spends much of a console test on visiting every test and module."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """No test may see the real home, the real queue or the developer's own settings."""
    for name, folder in home_variables(tmp_path / "outside").items():
        monkeypatch.setenv(name, folder)
    monkeypatch.setenv("WRITEGATE_HOME", str(tmp_path / "state"))
    for name in ("XDG_CONFIG_HOME", "NO_COLOR", "VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    world.close()


@pytest.fixture
def agent(world):
    return world.serve()


@pytest.fixture(scope="session")
def node_modules():
    """The npm packages of tests/node, which `make test` installs."""
    folder = Path(__file__).parent / "node" / "node_modules"
    if not (shutil.which("node") and folder.is_dir()):
        assert not os.environ.get("CI"), "CI must have Node and the packages of tests/node"
        pytest.skip("needs Node and npm; `make test` then installs tests/node")
    return folder


@pytest.fixture(scope="session")
def git():
    if not shutil.which("git"):
        assert not os.environ.get("CI"), "CI must have git"
        pytest.skip("needs git")
    return "git"


@pytest.fixture
def new_git(world, monkeypatch):
    """Make `git` the recent one, for this process and for all that the world starts."""
    if not newest_git.READY.exists():
        assert not os.environ.get("CI"), "CI must have the recent git"
        pytest.skip("needs a recent git; `python -m tests.support.newest_git` installs one")
    world.env["PATH"] = f"{newest_git.PROGRAMS}{os.pathsep}{world.env['PATH']}"
    monkeypatch.setenv("PATH", world.env["PATH"])


@pytest.fixture(scope="session")
def git_lfs():
    if not shutil.which("git-lfs"):
        assert not os.environ.get("CI"), "CI must have Git LFS"
        pytest.skip("needs Git LFS")
