"""Show the files that mix settings with a token without that token."""

import os
import stat
from collections.abc import Collection, Sequence
from contextlib import suppress

from proxy.change.secrets.masking import without_credentials
from proxy.sandbox.home.file_roles import FileRole
from proxy.sandbox.home.view import HomeView
from proxy.util.paths import within
from proxy.util.units import KB, MB

_LARGEST_KNOWN = 4 * MB  # A known settings file that is larger is hidden.
# Other files are searched up to the first size each, and up to the second in all, settings first.
_LARGEST_OTHER, _ALL_OTHERS = 16 * KB, 256 * KB


class TokenRemoval:
    """Collects the real paths of the files to search, and then gives the view their content."""

    def __init__(self, view: HomeView) -> None:
        self._view = view
        self._known: set[str] = set()
        self._roles: dict[str, FileRole] = {}

    def add_known(self, path: str) -> None:
        """Add a settings file of a known tool, which is always searched."""
        self._known.add(real := os.path.realpath(path))
        self._roles[real] = FileRole.SETTINGS

    def add(self, path: str, role: FileRole) -> None:
        """Add a file that is searched if it is small."""
        self._roles.setdefault(path, role)

    def leave_whole(self, path: str, *, with_contents: bool) -> None:
        """Remove no token from a path that the person opened."""
        self._roles.pop(path, None)
        if with_contents:
            for inner in [inner for inner in self._roles if within(inner, path)]:
                del self._roles[inner]

    def carry_out(self, allowed: Collection[str], passed: Sequence[str]) -> None:
        """Remove all tokens but the `allowed` ones, from all files but those under `passed`."""
        bytes_left = _ALL_OTHERS
        for path, role in sorted(self._roles.items(), key=lambda pair: pair[1].value):
            if not self._view.shows(path) or any(within(path, top) for top in passed):
                continue
            with suppress(OSError):
                status, is_known = os.stat(path), path in self._known
                if not (stat.S_ISREG(status.st_mode) and status.st_size):
                    continue
                if is_known and status.st_size > _LARGEST_KNOWN:
                    self._view.shown[path] = False
                    self._view.named.append(path)
                elif is_known or status.st_size <= min(_LARGEST_OTHER, bytes_left):
                    bytes_left -= 0 if is_known else status.st_size
                    self._search(path, status.st_size, role is FileRole.SETTINGS, allowed)

    def _search(self, path: str, size: int, settings: bool, allowed: Collection[str]) -> None:
        with open(path, "rb", buffering=0) as file:
            data = file.read(size)
        if (cleaned := without_credentials(data, settings=settings, allowed=allowed)) != data:
            self._view.contents[path] = cleaned
            self._view.without_tokens.append(path)
