"""Draw the list of files that have changed since a checkpoint."""

from collections.abc import Hashable

from rich.text import Text

from console.history.net_diff import NetDiffRow
from console.look import list_rows
from console.look.palette import Palette
from console.queue.queue_list import SIGNS
from console.queue.rows import Role
from console.text import checkpoint_coverage, describe
from console.widgets.row_list import RowList
from proxy.review.partial_approval import Choice

_ROUTE_WIDTH = 34


class NetDiffList(RowList[NetDiffRow]):
    def __init__(self) -> None:
        super().__init__("Changed since", "Comparing…")
        self.picked: Choice = {}

    def key_of(self, row: NetDiffRow) -> Hashable:
        return row.path

    def draw(self, row: NetDiffRow, width: int, palette: Palette) -> Text:
        route = _route(row, palette)
        route.truncate(min(_ROUTE_WIDTH, width // 3), overflow="ellipsis", pad=True)
        change, picked = row.change, self.picked.get(row.path)
        right = Text.assemble(
            list_rows.totals(change, palette), list_rows.flags(change, palette), "  ", route
        )
        if not row.page:
            return list_rows.fit(
                Text("  ◆ ", palette.violet), Text("All of it", "bold"), right, width
            )
        mark = "  " if not picked else "◐ " if picked.lines else "● "
        sign, colour = SIGNS[Role(row.verb)]
        left = Text.assemble((mark, palette.amber), (sign, getattr(palette, colour)))
        name = list_rows.path_label(describe.short_path(row.path, change.root), palette)
        return list_rows.fit(left, name, right, width)


def _route(row: NetDiffRow, palette: Palette) -> Text:
    description = max(map(checkpoint_coverage.describe_origin, row.origins), key=len, default="")
    if row.gated:
        return Text(description and f"through the gate: {description}", palette.muted)
    by_command = any(origin.commands for origin in row.origins)
    both = "gate and outside" if description else "outside the gate"
    return Text(description if by_command else both, palette.amber)
