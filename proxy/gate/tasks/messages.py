"""What an agent is told about its changes. Success always means that it is on disk."""

from proxy.change.records import Entry
from proxy.gate.committing import NOT_WHOLE

WAIT = "Call wait_for_change with id {id} to hear how it ends. Do not work around it."
REPEAT = "Repeat this call to hear how it ends; it will not be done twice."
SEE_LOG = "It stays in the queue, and `writegate log` will tell how it ended."
_NEWS_LENGTH = 15_000


def subject(entry: Entry) -> str:
    return f"{entry.kind} {' → '.join(entry.paths[:2]) or entry.tool}"


def not_yet(entry: Entry, console_open: bool, advice: str) -> str:
    text = f"Not written yet: change {entry.id} still waits for review ({subject(entry)}). "
    if entry.kind == "read":
        text = f"Not read yet: change {entry.id} asks the person first ({subject(entry)}). "
    elif entry.state != "pending":
        text = f"Not finished yet: change {entry.id} is approved and under way ({subject(entry)}). "
    elif entry.stale:
        text += "Its file changed meanwhile, so the person has to look at it again. "
    text += advice.format(id=entry.id)
    return text if console_open else f"{text} {NO_CONSOLE}"


NO_CONSOLE = "No console is open: ask the person to run `writegate` in a terminal."


def staged(entry: Entry, console_open: bool) -> str:
    if not entry.id:
        return f"Your staged changes do this already, and are not yet on disk: {subject(entry)}."
    text = (
        f"Change {entry.id} is staged, and not yet on disk: {subject(entry)}. "
        "Your reads show it. Go on with your task; a person reviews it later."
    )
    return text if console_open else f"{text} {NO_CONSOLE}"


def ending(entry: Entry) -> str:
    """How a change that is no longer open ended."""
    name = f"Change {entry.id} ({subject(entry)})"
    if entry.state == "applied" and entry.kind == "call":
        return f"{name} was approved and carried out."
    if entry.state == "applied":
        return f"{name} was approved and is on disk. {entry.note}".rstrip(" ")
    if entry.state == "undone":
        return f"{name} was applied, and then undone by the person. It is not on disk."
    if entry.state == "rejected":
        who = entry.decided_by if entry.decided_by.startswith("rule ") else "the person"
        reason = f"Reason: {entry.reason}" if entry.reason else "No reason was given."
        return f"{name} was rejected by {who}. Nothing was written. {reason}"
    if entry.state == "failed" and (entry.kind == "call" or NOT_WHOLE in entry.reason):
        return f"{name} failed. {entry.reason}"  # part of it may be done
    verb = "was withdrawn" if entry.state == "withdrawn" else "failed"
    return f"{name} {verb}. Nothing was written. {entry.reason}"


def news(entries: list[Entry]) -> str:
    text = "\n".join(["News of your staged changes:", *map(ending, entries)])
    if len(text) > _NEWS_LENGTH:
        return f"{text[:_NEWS_LENGTH]}\n[There is more: call list_changes.]"
    return text
