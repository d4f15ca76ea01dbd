"""Show the files as they were when some steps were planned, whatever is on the disk now."""

from collections.abc import Iterable, Iterator, Sequence

from proxy.change.intents import Transform
from proxy.change.nodes import Folder, Node
from proxy.change.plans import Put, Rename, Step
from proxy.disk.files import DISK
from proxy.disk.overlay import Overlay
from proxy.util.paths import ancestors, within


def as_planned(steps: Iterable[Step]) -> Overlay:
    """Return an empty overlay on the files that these steps, in order, start from.

    Only the paths that the steps touch are known. Any other path is as it is on the disk.
    """
    moves, moved, found = list[Rename](), list[Put](), list[Put]()
    for step in steps:
        path = _before_moves(step.path, moves)
        if isinstance(step, Rename):
            source = _before_moves(step.source, moves)
            # The node of a move has no content, so what the disk has there is more useful.
            if source and type(DISK.leaf(source)) is not type(step.node):
                moved.append(Put(source, None, step.node))
            moves.append(step)
        if path:
            old = step.old if isinstance(step, Put) else None
            found.append(Put(path, None, old, in_place=isinstance(step, Put) and step.in_place))
    view = Overlay()
    # The earliest step at a path knows what was there first, so it is laid on last.
    for step in (*reversed(moved), *reversed(found)):
        if not (step.in_place and view.kind(step.path) == "folder"):
            view = _with_node(view, step.path, step.new)
        if step.in_place:
            view = view.after([step])
    return Overlay(under=view)


def steps_as_proposed(intent: Transform) -> Iterator[Step]:
    """Yield the steps that a transform has if the files are just as its proposer saw them."""
    for each in intent.transitions:
        if each.source and each.was:
            yield Rename(each.source, each.path, each.was)
        yield Put(each.path, each.was, each.now)


def _before_moves(path: str, moves: Sequence[Rename]) -> str:
    """Return the path's name before the moves, or "" if a move has freed that name."""
    for move in reversed(moves):
        if within(path, move.path):
            path = move.source + path[len(move.path) :]
        elif within(path, move.source):
            return ""
    return path


def _with_node(view: Overlay, path: str, node: Node | None) -> Overlay:
    """Put a node at a path, in place of whatever is there or is in the way above it."""
    for parent in reversed([*ancestors(path)]):
        if view.kind(parent) not in ("folder", None):
            view = view.after([Put(parent, None, None), Put(parent, None, Folder())])
    return view.after([Put(path, None, None), Put(path, None, node)])
