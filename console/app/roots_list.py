"""List the folders and hosts that each agent may reach, and its ports, in the Roots panel."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.text import Text

from console.look import list_rows
from console.look.palette import Palette
from console.text import describe
from console.text.escape import visible
from console.widgets.row_list import RowList
from proxy.change.hosts import HostAnswer
from proxy.change.records import Agent
from proxy.util.units import count

_MODE_COLOURS = {
    **dict.fromkeys(("read-only", "port"), "teal"),
    **dict.fromkeys(("granted", "task", "project", "everywhere"), "amber"),
    "review": "violet",
    "refused": "red",
}
_SHORT_MODES = {"read-write": "rw", "read-only": "ro", "everywhere": "all"}
_WIDE = 38


class RootAccess(NamedTuple):
    folder: str
    agent: Agent | None  # None means that the console only watches the folder.
    mode: str
    label: str = ""  # A row for a port or a host has this in place of a folder.
    answer: HostAnswer | None = None


class RootsList(RowList[RootAccess]):
    def __init__(self, watched: Sequence[str]) -> None:
        super().__init__("Roots")
        self._watched = watched

    def show(
        self, agents: Sequence[Agent], host_answers: Mapping[int, Sequence[HostAnswer]]
    ) -> None:
        found = []
        for agent in agents:
            mode = _mode_label(agent)
            found += [RootAccess(root, agent, mode) for root in agent.roots or [""]]
            found += [RootAccess(folder, agent, "granted") for folder in sorted(agent.grants)]
            found += _network_rows(agent, host_answers.get(agent.id, ()))
        taken = {access.folder for access in found}
        self.set_rows(
            found + [RootAccess(f, None, "watched") for f in self._watched if f not in taken]
        )
        self.border_subtitle = Text("; ".join(filter(None, map(describe.unchecked, agents))))

    def key_of(self, row: RootAccess) -> Hashable:
        return row.folder, row.agent and row.agent.id, row.mode, row.label

    def shows_cursor(self) -> bool:
        return self.has_focus

    def draw(self, row: RootAccess, width: int, palette: Palette) -> Text:
        name = Text(visible(row.agent.name) if row.agent and not row.label else "", palette.muted)
        name.truncate(width // 3, overflow="ellipsis")
        mode = f"{row.mode:>10}" if width >= _WIDE else _SHORT_MODES.get(row.mode, row.mode)
        right = Text.assemble(
            name, " ", (mode, getattr(palette, _MODE_COLOURS.get(row.mode, "green")))
        )
        folder = row.label or describe.short_path(row.folder) or "no folder yet"
        return list_rows.fit(Text(), list_rows.path_label(folder, palette), right, width)

    def draw_one_line(self, width: int, palette: Palette) -> Text:
        """Show the first folder, and count what else is listed. Warnings and grants come first."""
        others = len({(row.folder, row.label) for row in self.rows}) - 1
        more = Text(f" +{others:,} more" if others else "", palette.muted)
        if any(row.agent and row.agent.unchecked for row in self.rows):
            more = Text(" ! unchecked", palette.amber)
        elif grants := sum(row.mode == "granted" for row in self.rows):
            more = Text(f" +{count(grants, 'grant')}", palette.amber)
        folder = describe.short_path(self.rows[0].folder) or "no folder yet"
        label = list_rows.path_label(folder, palette)
        line = list_rows.fit(Text(), label, Text(), width - more.cell_len + 1)
        line.rstrip()
        return Text.assemble(line, more)


def _mode_label(agent: Agent) -> str:
    if agent.has_own_network and not agent.task:  # All that it writes is dropped.
        return "trial"
    if agent.mode == "staged":
        return "review"
    return "wrapped" if agent.wraps and agent.mode == "read-write" else agent.mode


def _network_rows(agent: Agent, answers: Sequence[HostAnswer]) -> Iterator[RootAccess]:
    """Yield the rows that go under a run's root: its ports, and the answers about its hosts."""
    for inside, outside in agent.ports.items():
        yield RootAccess("", agent, "port", f" {inside} → your {outside}")
    for answer in answers:
        mode = answer.scope if answer.allowed else "refused"
        yield RootAccess("", agent, mode, f" {answer.pattern}", answer)
