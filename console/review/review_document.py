"""A pending change as it is put before one person: with their comments, and less what they know."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from console.diff.document import Note, Page, Part, bound, pages
from console.diff.file_diff import FileDiff
from proxy.change.comments import Comment, PlacedComment
from proxy.change.viewed import Viewed
from proxy.frontend import agents, reviews
from proxy.queue.state import Gate
from proxy.review import comments
from proxy.review.cache import ReviewCache
from proxy.review.net_diffs import NetDiffCache
from proxy.review.pending_change import OverlapGroup, Review
from proxy.util.errors import Refusal


@dataclass(frozen=True)
class ReviewDocument:
    review: Review
    pages: Sequence[Page]  # whole
    parts: Sequence[Part]
    comments: Mapping[str, tuple[PlacedComment, ...]]  # by path
    viewed: int = 0  # files that are just as they were viewed
    folded: int = 0  # those of them that need only a heading
    revisited: int = 0  # files that need to show only what has changed since
    misses_agent: bool = True  # once that has gone

    @property
    def unsent(self) -> list[PlacedComment]:
        return [p for here in self.comments.values() for p in here if not p.comment.sent]


class Reader:
    """Makes readings, off the screen's thread. What has not changed is not worked out again."""

    def __init__(self, gate: Gate, diffs: NetDiffCache) -> None:
        self._gate, self.lookout = gate, ReviewCache(gate, diffs)
        self._pages = WeakKeyDictionary[OverlapGroup, tuple[str, list[Page]]]()
        self._latest_set: tuple[object, ReviewDocument] | None = (
            None  # outlasts a look at its files
        )

    def read(
        self, ids: Collection[int], first: str, whole: bool, before: ReviewDocument | None = None
    ) -> ReviewDocument:
        """Unless `whole`, it leaves out what the person has viewed. `first` is never folded."""
        review = self.lookout.look(ids)
        change = review.change
        stored, viewed = reviews.notes_on(self._gate, change.task)
        marks = viewed if change.state == "pending" else {}
        asked, latest = (first, whole, marks, stored), self._latest_set
        if latest and latest[1].review is review and latest[0] == asked:
            return latest[1]
        every = before.pages if before and is_alike(review, before.review) else self._all(review)
        reading = _reading(review, every, *asked)
        if agents.ends_before_review(self._gate, change.task):
            reading = replace(reading, misses_agent=False)
        if review.strands and not first:
            self._latest_set = asked, reading
        return reading

    def _all(self, review: Review) -> list[Page]:
        root, found = review.change.root, []
        for strand in review.strands:
            if (known := self._pages.get(strand)) is None or known[0] != root:
                known = root, pages(replace(strand.change, root=root), titled=True)
                self._pages[strand] = known
            found += known[1]
        return found if review.strands else pages(review.change)


def _reading(
    review: Review,
    every: Sequence[Page],
    first: str,
    whole: bool,
    marks: Mapping[str, Viewed],
    stored: Sequence[Comment],
) -> ReviewDocument:
    shown, viewed, folded, revisited = list(every), 0, 0, 0
    for index, page in enumerate(every) if marks else ():
        if not (mark := marks.get(page.target.path)):
            continue
        if mark.fingerprint == page.target.fingerprint:
            viewed += 1
            if page.heading and len(every) > 1 and page.target.path != first:
                heading = page.heading._replace(colour="muted", aside="✓ viewed")
                shown[index], folded = page._replace(heading=heading, body=()), folded + 1
        elif again := _since(page, mark):
            shown[index], revisited = again, revisited + 1
    shown = list(every) if whole else shown
    placed = _comments(review, shown, stored)
    return ReviewDocument(
        review, every, bound(review.change, shown, first), placed, viewed, folded, revisited
    )


def _comments(
    review: Review, shown: Sequence[Page], stored: Sequence[Comment]
) -> dict[str, tuple[PlacedComment, ...]]:
    relevant = comments.about(stored, review.members)
    by_path = {page.target.path: page for page in shown} if relevant else {}
    found: dict[str, tuple[PlacedComment, ...]] = {}
    for comment, path in relevant:
        page = by_path.get(path)
        texts = page.target.texts if page else (None, None)
        for part in page.body if page else ():
            texts = part.texts if isinstance(part, FileDiff) and part.texts else texts
        text = texts[not comment.removed] if any(texts) else comment.content
        placed = comments.placed_in(comment, path, text)
        key = path if page else ""
        found[key] = (*found.get(key, ()), placed)
    return found


def is_alike(new: Review, old: Review) -> bool:
    def looks(review: Review) -> object:
        change = review.change
        return review.revisions, review.problem, change.plan, change.state, change.warnings

    return new is old or looks(new) == looks(old)


def _since(page: Page, mark: Viewed) -> Page | None:
    """None where that would hide something: the file on disk is not the one that it was."""
    target, (old, new) = page.target, page.target.texts
    exact = [part for part in page.body if isinstance(part, FileDiff) and part.is_exact]
    if not (exact and new and mark.content) or (old.digest if old else "") != mark.base:
        return None
    with suppress(Refusal):  # what was viewed may have been pruned
        file = target.since(mark.content)
        if file.hunks:
            facts = [
                Note(fact, "amber", target=target) for fact, differs in file.facts() if differs
            ]
            at = page.body.index(exact[0])
            body: list[Part] = [*page.body[:at], *facts, file, *page.body[at + 1 :]]
            heading = page.heading and page.heading._replace(aside="since viewed")
            return page._replace(heading=heading, body=tuple(body))
    return None
