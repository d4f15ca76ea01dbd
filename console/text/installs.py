"""Say which install commands to run after an approval."""

from collections.abc import Iterable

from console.text import describe
from proxy.change.records import ChangeSummary
from proxy.disk.install_commands import installs_after

_MOST_NAMED = 5


def install_advice(applied: Iterable[ChangeSummary]) -> list[str]:
    """Return an escaped line for each install that the staged changes among `applied` call for."""
    found = installs_after(change for change in applied if change.staged)
    lines = [
        f"Its dependencies may have changed: run `{command}` in {describe.short_path(folder)}"
        for folder, command in found[:_MOST_NAMED]
    ]
    if more := len(found[_MOST_NAMED:]):
        lines.append(f"The same goes for {more:,} more.")
    return lines
