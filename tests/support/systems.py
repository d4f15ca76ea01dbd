"""What some systems lack, as reasons to skip a test."""

import ctypes
import os
import sys
from functools import cache
from tempfile import TemporaryDirectory

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
ROOT = not WINDOWS and os.geteuid() == 0

only_windows = pytest.mark.skipif(not WINDOWS, reason="only Windows behaves so")


def require_links():
    if not _makes_links():
        pytest.skip("needs symbolic links, which Wine lacks, and Windows outside developer mode")


@cache
def _makes_links():
    with TemporaryDirectory() as folder:
        try:
            os.symlink("nothing", link := os.path.join(folder, "link"))
        except OSError:
            return False
        return os.path.islink(link)  # Wine says that it has made one
