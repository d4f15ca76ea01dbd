"""The fewest steps that take the disk to an overlay: five edits to a file are one step."""

import os
from collections.abc import Iterator
from itertools import filterfalse

from proxy.change.nodes import Folder, mode_of
from proxy.change.plans import Put, Rename, Step, opens
from proxy.disk.files import Files
from proxy.disk.overlay import Overlay
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, overlap


def net_steps(goal: Overlay, budget: float, *, renames: bool = True) -> tuple[Step, ...]:
    """Renames come first, then steps that do not overlap, as `applying` needs.

    A move that cannot be a plain rename (two files swap names, say) is done by content.
    """
    steps: list[Step] = []
    now = Overlay()
    for source, target in goal.moves() if renames else ():
        if move := _plain_move(now, source, target):
            steps += move
            now = now.after(move)
    return (*steps, *_differences(now, goal, "", budget))


def missing_parents(files: Files, path: str) -> list[Put]:
    steps: list[Put] = []
    for parent in ancestors(path):
        if (kind := files.kind(parent)) == "folder":
            break
        if kind:
            raise Refusal(f"{parent} is not a folder, so nothing can be put under it.")
        steps.insert(0, Put(parent, None, Folder()))
    return steps


def _plain_move(now: Overlay, source: str, target: str) -> list[Step]:
    spot = now.spot(source)
    if spot.origin != source or spot.children or now.stat(target) or overlap([source], [target]):
        return []
    node = now.outline(source)
    try:
        return [*missing_parents(now, target), Rename(source, target, node)] if node else []
    except Refusal:
        return []


def _differences(now: Overlay, goal: Overlay, path: str, budget: float) -> Iterator[Put]:
    here, there = (view.spot(path) if path else view.top for view in (now, goal))
    chmod = []
    if there.meta and isinstance(folder := now.leaf(path), Folder):
        differs = mode_of(folder) != there.meta.mode
        chmod = [Put(path, folder, Folder({}, there.meta), in_place=True)] * differs
    if here.origin == there.origin and not here.node and not there.node:
        names = here.children.keys() | there.children.keys()
    else:
        old, new = now.leaf(path), goal.leaf(path)
        same_mode = old and new and mode_of(old) == mode_of(new)
        if not ((same_mode or chmod) and isinstance(old, Folder) and isinstance(new, Folder)):
            old, new = now.node(path, budget), goal.node(path)
            if old != new or (old and not same_mode):
                yield Put(path, old, new)
            return
        names = now.entries(path).keys() | goal.entries(path).keys()
    yield from filter(opens, chmod)
    for name in sorted(names):
        yield from _differences(now, goal, os.path.join(path, name), budget)
    yield from filterfalse(opens, chmod)
