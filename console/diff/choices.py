"""What the person has left out, kept while they look at other changes."""

from collections.abc import Collection
from typing import NamedTuple

from console.diff.file_diff import FileDiff, Target
from console.diff.layout import Layout
from proxy.change.text.line_selection import LineSelection
from proxy.review.partial_approval import Choice, Omission
from proxy.review.pending_change import Review
from proxy.util.paths import overlap
from proxy.util.units import count


class _Made(NamedTuple):
    ids: frozenset[int]  # the changes that have a part in that file
    path: str
    omission: Omission


class Choices:
    """Omissions by file, so that one holds in every view of it: alone, in its folder or its set."""

    def __init__(self) -> None:
        self._made: list[_Made] = []

    @property
    def ids(self) -> set[int]:
        """The changes that the person does not want whole."""
        return {number for made in self._made for number in made.ids}

    def among(self, ids: Collection[int]) -> dict[str, Omission]:
        """All that was left out of these changes, whatever has become of its diff since."""
        ids = set(ids)
        return {made.path: made.omission for made in self._made if not made.ids.isdisjoint(ids)}

    def of(self, review: Review) -> dict[str, Omission]:
        """What was left out of the very diffs that it shows."""
        made = self.among(review.revisions).items() if self._made else ()
        return {path: out for path, out in made if review.steps.get(path) == out.shown}

    def keep(self, review: Review, left_out: Choice) -> None:
        """It replaces what was chosen in these diffs, and in any other diff of the same files."""
        replaced, ids = self.of(review).keys() | left_out.keys(), review.revisions.keys()
        known = {m.path: m for m in self._made if m.path in replaced and ids & m.ids}
        self._made = [made for made in self._made if known.get(made.path) is not made]
        for path, omission in left_out.items():
            if not (made := known.get(path)) or made.omission is not omission:
                involved = (m.id for m in review.members if overlap(m.paths, [path]))
                made = _Made(frozenset(involved) or frozenset(ids), path, omission)
            self._made.append(made)

    def forget(self, review: Review) -> None:
        ids = review.revisions.keys()
        self._made = [made for made in self._made if ids.isdisjoint(made.ids)]


def with_lines(choice: Choice, file: FileDiff, lines: LineSelection) -> dict[str, Omission]:
    """With these lines left out, or taken in again if they all were."""
    assert file.target
    target = file.target
    before = choice[target.path].lines if target.path in choice else LineSelection()
    now = (before or LineSelection.of(file.diff.blocks)).toggled(lines)
    omission = Omission(target.steps, now, target.encoding, file.diff)
    others = {path: other for path, other in choice.items() if path != target.path}
    return others | {target.path: omission} if now.total else others


def with_file(choice: Choice, target: Target) -> dict[str, Omission]:
    """With all that happens to a file left out, or taken in again if it was."""
    others = {path: other for path, other in choice.items() if path != target.path}
    if target.path in choice and choice[target.path].lines is None:
        return others
    return others | {target.path: Omission(target.steps, None, target.encoding)}


def hunks_out(choice: Choice, layout: Layout) -> set[int]:
    """The hunks of which nothing is chosen."""
    found = set()
    for file in layout.files if choice else ():
        if file.target and (omission := choice.get(file.target.path)):
            for number, hunk in enumerate(file.hunks, layout.hunks_before(file) + 1):
                lines = omission.lines
                if lines is None or (file.is_exact and lines.holds(LineSelection.of(hunk.blocks))):
                    found.add(number)
    return found


def chosen(choice: Choice, layout: Layout) -> str:
    """In a few words, or none where all is chosen."""
    hunks = [layout.hunk(number)[1] for number in hunks_out(choice, layout)]
    in_hunks = sum(len(side) for hunk in hunks for block in hunk.blocks for side in block)
    lines = [omission.lines for omission in choice.values()]
    if hunks and all(lines) and in_hunks == sum(some.total for some in lines if some):
        return f"{layout.hunks - len(hunks):,} of {layout.hunks:,} hunks chosen"
    return f"{in_words(choice)} left out" if choice else ""


def in_words(choice: Choice) -> str:
    """Such as "3 lines and 1 file"."""
    lines = sum(omission.lines.total for omission in choice.values() if omission.lines)
    files = sum(omission.lines is None for omission in choice.values())
    return " and ".join(count(n, noun) for n, noun in ((lines, "line"), (files, "file")) if n)
