"""List the folders that each agent may access in the Roots panel."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rich.text import Text

from console.look import list_rows
from console.look.palette import Palette
from console.text import describe
from console.text.escape import visible
from console.widgets.row_list import RowList
from proxy.change.records import Agent

_MODE_COLOURS = {"read-only": "teal", "staged": "violet", "granted": "amber"}
_SHORT_MODES = {"read-write": "rw", "read-only": "ro"}
_WIDE = 38


class RootAccess(NamedTuple):
    folder: str
    agent: Agent | None  # None means that the console only watches the folder.
    mode: str


class RootsList(RowList[RootAccess]):
    def __init__(self, watched: Sequence[str]) -> None:
        super().__init__("Roots")
        self._watched = watched

    def show(self, agents: Sequence[Agent]) -> None:
        found = []
        for agent in agents:
            mode = "wrapped" if agent.wraps and agent.mode == "read-write" else agent.mode
            found += [RootAccess(root, agent, mode) for root in agent.roots or [""]]
            found += [RootAccess(folder, agent, "granted") for folder in sorted(agent.grants)]
        taken = {access.folder for access in found}
        self.set_rows(
            found + [RootAccess(f, None, "watched") for f in self._watched if f not in taken]
        )
        self.border_subtitle = Text("; ".join(filter(None, map(describe.unchecked, agents))))

    def key_of(self, row: RootAccess) -> Hashable:
        return row.folder, row.agent and row.agent.id, row.mode

    def shows_cursor(self) -> bool:
        return self.has_focus

    def draw(self, row: RootAccess, width: int, palette: Palette) -> Text:
        name = Text(visible(row.agent.name) if row.agent else "", palette.muted)
        name.truncate(width // 3, overflow="ellipsis")
        mode = f"{row.mode:>10}" if width >= _WIDE else _SHORT_MODES.get(row.mode, row.mode)
        right = Text.assemble(
            name, " ", (mode, getattr(palette, _MODE_COLOURS.get(row.mode, "green")))
        )
        folder = describe.short_path(row.folder) or "no root yet"
        return list_rows.fit(Text(), list_rows.path_label(folder, palette), right, width)
