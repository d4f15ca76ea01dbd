"""Define the standard dialect's tools that search or list a whole directory tree."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

import pydantic_core

from proxy.disk.read import file_contents, listing, search
from proxy.gate.session import Session
from proxy.server import replies
from proxy.server.arguments import Json
from proxy.server.dialects.common import Count, Path, paged
from proxy.server.tools import Dialect, about, unlisted
from proxy.util.units import KB

SEARCHES = Dialect()
tool = SEARCHES.tool

Entry = tuple[int, str, bool]  # An entry is a level from 0, a name, and whether it is a folder.
Exclude = Annotated[
    tuple[str, ...], about("Globs to leave out. One with no slash applies at any depth")
]
_MAX_MATCHES, _MATCH_WIDTH = 2000, 500
_MAX_DEPTH = 100  # The serializer has a limit on nesting.
_NO_MATCHES = "No matches found"
_NARROW_TREE = "Ask for a directory further down, or pass excludePatterns."
_CUT_NOTE_LENGTH = 70  # This many characters are reserved for the text before the advice.
_MOST_NAMED = 10


@tool("read")
def directory_tree(
    session: Session,
    path: Path,
    exclude_patterns: Exclude = (),
    depth: Annotated[int | None, about("How many levels to list", ge=0)] = None,
) -> str:
    """All under a directory, as a JSON tree of {name, type, children}."""
    scope, most = session.scope().with_aliases_of(path), session.settings.max_reply
    top = listing.folder(scope, path)
    entries: list[Entry] = []
    room, cut = replies.TEXT_LIMIT - KB, ""
    try:
        for found, kind in search.walk(scope, top, exclude_patterns, depth):
            level, name = found.count("/"), replies.sendable(found.rpartition("/")[2])
            if level >= _MAX_DEPTH:
                cut = f"Cut below {_MAX_DEPTH} levels."
                continue
            room -= _entry_size(name, level, kind == "folder")
            if room < 0 and not 0 < most < replies.TEXT_LIMIT // file_contents.LONGEST_ESCAPE:
                cut = f"Cut after {len(entries):,} entries: the rest does not fit in a reply."
                break
            entries.append((level, name, kind == "folder"))
    except search.OutOfTime as stopped:
        cut = str(stopped)
    if not most:
        return _tree(entries, depth) + (cut and f"\n[{cut} {_NARROW_TREE}]")
    note = cut and f"[{cut} {_NARROW_TREE}]"
    if len(entries) < most and len(whole := _tree(entries, depth)) + len(note) <= most:
        return replies.TextWithNote(whole, note) if note else whole
    return _top_of_tree(entries, most)


def _tree(entries: Iterable[Entry], depth: int | None) -> str:
    """Return the entries as a JSON tree.

    A folder on the last level has no `children`, because an empty list would say that the folder is
    empty.
    """
    levels: list[list[Json]] = [[]]
    for level, name, is_folder in entries:
        if is_folder and level + 1 != depth:
            levels[level + 1 :] = [[]]
            levels[level].append({"name": name, "type": "directory", "children": levels[-1]})
        else:
            levels[level].append({"name": name, "type": "directory" if is_folder else "file"})
    return pydantic_core.to_json(levels[0], indent=2).decode()


def _top_of_tree(entries: list[Entry], most: int) -> replies.TextWithNote:
    """Return as many whole levels as fit, so that one large folder cannot crowd out the rest."""
    most -= len(_NARROW_TREE) + _CUT_NOTE_LENGTH

    def down_to(depth: int) -> str:
        return _tree(islice((entry for entry in entries if entry[0] < depth), most), depth)

    deepest = max((level for level, *_ in entries), default=0) + 1
    if depth := replies.fitting_count(deepest, down_to, most):
        cut = f"Cut below level {depth}: {len(entries):,} entries do not fit in a reply."
        return replies.TextWithNote(down_to(depth), f"[{cut} {_NARROW_TREE}]")
    top = [entry for entry in entries if not entry[0]]
    count = replies.fitting_count(len(top), lambda count: _tree(top[:count], 1), most)
    cut = f"Cut after {count:,} of {len(top):,} entries, and below them."
    return replies.TextWithNote(_tree(top[:count], 1), f"[{cut} Use search_files with a pattern.]")


def _entry_size(name: str, depth: int, is_folder: bool) -> int:
    """Return an upper bound on the entry's size in bytes, as JSON inside a JSON string."""
    lines = 6 if is_folder else 4
    plain = name.isascii() and name.isprintable() and '"' not in name and "\\" not in name
    return lines * (4 * depth + 16) + len(name) * (1 if plain else 7)


@tool("read")
def search_files(
    session: Session,
    path: Path,
    pattern: Annotated[str, about("A glob on paths from `path`: *.py here, **/*.py at any depth")],
    exclude_patterns: Exclude = (),
    depth: Count = 0,
    ignore_case: Annotated[bool, unlisted()] = False,
    offset: Count = 0,
    limit: Count = 0,
) -> str:
    """Find files and directories by name. Returns their full paths."""
    advice = "Narrow `path` or `pattern`."
    scope = session.scope()
    found = search.find_files(scope, path, pattern, exclude_patterns, depth, ignore_case)
    lines = _note_timeout(paged(found, offset, limit), advice)
    return (
        replies.join_lines_that_fit(lines, advice, most=session.settings.max_reply) or _NO_MATCHES
    )


@tool("read")
def search_text(
    session: Session,
    path: Path,
    pattern: Annotated[str, about("The text to find, within one line")],
    regex: Annotated[bool, about("Take `pattern` as a regular expression")] = False,
    glob: Annotated[str | None, about("Only files that match, such as *.py or *.{js,ts}")] = None,
    ignore_case: Annotated[bool, about("Else case matters")] = False,
    depth: Count = 0,
    offset: Count = 0,
    limit: Count = 0,
) -> str:
    """Find lines in a file or under a directory, as PATH:LINE:TEXT. Skips binary files and what
    git ignores."""
    advice, left_out = "Narrow `path`, `pattern` or `glob`.", search.LeftOut()
    found = search.find_lines(
        session.scope(), path, pattern, regex, glob, depth, ignore_case, left_out
    )

    def lines() -> Iterator[str]:
        shown = (
            f"[Not searched: {hit}]" if isinstance(hit, str) else _format_hit(hit) for hit in found
        )
        for count, line in enumerate(paged(shown, offset, limit)):
            if count == _MAX_MATCHES:
                yield f"[Cut after {_MAX_MATCHES:,} matches. {advice}]"
                return
            yield line

    text = replies.join_lines_that_fit(
        _note_timeout(lines(), advice), advice, most=session.settings.max_reply
    )
    text = text or _NO_MATCHES + _not_searched(left_out.ignored, "git ignores them")
    return text + _not_searched(left_out.secret, "they hold secrets")


def _not_searched(paths: list[str], cause: str) -> str:
    """Return a note that names the paths left out, because the match may be in one of them."""
    if not paths:
        return ""
    names = sorted(paths, key=lambda name: (not name.endswith("/"), name.count("/"), name))
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return (
        f"\n[Not searched, since {cause}: {', '.join(names[:_MOST_NAMED])}{more}. "
        "To search one, give it as `path`.]"
    )


def _format_hit(hit: search.Hit) -> str:
    """Format a match as PATH:LINE:TEXT, keeping only the part of a long line around the match."""
    start = max(min(hit.column - _MATCH_WIDTH // 2, len(hit.line) - _MATCH_WIDTH), 0)
    end = start + _MATCH_WIDTH
    text = hit.line[start:end]
    if start > 0:
        text = "…" + text
    if end < len(hit.line):
        text += "…"
    return f"{hit.path}:{hit.number}:{text}"


def _note_timeout(lines: Iterator[str], advice: str) -> Iterator[str]:
    """Yield the lines, and end with a note if the search runs out of time."""
    try:
        yield from lines
    except search.OutOfTime as stopped:
        yield f"[{stopped} {advice}]"
