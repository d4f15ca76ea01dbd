"""Narrowing the queue or the history to one task or one project."""

from dataclasses import dataclass

from proxy.change.records import ChangeSummary
from proxy.util.paths import within


@dataclass(frozen=True)
class ChangeFilter:
    """With neither a task nor a root, it is everything."""

    task: int | None = None
    root: str = ""  # resolved

    def __bool__(self) -> bool:
        return self.task is not None or bool(self.root)

    def __contains__(self, entry: ChangeSummary) -> bool:
        places = entry.paths or (entry.root,)  # a wrapped server's call has no path
        in_root = not self.root or any(within(path, self.root) for path in places)
        return in_root and self.task in (None, entry.task)

    def __str__(self) -> str:
        """Follows a statement: "Nothing is waiting in task 3"."""
        task = f" in task {self.task}" * (self.task is not None)
        return task + f" under {self.root}" * bool(self.root)
