"""The hunks that the person has left out, kept while they look at other changes."""

from collections.abc import Collection
from typing import NamedTuple

from proxy.gate.review import Review


class _Choice(NamedTuple):
    ids: frozenset[int]
    contents: object  # old and new: the same numbers mean other hunks in any other diff
    left_out: frozenset[int]


class Choices:
    def __init__(self) -> None:
        self._made: list[_Choice] = []

    @property
    def ids(self) -> set[int]:
        """The changes that the person does not want whole."""
        return {number for choice in self._made for number in choice.ids}

    def of(self, review: Review) -> set[int]:
        diff = frozenset(review.revisions), review.change.plan.rewrite
        return next((set(c.left_out) for c in self._made if (c.ids, c.contents) == diff), set())

    def keep(self, review: Review, left_out: Collection[int]) -> None:
        """It replaces what was chosen in any other diff of these changes."""
        self.forget(review)
        if left_out:
            ids, contents = frozenset(review.revisions), review.change.plan.rewrite
            self._made.append(_Choice(ids, contents, frozenset(left_out)))

    def forget(self, review: Review) -> None:
        self._made = [choice for choice in self._made if choice.ids.isdisjoint(review.revisions)]
