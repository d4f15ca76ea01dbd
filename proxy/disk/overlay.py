"""Show the files as they would be after some steps, in memory, without changing the disk."""

import errno
import os
import stat
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from proxy.change.nodes import File, Folder, Link, Meta, Node, Special, mode_of
from proxy.change.plans import Put, Step
from proxy.disk.files import DISK, Files, Kind, open_content
from proxy.system import case_folding
from proxy.util.paths import ancestors, split

_KINDS: dict[type, Kind] = {File: "file", Folder: "folder", Link: "link", Special: "special"}
_TYPE_BITS = {File: stat.S_IFREG, Folder: stat.S_IFDIR, Link: stat.S_IFLNK, Special: stat.S_IFIFO}


@dataclass(frozen=True, slots=True)
class OverlayEntry:
    """One path in an overlay. With neither an origin nor a node, the path is missing."""

    # This is the path on disk that the entry comes from, before any move or rewrite.
    origin: str | None = None
    node: Node | None = None  # This is the new content, which replaces that of the origin.
    # This holds only the children that differ from the disk.
    children: dict[str, "OverlayEntry"] = field(default_factory=dict)
    time: int = 0
    meta: Meta | None = None  # This is set for a folder on disk of which only the mode changes.

    def child(self, name: str) -> "OverlayEntry":
        if name in self.children:
            return self.children[name]
        if self.origin is None or self.node:
            return _NOTHING
        return OverlayEntry(os.path.join(self.origin, name))

    def with_child(self, names: list[str], spot: "OverlayEntry") -> "OverlayEntry":
        name, *deeper = names
        child = self.child(name).with_child(deeper, spot) if deeper else spot
        return replace(self, children={**self.children, name: child})


_NOTHING = OverlayEntry()


class Overlay(Files):
    """An immutable view of the disk with steps applied, so every thread sees a consistent state."""

    def __init__(self, top: OverlayEntry | None = None, under: Files = DISK) -> None:
        """`under` takes the place of the disk."""
        self.top, self.under = top or OverlayEntry(""), under

    def after(self, steps: Iterable[Step]) -> "Overlay":
        """Return a new overlay in which these steps are applied too."""
        view = self
        for step in steps:
            # Parent folders may have come or gone since the step was planned.
            if isinstance(step, Put) and step.makes_empty_folder and view.stat(step.path):
                continue
            if not view.stat(parent := os.path.dirname(step.path)):
                view = view.after([Put(parent, None, Folder())])
            if isinstance(step, Put) and step.in_place and step.new:
                spot, meta = view.entry_at_path(step.path), step.new.meta
                node = spot.node and replace(spot.node, meta=meta)
                view = view._with_entry(step.path, replace(spot, node=node, meta=meta))
            elif isinstance(step, Put):
                rewritten = isinstance(step.old, File) and isinstance(step.new, File)
                origin = view.entry_at_path(step.path).origin if rewritten else None
                view = view._with_entry(step.path, replace(_entry_for(step.new), origin=origin))
            else:
                view = view._with_entry(step.source, _NOTHING)._with_entry(
                    step.path, view.entry_at_path(step.source)
                )
        return view

    def _with_entry(self, path: str, spot: OverlayEntry) -> "Overlay":
        return Overlay(self.top.with_child(split(path), spot), self.under)

    def entry_at_path(self, path: str) -> OverlayEntry:
        """Return the overlay's entry for `path`."""
        spot, names = self.top, split(path)
        for depth, name in enumerate(names):
            if name not in spot.children:
                # The disk would resolve this name to another spelling, which the overlay may have
                # removed.
                if (
                    spot.origin
                    and spot.children
                    and self.under.other_spelling(os.path.join(spot.origin, name))
                ):
                    return _NOTHING
                return spot.child(os.sep.join(names[depth:]) if depth else path)
            spot = spot.children[name]
        return spot

    def moves(self) -> Iterator[tuple[str, str]]:
        """Yield each moved path on disk with its path in the overlay, outermost first."""
        pending = [("", self.top)]
        for path, spot in pending:
            for name, child in spot.children.items():
                here = os.path.join(path, name)
                if child.origin and child.origin != os.path.join(spot.origin or path, name):
                    yield child.origin, here
                pending.append((here, child))

    def stat(self, path: str) -> os.stat_result | None:
        spot = self.entry_at_path(path)
        if (node := self.leaf(path) if spot.meta else spot.node) is None:
            return self.under.stat(origin) if (origin := _origin(spot, path)) else None
        size = node.size if isinstance(node, File) else 0
        size = len(os.fsencode(node.target)) if isinstance(node, Link) else size
        real = next(filter(None, map(self.under.stat, ancestors(path))))
        seconds = spot.time / 1e9
        fields = _TYPE_BITS[type(node)] | mode_of(node), 0, real.st_dev, 1, real.st_uid, real.st_gid
        times = dict.fromkeys(("st_atime", "st_mtime", "st_ctime"), seconds)
        return os.stat_result((*fields, size, 0, 0, 0), times | {"st_mtime_ns": spot.time})

    def other_spelling(self, path: str) -> str | None:
        folder, name = os.path.split(path)
        if not case_folding.may_have_other_spellings(folder):
            return None
        like = case_folding.name_key(folder, name)
        names = [
            n
            for n in self.entry_at_path(folder).children
            if case_folding.name_key(folder, n) == like
        ]
        if (origin := self.origin(folder)) and (
            found := self.under.other_spelling(os.path.join(origin, name))
        ):
            names.append(os.path.basename(found))
        return next(filter(self.stat, (os.path.join(folder, name) for name in names)), None)

    def entries(self, path: str) -> dict[str, Kind]:
        spot = self.entry_at_path(path)
        found = (
            {} if isinstance(spot.node, Folder) else self.under.entries(_require_origin(spot, path))
        )
        for name, child in spot.children.items():
            found.pop(name, None)
            if child.node:
                found[name] = _KINDS[type(child.node)]
            elif (at := _origin(child, os.path.join(path, name))) and (kind := self.under.kind(at)):
                found[name] = kind
        return dict(sorted(found.items())) if spot.children else found

    def open(self, path: str) -> BinaryIO:
        spot = self.entry_at_path(path)
        if isinstance(spot.node, File):
            return open_content(spot.node)
        return self.under.open(_require_origin(spot, path))

    def link_target(self, path: str) -> str:
        spot = self.entry_at_path(path)
        if isinstance(spot.node, Link):
            return spot.node.target
        return self.under.link_target(_require_origin(spot, path))

    def writable(self, path: str) -> bool:
        spot = self.entry_at_path(path)
        return bool(spot.node or spot.meta) or self.under.writable(_require_origin(spot, path))

    def origin(self, path: str) -> str | None:
        origin = _origin(self.entry_at_path(path), path)
        return self.under.origin(origin) if origin else None

    def leaf(self, path: str) -> Node | None:
        spot = self.entry_at_path(path)
        node = self.under.leaf(origin) if (origin := _origin(spot, path)) else spot.node
        return replace(node, meta=spot.meta) if spot.meta and isinstance(node, Folder) else node


def _entry_for(node: Node | None) -> OverlayEntry:
    if isinstance(node, Folder):
        children = {name: _entry_for(child) for name, child in node.entries.items()}
        return OverlayEntry(None, replace(node, entries={}), children, time.time_ns())
    return OverlayEntry(None, node, time=time.time_ns())


def _origin(spot: OverlayEntry, path: str) -> str | None:
    if spot.node or not spot.origin:
        return None
    # Only `path` was resolved. A folder above the entry's origin may have become a link.
    folder = os.path.dirname(spot.origin)
    return spot.origin if spot.origin == path or os.path.realpath(folder) == folder else None


def _require_origin(spot: OverlayEntry, path: str) -> str:
    if not (origin := _origin(spot, path)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return origin
