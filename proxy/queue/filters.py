"""Filter the queue or the history to one task or one project."""

from dataclasses import dataclass

from proxy.change.records import ChangeSummary
from proxy.util.paths import within


@dataclass(frozen=True)
class ChangeFilter:
    """A filter selects changes by task and by root. With neither, the filter selects them all."""

    task: int | None = None
    root: str = ""  # Links in this path are already resolved.

    def __bool__(self) -> bool:
        return self.task is not None or bool(self.root)

    def __contains__(self, entry: ChangeSummary) -> bool:
        places = entry.paths or (entry.root,)  # A wrapped server's call has no path.
        in_root = not self.root or any(within(path, self.root) for path in places)
        return in_root and self.task in (None, entry.task)

    def __str__(self) -> str:
        """Return words that can end a sentence, as in "Nothing is waiting in task 3"."""
        task = f" in task {self.task}" if self.task is not None else ""
        root = f" under {self.root}" if self.root else ""
        return task + root
