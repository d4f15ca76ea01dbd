"""Compute the fewest steps that turn the disk into an overlay: five edits to a file become one."""

import os
from collections.abc import Iterator
from itertools import filterfalse

from proxy.change.nodes import Folder, mode_of
from proxy.change.plans import Put, Rename, Step, gives_owner_access
from proxy.disk.files import Files
from proxy.disk.overlay import Overlay
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, overlap


def net_steps(goal: Overlay, budget: float, *, renames: bool = True) -> tuple[Step, ...]:
    """Return the steps that reach `goal`: renames first, then steps that do not overlap.

    `Transaction` needs that order. A move that cannot be a plain rename, as when two files swap
    names, becomes steps that write the content.
    """
    steps: list[Step] = []
    now = Overlay(under=goal.under)
    for source, target in goal.moves() if renames else ():
        if move := _plain_move(now, source, target):
            steps += move
            now = now.after(move)
    return (*steps, *_differences(now, goal, "", budget))


def missing_parents(files: Files, path: str) -> list[Put]:
    """Return the steps that create the missing folders above `path`, outermost first."""
    steps: list[Put] = []
    for parent in ancestors(path):
        if (kind := files.kind(parent)) == "folder":
            break
        if kind:
            raise Refusal(f"{parent} is not a folder, so nothing can be put under it.")
        steps.insert(0, Put(parent, None, Folder()))
    return steps


def _plain_move(now: Overlay, source: str, target: str) -> list[Step]:
    spot = now.entry_at_path(source)
    if spot.origin != source or spot.children or now.stat(target) or overlap([source], [target]):
        return []
    node = now.outline(source)
    try:
        return [*missing_parents(now, target), Rename(source, target, node)] if node else []
    except Refusal:
        return []


def _differences(now: Overlay, goal: Overlay, path: str, budget: float) -> Iterator[Put]:
    current, wanted = (view.entry_at_path(path) if path else view.top for view in (now, goal))
    mode_steps = []
    folder = now.leaf(path) if wanted.meta else None
    if wanted.meta and isinstance(folder, Folder) and mode_of(folder) != wanted.meta.mode:
        mode_steps = [Put(path, folder, Folder({}, wanted.meta), in_place=True)]
    if current.origin == wanted.origin and not current.node and not wanted.node:
        names = current.children.keys() | wanted.children.keys()
    else:
        old, new = now.leaf(path), goal.leaf(path)
        same_mode = old and new and mode_of(old) == mode_of(new)
        if not ((same_mode or mode_steps) and isinstance(old, Folder) and isinstance(new, Folder)):
            old, new = now.node(path, budget), goal.node(path)
            if old != new or (old and not same_mode):
                yield Put(path, old, new)
            return
        names = now.entries(path).keys() | goal.entries(path).keys()
    yield from filter(gives_owner_access, mode_steps)
    for name in sorted(names):
        yield from _differences(now, goal, os.path.join(path, name), budget)
    yield from filterfalse(gives_owner_access, mode_steps)
