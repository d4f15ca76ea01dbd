"""What a person has read of a task's work."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxy.change.nodes import File, Link, Node, walk
from proxy.change.plans import Put, Rename, Step


@dataclass(frozen=True, kw_only=True)
class Viewed:
    """A file as it was proposed when a person marked it. The mark holds while that stays so."""

    task: int
    path: str
    fingerprint: str
    base: str = ""  # the digest of the file that it was to replace
    content: File | None = None  # what the next round is compared with

    @classmethod
    def of(cls, task: int, path: str, steps: Sequence[Step]) -> "Viewed":
        mark = cls(task=task, path=path, fingerprint=fingerprint(steps))
        match steps[-1]:
            case Put(old=File() | None as old, new=File(hashed=True) as content):
                return replace(mark, base=old.digest if old else "", content=content)
        return mark


def fingerprint(steps: Sequence[Step]) -> str:
    """Of all that a diff of these steps shows."""
    facts = [
        step.source if isinstance(step, Rename) else [[*_facts(step.old)], [*_facts(step.new)]]
        for step in steps
    ]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def _facts(top: Node | None) -> Iterator[object]:
    for path, node in sorted(walk(top), key=lambda found: found[0]):
        content = node.digest if isinstance(node, File) else isinstance(node, Link) and node.target
        yield path, content, node.meta and node.meta.mode
