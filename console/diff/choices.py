"""Remember the lines and files that the user has left out of pending changes."""

from collections.abc import Collection
from typing import NamedTuple

from console.diff.file_diff import FileDiff, Target
from console.diff.layout import Layout
from proxy.change.text.line_selection import LineSelection
from proxy.review.partial_approval import Choice, Omission
from proxy.review.pending_change import Review
from proxy.util.paths import overlap
from proxy.util.units import count


class _FileChoice(NamedTuple):
    ids: frozenset[int]  # These are the changes that affect the file.
    path: str
    omission: Omission


class Choices:
    """Stores omissions by file, so that each applies in the file, folder and set views alike."""

    def __init__(self) -> None:
        self._choices: list[_FileChoice] = []

    @property
    def ids(self) -> set[int]:
        """Return the ids of the changes from which the user has left something out."""
        return {number for saved in self._choices for number in saved.ids}

    def among(self, ids: Collection[int]) -> dict[str, Omission]:
        """Return all omissions from these changes, even where the diff has changed since."""
        ids = set(ids)
        return {
            saved.path: saved.omission for saved in self._choices if not saved.ids.isdisjoint(ids)
        }

    def of(self, review: Review) -> dict[str, Omission]:
        """Return the omissions that were made in exactly the diffs that the review shows."""
        saved = self.among(review.revisions).items() if self._choices else ()
        return {path: out for path, out in saved if review.steps.get(path) == out.shown}

    def keep(self, review: Review, left_out: Choice) -> None:
        """Store `left_out`, replacing earlier choices in this review or for the same files."""
        replaced, ids = self.of(review).keys() | left_out.keys(), review.revisions.keys()
        known = {m.path: m for m in self._choices if m.path in replaced and ids & m.ids}
        self._choices = [saved for saved in self._choices if known.get(saved.path) is not saved]
        for path, omission in left_out.items():
            if not (saved := known.get(path)) or saved.omission is not omission:
                involved = (m.id for m in review.members if overlap(m.paths, [path]))
                saved = _FileChoice(frozenset(involved) or frozenset(ids), path, omission)
            self._choices.append(saved)

    def forget(self, review: Review) -> None:
        ids = review.revisions.keys()
        self._choices = [saved for saved in self._choices if ids.isdisjoint(saved.ids)]


def with_lines(choice: Choice, file: FileDiff, lines: LineSelection) -> dict[str, Omission]:
    """Return the choice with `lines` left out, or included again if all were left out."""
    assert file.target
    target = file.target
    before = choice[target.path].lines if target.path in choice else LineSelection()
    now = (before or LineSelection.of(file.diff.blocks)).toggled(lines)
    omission = Omission(target.steps, now, target.encoding, file.diff)
    others = {path: other for path, other in choice.items() if path != target.path}
    return others | {target.path: omission} if now.total else others


def with_file(choice: Choice, target: Target) -> dict[str, Omission]:
    """Return the choice with the whole file left out, or included again if it was left out."""
    others = {path: other for path, other in choice.items() if path != target.path}
    if target.path in choice and choice[target.path].lines is None:
        return others
    return others | {target.path: Omission(target.steps, None, target.encoding)}


def hunks_left_out(choice: Choice, layout: Layout) -> set[int]:
    """Return the numbers of the hunks that are left out entirely."""
    found = set()
    for file in layout.files if choice else ():
        if file.target and (omission := choice.get(file.target.path)):
            for number, hunk in enumerate(file.hunks, layout.hunks_before(file) + 1):
                lines = omission.lines
                if lines is None or (file.is_exact and lines.holds(LineSelection.of(hunk.blocks))):
                    found.add(number)
    return found


def summarize_choice(choice: Choice, layout: Layout) -> str:
    """Describe the choice in a few words. Return "" if nothing is left out."""
    hunks = [layout.hunk(number)[1] for number in hunks_left_out(choice, layout)]
    in_hunks = sum(len(side) for hunk in hunks for block in hunk.blocks for side in block)
    lines = [omission.lines for omission in choice.values()]
    if hunks and all(lines) and in_hunks == sum(some.total for some in lines if some):
        return f"{layout.hunks - len(hunks):,} of {layout.hunks:,} hunks chosen"
    return f"{in_words(choice)} left out" if choice else ""


def in_words(choice: Choice) -> str:
    """Count what the choice leaves out, as in "3 lines and 1 file"."""
    lines = sum(omission.lines.total for omission in choice.values() if omission.lines)
    files = sum(omission.lines is None for omission in choice.values())
    return " and ".join(count(n, noun) for n, noun in ((lines, "line"), (files, "file")) if n)
