"""What git ignores, by the ignore files themselves, so that it works outside a repository too."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from proxy.change.text import decode
from proxy.disk import globs
from proxy.disk.files import DISK, Files
from proxy.disk.worktrees import common_folder
from proxy.errors import Refusal
from proxy.paths import ancestors, relative
from proxy.units import KB

_CACHED_FOLDERS = 4096
_LARGEST_FILE = 256 * KB
_LINES_AT_ONCE = 500
_LINE = re.compile(r"(!?+)(?!/?\./)((?:\\.|[^\\])*?)(/?) *")  # to git, `./a` names nothing


class _Lines(NamedTuple):
    """Neighbouring lines of one ignore file that all ignore, or all take back."""

    base: str
    ignore: bool
    file_matches: globs.Matcher
    folder_matches: globs.Matcher


class Ignores:
    """What git would ignore under one folder. Each ignore file is read when first needed."""

    def __init__(self, top: str, files: Files = DISK) -> None:
        """`top` itself is never ignored: whoever names an ignored folder wants to see inside."""
        self._top, self._files = top, files
        self._rules = lru_cache(_CACHED_FOLDERS)(self._load_rules)
        self._folder_ignored = lru_cache(_CACHED_FOLDERS)(lambda path: self.ignored(path, True))
        repositories = (f for f in (top, *ancestors(top)) if self._is_repository(f))
        self._outermost = next(repositories, top)
        self._too_slow: set[_Lines] = set()

    def ignored(self, path: str, is_folder: bool) -> bool:
        folder, name = os.path.split(path)
        if path == self._top or not name:
            return False
        if name == ".git" or self._folder_ignored(folder):
            return True
        for lines in self._rules(folder):
            matches = lines.folder_matches if is_folder else lines.file_matches
            try:
                if lines not in self._too_slow and matches(relative(path, lines.base)):
                    return lines.ignore
            except Refusal:  # an ignore file may be anyone's, and must not stop the person's work
                self._too_slow.add(lines)
        return False

    def _load_rules(self, folder: str) -> list[_Lines]:
        """The rules in force in a folder, strongest first."""
        sources = [os.path.join(folder, ".gitignore")]
        outer = []
        if folder in (self._outermost, os.path.dirname(folder)) or self._is_repository(folder):
            sources += self._shared_files(folder)
        else:
            outer = self._rules(os.path.dirname(folder))
        return [lines for source in sources for lines in _parse(folder, self._read(source))] + outer

    def _shared_files(self, repository: str) -> list[str]:
        return shared_files(repository)

    def _read(self, path: str) -> str:
        return read_patterns(path, self._files)

    def _is_repository(self, folder: str) -> bool:
        return is_repository(folder)


def shared_files(repository: str) -> list[str]:
    """The ignore files that hold for a whole repository: its own, then the person's."""
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return [os.path.join(common_folder(repository), "info", "exclude"), f"{settings}/git/ignore"]


def read_patterns(path: str, files: Files = DISK) -> str:
    with suppress(OSError, Refusal):
        if files.kind(path) == "file":
            with files.open(path) as file:
                return decode(b"".join(file.readlines(_LARGEST_FILE))).text
    return ""


def is_repository(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, ".git"))


def _parse(base: str, text: str) -> Iterator[_Lines]:
    """From the last line, which is the strongest."""
    lines = (line for line in reversed(re.split("\r?\n", text)) if not line.startswith("#"))
    parsed = (found.groups() for found in map(_LINE.fullmatch, lines) if found and found[2])
    for negated, group in groupby(parsed, key=lambda line: line[0]):
        patterns = [(_glob(pattern), folders_only) for _, pattern, folders_only in group]
        for start in range(0, len(patterns), _LINES_AT_ONCE):
            some = patterns[start : start + _LINES_AT_ONCE]
            with suppress(Refusal):
                files = globs.matcher((glob for glob, only in some if not only), extended=False)
                folders = globs.matcher((glob for glob, _ in some), extended=False)
                yield _Lines(base, not negated, files, folders)


def _glob(pattern: str) -> str:
    return pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
