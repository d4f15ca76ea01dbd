"""Choose the keys that the main screen's footer offers for each panel."""

from collections.abc import Iterable
from dataclasses import replace

from console.app.roots_list import RootAccess
from console.look import keys
from console.queue.queue_list import QueueList
from console.queue.rows import Role

Offered = tuple[keys.Key, ...]


def for_roots(row: RootAccess | None) -> Offered:
    add, *others = _ranked(1, "add_root", "revoke", "focus_next")
    if row and row.agent and row.agent.has_own_network:
        add = replace(add, label="open a host or port")
    return add, *others


def for_activity() -> Offered:
    return _ranked(2, "undo_last", "open_since", "next_change", "previous_change", "drop_cursor")


def for_empty_queue() -> Offered:
    return keys.NAMED["undo_last"], keys.NAMED["history"]


def for_review(usable: Iterable[keys.Key], queue: QueueList, has_a_check: bool) -> Offered:
    """Return those of the review panel's `usable` keys that also suit the selected row."""
    unwanted = {*keys.OPEN, *keys.FOLDERS, *(() if has_a_check else keys.CHECK)}
    offered = tuple(key for key in usable if key not in unwanted)
    if not (row := queue.selected) or row.role != Role.FOLDER:
        return offered
    label = "unfold" if queue.is_folded(row) else "fold"
    return *offered, replace(keys.NAMED["toggle_folder"], label=label, footer=1)


def _ranked(rank: int, *names: str) -> Offered:
    return tuple(replace(keys.NAMED[name], footer=rank) for name in names)
