"""Track approved changes that another program writes: a wrapped server or an agent's own tool.

After the approval, the process that proposed the change calls `begin`, lets the other program
write, and calls `finish`.
"""

import time
from contextlib import suppress
from dataclasses import replace

from proxy.change.nodes import File
from proxy.change.plans import Put, Rename, Step
from proxy.change.records import Change
from proxy.change.states import with_state
from proxy.change.text.diff import Diff
from proxy.disk.files import DISK, read
from proxy.gate import decisions
from proxy.plan.summary import with_summary
from proxy.queue import dependencies
from proxy.queue.pending import refresh_queue
from proxy.queue.state import Gate
from proxy.review.agent_messages import diff_of_file
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import overlap

UNREPORTED_SECONDS, WRITING_SECONDS = 60, 5


def begin(gate: Gate, number: int) -> Change:
    """Check an approved change again, save the content that it replaces, and mark it as running.

    Forward the change only if its state is then "running". The state stays "approved" while another
    change to the same paths is running, and returns to "pending" if the change is stale.
    """
    with gate.exclusive():
        change = gate.changes.get(number)
        if change.state != "approved":
            return change
        settle_abandoned(gate)
        if any(overlap(change.paths, other.paths) for other in gate.changes.entries(["running"])):
            return change
        try:
            (change,) = decisions.replan_as_shown(gate, [change], {number: change.revision})
        except decisions.Stale as stale:
            return gate.changes.put(with_state(stale.change, "pending"))
        except StoreError:
            raise
        except Refusal:
            return gate.changes.get(number)
        gate.changes.save_content(change)
        return gate.changes.put(with_state(change, "running", change.decided_by))


def finish(gate: Gate, number: int, error: str = "") -> Change:
    """Record what the other program wrote. The `note` says how that differs from the plan."""
    with gate.exclusive():
        change = gate.changes.get(number)
        if change.state != "running":
            return change
        steps, notes = _observe_steps(gate, change)
        if (error and not steps) or (change.plan.steps and not steps):
            return _fail(gate, change, error or "The other program wrote nothing.")
        return _record(gate, change, steps, notes, error)


def give_up(gate: Gate, number: int, reason: str) -> Change:
    """Close a running change whose result was never reported.

    Only steps that are on disk exactly as they were approved count as the work of the change.
    Anyone may have written other content, and an undo of the change would destroy that content.
    """
    with gate.exclusive():
        change = gate.changes.get(number)
        if change.state != "running":
            return change
        steps = tuple(step for step in _observe_steps(gate, change)[0] if step in change.plan.steps)
        if not any(step in steps for step in change.plan.main_steps):
            return _fail(gate, change, reason)
        notes = [] if steps == change.plan.steps else [f"Only part of it is on disk. {reason}"]
        return _record(gate, change, steps, notes, "")


def _record(
    gate: Gate, change: Change, steps: tuple[Step, ...], notes: list[str], error: str
) -> Change:
    plan = replace(change.plan, steps=steps)
    change = with_summary(change, plan, gate.agents.get(change.agent_id).roots)
    change = replace(with_state(change, "applied", reason=error), note="\n".join(notes))
    gate.changes.save_content(change)
    change = gate.committer.record(change)
    _replan_staged(gate, change)
    return change


def _fail(gate: Gate, change: Change, reason: str) -> Change:
    change = gate.changes.put(with_state(change, "failed", change.decided_by, reason))
    _replan_staged(gate, change)
    return change


def _replan_staged(gate: Gate, ended: Change) -> None:
    """Plan again the staged changes to these paths, which may have met a half-written file."""
    staged = [entry for entry in gate.changes.entries(["pending"]) if entry.staged]
    if dependencies.touching_with_dependents(staged, ended.paths):
        with suppress(*EXPECTED):  # The write is recorded, and an approval plans them again too.
            refresh_queue(gate, ended.paths)


def settle_abandoned(gate: Gate, task_moved_on: int = 0) -> None:
    """Close the forwarded changes whose proposing process has ended.

    `task_moved_on` is the id of a task that has made its next call. Its client is done with the
    earlier calls, or nearly done, and is given less time.
    """
    waiting = gate.changes.open_forwarded()
    connected = {agent.id for agent in gate.agents.connected()} if waiting else set()
    for entry in waiting:
        if entry.agent_id in connected:
            continue
        if entry.state != "running":
            decisions.withdraw(gate, entry.id, "The program that would write it has ended.")
            continue
        # A hook ends before the client writes the file, so give the client time.
        change = gate.changes.get(entry.id)
        steps, notes = _observe_steps(gate, change)
        has_moved_on = task_moved_on and entry.task == task_moved_on
        timeout = WRITING_SECONDS if has_moved_on else UNREPORTED_SECONDS
        if steps and not notes:
            finish(gate, entry.id)
        elif time.time() > (entry.decided or 0) + timeout:
            give_up(gate, entry.id, "No result was ever reported.")


def _observe_steps(gate: Gate, change: Change) -> tuple[tuple[Step, ...], list[str]]:
    """Return the steps that really happened, and a note for each that differs from the plan."""
    try:
        return _compare_with_disk(gate, change)
    except EXPECTED as error:  # The change must still end, or it would block its paths forever.
        note = f"What was written could not be compared with what was shown. {explain(error)}"
        return change.plan.steps, [note]


def _compare_with_disk(gate: Gate, change: Change) -> tuple[tuple[Step, ...], list[str]]:
    steps: list[Step] = []
    notes = []
    arrived = {
        step.path for step in change.plan.steps if isinstance(step, Rename) and _has_moved(step)
    }
    for step in change.plan.steps:
        if isinstance(step, Rename) or step.path in arrived:
            if step.path in arrived:
                steps.append(step)
            else:
                notes.append(f"{step.path} was not moved there as shown.")
        elif step.makes_empty_folder:
            if DISK.kind(step.path) == "folder":
                steps.append(step)
        else:
            real = Put(step.path, step.old, DISK.node(step.path, gate.save_limit))
            if real.new != step.old:
                steps.append(real)
            if real.new != step.new:
                notes.append(_describe_difference(step, real, change))
    return tuple(steps), notes


def _has_moved(step: Rename) -> bool:
    return DISK.stat(step.path) is not None and DISK.stat(step.source) is None


def _describe_difference(shown: Put, real: Put, change: Change) -> str:
    note = f"What was written to {shown.path} differs from what was shown and approved."
    if not (isinstance(shown.new, File) and isinstance(real.new, File) and real.new.hashed):
        return note
    approved, written = read(shown.new), read(real.new)
    if approved.replace(b"\r\n", b"\n") == written.replace(b"\r\n", b"\n"):
        endings = "LF" if written.count(b"\r\n") < approved.count(b"\r\n") else "CRLF"
        return f"{note} Its line endings were changed to {endings}."
    diff = Diff(approved, written, change.plan.encoding)
    lines = diff_of_file(shown.path, diff)
    return f"{note} From the approved version to the written one:\n{lines}"
