"""List a change's steps file by file, in the order in which the person reviews them."""

from collections.abc import Iterable

from proxy.change.kinds import Kind
from proxy.change.plans import Put, Rename, Step
from proxy.change.records import Change
from proxy.plan.summary import file_by_file
from proxy.util.paths import ancestors, tree_order

Steps = tuple[Step, ...]


def steps_by_path(change: Change) -> dict[str, Steps]:
    """Return all the steps at each listed path, with the paths in tree order."""
    steps = change.plan.main_steps
    if change.kind == Kind.MOVE and len(steps) > 1 and not isinstance(steps[-1], Rename):
        *overwritten, arrival, departure = steps
        assert isinstance(arrival, Put) and arrival.new
        if arrival.old:
            overwritten.append(Put(arrival.path, arrival.old, None))
        steps = (*overwritten, Rename(departure.path, arrival.path, arrival.new))
    found: dict[str, Steps] = {}
    for step in sorted(listed_steps(change.kind, steps), key=lambda step: tree_order(step.path)):
        found[step.path] = (*found.get(step.path, ()), step)
    return found


def listed_steps(kind: str, steps: Iterable[Step]) -> Steps:
    """Return the steps file by file. A new folder is left out if other steps fill it."""
    steps = tuple(file_by_file(kind, steps))
    filled = {folder for step in steps for folder in ancestors(step.path)}
    return tuple(
        step
        for step in steps
        if not (isinstance(step, Put) and step.makes_empty_folder and step.path in filled)
    )
