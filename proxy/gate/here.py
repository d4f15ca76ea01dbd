"""Move a task to the branch that the person is on, so that its set can be approved there."""

from dataclasses import replace

from proxy.queue import dependencies, task_branch
from proxy.queue.pending import bring_up_to_date
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.util.errors import Refusal


def move_here(gate: Gate, number: int) -> dict[int, int]:
    """Give a task that is away the person's branch, and merge its set with the files there.

    The task then stands as one that began here. Nothing is written to the project. Return the new
    revision of each change that was as first proposed, and that has merged without a conflict.
    """
    require_person(gate)
    with gate.exclusive():
        if not (standing := task_branch.standing(gate, number)).away:
            return {}
        if not standing.position or standing.position.lock:
            raise Refusal(f"Nothing was written. {standing.away}")
        branch = task_branch.current_branch(gate.tasks.get(number).roots[0])
        gate.tasks.update(number, lambda task: replace(task, branch=branch))
        before = {entry.id: entry.revision for entry in dependencies.staged_in(gate, number)}
        return {
            change.id: change.revision
            for change, problem in bring_up_to_date(gate, [*before])
            if before[change.id] == 1 and not (problem or change.conflict)
        }
