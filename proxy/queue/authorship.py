"""Record which content agents wrote, to tell it from the person's uncommitted work."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace

from proxy.change.kinds import Kind
from proxy.change.marks import line_authorship
from proxy.change.marks.concerns import Concern
from proxy.change.marks.line_authorship import MODE_CHANGE, REMOVAL, Authorship, Lines
from proxy.change.nodes import File, Link, Meta, Node, transform
from proxy.change.plans import Put, Rename, Step, executable, split_into_leaf_steps
from proxy.change.records import Change
from proxy.disk.files import open_content, read
from proxy.store.authorship import Authorships
from proxy.store.blobs import Blobs
from proxy.util.errors import EXPECTED
from proxy.util.units import MB


def record(records: Authorships, blobs: Blobs, change: Change) -> None:
    """Record what an applied change wrote. What an undo or a restore writes is no agent's work."""
    if not change.agent_id or change.kind in (Kind.UNDO, Kind.RESTORE):
        return

    def as_saved(node: Node) -> Node:
        if isinstance(node, File) and isinstance(node.source, str):
            return blobs.saved(node)  # The node's source may be the path that was just overwritten.
        return node

    was_marked = change.is_marked(Concern.REVERTS)
    for step in with_moves_as_renames(change):
        if isinstance(step, Rename):
            records.copy(step.source, step.path)
            records.put(step.source, records.get(step.source).with_event(REMOVAL))
        elif step.new is None:
            records.put(step.path, records.get(step.path).with_event(REMOVAL))
        else:
            for leaf in split_into_leaf_steps(step):
                old, new = (as_file(n and transform(n, as_saved)) for n in (leaf.old, leaf.new))
                if old or new:
                    records.put(
                        leaf.path, after_replacement(records.get(leaf.path), old, new, was_marked)
                    )


def after_replacement(
    known: Authorship, old: File | None, new: File | None, was_marked: bool
) -> Authorship:
    """Return a path's authorship record after an agent has replaced `old` with `new`.

    `was_marked` says that `old` may hold the person's work.
    """
    if new is None:
        return known.with_event(REMOVAL)
    if executable(old) != executable(new):
        known = known.with_event(MODE_CHANGE)
    if old == new:
        return known
    if old is None or known.wrote_all_of(old):
        return known.with_whole(_without_meta(new))
    if old.digest.encode() not in known.touched:
        modified = old.meta.modified if old.meta else None
        known = replace(known, found=replace(old, meta=Meta(0, modified=modified)))
    known = with_all_lines(known).with_event(new.digest.encode())
    with suppress(*EXPECTED):  # Content that cannot be read counts as the person's.
        old_lines, new_lines = lines_in(old), lines_in(new)
        if old_lines is not None and new_lines is not None:
            return known.with_edit(old_lines, new_lines)
        if not was_marked and not only_appends(old, new):
            return known.with_whole(_without_meta(new))
    return known


def with_all_lines(known: Authorship) -> Authorship:
    """Return the record with the last file that agents wrote whole expanded into its lines."""
    if known.whole:
        with suppress(*EXPECTED):  # That version may have been pruned.
            return replace(known.with_edit([], lines_in(known.whole) or []), whole=None)
    return known


def with_moves_as_renames(change: Change) -> list[Step]:
    """Return a change's steps, with every move as a `Rename`.

    The plan itself has a copy and a deletion for a move to another file system.
    """
    steps = change.plan.main_steps
    if change.kind != Kind.MOVE or any(isinstance(step, Rename) for step in steps):
        return list(steps)
    source, target = change.plan.paths[0], change.plan.paths[-1]
    gone = {step.path: step.old for step in steps if isinstance(step, Put) and step.old}
    if source not in gone:
        return list(steps)
    return [Put(target, gone.get(target), None), Rename(source, target, gone[source])]


def as_file(node: Node | None) -> File | None:
    """Return a file as it is, a link as a file that holds its target, and otherwise None.

    Git treats links in the same way.
    """
    if isinstance(node, Link):
        return File.of(os.fsencode(node.target))
    return node if isinstance(node, File) else None


def lines_in(file: File) -> Lines | None:
    """Return the file's lines, or None if the file is compared only as a whole."""
    return (
        line_authorship.lines_of(read(file))
        if file.size <= line_authorship.LARGEST_COMPARED
        else None
    )


def only_appends(old: File, new: File) -> bool:
    """Return True if `new` starts with the whole content of `old`."""
    if new.size < old.size:
        return False
    digest, left = hashlib.sha256(), old.size
    with open_content(new) as stream:
        while chunk := stream.read(min(left, MB)):
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest() == old.digest


def _without_meta(file: File) -> File:
    return File(file.digest, file.size, source=file.source)
