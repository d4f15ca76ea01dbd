"""Plan the commits that hold a task's work, and write them. `land` and `branch` both use this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proxy.change.records import Change
from proxy.disk.git import entries
from proxy.disk.git.config import GitConfig
from proxy.disk.git.entries import SUBMODULE, mode_in
from proxy.landing import messages, work
from proxy.landing.contents import ApprovedContents
from proxy.landing.hooks import commit_hooks
from proxy.landing.merging import listed
from proxy.landing.series import NewCommit, Series, differing, share_out, versions_by_name
from proxy.landing.source import Source
from proxy.landing.submodules import Submodules
from proxy.landing.task_commits import AgentCommit, distance
from proxy.landing.versions import safe_to_show
from proxy.landing.write_commits import signed, write_commits
from proxy.util.errors import Refusal
from proxy.util.paths import within
from proxy.util.units import count


@dataclass(frozen=True)
class CommitOptions:
    squash: bool = False
    # This is for the squashed commit, or for the work that the agent left uncommitted.
    message: str | None = None

    def __post_init__(self) -> None:
        if self.message is not None and not self.message.strip():
            raise Refusal("The commit's message is empty.")


class Draft:
    """The commits that lead from `base` to exactly the applied and the pending changes."""

    def __init__(
        self,
        source: Source,
        base: str,
        applied: Sequence[Change],
        pending: Sequence[Change],
        options: CommitOptions,
        inner: work.Work | None = None,
    ) -> None:
        """For a submodule, `inner` is its share of the work, and no changes are given."""
        self._source, self._base, self._options = source, base, options
        self._top = top = source.repository.top
        self._settings = GitConfig(top)
        self._signs = self._settings.is_on("commit.gpgsign")
        self._changes = [*applied, *pending]
        whole = inner or work.Work(work.operations(applied, top), work.operations(pending, top))
        begun_at = source.history.followed if source.history else ""
        self.contents = ApprovedContents(
            source.repository, self._settings, base, whole, source.scratch, begun_at
        )
        self._start = self.contents.base
        self.submodules = Submodules(source, self.contents, whole, self._for_submodule)
        merged = self.contents.laid_on(self._start)
        self._files, self._merged = merged.changes(), merged.merged
        self.source_tip = source.history.refs.head.commit if source.history else ""
        self._plan()

    def build_on(self, commit: str) -> None:
        """Plan the same result on another commit, as where the agent has updated a submodule."""
        self._start, self._files = self._compared_with(commit)
        self._base, self._merged = commit, set()
        self._plan()

    def differs_from(self, commit: str) -> bool:
        return bool(self._compared_with(commit)[1])

    def leave_files_uncommitted(self) -> None:
        self._files = {}
        self._plan()

    def unchanged_commits(self) -> list[str]:
        """Return the base, and then those of the agent's commits that land as they are."""
        return [self._base, *(commit.id for commit in self.series.kept if not self._options.squash)]

    def known_tip(self) -> str:
        """Return what `write` will return, or "" if that is a commit that has yet to be made."""
        return "" if self.series.rebuilt or self._last_message() else self.unchanged_commits()[-1]

    def write_submodules(self) -> None:
        """Write the submodules' commits, whose ids the superproject's commits need."""
        planned = dict(self.submodules.entries)
        self.submodules.write()
        if self.submodules.entries != planned:
            self._plan()

    @property
    def agent_messages(self) -> list[str]:
        """Return the messages of the agent's commits that hold some of the work."""
        commits: list[AgentCommit | NewCommit] = [*self.series.kept, *self.series.rebuilt]
        return [messages.decoded(commit.message, commit.encoding) for commit in commits]

    def default_message(self, *, squash: bool) -> str:
        """Return the message of the commit that is the person's, or "" if there is none."""
        if squash and self.agent_messages:
            return messages.joined(self.agent_messages)
        changed = self.final if squash else self.series.rest
        return messages.for_changes(changed, self._start) if changed else ""

    @property
    def subjects(self) -> list[str]:
        """Return the first line of each commit's message, oldest first."""
        own = [] if self._options.squash else self.agent_messages
        return [messages.subject(text) for text in (*own, *filter(None, [self._last_message()]))]

    def write(self, index_entries: Sequence[str] = ()) -> str:
        """Write the commits and these entries' blobs into the repository, and return the tip."""
        self.write_submodules()
        history, squash = self._source.history, self._options.squash
        kept, commits = ([], []) if squash else (self.series.kept, [*self.series.rebuilt])
        if message := self._last_message():
            changes = self.final if squash else self.series.rest
            commits.append(NewCommit(changes, messages.encoded(message)))
        tip = kept[-1].id if kept else self._base
        if history and kept:
            history.objects.keep(tip)
        blobs, scratch = self.contents.blobs, self._source.scratch
        # The kept commits have brought their blobs along.
        present = {new for commit in kept for _, new in commit.changes.values()}
        lacking = [entry for entry in index_entries if entry not in present]
        if not (commits or lacking):
            return tip
        ids = write_commits(self._top, tip, commits, blobs, lacking, scratch)
        if self._signs:
            ids = signed(self._top, tip, commits, ids)
        if history and self._commits and ids:
            history.objects.keep(ids[-1])
        if not ids:
            return tip
        if entries.of_commit(self._top, ids[-1]) != _without_removed(self._start | self.final):
            raise Refusal("The task's commits do not add up to the approved work. Use --squash.")
        return ids[-1]

    def notes(self) -> list[str]:
        """Return a sentence on each way in which the commits differ from what one might expect."""
        contents = self.contents
        written = {edit.name for edit in contents.edits if edit.new}
        in_submodules = tuple(f"{name}/" for name in self.submodules.handled())
        nested = [name for name in contents.nested if not name.startswith(in_submodules)]
        paths = (path for change in self._changes for path in change.plan.paths)
        left_out = {
            "git ignores it": contents.ignored & written,
            "it belongs to another repository": nested,
            "no review showed this move of a submodule": self._moves_left_out(),
            "git does not track it": contents.untracked_moves,
            "it is outside the repository": {p for p in paths if not within(p, self._top)},
            "its saved content has been pruned": [f"#{c.id}" for c in self._changes if c.pruned],
        }
        notes = [f"Not committed, as {why}: {listed(n)}" for why, n in left_out.items() if n]
        notes += self.submodules.notes()
        named = {name for names in left_out.values() for name in names}
        changed = differing(self._last_versions(), self._start).keys()
        if unapproved := changed - self.final.keys() - named - contents.ignored:
            notes.append(f"Left out of the agent's commits: {listed(unapproved)}")
        if not self._options.squash:
            notes += self._notes_on_history()
        if self._options.message and not self._last_message():
            notes.append("The message is not used, since no work was left uncommitted.")
        originals = {commit.message for commit in self._commits}
        masked = {*map(messages.masked, originals)} - originals
        if any(commit.message in masked for commit in self.series.rebuilt):
            notes.append("A commit's message seemed to hold a credential, which is masked.")
        if self.final and (hooks := commit_hooks(self._top, self._settings)):
            notes.append(f"No git hook is run. This repository has: {', '.join(hooks)}")
        return notes

    def _notes_on_history(self) -> Iterator[str]:
        kept, rebuilt, _ = self.series
        if dropped := len(self._commits) - len(kept) - len(rebuilt):
            yield f"Dropped, as nothing to commit is left: {count(dropped, 'commit')}"
        if self.final and _has_merge(self._commits) and not _has_merge(kept):
            yield "The agent's history had to be rebuilt, so it is one line, with no merge."

    def _plan(self) -> None:
        self.final: dict[str, str] = differing(self._files | self.submodules.entries, self._start)
        self._commits = self._agent_commits()
        self.series = self._series() if self.final else Series([], [], {})

    def _for_submodule(self, source: Source, base: str, inner: work.Work) -> "Draft":
        return Draft(source, base, [], [], CommitOptions(self._options.squash), inner)

    def _compared_with(self, commit: str) -> tuple[dict[str, str], dict[str, str]]:
        """Return a commit's entries, and the changes of files that lead from them to the result."""
        history = self._source.history
        assert history
        theirs = entries.of_commit(self._top, commit, history.objects.variables)
        result = self._start | self._files
        # With no base, a file that the result lacks may just have been left out of the review.
        deleted = theirs if self._base else [n for n, e in self._last_versions().items() if not e]
        changes = differing(dict.fromkeys(deleted, "") | result, theirs)
        return theirs, {
            name: entry
            for name, entry in changes.items()
            if SUBMODULE not in (mode_in(entry), mode_in(theirs.get(name, "")))
        }

    def _moves_left_out(self) -> list[str]:
        last = self._last_versions()
        moved = (name for name in differing(last, self._start) if mode_in(last[name]) == SUBMODULE)
        return [name for name in moved if name not in self.final]

    def _last_versions(self) -> dict[str, str]:
        return {name: new for commit in self._commits for name, (_, new) in commit.changes.items()}

    def _last_message(self) -> str:
        default = self.default_message(squash=self._options.squash)
        return default and (self._options.message or default)

    def _agent_commits(self) -> list[AgentCommit]:
        if not (history := self._source.history):
            return []
        try:
            return history.commits(self.source_tip, self._base)
        except Refusal as refusal:
            if self._options.squash:
                return []
            raise Refusal(f"The task's commits cannot be read. {refusal} Use --squash.") from None

    def _series(self) -> Series:
        start, commits, history = self._start, self._commits, self._source.history
        if not (history and commits):
            return Series([], [], self.final)
        versions = versions_by_name(commits)
        names, has_commit = self._unaltered(), self.submodules.has_commit
        trusted = safe_to_show(history, self.contents, versions, self.final, names, has_commit)
        if (
            _has_merge(commits)
            and not self._signs
            and all(messages.masked(commit.message) == commit.message for commit in commits)
        ):
            # A history with merges is kept whole, or else rebuilt as one line.
            net = history.difference(self._base, self.source_tip)
            is_ahead = distance(history.objects.git, self.source_tip, self._base)
            if is_ahead == (len(commits), 0) and versions.keys() | net.keys() <= trusted:
                return Series(commits, [], differing(self.final, start | net))
        return share_out(commits, self._base, start, self.final, trusted, may_keep=not self._signs)

    def _unaltered(self) -> set[str]:
        """Return the committed names whose result is the agent's own, with nothing merged in."""
        last = self._last_versions()
        names = (last.keys() & self.final.keys()) - self._merged
        same = {name for name in names if last[name] == self.final[name]}
        # The agent may have gone on editing a file after its last commit.
        edits = [
            edit for edit in self.contents.edits if edit.name in names and edit.name not in same
        ]
        return same | work.as_proposed(self._source.gate, self._source.task.id, self._top, edits)


def _has_merge(commits: Sequence[AgentCommit]) -> bool:
    return any(len(commit.parents) > 1 for commit in commits)


def _without_removed(wanted: dict[str, str]) -> dict[str, str]:
    return {name: entry for name, entry in wanted.items() if entry}
