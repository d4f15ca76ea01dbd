"""Reduce a change to the files and lines that the person approves, and tell the agent the rest."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from proxy.change.kinds import MIXED_KINDS, TEXT_KINDS
from proxy.change.nodes import File, Folder, Node, with_node
from proxy.change.plans import Put, Rename, Step, paths_of_step
from proxy.change.records import Change
from proxy.change.text.diff import Diff
from proxy.change.text.line_selection import LineSelection, content_without
from proxy.disk.files import read
from proxy.plan import whole_databases
from proxy.plan.summary import with_summary
from proxy.review.agent_messages import diff_of_file
from proxy.review.file_list import Steps, steps_by_path
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, overlap, relative, within

_NOT_ON_DISK = "left out and is NOT on disk. Do not rely on it, and do not send it again."


@dataclass(frozen=True)
class Omission:
    """An omission is what the person leaves out at one path.

    An omission is valid only for the diff in which it was chosen.
    """

    shown: Steps  # These are all the change's steps at the path, as `steps_by_path` gives them.
    # None leaves out all those steps, including a move or a new mode.
    lines: LineSelection | None = None
    encoding: str = "utf-8"
    # If the diff is not given, it is read at once.
    seen: Diff | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.lines:  # Later, the old text may no longer be on disk.
            object.__setattr__(self, "seen", self.diff())

    @property
    def rewrite(self) -> tuple[File | None, File | None]:
        """Return the old and the new file that the numbers in `lines` refer to."""
        match self.shown[-1:]:
            case [Put(old=File() | None as old, new=File() | None as new)]:
                return old, new
        raise Refusal("Only a change to the content of a file has lines to choose from.")

    def diff(self) -> Diff:
        return self.seen or Diff.between(*self.rewrite, read, self.encoding)


Choice = Mapping[str, Omission]  # Each key is the path at which a file is listed.


def is_divisible(change: Change) -> bool:
    """Return True if the change may be approved in part."""
    return change.kind in (*TEXT_KINDS, *MIXED_KINDS) and not change.forwarded


def apply_choice(change: Change, choice: Choice) -> Change:
    """Return the change without what is left out, and with a note that tells the agent of that.

    Raise if the change no longer does what was shown at one of the chosen paths.
    """
    if not choice:
        return change
    check_divisible(change)
    listed = steps_by_path(change)
    choice = {
        path: _carry_over(path, choice[path], listed.get(path, ())) for path in sorted(choice)
    }
    dropped = {path for path, omission in choice.items() if omission.lines is None}
    _check_separable(listed, dropped)
    replacements = {path: remaining_node(omission) for path, omission in choice.items()}
    if not (steps := _remaining_steps(change.plan.steps, replacements, dropped)):
        raise Refusal("Nothing is chosen. Reject the change instead.")
    whole_databases.check_choice(change.plan.steps, steps)
    reached = {
        path for step in steps for end in paths_of_step(step) for path in (end, *ancestors(end))
    }
    paths = tuple(path for path in change.plan.paths if path in reached)
    kept = with_summary(change, replace(change.plan, paths=paths, steps=steps), (change.root,))
    return replace(kept, note="\n".join(_note_lines(choice, replacements, alone=len(listed) == 1)))


def check_divisible(change: Change) -> None:
    if change.forwarded:
        raise Refusal("Another program writes this change, so it is approved whole or not at all.")
    if not is_divisible(change):
        raise Refusal(f"A {change.kind} is approved whole or not at all.")


def _carry_over(path: str, omission: Omission, steps: Steps) -> Omission:
    """Fit an omission to the current steps at its path, or refuse.

    Edits elsewhere in the file may have moved the lines, as long as the same lines still change.
    """
    if steps == omission.shown:
        return replace(omission, shown=steps)
    if omission.lines and steps[:-1] == omission.shown[:-1] and steps and is_file_step(steps[-1]):
        fresh = replace(omission, shown=steps, seen=None)
        then, now = list(_changed_lines(omission.diff())), list(_changed_lines(fresh.diff()))
        if [line[:2] for line in then] == [line[:2] for line in now]:
            pairs = zip(then, now, strict=True)
            out = [(side, n) for (side, _, o), (_, _, n) in pairs if o in omission.lines[side]]
            sides = (frozenset(n for side, n in out if side == wanted) for wanted in (0, 1))
            return replace(fresh, lines=LineSelection(*sides))
    raise Refusal(f"{path} has changed since part of it was left out, so nothing was written.")


def is_file_step(step: Step) -> bool:
    """Return True if the step creates, rewrites or deletes one regular file."""
    return type(step) is Put and all(isinstance(n, File | None) for n in (step.old, step.new))


def _changed_lines(diff: Diff) -> Iterator[tuple[int, bytes, int]]:
    for block in diff.blocks:
        for side, text in enumerate((diff.old, diff.new)):
            yield from ((side, text.lines[number], number) for number in block[side])


def _check_separable(listed: Mapping[str, Steps], dropped: Collection[str]) -> None:
    others = [step for path, steps in listed.items() if path not in dropped for step in steps]
    for path in dropped:
        sources = [step.source for step in listed[path] if isinstance(step, Rename)]
        is_mode = all(isinstance(step, Put) and step.in_place for step in listed[path])
        for other in () if is_mode else others:
            if within(other.path, path) or overlap(sources, paths_of_step(other)):
                raise Refusal(f"{path} cannot be left out without {other.path}, which needs it.")


def remaining_node(omission: Omission) -> Node | None:
    """Return the node that will be at the path once the omitted part is left out."""
    if omission.lines is None:
        return first.old if isinstance(first := omission.shown[0], Put) else None
    (old, new), diff = omission.rewrite, omission.diff()
    if not (old and new) and omission.lines.holds(LineSelection.of(diff.blocks)):
        return old  # The file is not created, or not deleted.
    kept = File.of(content_without(diff, omission.lines))
    return replace(kept, meta=new.meta, typed=new.typed) if new else kept.replacing(old)


def _remaining_steps(
    steps: Steps, replacements: Mapping[str, Node | None], dropped: Collection[str]
) -> Steps:
    inside: dict[str, list[str]] = {}
    for path in replacements:
        for folder in ancestors(path):
            inside.setdefault(folder, []).append(path)
    kept: list[Step] = []
    for step in steps:
        if step.path in dropped:
            continue
        if isinstance(step, Put) and step.path in replacements:
            step = replace(step, new=replacements[step.path])
        elif isinstance(step, Put) and not (step.makes_empty_folder or step.in_place):
            for path in inside.get(step.path, ()):
                names = relative(path, step.path).split("/")
                step = replace(
                    step, new=with_node(step.new, names, replacements[path], like=step.old)
                )
        if isinstance(step, Rename) or _has_effect(step):
            kept.append(step)
    # A parent folder that was needed only for what is left out is not created.
    parents = {s.path for s in kept if type(s) is Put and s.makes_empty_folder} & inside.keys()
    needed = {folder for s in kept if s.path not in parents for folder in ancestors(s.path)}
    return tuple(step for step in kept if step.path not in parents - needed)


def _has_effect(step: Put) -> bool:
    modes = {node.meta.mode for node in (step.old, step.new) if node and node.meta}
    return step.old != step.new or len(modes) > 1 or isinstance(step.new, Folder)


def _note_lines(
    choice: Choice, replacements: Mapping[str, Node | None], alone: bool
) -> Iterator[str]:
    if alone:
        (omission,) = choice.values()
        part = _describe_approved_part(omission)
        yield f"The person approved only {part}. The rest, below, was {_NOT_ON_DISK}"
    else:
        names = ", ".join(choice)
        yield f"The person approved only part of it. What follows, in {names}, was {_NOT_ON_DISK}"
    for path, omission in choice.items():
        if omission.lines is None:
            yield f"{path}: the whole change to this path."
            continue
        kept = replacements[path]
        assert isinstance(kept, File | None)
        rest = diff_of_file(path, Diff.between(kept, omission.rewrite[1], read, omission.encoding))
        yield rest if alone else f"{path}:\n{rest}"


def _describe_approved_part(omission: Omission) -> str:
    diff, lines = omission.diff(), omission.lines or LineSelection()
    hunks = [LineSelection.of(hunk.blocks) for hunk in diff.hunks()]
    out = [hunk for hunk in hunks if lines.holds(hunk)]
    if sum(hunk.total for hunk in out) == lines.total:
        return f"{len(hunks) - len(out)} of {len(hunks)} hunks"
    changed = diff.added + diff.removed
    return f"{changed - lines.total} of {changed} changed lines"
