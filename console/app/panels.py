"""Arrange the main screen's panels, and share the terminal's rows among them."""

from typing import Any

from textual.containers import Grid

from console.app.roots_list import RootsList
from console.history.activity_list import ActivityList
from console.history.activity_view import ActivityView
from console.queue.queue_list import QueueList
from console.review.pane import ReviewPanel
from console.tasks.story_panel import StoryPanel
from console.widgets.row_list import RowList

WIDE = 110  # With this many columns, the queue is beside the diff and not above it.
TALL = 14  # With fewer rows than this, Roots and Activity are hidden.
_ROOMY = 30  # With fewer rows than this, Roots and Activity share one line until one is selected.
_BORDERS = 2


class Panels(Grid):
    def __init__(
        self,
        queue: QueueList,
        review: ReviewPanel,
        story: StoryPanel,
        past: ActivityView,
        roots: RootsList,
        activity: ActivityList,
    ) -> None:
        super().__init__(queue, review, story, past, roots, activity)
        self._queue, self._roots, self._activity = queue, roots, activity
        self._grid_rows = ""

    def share_rows(self) -> None:
        """Give each list the height that it needs, up to a limit, and give the diff the rest."""
        if not self.is_attached:  # News from the disk can arrive while the console closes.
            return
        width, height = self.screen.size
        roots, activity = self._roots, self._activity
        in_use = activity.in_use or self.screen.focused is roots
        one_line = height < _ROOMY and not in_use
        roots.set_one_line(one_line)
        activity.set_one_line(one_line)
        shares = ["1fr"]
        if width < WIDE:  # The queue then has no lower border.
            shares.insert(0, str(_rows_of(height // 4 - 2, self._queue) + 1))
        if height >= TALL:
            most = height // 3 if activity.in_use else max(height // 6 - 2, 3)
            shares.append("1" if one_line else str(_rows_of(most, roots, activity) + _BORDERS))
        if (grid_rows := " ".join(shares)) != self._grid_rows:
            self._grid_rows = grid_rows
            self.set_styles(f"grid-rows: {grid_rows};")
            # A grid is laid out again only when one of its children asks.
            self._queue.refresh(layout=True)


def _rows_of(most: int, *lists: RowList[Any]) -> int:
    return max(min(max(len(found.rows) for found in lists), most), 1)
