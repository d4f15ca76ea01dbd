"""Remember, for each project, which of its secret files the person opened when they were asked."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from proxy.store.errors import writing
from proxy.util.json_records import load_record, save_record


@dataclass(frozen=True)
class _Answer:
    root: str
    opened: tuple[str, ...]


class SecretAnswers:
    """The answers, kept as one small file for each project."""

    def __init__(self, home: str) -> None:
        self._folder = Path(home, "secret-files")

    def _path(self, root: str) -> Path:
        digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
        return self._folder / f"{os.path.basename(root)[:40]}-{digest}.json"

    def get(self, root: str) -> tuple[str, ...] | None:
        """Return the real paths that were opened, or None if the person has not answered."""
        path = self._path(root)
        answer = load_record(path, _Answer) if path.exists() else None
        return answer.opened if answer and answer.root == root else None

    def put(self, root: str, opened: tuple[str, ...]) -> None:
        with writing(str(self._folder)):
            self._folder.mkdir(0o700, exist_ok=True)
            save_record(self._path(root), _Answer(root, opened))

    def forget(self, root: str) -> bool:
        """Delete the answer. Return False if there was none."""
        was_answered = self.get(root) is not None
        with writing(str(self._folder)):
            self._path(root).unlink(missing_ok=True)
        return was_answered
