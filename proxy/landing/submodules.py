"""Decide which commit each submodule is pinned to, from the approved files and `.gitmodules`.

The review shows a submodule's files and never its entry. So where the agent has moved a submodule
to another commit, the approved files are committed there just as they are in the superproject.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from proxy.change.landings import SubmoduleMove
from proxy.change.nodes import File, Link, Meta
from proxy.disk.apply.branch_move import locked_index
from proxy.disk.git.command import fields, git, lines
from proxy.disk.git.entries import LINK, SUBMODULE, id_in, mode_in
from proxy.disk.git.repository import Head, Repository
from proxy.landing import submodule_repositories as repositories
from proxy.landing.contents import ApprovedContents
from proxy.landing.merging import Inseparable
from proxy.landing.source import Source
from proxy.landing.task_commits import TaskHistory
from proxy.landing.work import FileEdit, Work, path_of
from proxy.util.errors import Refusal

_UNWRITTEN = f"{SUBMODULE} unwritten"  # This entry stands for a commit that is only planned.


class CommitPlan(Protocol):
    """The part of `Draft` that plans and writes one submodule's commits."""

    final: dict[str, str]
    submodules: "Submodules"

    def build_on(self, commit: str) -> None: ...
    def differs_from(self, commit: str) -> bool: ...
    def leave_files_uncommitted(self) -> None: ...
    def unchanged_commits(self) -> list[str]: ...
    def known_tip(self) -> str: ...
    def write(self) -> str: ...


Planner = Callable[[Source, str, Work], CommitPlan]


class Submodules:
    """What the work does to the submodules of one repository."""

    def __init__(
        self, source: Source, contents: ApprovedContents, work: Work, plan: Planner
    ) -> None:
        self._source, self._work, self._plan = source, work, plan
        self.entries: dict[str, str] = {}  # This has the new entry of each submodule that changes.
        self._planned: dict[str, _Submodule] = {}
        self._emptied: dict[str, Repository] = {}  # The workspace no longer has these checked out.
        has_any = any(mode_in(entry) == SUBMODULE for entry in contents.base.values())
        if has_any or ".gitmodules" in contents.names:
            self._plan_all(contents)

    def has_commit(self, name: str, commit: str) -> bool:
        """Return True if the submodule's history will hold this commit of the agent's."""
        return name in self._planned and commit in self._planned[name].draft.unchanged_commits()

    def write(self) -> None:
        """Write each submodule's commits into its repository, and complete `entries`."""
        for name, submodule in self._planned.items():
            submodule.write()
            if name in self.entries:
                self.entries[name] = f"{SUBMODULE} {submodule.tip}"

    def moves(self, top: str, top_before: str, git_dir: str) -> Iterator[SubmoduleMove]:
        """Yield the moves that follow `write`, outer ones first, for a repository at this place."""
        for name, each in self._planned.items():
            place, before = path_of(name, top), path_of(self._work.name_before(name), top_before)
            own = each.repository.own if each.head else repositories.git_dir_of(git_dir, each.key)
            move = SubmoduleMove(top=place, top_before=before, new=each.tip, source=each.agents_tip)
            if not each.head:
                yield replace(move, git_dir=own)
            elif each.tip != each.head.commit:
                old, branch = each.head.commit, each.head.branch
                yield replace(move, old=old, branch=branch, detaches=each.base != old)
            yield from each.draft.submodules.moves(place, before, own)
        for name, repository in self._emptied.items():
            place, old = path_of(name, top), repository.head().commit
            yield SubmoduleMove(top=place, top_before=place, old=old, git_dir=repository.own)

    def handled(self) -> list[str]:
        """Return the submodules whose approved files need no note that they were not committed."""
        return [*self.entries, *(name for name, each in self._planned.items() if not each.head)]

    def notes(self) -> Iterator[str]:
        for name, each in self._planned.items():
            if each.draft.final:
                yield f"The submodule {name} has new commits. Push them before this branch."
            yield from (f"In {name}: {note}" for note in each.draft.submodules.notes())

    def _plan_all(self, contents: ApprovedContents) -> None:
        now = contents.laid_on(contents.base).entries
        pins = {name: entry for name, entry in now.items() if mode_in(entry) == SUBMODULE}
        listed_in = partial(repositories.listed_in, self._source.repository, contents.blobs)
        before: dict[str, repositories.Listed] = {}
        with suppress(Refusal):  # A fault that was there before must not stop every landing.
            before = listed_in(contents.base)
        is_same = now.get(".gitmodules") == contents.base.get(".gitmodules")
        after = before if is_same else listed_in(now)
        gone = {listed.key: name for name, listed in before.items() if name not in after}
        self.entries = {name: "" for name in gone.values() if name in pins}
        added = after.keys() - before.keys() - now.keys()
        for name in sorted((pins.keys() - self.entries.keys()) | added):
            # The move of a submodule that is not checked out shows only in `.gitmodules`.
            pin = pins.get(name) or pins.get(gone.get(after[name].key, ""), "")
            # A new submodule may take the place of a folder of tracked files.
            replaced = _files_under(name, contents) if name in added else []
            entry = self._plan_one(name, pin, after.get(name), replaced) or pin
            if entry != pins.get(name, ""):
                self.entries[name] = entry
                self.entries |= {f"{name}/{file.name}": "" for file in replaced}
        contents.add_submodules(pins.keys() | (added & self.entries.keys()))

    def _plan_one(
        self, name: str, pin: str, listed: repositories.Listed | None, replaced: list[FileEdit]
    ) -> str:
        """Plan the commits in one submodule. Return its entry, or "" if it has none to land."""
        source, work = self._source, self._work.inside(name)
        work = Work([*replaced, *work.done], work.to_do)
        if not source.history or (pin and not work.every):
            return ""
        repository = Repository.at(path_of(self._work.name_on_disk(name), source.repository.top))
        head = repository.head() if repository else None
        if head and not (head.commit and work.every):
            return head.commit and f"{SUBMODULE} {head.commit}"  # The user's own clone is added.
        if not work.every:
            return ""
        if not (agents_tip := source.history.head_inside(name)):
            if repository and all(isinstance(e, FileEdit) and not e.new for e in work.every):
                self._emptied[name] = repository
            return ""
        if not repository:
            if not listed:
                return ""
            repository = repositories.stand_in(source, listed, like=agents_tip)
            work = Work([], work.every)
        inner = source.inside(name, repository)
        key = listed.key if listed else ""
        submodule = _Submodule(inner, source.repository, key, head)
        if not submodule.plan(self._plan, work, id_in(pin)):
            return ""
        tip = submodule.draft.known_tip()
        if head and tip != head.commit:
            # The new commit would carry the user's own move of the submodule along.
            if pin and head.commit != id_in(pin):
                raise Inseparable([name])
            _require_ready(name, repository, submodule.draft.final)
        self._planned[name] = submodule
        if head and tip == head.commit:
            return ""
        return f"{SUBMODULE} {tip}" if tip else _UNWRITTEN


class _Submodule:
    """One submodule with approved work. `head` is None if the user has not checked it out."""

    def __init__(self, source: Source, parent: Repository, key: str, head: Head | None) -> None:
        assert source.history
        self._source, self._history, self._parent = source, source.history, parent
        self.repository, self.key, self.head = source.repository, key, head
        self.agents_tip = source.history.refs.head.commit
        self.base = head.commit if head else ""
        self.tip = ""  # This is set once the commits are written.

    def plan(self, planner: Planner, work: Work, pin: str) -> bool:
        """Plan the commits. Return False if the agent's edits can only be left uncommitted."""
        history, tip = self._history, self.agents_tip
        shared = _newest_shared(history, tip)
        is_behind = bool(self.base) and _is_ancestor(history, tip, self.base)
        try:
            self.draft = draft = planner(self._source, self.base, work)
        except Inseparable:
            if is_behind:
                return False
            raise
        # The agent may have checked out another commit of the remote's, newer or older.
        if shared and shared != self.base:
            is_newer = not self.base or _is_ancestor(history, self.base, shared)
            if is_newer or not draft.differs_from(shared):
                self.base = shared
                draft.build_on(shared)
        if is_behind or (not self.head and tip == pin):
            draft.leave_files_uncommitted()
        return True

    def write(self) -> None:
        if self.tip:
            return
        self._history.objects.keep(*filter(None, [self.base]))
        self.tip = self.draft.write()
        if not self.head or self.tip != self.head.commit:
            repositories.hold(self.repository, self.tip)
        if not self.head:
            repositories.install(self.repository, self._parent, self.key, self.tip)


def _files_under(folder: str, contents: ApprovedContents) -> list[FileEdit]:
    """Return the edits that would create the files that the base commit has in a folder."""
    found = {
        name.removeprefix(f"{folder}/"): entry
        for name, entry in contents.base.items()
        if name.startswith(f"{folder}/") and mode_in(entry) != SUBMODULE
    }
    contents.blobs.fetch(map(id_in, found.values()))
    edits = []
    for name, entry in found.items():
        data, mode = contents.blobs.read(id_in(entry)), mode_in(entry)
        file = replace(File.of(data), meta=Meta(int(mode[-3:], 8)))
        edits.append(FileEdit(name, None, Link(os.fsdecode(data)) if mode == LINK else file))
    return edits


def _newest_shared(history: TaskHistory, tip: str) -> str:
    """Return the last commit on the way to `tip` that the user or a remote has, or ""."""
    given = lines([tip, *(f"^{commit}" for commit in history.fetched)])
    options = "--ignore-missing", "--first-parent", "--parents", "--stdin", "--not", "--all"
    own = history.objects.git("rev-list", *options, given=given).decode().splitlines()
    return "".join(own[-1].split()[1:2]) if own else tip


def _is_ancestor(history: TaskHistory, commit: str, descendant: str) -> bool:
    return not history.objects.git("rev-list", "-1", commit, f"^{descendant}", "--")


def _require_ready(name: str, repository: Repository, changed: Mapping[str, str]) -> None:
    if operation := repository.operation():
        raise Refusal(f"A git {operation} is under way in {name}. Finish or abort it first.")
    if os.path.lexists(lock := os.path.join(repository.own, "index.lock")):
        raise locked_index(lock)
    staged = fields(git(repository.top, "diff-index", "--cached", "--name-only", "-z", "HEAD"))
    if both := changed.keys() & map(os.fsdecode, staged):
        raise Inseparable([f"{name}/{inner}" for inner in both])
