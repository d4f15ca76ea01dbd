"""Saving a checkpoint's extras. Whatever goes wrong with them, the checkpoint is still taken."""

from contextlib import suppress

from proxy.change.trees import Dir, SkipReason, Tree
from proxy.disk.scan.extras import Budget, scan_extras
from proxy.disk.scan.project_tree import Coverage
from proxy.queue.state import Gate
from proxy.store.saved_trees import Unsaved
from proxy.util.errors import EXPECTED
from proxy.util.units import MB

_SPARED = 256 * MB  # of the state folder's disk, for the main trees of later checkpoints


def saved_extras(
    gate: Gate,
    root: str,
    main: Tree,
    gaps: dict[str, SkipReason],
    coverage: Coverage,
    unsaved: Unsaved,
    *,
    renew_large: bool,
) -> Dir | None:
    """Under the root's lock. Their content is saved, and their listings are added to `unsaved`."""
    archive = gate.checkpoints.archive(root)
    budget, cached = Budget.within(gate.config.current().keep_size), archive.extras_cache.load()
    # Content that the cache knows of may have been pruned. The last try saves no content at all,
    # and only records what is left out.
    for previous, room in ((cached, budget), (None, budget), (None, Budget(0, 0))):
        with suppress(*EXPECTED), archive.intake(_SPARED) as intake:
            tree = scan_extras(
                root, main, gaps, previous, coverage, room, intake, renew_large=renew_large
            )
            more = archive.listings.plan_tree(tree.top)
            if intake.finish(more.contents):
                unsaved.listings |= more.listings
                archive.extras_cache.save(tree)
                return tree.top
    return None
