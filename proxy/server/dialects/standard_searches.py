"""The standard dialect's reads that go through a whole tree."""

from collections.abc import Iterator
from typing import Annotated

import pydantic_core

from proxy.disk import listing, searching
from proxy.gate.session import Session
from proxy.server import replies
from proxy.server.dialects.common import Path
from proxy.server.tools import Dialect, Json, about
from proxy.units import KB

SEARCHES = Dialect()
tool = SEARCHES.tool

Exclude = Annotated[
    tuple[str, ...], about("Globs to leave out. One with no slash applies at any depth")
]
_MAX_MATCHES, _MATCH_WIDTH = 2000, 500
_MAX_DEPTH = 100  # the serializer has a limit on nesting
_NOTHING = "No matches found"


@tool("read")
def directory_tree(session: Session, path: Path, exclude_patterns: Exclude = ()) -> str:
    """All under a directory, as JSON: each entry has a name, a type and, for a directory,
    children."""
    scope = session.scope().through(path)
    walk = searching.walk(scope, listing.folder(scope, path), exclude_patterns)
    levels: list[list[Json]] = [[]]
    room, cut = replies.TEXT_LIMIT - KB, ""
    try:
        for number, (found, kind) in enumerate(walk):
            depth, name = found.count("/"), replies.sendable(found.rpartition("/")[2])
            if depth >= _MAX_DEPTH:
                cut = f"Cut below {_MAX_DEPTH} levels."
                continue
            if (room := room - _entry_size(name, depth, kind == "folder")) < 0:
                cut = f"Cut after {number:,} entries: the rest does not fit in a reply."
                break
            if kind == "folder":
                levels[depth + 1 :] = [[]]
                levels[depth].append({"name": name, "type": "directory", "children": levels[-1]})
            else:
                levels[depth].append({"name": name, "type": "file"})
    except searching.OutOfTime as stopped:
        cut = str(stopped)
    note = cut and f"\n[{cut} Ask for a directory further down, or pass excludePatterns.]"
    return pydantic_core.to_json(levels[0], indent=2).decode() + note


def _entry_size(name: str, depth: int, is_folder: bool) -> int:
    """At most this many bytes on the wire, where the JSON is itself inside a JSON string."""
    lines = 6 if is_folder else 4
    plain = name.isascii() and name.isprintable() and '"' not in name and "\\" not in name
    return lines * (4 * depth + 16) + len(name) * (1 if plain else 7)


@tool("read")
def search_files(
    session: Session,
    path: Path,
    pattern: Annotated[str, about("A glob on paths from `path`: *.py here, **/*.py at any depth")],
    exclude_patterns: Exclude = (),
) -> str:
    """Find files and directories by name. Returns their full paths."""
    advice = "Narrow `path` or `pattern`."
    found = searching.find_files(session.scope(), path, pattern, exclude_patterns)
    return replies.listed(_in_time(found, advice), advice) or _NOTHING


@tool("read")
def search_text(
    session: Session,
    path: Path,
    pattern: Annotated[str, about("The text to find, within one line. Case matters")],
    regex: Annotated[bool, about("Take `pattern` as a regular expression")] = False,
    glob: Annotated[str | None, about("Only files that match, such as *.py or *.{js,ts}")] = None,
) -> str:
    """Find lines in a file or under a directory, as PATH:LINE:TEXT. Skips binary files and what
    git ignores."""
    advice = "Narrow `path`, `pattern` or `glob`."

    def lines() -> Iterator[str]:
        found = searching.find_lines(session.scope(), path, pattern, regex, glob)
        for count, hit in enumerate(found):
            if count == _MAX_MATCHES:
                yield f"[Cut after {_MAX_MATCHES:,} matches. {advice}]"
                return
            yield f"[Not searched: {hit}]" if isinstance(hit, str) else _shown(hit)

    return replies.listed(_in_time(lines(), advice), advice) or _NOTHING


def _shown(hit: searching.Hit) -> str:
    """Of a long line, the part around the match."""
    start = max(min(hit.column - _MATCH_WIDTH // 2, len(hit.line) - _MATCH_WIDTH), 0)
    end = start + _MATCH_WIDTH
    text = f"{'…' * (start > 0)}{hit.line[start:end]}{'…' * (end < len(hit.line))}"
    return f"{hit.path}:{hit.number}:{text}"


def _in_time(lines: Iterator[str], advice: str) -> Iterator[str]:
    try:
        yield from lines
    except searching.OutOfTime as stopped:
        yield f"[{stopped} {advice}]"
