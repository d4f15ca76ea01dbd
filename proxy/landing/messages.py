"""Word the message of a commit that the agent did not make, and read those that it did."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from proxy.change.secrets.masking import mask_credentials
from proxy.util.units import count

_LONGEST_SUBJECT = 72


def for_changes(changes: Mapping[str, str], start: Mapping[str, str]) -> str:
    """Return a subject that says which paths get these entries, such as "Add a.py and b.py"."""
    if not any(changes.values()):
        verb = "Remove"
    else:
        verb = "Add" if start.keys().isdisjoint(changes) else "Update"
    *others, last = sorted(changes)
    named = f"{verb} {', '.join(others)} and {last}" if others else f"{verb} {last}"
    if len(named) <= _LONGEST_SUBJECT and named.isprintable():
        return named
    return f"{verb} {count(len(changes), 'file')}"


def joined(texts: Sequence[str]) -> str:
    """Return the message for several commits that are squashed into one."""
    return "\n\n".join(text.strip() for text in texts).strip() or "Squash the task's commits"


def subject(text: str) -> str:
    return text.strip().partition("\n")[0]


def decoded(message: bytes, encoding: bytes) -> str:
    with suppress(LookupError, ValueError):
        return message.decode(encoding.decode() or "utf-8", "replace")
    return message.decode(errors="replace")


def masked(message: bytes) -> bytes:
    """Return a message with a mask in place of each credential. No other byte changes."""
    return mask_credentials(message.decode("latin-1")).encode("latin-1")


def encoded(text: str) -> bytes:
    """Return a message as git stores one, with no blank space at the ends of its lines."""
    lines = (line.rstrip() for line in text.strip().split("\n"))
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")
