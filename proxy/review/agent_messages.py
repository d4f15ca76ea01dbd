"""Word the messages that tell an agent what happened to its changes.

A message reports success only if the change is on disk.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby

from proxy.change.deciders import Authority
from proxy.change.patches.write import diff_for_message
from proxy.change.records import ChangeSummary
from proxy.change.secrets.files import is_secret_file
from proxy.change.tasks import Task
from proxy.change.text.diff import Diff
from proxy.queue.commit import ROLLBACK_INCOMPLETE
from proxy.util.units import count

WAIT = "Call wait_for_change with id {id} to hear how it ends. Do not work around it."
REPEAT = "Repeat this call to hear how it ends; it will not be done twice."
SEE_LOG = "It stays in the queue, and `writegate log` will tell how it ended."
_LONGEST_REPORT = 15_000
_MOST_CHANGES_NAMED = 40


def subject(entry: ChangeSummary) -> str:
    if len(entry.paths) > 1 and not entry.has_source_and_target:
        return f"{entry.label} {min(entry.paths)} and {len(entry.paths) - 1:,} more"
    return f"{entry.label} {' → '.join(entry.paths[:2]) or entry.tool}"


def diff_of_file(path: str, diff: Diff) -> str:
    """Return a diff for a message to an agent, unless it could show a secret file's values."""
    if is_secret_file(path):
        return "(The lines of a secret file are not shown.)"
    return diff_for_message(diff)


def not_yet_message(entry: ChangeSummary, console_open: bool, advice: str) -> str:
    """Say that a change is still waiting or still being written, and add the `advice`."""
    text = f"Not written yet: change {entry.id} still waits for review ({subject(entry)}). "
    if entry.question and entry.question.waiting_message:
        text = entry.question.waiting_message.format(id=entry.id, subject=subject(entry)) + " "
    elif entry.state != "pending":
        text = f"Not finished yet: change {entry.id} is approved and under way ({subject(entry)}). "
    elif entry.stale:
        text += "Its file changed meanwhile, so the person has to look at it again. "
    text += advice.format(id=entry.id)
    return text if console_open else f"{text} {NO_CONSOLE}"


NO_CONSOLE = "No console is open: ask the person to run `writegate` in a terminal."


def staged(entry: ChangeSummary, console_open: bool) -> str:
    """Say that a change is staged, and is not yet on disk."""
    if not entry.id:
        return f"Your staged changes do this already, and are not yet on disk: {subject(entry)}."
    text = (
        f"Change {entry.id} is staged, and not yet on disk: {subject(entry)}. "
        "Only Writegate's tools show it; other tools and the shell see the old disk. "
        "Go on with your task; a person reviews it later."
    )
    return text if console_open else f"{text} {NO_CONSOLE}"


def outcome_message(entry: ChangeSummary) -> str:
    """Say how a change ended, or that the person has put the change back in the queue."""
    name = f"Change {entry.id} ({subject(entry)})"
    if entry.state == "pending":
        return f"{name} is {_put_back_text(entry)}"
    if entry.state == "applied" and entry.question:
        return f"{name} {entry.question.approved_message}"
    if entry.was_already_done:
        return f"{name} is already done, and on disk. {entry.note}"
    if entry.state == "applied":
        return f"{name} was approved and is on disk. {entry.note}".rstrip(" ")
    if entry.state == "undone":
        return f"{name} was applied, and then undone by the person. It is not on disk."
    if entry.state == "rejected":
        return f"{name} was {_rejection_text(entry)}"
    if entry.state == "failed" and (
        entry.has_unknown_effects or ROLLBACK_INCOMPLETE in entry.reason
    ):
        return f"{name} failed. {entry.reason}"  # Part of the change may be done.
    verb = "was withdrawn" if entry.state == "withdrawn" else "failed"
    return f"{name} {verb}. Nothing was written. {entry.reason}"


def outcome_lines(entries: Iterable[ChangeSummary]) -> Iterator[str]:
    """Yield a line for each decision. Changes that were decided together give their reason once."""
    for _, group in groupby(entries, _decision_key):
        first, *others = together = list(group)
        if not others:
            yield outcome_message(first)
            continue
        named = [f"{entry.id} ({subject(entry)})" for entry in together[:_MOST_CHANGES_NAMED]]
        rest = together[_MOST_CHANGES_NAMED:]
        if rest:
            named.append(f"and {len(rest):,} more, up to change {rest[-1].id}")
        if first.state == "pending":
            outcome = f"are {_put_back_text(first)}"
        elif first.state == "rejected":
            outcome = f"were {_rejection_text(first)}"
        else:
            outcome = "were approved and are on disk."
        yield f"Changes {', '.join(named)} {outcome}"


def _decision_key(entry: ChangeSummary) -> object:
    if entry.state == "pending":
        return entry.state, entry.staged
    plain = entry.state == "applied" and not entry.note and entry.part_of
    return (entry.decided_by, entry.reason, plain) if plain or entry.state == "rejected" else entry


def _rejection_text(entry: ChangeSummary) -> str:
    by = entry.decided_by
    who = by if by.rules or by.authority is Authority.FLAG else "the person"
    reason = f"Reason: {entry.reason}" if entry.reason else "No reason was given."
    return f"rejected by {who}. Nothing was written. {reason}"


def _put_back_text(entry: ChangeSummary) -> str:
    seen = "Your staged files hold that work again. " if entry.staged else ""
    return (
        "back in the queue, and not yet on disk: the person wants to review it again. "
        f"{seen}Do not send it again."
    )


def resumed_message(task: Task, staged: int) -> str:
    """Tell an agent that it has resumed a task, and how many of its changes are still staged."""
    waiting = (
        f" {count(staged, 'change')} that you staged earlier {'is' if staged == 1 else 'are'} not "
        "yet on disk. These tools read your staged work, and list_changes lists it."
    )
    text = f"You have taken up your unfinished task {task.id}."
    return text + waiting if staged else text


def outcomes_message(entries: list[ChangeSummary]) -> str:
    """Report how these changes ended, and cut the report short if it is too long."""
    changes = "staged changes" if all(entry.staged for entry in entries) else "earlier changes"
    text = "\n".join([f"News of your {changes}:", *outcome_lines(entries)])
    if len(text) > _LONGEST_REPORT:
        return f"{text[:_LONGEST_REPORT]}\n[There is more: call list_changes.]"
    return text
