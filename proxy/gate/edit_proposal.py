"""Let the person edit the content of a proposed file before approving the change."""

from dataclasses import replace

from proxy.change.intents import Intent, Transform, Transition, Write
from proxy.change.kinds import TEXT_KINDS
from proxy.change.nodes import File
from proxy.change.records import Change
from proxy.disk.files import read
from proxy.plan.summary import with_summary
from proxy.queue.pending import get_pending, restage, store_all
from proxy.queue.replan import three_way
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.util.errors import Refusal


def text_to_edit(change: Change) -> bytes:
    """Return the text that the editor opens: the proposal, with both sides of any conflict."""
    if change.forwarded:
        raise Refusal("Another program writes this change, so it cannot be edited.")
    if not ((change.kind in TEXT_KINDS or change.whole_file) and change.plan.rewrite):
        raise Refusal("Only a change that writes one file can be edited.")
    old, new = change.plan.rewrite
    merged = three_way(change, old) if change.conflict and old else None
    return merged.data if merged else read(new)


def revise(gate: Gate, shown: Change, data: bytes) -> Change:
    """Store the person's version of `shown` as its next revision. The file is not written yet."""
    require_person(gate)
    assert shown.plan.rewrite
    old, proposed = shown.plan.rewrite
    if File.of(data) == old:
        raise Refusal("Your version is the file as it stands. Reject the change instead.")
    with gate.exclusive():
        current = get_pending(gate, shown.id)
        content = File.of(data)
        edit = Transition(shown.paths[-1], proposed, replace(content, meta=proposed.meta))
        revised = replace(
            current,
            intent=_with_content(shown, content),
            base=old,
            expected=current.expected or proposed,
            edited=True,
            edits=(*current.edits, edit) if current.staged else (),
            stale=False,
            conflict=False,
            revision=current.revision + 1,
        )
        roots = gate.agents.get(current.agent_id).roots
        store_all(gate, [with_summary(revised, shown.plan.writing(data), roots)])
        restage(gate, current)
    return gate.changes.get(shown.id)


def _with_content(shown: Change, content: File) -> Intent:
    """Return an intent that writes `content`. A transform keeps its move and its file mode."""
    if not (isinstance(shown.intent, Transform) and shown.plan.rewrite):
        return Write(shown.paths[0], content)
    (transition,), (old, new) = shown.intent.transitions, shown.plan.rewrite
    edited = replace(transition, was=old, now=replace(content, meta=new.meta))
    return replace(shown.intent, transitions=(edited,))
