"""Search folders for an agent: find files by name, and lines by content."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.disk import globs
from proxy.disk.files import Kind, kind_of
from proxy.disk.ignore.ignored_paths import IgnoredPaths
from proxy.disk.read import file_contents, listing
from proxy.disk.read.line_finder import LineFinder
from proxy.disk.scope import Scope
from proxy.util.errors import Refusal, explain
from proxy.util.units import KB

_SMALL_FILE_SIZE = 256 * KB
SEARCH_SECONDS = 30


class OutOfTime(Refusal):
    """A search reached its time limit. The results found until then are still valid."""


class Hit(NamedTuple):
    """A line that matches a search, with the position of the match."""

    path: str
    number: int
    line: str
    column: int


@dataclass
class LeftOut:
    """The paths that a search of content has passed over, relative to the searched folder."""

    ignored: list[str] = field(default_factory=list)
    secret: list[str] = field(default_factory=list)


def walk(
    scope: Scope, top: str, exclude: Sequence[str], depth: int | None = None
) -> Iterator[tuple[str, Kind]]:
    """Walk like `listing.walk`, but skip excluded paths and stop at the time limit."""
    excluded = globs.matcher(globs.at_any_depth(exclude)) if exclude else None
    check_time = _timer()

    def skip(path: str, _: Kind) -> object:
        check_time()
        return excluded and excluded(path)

    return listing.walk(scope, top, skip, depth)


def find_files(
    scope: Scope,
    asked: str,
    pattern: str,
    exclude: Sequence[str],
    depth: int | None = None,
    ignore_case: bool = False,
) -> Iterator[str]:
    scope = scope.with_aliases_of(asked)
    top, matches = listing.folder(scope, asked), globs.matcher([pattern], ignore_case=ignore_case)
    prefix = os.path.join(top, "")
    for path, kind in walk(scope, top, exclude, depth):
        if matches(path) and (kind != "link" or listing.followed_stat(scope, prefix + path)):
            yield prefix + path.replace("/", os.sep)


def find_lines(
    scope: Scope,
    asked: str,
    pattern: str,
    is_regex: bool,
    glob: str | None,
    depth: int | None = None,
    ignore_case: bool = False,
    left_out: LeftOut | None = None,
) -> Iterator[Hit | str]:
    """Yield a `Hit` for each matching line, and a reason for each text file left unsearched."""
    scope, check_time = scope.with_aliases_of(asked), _timer()
    finder = LineFinder(pattern, is_regex, check_time, ignore_case)
    top, status = file_contents.resolve_existing(scope, asked)
    paths: Iterable[str]
    is_single_file = kind_of(status) != "folder"
    if is_single_file:
        paths = [file_contents.regular_file(scope, top)[0]]
    else:
        paths = _files_to_search(scope, top, glob, depth, check_time, left_out or LeftOut())
    most = min(_SMALL_FILE_SIZE, scope.settings.max_file_size)
    for path in paths:
        try:
            data = scope.files.read_if_small(path, most)
            if data is not None and not is_single_file and finder.rules_out(data):
                continue
            text = (
                _large_text(scope, path)
                if data is None
                else file_contents.decode_whole_file(data, path)
            )
        except (Refusal, OSError) as error:
            if is_single_file:
                raise
            if not isinstance(error, file_contents.BinaryContent | FileNotFoundError):
                yield explain(error)
        else:
            for found in finder.lines(text.replace("\r\n", "\n") if "\r" in text else text):
                yield Hit(path, *found)
            if not pattern.isascii() and file_contents.UNDECODED in text:
                yield f"the bytes of {path} that are not valid UTF-8."


def _files_to_search(
    scope: Scope,
    top: str,
    glob: str | None,
    depth: int | None,
    check_time: Callable[[], None],
    left_out: LeftOut,
) -> Iterator[str]:
    ignores, prefix = IgnoredPaths(top, scope.files), os.path.join(top, "")
    patterns = globs.at_any_depth([glob or "*"])
    if glob and not re.search(r"[*?]", glob):  # A glob without wildcards may name a folder.
        patterns += [f"{pattern}/**" for pattern in patterns]
    wanted = globs.matcher(patterns) if glob else bool

    def skip(path: str, kind: Kind) -> bool:
        check_time()
        if kind != "folder" and not (kind == "file" and wanted(path)):
            return True
        real = prefix + path.replace("/", os.sep)
        if kind == "file" and scope.is_secret(real):
            left_out.secret.append(path)
            return True
        ignored = ignores.ignored(real, kind == "folder")
        if ignored and os.path.basename(path) != ".git":
            left_out.ignored.append(f"{path}/" if kind == "folder" else path)
        return ignored

    for path, kind in listing.walk(scope, top, skip, depth):
        if kind == "file":
            yield prefix + path.replace("/", os.sep)


def _large_text(scope: Scope, path: str) -> str:
    with scope.files.open(path) as file:
        chunks, _ = file_contents.decoded_chunks(file, path, "utf-8")
        status = scope.files.stat(path)
        scope.check_size(status.st_size if status else 0, path)
        return "".join(chunks)


def _timer() -> Callable[[], None]:
    deadline = time.monotonic() + SEARCH_SECONDS

    def check_time() -> None:
        if time.monotonic() > deadline:
            raise OutOfTime(f"Stopped after {SEARCH_SECONDS:g} s, with more still to look through.")

    return check_time
