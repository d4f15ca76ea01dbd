"""The files of a net diff."""

from collections.abc import Hashable

from rich.text import Text

from console.items import Role
from console.net_diff import Row
from console.render import coverage, rows, words
from console.render.palette import Palette
from console.widgets.queue_list import SIGNS
from console.widgets.row_list import RowList
from proxy.gate.choice import Choice

_ROUTE_WIDTH = 34


class NetList(RowList[Row]):
    def __init__(self) -> None:
        super().__init__("Changed since", "Comparing…")
        self.picked: Choice = {}

    def key_of(self, row: Row) -> Hashable:
        return row.path

    def draw(self, row: Row, width: int, palette: Palette) -> Text:
        route = _route(row, palette)
        route.truncate(min(_ROUTE_WIDTH, width // 3), overflow="ellipsis", pad=True)
        change, picked = row.change, self.picked.get(row.path)
        right = Text.assemble(
            rows.totals(change, palette), rows.flags(change, palette), "  ", route
        )
        if not row.page:
            return rows.fit(Text("  ◆ ", palette.violet), Text("All of it", "bold"), right, width)
        mark = "  " if not picked else "◐ " if picked.lines else "● "
        sign, colour = SIGNS[Role(row.verb)]
        left = Text.assemble((mark, palette.amber), (sign, getattr(palette, colour)))
        name = rows.path_label(words.short_path(row.path, change.root), palette)
        return rows.fit(left, name, right, width)


def _route(row: Row, palette: Palette) -> Text:
    told = max(map(coverage.route, row.origins), key=len, default="")
    if row.gated:
        return Text(told and f"through the gate: {told}", palette.muted)
    by_command = any(origin.commands for origin in row.origins)
    both = "gate and outside" if told else "outside the gate"
    return Text(told if by_command else both, palette.amber)
