"""Move a branch and its index entries together with a transaction's files, across a crash.

The index is locked before the first file is written, and the new index is put in place last. The
update of the branch decides the outcome: before it everything can be rolled back, and after it
everything is finished. The lock holds the attempt's token, so a later process knows it as its own.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from proxy.change.landings import BranchMove
from proxy.disk.apply.submodule_move import move_submodule
from proxy.disk.git import entries
from proxy.disk.git.command import git
from proxy.disk.git.repository import Head, Repository
from proxy.system import flushing, renaming
from proxy.util.errors import Refusal

# If Writegate was killed, the git that it started may hold the branch's lock a moment longer.
_REF_SETTINGS = "-c", "core.filesRefLockTimeout=2000", "-c", "core.fsync=reference"


class BranchTransaction:
    """Call `lock`, write the files, and then call `advance` and `finish`.

    To give up before the branch has moved, call `release`.
    """

    def __init__(self, token: str, move: BranchMove) -> None:
        self._move, self._landing = move, move.landing
        self._top = move.landing.top
        if not (repository := Repository.at(self._top)):
            raise Refusal(f"{self._top} is no longer a git repository.")
        self._repository = repository
        self._index = os.path.join(repository.own, "index")
        self._lock = f"{self._index}.lock"
        self._draft_prefix = f"index.writegate-{token}"
        # A git that outlived a killed process may still be writing that process's draft.
        self._draft = os.path.join(repository.own, f"{self._draft_prefix}-{os.getpid()}")
        self._signature = f"writegate {token}\n".encode()
        self._listing: entries.IndexListing | None = None
        self._is_drafted = False

    def lock(self) -> None:
        """Lock the index, and refuse unless HEAD and the index are as the move was planned for."""
        staged = self._locked_listing().entries
        if self._repository.head() != Head(self._landing.branch, self._move.start):
            raise Refusal("HEAD moved while the commits were being made. Try again.")
        for name, entry in self._move.index_before.items():
            if staged.get(name, "") != entry:
                raise Refusal(f"{name} was staged while the commits were being made. Try again.")

    def advance(self) -> None:
        """Build the new index, and then move the branch if it is still where it was."""
        self._draft_index()
        move, branch = self._move, self._landing.branch
        action = "undo" if move.backwards else "land"
        update = (branch, move.end, move.start) if move.end else ("-d", branch, move.start)
        reason = f"writegate {action}: task {move.task}"
        git(self._top, *_REF_SETTINGS, "update-ref", "-m", reason, *update)

    def has_advanced(self) -> bool:
        """Return True if the branch has moved, even if there have been commits on it since."""
        branch, move = self._landing.branch, self._move
        tip = git(self._top, "rev-parse", "--verify", "-q", branch, accept=(0, 1)).decode().strip()
        if tip in (move.start, move.end):
            return tip == move.end
        if not tip:
            return False
        lacks_commits = git(self._top, "rev-list", "-1", self._landing.new, f"^{tip}", "--")
        return bool(lacks_commits) == move.backwards

    def advance_after_crash(self) -> bool:
        """Move the branch if that is still possible, and return True if it has moved."""
        with suppress(Refusal):
            self.lock()
            self.advance()
        return self.has_advanced()

    def finish(self) -> None:
        """Put the new index in place and unlock it, once the branch has moved."""
        # After a crash, the user may have removed the lock and gone to another branch.
        if not self._is_drafted and self._repository.head().branch == self._landing.branch:
            self._draft_index()
        if self._is_drafted:
            os.replace(self._draft, self._index)
        self.release()
        flushing.sync([self._repository.own])
        submodules, backwards = self._landing.submodules, self._move.backwards
        for submodule in reversed(submodules) if backwards else submodules:
            move_submodule(submodule, backwards=backwards)

    def release(self) -> None:
        """Remove the temporary files, and the index's lock if it is this attempt's."""
        self._remove_draft()
        if self._holds_lock():
            os.unlink(self._lock)

    def _locked_listing(self) -> entries.IndexListing:
        if not self._holds_lock():
            # The lock appears with its content, so it is never of unknown origin.
            Path(self._draft).write_bytes(self._signature)
            flushing.sync([self._draft])
            try:
                renaming.rename_new(self._draft, self._lock)
            except FileExistsError:
                raise locked_index(self._lock) from None
        self._listing = self._listing or entries.of_index(self._top)
        return self._listing

    def _holds_lock(self) -> bool:
        with suppress(FileNotFoundError), open(self._lock, "rb") as lock:
            return lock.read(len(self._signature) + 1) == self._signature
        return False

    def _draft_index(self) -> None:
        """Write the new index beside the real one. An entry that the user has changed stays."""
        listing, before = self._locked_listing(), self._move.index_before
        wanted = {
            name: entry
            for name, entry in self._move.index_after.items()
            if listing.entries.get(name, "") == before[name]
        }
        self._remove_draft()
        with suppress(FileNotFoundError):
            # Git compares the index's own time with its entries' times, so that time is kept.
            shutil.copy2(self._index, self._draft)
        given = entries.index_info(wanted, len(self._landing.new))
        self._update_index("-z", "--index-info", given=given)
        flags = {"--skip-worktree": listing.skipped, "--assume-unchanged": listing.assumed}
        for flag, flagged in flags.items():
            if names := [name for name in flagged if wanted.get(name)]:
                self._update_index(flag, "-z", "--stdin", given=entries.joined(names))
        # This only saves the next git command from reading the files, so it may fail.
        with suppress(Refusal):
            self._update_index("-q", "--unmerged", "--ignore-submodules", "--refresh")
        if not os.path.exists(self._draft):
            git(self._top, "read-tree", "--empty", index=self._draft)
        flushing.sync([self._draft])
        self._is_drafted = True

    def _update_index(self, *arguments: str, given: bytes = b"") -> None:
        git(self._top, "update-index", *arguments, given=given, index=self._draft)

    def _remove_draft(self) -> None:
        for path in Path(self._repository.own).glob(f"{self._draft_prefix}-*"):
            path.unlink(missing_ok=True)


def locked_index(lock: str) -> Refusal:
    return Refusal(
        f"Git's index is locked: {lock} exists. Wait for the git command that is running, "
        "or remove that file if none is."
    )
