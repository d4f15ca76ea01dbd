"""Open a proposed file in the user's own editor, and read back the result."""

import os
import shutil
from pathlib import Path

from console.widgets.hand_over import run_on_terminal
from proxy import system
from proxy.change.records import Change
from proxy.system import programs
from proxy.util.errors import Refusal


class EditorDraft:
    """A draft file in the state folder. It survives a crash, and the next edit resumes it."""

    def __init__(self, home: str, change: Change, content: bytes) -> None:
        self._folder = Path(home, "drafts", f"{change.id}-{change.revision}")
        self._original = content
        # The suffix tells the editor the language. The agent chose the rest of the name, so the
        # rest is not used.
        suffix = os.path.splitext(change.paths[0])[1]
        safe = suffix[1:].isalnum() and suffix.isascii() and len(suffix) < 16
        self.path = self._folder / f"change-{change.id}{suffix if safe else ''}"
        if not self.path.exists():
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self.path.write_bytes(content)

    def edit(self) -> bytes | None:
        """Run the editor, and return the edited content, or None if the user changed nothing."""
        chosen = (os.environ.get(name, "").strip() for name in ("VISUAL", "EDITOR"))
        editor = next(filter(None, chosen), system.DEFAULT_EDITOR)
        try:
            program, *arguments = *programs.words(editor), str(self.path)
            status = run_on_terminal([programs.find(program), *arguments])
        except (OSError, ValueError) as error:
            raise Refusal(f"The editor {editor!r} did not start: {error}. Set $EDITOR.") from None
        content = self.path.read_bytes() if self.path.exists() else self._original
        unchanged = content == self._original
        if unchanged:
            self.discard()
        if status:
            how = f"ended with status {status}" if status > 0 else f"was ended by signal {-status}"
            kept = (
                ""
                if unchanged
                else f" Your text is kept in {self.path}: edit again to go on with it."
            )
            raise Refusal(f"The editor {how}, so the change is as it was.{kept}")
        return None if unchanged else content

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
