import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.faults.size import FULL

collect_ignore_glob = ["test_*.py"] if sys.platform == "win32" else []


@pytest.fixture
def figure(record_property):
    """Adds to a figure that a run at full size prints at its end."""
    return record_property


def pytest_terminal_summary(terminalreporter):
    if not FULL:
        return
    figures = Counter()
    # Only a test's last report holds what its fixtures record as they end.
    for report in (
        report for report in terminalreporter.getreports("") if report.when == "teardown"
    ):
        for name, amount in report.user_properties:
            figures[name] += amount
    for name, amount in figures.items():
        terminalreporter.write_line(f"{name}: {round(amount, 2):,}")


class Mounts:
    def __init__(self):
        self._mounted = []

    def mount(self, folder, *arguments):
        if not folder.exists():
            folder.mkdir()
        if sys.platform != "linux" or os.geteuid():
            pytest.skip("mounting a file system needs root on Linux")
        result = subprocess.run(["mount", *arguments, folder], capture_output=True, text=True)
        if result.returncode:
            pytest.skip(f"this machine refuses the mount: {result.stderr.strip()}")
        self._mounted.append(folder)

    def tmpfs(self, folder, size="2m"):
        self.mount(folder, "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs")

    def unmount(self, folder):
        self._mounted.remove(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)

    def close(self):
        for folder in self._mounted[::-1]:
            self.unmount(folder)


@pytest.fixture
def mounts(world):
    mounts = Mounts()
    yield mounts
    mounts.close()
