"""Check quickly, without opening the gate, that a project is unchanged since the last command."""

from contextlib import suppress

from proxy.store.clean_state_cache import CleanState, CleanStateCache
from proxy.util.errors import EXPECTED
from proxy.util.paths import state_folder


def still_valid(key: str) -> CleanState | None:
    """Return the clean state cached under `key`, unless the store or its root has changed since."""
    if not (clean := CleanStateCache(state_folder()).get(key)):
        return None
    with suppress(*EXPECTED):
        return clean if _is_unchanged(clean) else None
    return None


def _is_unchanged(clean: CleanState) -> bool:
    """Return True if a scan matches the cached state. A scan that has to read a file raises."""
    from proxy.change.trees import SkipReason
    from proxy.disk.scan.extras import Budget, scan_extras
    from proxy.disk.scan.project_tree import Coverage, scan
    from proxy.store.scan_cache import ScanCache

    last, last_extras = ScanCache(clean.cache).load(), ScanCache(clean.extras_cache).load()
    if not (last and last_extras):
        return False

    def was_hidden(path: str, _: bool) -> bool:
        entries = last.at(path), last_extras.at(path)
        return any(entry and entry.skip_reason is SkipReason.HIDDEN for entry in entries)

    coverage = Coverage(None, was_hidden, last.filter_key, git_settings=True, most_read=0)
    main = scan(clean.root, last, coverage)
    if not main.top or (main.top.mode, main.top.content.hex()) != (clean.mode, clean.tree):
        return False
    budget, gaps = Budget.within(clean.keep_size), main.left_out()
    extras = scan_extras(
        clean.root, main, gaps, last_extras, coverage, budget, None, renew_large=False
    )
    return (extras.top.content.hex() if extras.top else "") == clean.extras
