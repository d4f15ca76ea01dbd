"""Word the list of what a task has written that its review does not show."""

import os
from typing import NamedTuple

from console.text import describe
from proxy.frontend.outside_review import NotInReview
from proxy.util.units import count, format_size
from proxy.workspace.outside_review import folded


class ListedPath(NamedTuple):
    """One line of the list. `name` and `remark` are escaped."""

    task: int
    path: str  # This is empty for the line of the generated folders.
    name: str
    remark: str


def as_rows(found: NotInReview) -> list[ListedPath]:
    rows = []
    for path, files in folded(found.files, found.root).items():
        name, size = describe.short_path(path, found.root), format_size(sum(f.size for f in files))
        if files[0].path == path:
            rows.append(ListedPath(found.task, path, name, size))
        else:
            remark = f"{count(len(files), 'file')}, {size}"
            rows.append(ListedPath(found.task, path, name + os.sep, remark))
    for path in found.home:
        rows.append(ListedPath(found.task, path, describe.short_path(path), "outside the project"))
    if found.generated:
        names = dict.fromkeys(describe.short_path(p, os.path.dirname(p)) for p in found.generated)
        rows.append(ListedPath(found.task, "", ", ".join(names), "generated"))
    return rows


def as_lines(found: NotInReview) -> list[str]:
    """Return the list for a command's output, with the place of each path outside the project."""
    return [
        f"{row.name}  kept at {describe.short_path(found.home[row.path])}"
        if row.path in found.home
        else f"{row.name}  {row.remark}"
        for row in as_rows(found)
    ]
