"""Define plans: the exact steps (put and rename) that a change will carry out on the disk."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from proxy.change.nodes import File, Folder, Node, files_in, walk
from proxy.util.paths import ancestors


@dataclass(frozen=True, slots=True)
class Put:
    """A step that replaces the node at a path. None means that nothing is at the path."""

    path: str
    old: Node | None
    new: Node | None
    # If this is True, only a folder's mode changes, and neither node lists the folder's contents.
    in_place: bool = False

    @property
    def makes_empty_folder(self) -> bool:
        return self.old is None and self.new == Folder()


@dataclass(frozen=True, slots=True)
class Rename:
    """A step that moves a node to a free path. No content is lost, so `node` is only shown."""

    source: str
    path: str
    node: Node = field(compare=False)


Step = Put | Rename


@dataclass(frozen=True)
class Plan:
    """The steps that carry out an intent, in order, as worked out at one moment."""

    paths: tuple[str, ...]  # The paths are resolved, and a source comes before its target.
    steps: tuple[Step, ...] = ()
    encoding: str = "utf-8"  # This is the encoding of text that has no byte order mark.
    # At these paths, the plan overrides other work.
    conflicts: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, steps: tuple[Step, ...], encoding: str) -> "Plan":
        paths = dict.fromkeys(end for step in steps for end in paths_of_step(step))
        return cls(tuple(paths), steps, encoding)

    @property
    def main_steps(self) -> tuple[Step, ...]:
        """Return the steps, except those that only create a missing parent folder."""
        made = {s.path for s in self.steps if isinstance(s, Put) and s.makes_empty_folder}
        if not (unnamed := made.difference(self.paths)):
            return self.steps
        implied = unnamed.intersection(folder for path in self.paths for folder in ancestors(path))
        return tuple(step for step in self.steps if step.path not in implied)

    @property
    def rewrite(self) -> tuple[File | None, File] | None:
        """Return the old and the new file if the plan writes exactly one file, or else None."""
        match [step for step in self.main_steps if isinstance(step, Put)]:
            case [Put(old=File() | None as old, new=File() as new)]:
                return old, new
        return None

    def writing(self, data: bytes) -> "Plan":
        """Return a copy of a plan for one file that writes `data` instead."""
        steps = tuple(
            replace(step, new=replace(File.of(data, step.new.meta), typed=step.new.typed))
            if isinstance(step, Put) and isinstance(step.new, File)
            else step
            for step in self.steps
        )
        return replace(self, steps=steps)

    def contents(self) -> Iterator[File]:
        """Yield every file that the plan replaces, deletes or writes."""
        for step in self.steps:
            if isinstance(step, Put):
                yield from files_in(step.old)
                yield from files_in(step.new)

    @property
    def undoable(self) -> bool:
        return all(file.hashed for file in self.contents())


def paths_of_step(step: Step) -> tuple[str, ...]:
    """Return the step's path, preceded by the source if the step is a rename."""
    return (step.source, step.path) if isinstance(step, Rename) else (step.path,)


def gives_owner_access(step: Put) -> bool:
    """Return True if a folder's new mode gives its owner full access, and so must be set first."""
    return bool(step.new and step.new.meta and step.new.meta.mode & 0o700 == 0o700)


def paths_touched_by(step: Step) -> Iterator[str]:
    """Yield every path that a step changes, including the paths inside folders."""
    nodes = (step.node,) if isinstance(step, Rename) else (step.old, step.new)
    return (path for end in paths_of_step(step) for node in nodes for path, _ in walk(node, end))


def split_into_leaf_steps(step: Put) -> Iterator[Put]:
    """Split a step into one step for each file, link or empty folder that it changes."""
    old, new = _leaves(step.old, step.path), _leaves(step.new, step.path)
    for path in old | new:
        before, after = old.get(path), new.get(path)
        if before != after or executable(before) != executable(after):
            yield Put(path, before, after)


def executable(node: Node | None) -> bool:
    return isinstance(node, File) and node.meta is not None and bool(node.meta.mode & 0o100)


def _leaves(node: Node | None, top: str) -> dict[str, Node]:
    return {
        path: found
        for path, found in walk(node, top)
        if not (isinstance(found, Folder) and found.entries)
    }
