"""Read the commits that a task's agent made in its workspace. All that they hold is its text."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import dropwhile

from proxy.change.tasks import Task
from proxy.disk.git.command import lines
from proxy.disk.git.repository import OBJECT_ID, Repository
from proxy.disk.nofollow import NoFollowDir
from proxy.landing.blobs import Git, read_objects
from proxy.landing.work import path_of
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import within
from proxy.util.units import MB
from proxy.workspace import run_folders, task_workspace
from proxy.workspace.git.objects import Quarantine, quarantine
from proxy.workspace.git.refs import PrivateRefs, private_git_dir, read_head, read_refs
from proxy.workspace.workspace import Workspace

MOST_COMMITS = 10_000
_LARGEST_COMMIT = 1 * MB


@dataclass(frozen=True)
class AgentCommit:
    id: str
    parents: tuple[str, ...]
    author: bytes  # This is git's whole header: the name, the address and the time.
    encoding: bytes  # This is the message's encoding, or empty for UTF-8.
    message: bytes
    # This has the entry of each changed path before and after. A merge lists only the paths that
    # differ from every parent, with the first parent's entry.
    changes: dict[str, tuple[str, str]]


@dataclass(frozen=True)
class TaskHistory:
    """The refs and objects of a task's private repository."""

    refs: PrivateRefs
    objects: Quarantine
    followed: str  # This is the person's commit that the workspace last took over, if any.
    landed: tuple[str, ...]  # The agent's commits up to these have been landed.
    files: NoFollowDir  # These are the workspace's files.
    top: str  # This is the real path of the repository's work tree.

    @property
    def fetched(self) -> list[str]:
        """Return the commits that the private repository knows to be on a remote."""
        return [tip for name, tip in self.refs.refs.items() if name.startswith("refs/remotes/")]

    def head_inside(self, name: str) -> str:
        """Return the commit that the workspace has checked out in a submodule, if any."""
        if not within(top := path_of(name, self.top), self.files.root):
            return ""
        return read_head(self.files, private_git_dir(self.files, top)).commit

    @contextmanager
    def inside(
        self, name: str, real: Repository, landed: Iterable[str], scratch: str
    ) -> Iterator["TaskHistory"]:
        """Yield the history of a submodule. What a remote has is not among the agent's commits."""
        git_dir = private_git_dir(self.files, top := path_of(name, self.top))
        with quarantine(real, self.files, git_dir, scratch) as objects:
            history = TaskHistory(read_refs(self.files, git_dir), objects, "", (), self.files, top)
            yield replace(history, landed=(*_object_ids(landed), *history.fetched))

    def commits(self, tip: str, base: str) -> list[AgentCommit]:
        """Return the commits that lead to `tip` and that `base` lacks, parents first.

        They are the agent's own, and those that it has merged from the person's other branches.
        """
        if not tip:
            return []
        ends = filter(None, (base, self.followed, *self.landed))
        given = lines([tip, *(f"^{commit}" for commit in ends)])
        options = "--topo-order", "--reverse", f"--max-count={MOST_COMMITS + 1}"
        listed = self.objects.git("rev-list", "--ignore-missing", *options, "--stdin", given=given)
        if len(ids := listed.decode().split()) > MOST_COMMITS:
            raise Refusal(f"The task has more than {MOST_COMMITS:,} commits.")
        ids = [*dropwhile(self._given_up(ids).__contains__, ids)]
        texts = read_objects(self.objects.git, ids, _LARGEST_COMMIT)
        if unread := [commit for commit in ids if commit not in texts]:
            raise Refusal(f"The task's commit {unread[0][:10]} is too large.")
        changes = self._changes(ids)
        return [_parse(commit, texts[commit], changes.get(commit, {})) for commit in ids]

    def difference(self, base: str, tip: str) -> dict[str, str]:
        """Return the entry in `tip` of each path that differs from `base`."""
        changes = self._changes([f"{tip} {base}"]).get(tip, {})
        return {name: new for name, (_, new) in changes.items()}

    def _given_up(self, ids: list[str]) -> set[str]:
        """Return those of the person's commits that no ref holds any more, as after an amend."""
        if not (theirs := [commit for commit in ids if not self.objects.has_own(commit)]):
            return set()
        held = "--not", "--branches", "--remotes", "--tags"
        return {
            *self.objects.git("rev-list", "--stdin", *held, given=lines(theirs)).decode().split()
        }

    def _changes(self, ids: list[str]) -> dict[str, dict[str, tuple[str, str]]]:
        options = "-r", "-c", "--root", "--raw", "--no-abbrev", "--no-renames", "-z"
        arguments = "diff-tree", *options, "--ignore-submodules=none", "--stdin"
        listed = self.objects.git(*arguments, given=lines(ids)) if ids else b""
        found: dict[str, dict[str, tuple[str, str]]] = {}
        changes: dict[str, tuple[str, str]] = {}
        words = iter(os.fsdecode(listed).split("\0")[:-1])
        for word in words:
            if not word.startswith(":"):
                changes = found[word] = {}
                continue
            details = word.lstrip(":").split()[:-1]
            modes, objects = details[: len(details) // 2], details[len(details) // 2 :]
            old, new = (f"{modes[n]} {objects[n]}" if int(modes[n]) else "" for n in (0, -1))
            changes[next(words)] = old, new
        return found


@contextmanager
def task_history(
    gate: Gate, task: Task, real: Repository, scratch: str
) -> Iterator[TaskHistory | None]:
    """Yield the history in the task's workspace, or None if none is kept."""
    with task_workspace.opened(gate, task.id) as found:
        if not found or not os.path.isdir(found.workspace.path):
            yield None
            return
        files, git_dir = found.workspace.files, os.path.join(found.workspace.root, ".git")
        followed = _object_ids(found.state.head[1:])
        landed = _object_ids(landing.source for landing in task.landings)
        refs = read_refs(files, git_dir)
        with quarantine(real, files, git_dir, scratch) as objects:
            yield TaskHistory(refs, objects, "".join(followed), landed, files, real.top)


def head_in_workspace(gate: Gate, task: int) -> str:
    """Return the commit at the workspace's HEAD, or "" if that is the person's own."""
    with suppress(*EXPECTED):
        if state := run_folders.of_task(gate, task):
            files = Workspace(state.root, state.folder).files
            commit = read_head(files, os.path.join(state.root, ".git")).commit
            return "" if commit in state.head else commit
    return ""


def distance(run: Git, tip: str, base: str) -> tuple[int, int]:
    """Return how many commits `tip` is ahead of `base`, and how many it is behind."""
    if not base:
        return int(run("rev-list", "--count", tip, "--")), 0
    ahead, behind = run("rev-list", "--count", "--left-right", f"{tip}...{base}", "--").split()
    return int(ahead), int(behind)


def _object_ids(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(text for text in texts if re.fullmatch(OBJECT_ID, text))


def _parse(commit: str, text: bytes, changes: dict[str, tuple[str, str]]) -> AgentCommit:
    header, _, message = text.partition(b"\n\n")
    pairs = [line.partition(b" ")[::2] for line in header.split(b"\n")]
    parents = tuple(value.decode(errors="replace") for key, value in pairs if key == b"parent")
    first = dict(reversed(pairs))
    author, encoding = first.get(b"author", b""), first.get(b"encoding", b"")
    return AgentCommit(commit, parents, author, encoding, message, changes)
