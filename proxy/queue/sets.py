"""Combine a task's staged changes into one change that has their net effect."""

import math
import time
from collections.abc import Sequence

from proxy.change.kinds import Kind
from proxy.change.plans import Plan
from proxy.change.records import Change
from proxy.disk.as_planned import as_planned
from proxy.disk.net_steps import net_steps
from proxy.disk.overlay import Overlay
from proxy.plan.summary import with_summary
from proxy.queue import task_branch
from proxy.queue.state import Gate


def as_one(gate: Gate, members: Sequence[Change], *, renames: bool = True) -> Change:
    """Return the net effect of staged changes. With `renames`, a single one is returned as is."""
    if len(members) == 1 and renames:
        return members[0]
    return net_change(gate, members, renames=renames)


def net_change(gate: Gate, members: Sequence[Change], *, renames: bool = True) -> Change:
    """Return the net effect of the members as a change of kind "set", even for a single member."""
    return set_with_plan(gate, members, net_plan(gate, members, renames=renames))


def set_with_plan(gate: Gate, members: Sequence[Change], plan: Plan) -> Change:
    """Return the members as one change of kind "set", given their net plan."""
    first = members[0]
    whole = Change(
        agent_id=first.agent_id,
        task=first.task,
        agent=first.agent,
        tool="",
        kind=Kind.SET,
        created=time.time(),
        staged=True,
        stale=any(member.stale for member in members),
        conflict=any(member.conflict for member in members),
        edited=any(member.edited for member in members),
        warnings=tuple(warning for member in members for warning in member.warnings),
        covers=tuple(member.id for member in members),
        plan=plan,
    )
    return with_summary(whole, plan, gate.agents.get(first.agent_id).roots)


def net_plan(gate: Gate, members: Sequence[Change], *, renames: bool = True) -> Plan:
    """Return the plan that leads from the disk to the result of all the members.

    If their task is away, the plan starts from the files as they were on the task's branch.
    """
    steps = [step for member in members for step in member.plan.steps]
    tasks = {member.task for member in members}
    is_away = any(task_branch.away(gate, task) for task in tasks)
    goal = (as_planned(steps) if is_away else Overlay()).after(steps)
    # Changes that each can be undone must not add up to one that cannot.
    budget = math.inf if all(member.undoable for member in members) else gate.save_limit
    encodings = {member.plan.encoding for member in members}
    encoding = encodings.pop() if len(encodings) == 1 else "utf-8"
    return Plan.of(net_steps(goal, budget, renames=renames), encoding)
