"""Number a change's hunks as `writegate show` does, and turn chosen numbers into a `Choice`."""

from collections.abc import Collection
from dataclasses import replace
from itertools import groupby

from proxy.change.kinds import TEXT_KINDS
from proxy.change.patches.write import patch
from proxy.change.plans import Put, split_into_leaf_steps
from proxy.change.records import Change
from proxy.change.text.line_selection import LineSelection
from proxy.disk.files import read
from proxy.review.file_list import Steps, steps_by_path
from proxy.review.partial_approval import (
    Choice,
    Omission,
    check_divisible,
    is_divisible,
    is_file_step,
)
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


def files_without_hunks(change: Change) -> dict[int, str]:
    """Return the files that have no hunk, such as a moved file, numbered after the last hunk.

    Every part of a change therefore has a number, and no part is written without being chosen.
    """
    return _number_other_files(change, _hunk_paths(change))


def only_hunks(change: Change, hunks: Collection[int]) -> Choice:
    """Return the choice that leaves out all but these hunks, which are counted from 1."""
    if not (change.plan.rewrite or is_divisible(change)):
        raise Refusal("Only a change to the content of files has hunks to choose from.")
    check_divisible(change)
    if not hunks:
        raise Refusal("No hunk is chosen. Reject the change instead.")
    listed, paths = steps_by_path(change), _hunk_paths(change)
    paths += _number_other_files(change, paths).values()
    if unknown := [number for number in hunks if not 1 <= number <= len(paths)]:
        raise Refusal(f"There is no hunk {unknown[0]}: the change has {len(paths)}.")
    choice, by_path = {}, sorted(enumerate(paths, 1), key=lambda pair: pair[1])
    for path, pairs in groupby(by_path, lambda pair: pair[1]):
        taken = [number in hunks for number, _ in pairs]
        if not all(taken):
            choice[path] = _omission(path, listed[path], taken, change.plan.encoding)
    return choice


def _hunk_paths(change: Change) -> list[str]:
    """Return the listed path of each hunk, in the order of the patch."""
    plan, listed, as_text = change.plan, steps_by_path(change), change.kind in TEXT_KINDS
    paths: list[str] = []
    for leaf in (
        leaf for step in plan.steps if isinstance(step, Put) for leaf in split_into_leaf_steps(step)
    ):
        parts = patch([leaf], change.root, read, text=as_text, encoding=plan.encoding)
        if number := sum(part.count(b"\n@@ ") for part in parts):
            paths += [next(p for p in (leaf.path, *ancestors(leaf.path)) if p in listed)] * number
    return paths


def _number_other_files(change: Change, paths: list[str]) -> dict[int, str]:
    return dict(enumerate(sorted(steps_by_path(change).keys() - set(paths)), len(paths) + 1))


def _omission(path: str, steps: Steps, taken: list[bool], encoding: str) -> Omission:
    if not any(taken):
        return Omission(steps, None, encoding)
    omission = Omission(steps, LineSelection(), encoding)
    if not is_file_step(steps[-1]) or len(hunks := omission.diff().hunks()) != len(taken):
        raise Refusal(f"The hunks of {path} are approved together or not at all.")
    rest = (hunk for hunk, is_taken in zip(hunks, taken, strict=True) if not is_taken)
    return replace(
        omission, lines=LineSelection.of(block for hunk in rest for block in hunk.blocks)
    )
