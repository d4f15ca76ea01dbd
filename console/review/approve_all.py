"""Show a summary of all listed changes, and approve them if the user confirms."""

import asyncio
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from textual.app import App

from console.diff.choices import Choices, in_words
from console.text import delivery, describe
from console.text.installs import install_advice
from console.widgets.bars import working
from console.widgets.dialogs import Confirm, show_advice, show_problem
from proxy.change.kinds import Kind
from proxy.change.records import ChangeSummary
from proxy.frontend import reviews
from proxy.gate import bulk, decisions
from proxy.queue import dependencies
from proxy.queue.state import Gate
from proxy.review.partial_approval import Choice
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import count

_MAX_LISTED = 200


async def approve_all(
    app: App[Any],
    gate: Gate,
    queue: Sequence[ChangeSummary],
    choices: Choices,
    project: str,
    unfinished: Container[int],
) -> str | None:
    """Ask for confirmation, and approve the changes in `queue`. Run this in a worker.

    Changes that arrive meanwhile are not approved. The files and lines that the user has left out
    of a set, in `choices`, are not approved either. Nor are the sets of the `unfinished` tasks.
    `project` is named in the question.
    """
    at_work = sorted({entry.task for entry in queue if entry.staged and entry.task in unfinished})
    queue = [entry for entry in queue if not (entry.staged and entry.task in at_work)]
    if at_work and not queue:
        show_problem(app, "Nothing is ready to approve. The agents are still working.")
        return None
    by_id = {entry.id: entry for entry in queue}
    groups = [
        [by_id[number] for number in group] for group in dependencies.decision_groups(queue, by_id)
    ]
    partly_chosen = {n for n in choices.ids if n in by_id and not by_id[n].staged}
    batch = bulk.split_by_policy(groups, bulk.BulkPolicy.AFTER_SUMMARY, partly_chosen)
    ready = batch.ready
    skipped = {entry: batch.obstacles[entry] for entry in queue if entry in batch.obstacles}
    chosen = [entry for group in ready for entry in group]
    if not chosen:
        reasons = (
            f"{describe.name(entry)} ({reason})" for entry, reason in list(skipped.items())[:3]
        )
        explanation = "\n".join(["These changes must be reviewed one at a time:", *reasons])
        show_problem(app, explanation if queue else "Nothing is waiting.")
        return None
    omitted = [choices.among([e.id for e in group]) for group in ready]
    where = f" in {describe.short_path(project)}" if project else ""
    sets = sorted({entry.task for entry in chosen if entry.staged})
    sent_back = [task for task in sets if reviews.is_sent_back(gate, task)]
    terms = [(f"! {delivery.SENT_BACK.format(task=task)}", "amber") for task in sent_back]
    terms += [(f"Left out: task {task}, which is still working", "accent") for task in at_work]
    terms += _summary(chosen, skipped, omitted, project)
    question = Confirm(f"Approve {count(len(chosen), 'change')}{where}?", terms, "approve")
    if not await app.push_screen_wait(question):
        return None
    approved, problems, by = 0, [], decisions.user_label("console")
    done = list[ChangeSummary]()
    with working(app, f"Approving {count(len(chosen), 'change')}") as work:
        for group, choice in zip(ready, omitted, strict=True):
            shown = {entry.id: entry.revision for entry in group}
            work.part = approved / len(chosen), (approved + len(group)) / len(chosen)
            try:
                approve = partial(decisions.approve, gate, shown, by, choice=choice)
                done.append(await asyncio.to_thread(approve))
                approved += len(group)
            except EXPECTED as error:
                problems.append(explain(error))
    show_advice(app, install_advice(done))
    if problems:
        show_problem(app, "\n".join(problems[:3]))
    return f"✓ Approved {approved:,} of {count(len(queue), 'change')}" if approved else None


def _summary(
    chosen: Sequence[ChangeSummary],
    skipped: Mapping[ChangeSummary, str],
    omitted: Sequence[Choice],
    project: str,
) -> Iterator[tuple[str, str]]:
    labels = Counter(entry.caption for entry in chosen)
    kinds = ", ".join(f"{number:,} {label}" for label, number in labels.most_common())
    added, removed = sum(e.added for e in chosen), sum(e.removed for e in chosen)
    yield kinds, "text"
    yield f"{count(added, 'line')} added, {removed:,} removed", "text"
    for path, omission in (pair for choice in omitted for pair in choice.items()):
        name = describe.short_path(path, project or chosen[0].root)
        yield f"Without what you left out of {name}: {in_words({path: omission})}", "accent"
    if project:
        for root in sorted({entry.root for entry in chosen if entry.staged} - {project}):
            yield f"! A set here also has changes in {describe.short_path(root)}", "amber"
    for entry in chosen:
        yield from ((f"! {describe.name(entry)} {warning}", "amber") for warning in entry.warnings)
    for entry, reason in skipped.items():
        rest = ", with the rest of its set" if entry.staged else ""
        yield f"Left out{rest}: {describe.name(entry)} ({reason})", "accent"
    yield "", "text"
    digits, letters = max(len(str(e.id)) for e in chosen), max(map(len, labels))
    for entry in sorted(chosen, key=lambda entry: not _warning_colour(entry))[:_MAX_LISTED]:
        row = f"{entry.id:>{digits}} {entry.caption:<{letters}} {describe.subject(entry)}"
        yield f"{row}  {describe.totals(entry)}", _warning_colour(entry) or "muted"
    if len(chosen) > _MAX_LISTED:
        yield f"and {len(chosen) - _MAX_LISTED:,} more", "muted"


def _warning_colour(entry: ChangeSummary) -> str:
    """Return the colour that makes a deletion or a question stand out. Other changes have none."""
    if entry.label == Kind.DELETE:
        return "red"
    return "amber" if entry.question else ""
