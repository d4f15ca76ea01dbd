"""Match paths against `.gitignore` files as git does, also outside a repository."""

import codecs
import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from proxy.disk import globs
from proxy.disk.files import DISK, Files
from proxy.disk.git import ignore_settings
from proxy.disk.git.dirs import common_dir, is_top
from proxy.disk.git.names import comparison_form
from proxy.disk.ignore.brackets import as_plain_ranges
from proxy.util.bounded_read import TooLarge, read_stream
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, relative
from proxy.util.units import MB

LARGEST_FILE = MB
_CACHED_FOLDERS = 4096
_LINES_AT_ONCE = 500
# If the rules ignore this name in a folder, they are taken to ignore all of the folder's contents.
ANY_NAME = "any-name-at-all"
# To git, a pattern matches nothing if it starts with `./` or has an empty name in it.
_USABLE = re.compile(r"(?s)(?!/?\./|.*//|.*/\Z).+")


class RepositoryRules(NamedTuple):
    """The ignore rules that apply to a whole repository, in addition to its `.gitignore` files."""

    # Those of `core.excludesFile` come first, then those of `info/exclude`, which win.
    patterns: str
    ignore_case: bool


class _Line(NamedTuple):
    pattern: str
    ignore: bool  # This is False for a `!` line, which includes what an earlier line ignored.
    only_folders: bool


class _LineGroup:
    """Consecutive lines of one ignore file, which either all ignore or are all negated."""

    def __init__(self, base: str, ignore: bool, patterns: list[str], ignore_case: bool) -> None:
        self.ignore, self._base, self._ignore_case = ignore, base, ignore_case
        self._too_slow = False
        by_name, by_path = [], []
        for pattern in patterns:
            glob = as_plain_ranges(comparison_form(pattern, ignore_case), ignore_case)
            if not (glob and _USABLE.fullmatch(glob)):
                continue
            if "/" in pattern:  # Even a `/` inside brackets ties the pattern to this folder.
                by_path.append(glob.removeprefix("/"))
            else:
                by_name.append(glob)
        self._by_name, self._by_path = globs.lazy_matcher(by_name), globs.lazy_matcher(by_path)

    def match(self, path: str) -> object:
        if self._too_slow:
            return False
        path = comparison_form(relative(path, self._base), self._ignore_case)
        try:
            return self._by_name(path.rpartition("/")[2]) or self._by_path(path)
        except Refusal:  # An ignore file may be untrusted, and must not stop the user's work.
            self._too_slow = True
            return False


class _Rules(NamedTuple):
    """The rules that apply in one folder, with the highest precedence first."""

    for_files: list[_LineGroup]
    for_folders: list[_LineGroup]
    ignore_case: bool


class IgnoreMatcher:
    """A matcher for git's ignore patterns under one folder. Files are read when first needed."""

    def __init__(self, top: str, files: Files = DISK, enclosed: Container[str] = ()) -> None:
        """Never ignore `top` itself, since whoever names an ignored folder wants to see inside.

        Nor are the `enclosed` repositories ignored, though the folders above them are.
        """
        self._top, self._files, self._enclosed = top, files, enclosed
        self._rules = lru_cache(_CACHED_FOLDERS)(self._load_rules)
        self._folder_ignored = lru_cache(_CACHED_FOLDERS)(lambda path: self.ignored(path, True))
        repositories = (f for f in (top, *ancestors(top)) if self._is_repository(f))
        self._outermost = next(repositories, top)

    def ignored(self, path: str, is_folder: bool) -> bool:
        folder, _, name = path.rpartition(os.sep)
        if path == self._top or not name or path in self._enclosed:
            return False
        # The roots `/` and `C:\` keep their separator.
        folder = folder if os.sep in folder else os.path.dirname(path)
        if name == ".git" or self._folder_ignored(folder):
            return True
        rules = self._rules(folder)
        return _ignores(rules.for_folders if is_folder else rules.for_files, path)

    def ignores_case(self, top: str) -> bool:
        """Return True if git ignores case in the repository with this top."""
        return self._rules(top).ignore_case

    def _load_rules(self, folder: str) -> _Rules:
        texts = [self._read(os.path.join(folder, ".gitignore"))]
        if folder in (self._outermost, os.path.dirname(folder)) or self._is_repository(folder):
            shared = self._repository_rules(folder)
            texts.append(shared.patterns)
            outer = _Rules([], [], shared.ignore_case)
        else:
            outer = self._rules(os.path.dirname(folder))
            # A dotfiles repository in the home folder may ignore `*`. Such outer rules are dropped,
            # since they would hide every project.
            if folder == self._top and _ignores(outer.for_folders, os.path.join(folder, ANY_NAME)):
                outer = _Rules([], [], outer.ignore_case)
        text = "\n".join(reversed(texts))
        return _Rules(
            [*_parse(folder, text, False, outer.ignore_case), *outer.for_files],
            [*_parse(folder, text, True, outer.ignore_case), *outer.for_folders],
            outer.ignore_case,
        )

    # A search or a watch goes on without an ignore file that is too large, and so hides less.

    def _repository_rules(self, top: str) -> RepositoryRules:
        with suppress(TooLarge):
            return repository_rules(top)
        return RepositoryRules("", False)

    def _read(self, path: str) -> str:
        with suppress(TooLarge):
            return read_patterns(path, self._files)
        return ""

    def _is_repository(self, folder: str) -> bool:
        return is_top(folder)


def repository_rules(top: str) -> RepositoryRules:
    """Read a repository's rules. Outside a repository, the user's own settings still apply."""
    settings = ignore_settings.ignore_settings(top)
    paths = settings.excludes_file, os.path.join(common_dir(top), "info", "exclude")
    # Git follows a link to these two files, though never a link at a `.gitignore`.
    texts = [read_patterns(os.path.realpath(path)) for path in paths if path]
    return RepositoryRules("\n".join(filter(None, texts)), settings.ignore_case)


def read_patterns(path: str, files: Files = DISK) -> str:
    """Return an ignore file's text, which is empty if the file cannot be read.

    Raise `TooLarge` for a file over the limit. Git knows no encoding, so a file in UTF-16 is not
    decoded as such.
    """
    try:
        if files.kind(path) != "file":
            return ""
        with files.open(path) as file:
            data = read_stream(file, LARGEST_FILE, f"The ignore file {path}")
    except TooLarge:
        raise
    except (OSError, Refusal):
        return ""
    return data.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")


def _ignores(rules: list[_LineGroup], path: str) -> bool:
    for lines in rules:
        if lines.match(path):
            return lines.ignore
    return False


def _parse(base: str, text: str, is_folder: bool, ignore_case: bool) -> Iterator[_LineGroup]:
    """Yield the groups of lines, starting from the last line, which has the highest precedence."""
    parsed = filter(None, map(_parse_line, reversed(text.split("\n"))))
    applying = (line for line in parsed if is_folder or not line.only_folders)
    for ignore, group in groupby(applying, key=lambda line: line.ignore):
        patterns = [line.pattern for line in group]
        for start in range(0, len(patterns), _LINES_AT_ONCE):
            yield _LineGroup(base, ignore, patterns[start : start + _LINES_AT_ONCE], ignore_case)


def _parse_line(line: str) -> _Line | None:
    line = line.removesuffix("\r").partition("\0")[0]  # To git, a NUL ends the pattern.
    trimmed = line.rstrip(" ")
    backslashes = len(trimmed) - len(trimmed.rstrip("\\"))
    if backslashes % 2 and trimmed != line:  # The first trailing space was escaped.
        trimmed += " "
    pattern = trimmed.removeprefix("!").removesuffix("/")
    if line.startswith("#") or not pattern:
        return None
    return _Line(pattern, ignore=not line.startswith("!"), only_folders=trimmed.endswith("/"))
