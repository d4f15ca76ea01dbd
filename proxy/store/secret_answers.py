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
    """One small file for each project, which the person can delete to be asked again."""

    def __init__(self, home: str) -> None:
        self._folder = Path(home, "secret-files")

    def path(self, root: str) -> Path:
        digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
        return self._folder / f"{os.path.basename(root)[:40]}-{digest}.json"

    def get(self, root: str) -> tuple[str, ...] | None:
        """Return the real paths that were opened, or None if the person has not answered."""
        path = self.path(root)
        answer = load_record(path, _Answer) if path.exists() else None
        return answer.opened if answer and answer.root == root else None

    def put(self, root: str, opened: tuple[str, ...]) -> None:
        with writing(str(self._folder)):
            self._folder.mkdir(0o700, exist_ok=True)
            save_record(self.path(root), _Answer(root, opened))
