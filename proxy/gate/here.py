"""Move a task to the branch that the person is on, so that its set can be approved there."""

from dataclasses import replace

from proxy.disk.overlay import Overlay
from proxy.queue import dependencies, task_branch
from proxy.queue.pending import bring_up_to_date
from proxy.queue.replan import recheck_on
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import relative


def move_here(gate: Gate, number: int, *, despite_conflicts: bool = False) -> dict[int, int]:
    """Give a task that is away the person's branch, and merge its set with the files there.

    The task then stands as one that began here. Nothing is written to the project. Return the new
    revision of each change that was as first proposed, and that has merged without a conflict.

    Unless `despite_conflicts`, a set that does not merge cleanly is refused, and stays as it was.
    """
    require_person(gate)
    with gate.exclusive():
        if not (standing := task_branch.standing(gate, number)).away:
            return {}
        if not standing.position or standing.position.lock:
            raise Refusal(f"Nothing was written. {standing.away}")
        staged = dependencies.staged_in(gate, number)
        if not despite_conflicts and (obstacle := merge_obstacle(gate, number)):
            raise Refusal(
                f"Nothing was written, and task {number} stays on {standing.branch}. {obstacle} "
                f"Approve it on {standing.branch}, or approve it in the console, which offers to "
                "move the task here so that you can settle that."
            )
        branch = task_branch.current_branch(gate.tasks.get(number).roots[0])
        gate.tasks.update(number, lambda task: replace(task, branch=branch))
        before = {entry.id: entry.revision for entry in staged}
        return {
            change.id: change.revision
            for change, problem in bring_up_to_date(gate, [*before])
            if before[change.id] == 1 and not (problem or change.conflict)
        }


def merge_obstacle(gate: Gate, number: int) -> str:
    """Return why the task's set does not merge cleanly with the files here, or "" if it does."""
    staged = (gate.changes.get(entry.id) for entry in dependencies.staged_in(gate, number))
    checked, _ = recheck_on(gate, staged, Overlay())
    for change, problem in checked:
        if problem:
            return f"Change {change.id} cannot be made here. {problem}"
        if change.conflict:
            names = ", ".join(relative(path, change.root) for path in change.plan.conflicts[:5])
            return f"Change {change.id} conflicts here, in {names}."
    return ""
