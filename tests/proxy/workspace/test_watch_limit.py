"""A run that meets the system's limit on watches after its watches have started."""

import ctypes
import errno
import logging
import sys
import warnings
from contextlib import closing

import pytest

from proxy.disk.scan.project_tree import scan
from proxy.workspace.dirty_paths import DirtyPaths
from proxy.workspace.sync import WorkspaceSync
from tests.support.sandboxes import inside
from tests.support.wire import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only inotify has this limit")


@pytest.fixture
def full(monkeypatch):
    """No folder named `full` can be watched. The real limit is the whole machine's."""
    from watchdog.observers import inotify_c

    add_watch = inotify_c.inotify_add_watch

    def add_watch_unless_full(descriptor, path, mask):
        if not path.endswith(b"/full"):
            return add_watch(descriptor, path, mask)
        ctypes.set_errno(errno.ENOSPC)
        return -1

    monkeypatch.setattr(inotify_c, "inotify_add_watch", add_watch_unless_full)


def test_a_new_folder_that_gets_no_watch_is_noticed_in_its_own_tree(tmp_path, full):
    one, other = tmp_path / "one", tmp_path / "other"
    with closing(watching(one)) as limited, closing(watching(other)) as unlimited:
        assert not limited.has_failed_watch
        (one / "full").mkdir()
        until(lambda: limited.has_failed_watch, "the failed watch")
        assert not unlimited.has_failed_watch


def watching(folder):
    folder.mkdir()
    tree = scan(str(folder)).top
    dirty_paths = DirtyPaths(str(folder), tree)
    dirty_paths.follow(tree)
    return dirty_paths


def log_as_libraries_do():
    supervise = WorkspaceSync._supervise

    def supervise_noisily(*arguments):
        logging.getLogger("watchdog.observers.inotify_c").warning("noise")
        logging.getLogger("another.library").error("noise")
        warnings.warn("noise", stacklevel=1)
        supervise(*arguments)

    WorkspaceSync._supervise = supervise_noisily


def test_no_log_of_a_library_reaches_the_terminal_of_a_run(world, bubblewrap):
    printed = inside(world, "echo own >&2", prepare=log_as_libraries_do).stderr
    assert "own" in printed and "noise" not in printed
