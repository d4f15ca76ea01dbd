"""Compute a row for each file that has changed since a checkpoint, with the change's origin."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from console.diff.document import Page, Part, assemble_pages, pages, what_happens
from console.diff.file_diff import FileDiff
from console.text import checkpoint_coverage, describe
from proxy.change.marks import detect
from proxy.change.plans import paths_of_step, paths_touched_by
from proxy.change.records import Change
from proxy.checkpoints.restore.origins import Origin
from proxy.history.restore import Restoration
from proxy.review.partial_approval import Choice, Omission

Notice = tuple[str, str]


@dataclass(frozen=True, eq=False)
class NetDiffRow:
    """One path of a net diff, or the summary row for all paths."""

    change: Change  # This is the net diff with only this row's paths and totals.
    page: Page | None = None
    origins: tuple[Origin, ...] = ()

    @property
    def path(self) -> str:
        return self.page.target.path if self.page else ""

    @property
    def verb(self) -> str:
        return what_happens(self.page.target.steps) if self.page else ""

    @property
    def gated(self) -> bool:
        """Return True if every change to this row's path went through the gate."""
        return all(origin.gated for origin in self.origins)


class NetDiff:
    """A comparison of the disk with a checkpoint. Build it on a thread, since it scans roots."""

    def __init__(self, restoration: Restoration) -> None:
        self.restoration, self.change = restoration, restoration.since(by_file=True)
        origins = {origin.path: origin for origin in restoration.origins}
        self._pages = {page.target.path: page for page in pages(self.change, titled=True)}
        self.files = [self._row(page, origins) for page in self._pages.values()]
        everything = NetDiffRow(replace(self.change, paths=tuple(self._pages)))
        self.rows = [everything, *self.files] if self.files else []
        self.notices: list[Notice] = [
            *((remark, "muted") for remark in checkpoint_coverage.remarks(restoration)),
            *(
                (f"! {line}", "amber")
                for line in checkpoint_coverage.own_work_warning(restoration, self.change.root)
            ),
        ]
        self.history_notices: list[Notice] = [
            (remark, "text")
            for comparison in restoration.comparisons
            for remark in checkpoint_coverage.history_remarks(comparison)
        ]

    def parts(self, row: NetDiffRow) -> list[Part]:
        return assemble_pages(self.change, [row.page] if row.page else self._pages.values())

    def whole(self, row: NetDiffRow) -> Choice | None:
        """Return the choice that restores only this row, or None to restore everything."""
        return {row.path: Omission(row.page.target.steps)} if row.page else None

    def still_shown(self, choice: Choice) -> Choice:
        """Return the part of an earlier choice whose diffs have not changed."""
        shown = {path: page.target.steps for path, page in self._pages.items()}
        return {path: out for path, out in choice.items() if shown.get(path) == out.shown}

    def own_work(self, choice: Choice | None) -> Iterator[Notice]:
        """Yield warnings about chosen files that changed outside the gate, perhaps by the user."""
        rows = (row for row in self.files if choice is None or row.path in choice)
        outside = [origin.path for row in rows for origin in row.origins if not origin.gated]
        if outside:
            names = checkpoint_coverage.list_paths(
                describe.short_path(path, self.change.root) for path in outside
            )
            yield f"Changed outside the gate, perhaps by you: {names}", "text"
        for line in checkpoint_coverage.own_work_warning(
            self.restoration, self.change.root, set(outside)
        ):
            yield f"! {line}", "amber"

    def _row(self, page: Page, origins: dict[str, Origin]) -> NetDiffRow:
        steps = page.target.steps
        paths = [*dict.fromkeys(path for step in steps for path in paths_touched_by(step))]
        diffs = [part.diff for part in page.body if isinstance(part, FileDiff)]
        change = replace(
            self.change,
            paths=paths_of_step(steps[0])[-1:],
            added=sum(diff.added for diff in diffs),
            removed=sum(diff.removed for diff in diffs),
            files=None,
            size=0,
            warnings=tuple(detect.path_marks(paths)),
        )
        return NetDiffRow(change, page, tuple(_origins_of(origins, paths)))


def _origins_of(origins: dict[str, Origin], paths: Iterable[str]) -> Iterator[Origin]:
    return (origins[path] for path in paths if path in origins)
