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
from proxy.disk.git_dirs import common_dir, is_top
from proxy.errors import Refusal
from proxy.paths import ancestors, relative
from proxy.units import KB

_CACHED_FOLDERS = 4096
_LARGEST_FILE = 256 * KB
_LINES_AT_ONCE = 500
_ANY_NAME = "any-name-at-all"
_LINE = re.compile(r"(!?+)(?!/?\./)((?:\\.|[^\\])*?)(/?) *")  # to git, `./a` names nothing


class _Lines:
    """Neighbouring lines of one ignore file that all ignore, or all take back."""

    def __init__(self, base: str, ignore: bool, patterns: list[str]) -> None:
        self.ignore, self._base, self._too_slow = ignore, base, False
        self._by_name = globs.sieve(each for each in patterns if "/" not in each)
        self._by_path = globs.sieve(each.removeprefix("/") for each in patterns if "/" in each)

    def match(self, path: str, name: str) -> object:
        if self._too_slow:
            return False
        try:
            return self._by_name(name) or self._by_path(relative(path, self._base))
        except Refusal:  # an ignore file may be anyone's, and must not stop the person's work
            self._too_slow = True
            return False


class _Rules(NamedTuple):
    """Those in force in a folder, strongest first."""

    for_files: list[_Lines]
    for_folders: list[_Lines]


class Ignores:
    """What git would ignore under one folder. Each ignore file is read when first needed."""

    def __init__(self, top: str, files: Files = DISK) -> None:
        """`top` itself is never ignored: whoever names an ignored folder wants to see inside."""
        self._top, self._files = top, files
        self._rules = lru_cache(_CACHED_FOLDERS)(self._load_rules)
        self._folder_ignored = lru_cache(_CACHED_FOLDERS)(lambda path: self.ignored(path, True))
        repositories = (f for f in (top, *ancestors(top)) if self._is_repository(f))
        self._outermost = next(repositories, top)

    def ignored(self, path: str, is_folder: bool) -> bool:
        folder, _, name = path.rpartition(os.sep)
        if path == self._top or not name:
            return False
        folder = folder if os.sep in folder else os.path.dirname(path)  # `/` and `C:\` keep theirs
        if name == ".git" or self._folder_ignored(folder):
            return True
        return _ignores(self._rules(folder)[is_folder], path, name)

    def _load_rules(self, folder: str) -> _Rules:
        sources = [os.path.join(folder, ".gitignore")]
        outer = _Rules([], [])
        if folder in (self._outermost, os.path.dirname(folder)) or self._is_repository(folder):
            sources += self._shared_files(folder)
        else:
            above = self._rules(os.path.dirname(folder))
            # A repository of dotfiles in the home folder ignores `*`, and so all of every project.
            anything = os.path.join(folder, _ANY_NAME)
            if folder != self._top or not _ignores(above.for_folders, anything, _ANY_NAME):
                outer = above
        texts = list(filter(None, map(self._read, sources)))
        return _Rules(
            [lines for text in texts for lines in _parse(folder, text, False)] + outer.for_files,
            [lines for text in texts for lines in _parse(folder, text, True)] + outer.for_folders,
        )

    def _shared_files(self, repository: str) -> list[str]:
        return shared_files(repository)

    def _read(self, path: str) -> str:
        return read_patterns(path, self._files)

    def _is_repository(self, folder: str) -> bool:
        return is_top(folder)


def shared_files(repository: str) -> list[str]:
    """The ignore files that hold for a whole repository: its own, then the person's."""
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return [os.path.join(common_dir(repository), "info", "exclude"), f"{settings}/git/ignore"]


def read_patterns(path: str, files: Files = DISK) -> str:
    with suppress(OSError, Refusal):
        if files.kind(path) == "file":
            with files.open(path) as file:
                return decode(b"".join(file.readlines(_LARGEST_FILE))).text
    return ""


def _ignores(rules: list[_Lines], path: str, name: str) -> bool:
    for lines in rules:
        if lines.match(path, name):
            return lines.ignore
    return False


def _parse(base: str, text: str, is_folder: bool) -> Iterator[_Lines]:
    """From the last line, which is the strongest."""
    lines = (line for line in reversed(re.split("\r?\n", text)) if not line.startswith("#"))
    parsed = (found for found in map(_LINE.fullmatch, lines) if found and found[2])
    applying = (found for found in parsed if is_folder or not found[3])
    for negated, group in groupby(applying, key=lambda found: found[1]):
        patterns = [found[2] for found in group]
        for start in range(0, len(patterns), _LINES_AT_ONCE):
            yield _Lines(base, not negated, patterns[start : start + _LINES_AT_ONCE])
