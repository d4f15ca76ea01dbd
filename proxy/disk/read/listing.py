"""List and walk folders for an agent, leaving out the paths that the agent may not read."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress

from proxy.disk.files import TEMP_PREFIX, Kind, kind_of
from proxy.disk.read.file_contents import resolve_existing
from proxy.disk.scope import Scope
from proxy.system.case_folding import fold_case
from proxy.util.errors import Refusal

Skip = Callable[[str, Kind], object]
_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"


def folder(scope: Scope, asked: str) -> str:
    """Return the real path of a folder that the agent may read, or refuse."""
    path, status = resolve_existing(scope, asked)
    if kind_of(status) != "folder":
        raise Refusal(f"Not a directory: {path}")
    return path


def entries(scope: Scope, path: str) -> dict[str, Kind]:
    """Return the kind of each visible entry of a resolved folder, by name."""
    found = scope.files.entries(path)
    # Checking each entry costs more than the listing, so check only if an entry may be hidden.
    holds_private = any(fold_case(os.path.dirname(p)) == fold_case(path) for p in scope.private)
    if not (scope.read_rule or holds_private or TEMP_PREFIX in "".join(found)):
        return found
    return {
        name: kind for name, kind in found.items() if _is_visible(scope, os.path.join(path, name))
    }


def _is_visible(scope: Scope, path: str) -> bool:
    return not (scope.is_private(path) or (scope.read_rule and scope.read_rule(path)))


def walk(
    scope: Scope, top: str, skip: Skip | None = None, depth: int | None = None
) -> Iterator[tuple[str, Kind]]:
    """Yield paths relative to `top`, depth first, down to level `depth` if that is 1 or more.

    Links are listed, and never entered.
    """
    stack = [("", iter(entries(scope, top).items()))]
    while stack:
        prefix, remaining = stack[-1]
        for name, kind in remaining:
            path = prefix + name
            if skip and skip(path, kind):
                continue
            yield path, kind
            if kind == "folder" and len(stack) != depth:
                with suppress(OSError):  # The folder may be unreadable, or gone by now.
                    inner = entries(scope, os.path.join(top, path))
                    stack.append((f"{path}/", iter(inner.items())))
                    break
        else:
            stack.pop()


def followed_stat(scope: Scope, path: str) -> os.stat_result | None:
    """Return the status of a path or of its link's target, or None if that cannot be read."""
    try:
        status = scope.files.stat(path)
        return resolve_existing(scope, path)[1] if status and kind_of(status) == "link" else status
    except (Refusal, OSError):
        return None


def alphabetical(name: str) -> list[tuple[int, str]]:
    """Return a sort key: punctuation, then digits, then letters. Accents and case break ties."""
    letters = unicodedata.normalize("NFD", name).casefold()
    base = (char for char in letters if not unicodedata.combining(char))
    ranks = [(_PUNCTUATION.find(char) % (len(_PUNCTUATION) + 1), char) for char in base]
    return [*ranks, (-1, letters), (-1, name.swapcase())]
