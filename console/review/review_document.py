"""Build the document for a pending change, with its comments, and with some files folded."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from console.diff.document import Note, Page, Part, assemble_pages, pages
from console.diff.file_diff import FileDiff
from console.queue.rows import is_flagged
from proxy.change.comments import Comment, PlacedComment
from proxy.change.viewed import Viewed
from proxy.frontend import agents, reviews
from proxy.queue.state import Gate
from proxy.review import comments
from proxy.review.cache import ReviewCache
from proxy.review.net_diffs import NetDiffCache
from proxy.review.pending_change import OverlapGroup, Review
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


@dataclass(frozen=True)
class ReviewDocument:
    """A pending change as it is displayed, with the user's comments and viewed marks applied."""

    review: Review
    pages: Sequence[Page]  # These pages are complete, with nothing folded.
    parts: Sequence[Part]
    comments: Mapping[str, tuple[PlacedComment, ...]]  # The keys are paths.
    viewed: int = 0  # This many files have not changed since the user viewed them.
    folded: int = 0  # This many of the viewed files can be shown as a heading alone.
    revisited: int = 0  # This many files can show only what has changed since they were viewed.
    generated: int = 0  # This many generated files can be shown as a heading alone.
    warns_if_agent_gone: bool = (
        True  # If this is True, the panel says so when the agent has disconnected.
    )
    branch: str = ""  # This is the branch of the change's task, if it has one.

    @property
    def unsent(self) -> list[PlacedComment]:
        return [p for here in self.comments.values() for p in here if not p.comment.sent]


class ReviewDocumentBuilder:
    """Builds review documents on a worker thread, and reuses whatever has not changed."""

    def __init__(self, gate: Gate, diffs: NetDiffCache) -> None:
        self._gate, self.review_cache = gate, ReviewCache(gate, diffs)
        self._pages = WeakKeyDictionary[OverlapGroup, tuple[str, list[Page]]]()
        # The document of the latest set is cached while the user views one of the set's files.
        self._latest_set: tuple[object, ReviewDocument] | None = None

    def read(
        self, ids: Collection[int], first: str, whole: bool, before: ReviewDocument | None = None
    ) -> ReviewDocument:
        """Return the document for these changes.

        Unless `whole` is True, what the user has viewed is left out. The file `first` is never
        folded.
        """
        review = self.review_cache.load(ids)
        change = review.change
        stored, viewed = reviews.notes_on(self._gate, change.task)
        marks = viewed if change.state == "pending" else {}
        asked, latest = (first, whole, marks, stored), self._latest_set
        branch = agents.branch_of(self._gate, change.task)
        if (
            latest
            and latest[1].review is review
            and (latest[0], latest[1].branch) == (asked, branch)
        ):
            return latest[1]
        all_pages = (
            before.pages
            if before and looks_the_same(review, before.review)
            else self._all_pages(review)
        )
        document = _build_document(review, all_pages, *asked)
        if agents.ends_before_review(self._gate, change.task):
            document = replace(document, warns_if_agent_gone=False, branch=branch)
        if review.groups and not first:
            self._latest_set = asked, document
        return document

    def _all_pages(self, review: Review) -> list[Page]:
        root, found = review.change.root, []
        for group in review.groups:
            if (known := self._pages.get(group)) is None or known[0] != root:
                known = root, pages(replace(group.change, root=root), titled=True)
                self._pages[group] = known
            found += known[1]
        return found if review.groups else pages(review.change)


def _build_document(
    review: Review,
    all_pages: Sequence[Page],
    first: str,
    whole: bool,
    marks: Mapping[str, Viewed],
    stored: Sequence[Comment],
) -> ReviewDocument:
    shown, viewed, folded, revisited = list(all_pages), 0, 0, 0
    for index, page in enumerate(all_pages) if marks else ():
        if not (mark := marks.get(page.target.path)):
            continue
        if mark.fingerprint == page.target.fingerprint:
            viewed += 1
            if page.heading and len(all_pages) > 1 and page.target.path != first:
                heading = page.heading._replace(colour="muted", aside="✓ viewed")
                shown[index], folded = page._replace(heading=heading, body=()), folded + 1
        elif again := _page_since_viewed(page, mark):
            shown[index], revisited = again, revisited + 1
    generated = _generated_to_fold(review, shown, first)
    for index in generated:
        shown[index] = _folded_as_generated(shown[index])
    shown = list(all_pages) if whole else shown
    placed = _place_comments(review, shown, stored)
    return ReviewDocument(
        review,
        all_pages,
        assemble_pages(review.change, shown, first),
        placed,
        viewed,
        folded,
        revisited,
        len(generated),
    )


def _generated_to_fold(review: Review, shown: Sequence[Page], first: str) -> list[int]:
    """Return the indexes of the generated files that the user has not asked to see.

    A file with a warning or a conflict is never folded, and neither are all the files of a change.
    """
    generated = [index for index, page in enumerate(shown) if page.generated]
    if len(generated) in (0, len(shown)):
        return []
    kept_open = {first, *(path for m in review.members if is_flagged(m) for path in m.paths)}
    return [
        index
        for index in generated
        if (page := shown[index]).heading
        and page.body
        and kept_open.isdisjoint((page.target.path, *ancestors(page.target.path)))
    ]


def _folded_as_generated(page: Page) -> Page:
    heading = page.heading and page.heading._replace(
        colour="muted", aside=f"{page.heading.aside} · generated, folded"
    )
    return page._replace(heading=heading, body=())


def _place_comments(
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


def looks_the_same(new: Review, old: Review) -> bool:
    """Return True if two reviews would be displayed the same."""

    def displayed_state(review: Review) -> object:
        change = review.change
        return review.revisions, review.problem, change.plan, change.state, change.warnings

    return new is old or displayed_state(new) == displayed_state(old)


def _page_since_viewed(page: Page, mark: Viewed) -> Page | None:
    """Return a page with only what has changed since the user viewed the file.

    Return None if such a page could hide something, as when the file on disk has changed.
    """
    target, (old, new) = page.target, page.target.texts
    exact = [part for part in page.body if isinstance(part, FileDiff) and part.is_exact]
    if not (exact and new and mark.content) or (old.digest if old else "") != mark.base:
        return None
    with suppress(Refusal):  # The viewed content may have been pruned.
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
