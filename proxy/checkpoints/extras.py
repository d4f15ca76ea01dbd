"""Save a checkpoint's extras, which are its git-ignored files and git's history.

Whatever goes wrong with the extras, the checkpoint is still taken.
"""

from contextlib import suppress

from proxy.change.trees import Dir, SkipReason, Tree
from proxy.disk.scan.extras import Budget, scan_extras
from proxy.disk.scan.project_tree import Coverage
from proxy.queue.state import Gate
from proxy.store.saved_trees import Unsaved
from proxy.util.errors import EXPECTED
from proxy.util.units import MB

# Leave this much of the state folder's disk free for the main trees of later checkpoints.
_KEEP_FREE = 256 * MB


def save_extras(
    gate: Gate,
    root: str,
    main: Tree,
    gaps: dict[str, SkipReason],
    coverage: Coverage,
    unsaved: Unsaved,
    *,
    renew_large: bool,
) -> Dir | None:
    """Scan the extras, save their content, add their listings to `unsaved`, and return the tree.

    The caller must hold the root's lock.
    """
    archive = gate.checkpoints.archive(root)
    budget, cached = Budget.within(gate.config.current().keep_size), archive.extras_cache.load()
    # Content that the cache lists may have been pruned, so the second try uses no cache. The last
    # try saves no content at all, and only records what is left out.
    for previous, limit in ((cached, budget), (None, budget), (None, Budget(0, 0))):
        with suppress(*EXPECTED), archive.open_batch(_KEEP_FREE) as batch:
            tree = scan_extras(
                root, main, gaps, previous, coverage, limit, batch, renew_large=renew_large
            )
            more = archive.trees.plan_tree(tree.top)
            if batch.finish(more.contents):
                unsaved.listings |= more.listings
                archive.extras_cache.save(tree)
                return tree.top
    return None
