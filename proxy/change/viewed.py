"""Record which files of a task the reviewer has marked as viewed, and in which version."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxy.change.nodes import File, Link, Node, walk
from proxy.change.plans import Put, Rename, Step


@dataclass(frozen=True, kw_only=True)
class Viewed:
    """A file that a person marked as viewed. The mark holds until the file's diff changes."""

    task: int
    path: str
    fingerprint: str
    base: str = ""  # This is the digest of the file that the proposal replaces.
    content: File | None = None  # The next round of review is compared with this content.

    @classmethod
    def of(cls, task: int, path: str, steps: Sequence[Step]) -> "Viewed":
        mark = cls(task=task, path=path, fingerprint=fingerprint(steps))
        match steps[-1]:
            case Put(old=File() | None as old, new=File(hashed=True) as content):
                return replace(mark, base=old.digest if old else "", content=content)
        return mark


def fingerprint(steps: Sequence[Step]) -> str:
    """Return a hash of everything that a diff of these steps shows."""
    facts = [
        step.source
        if isinstance(step, Rename)
        else [[*_shown_fields(step.old)], [*_shown_fields(step.new)]]
        for step in steps
    ]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def _shown_fields(top: Node | None) -> Iterator[object]:
    for path, node in sorted(walk(top), key=lambda found: found[0]):
        content = node.digest if isinstance(node, File) else isinstance(node, Link) and node.target
        yield path, content, node.meta and node.meta.mode
