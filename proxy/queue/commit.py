"""Write an approved change to disk and record it, with a journal to recover from a crash."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from proxy.change.deciders import Decider
from proxy.change.kinds import Kind
from proxy.change.landings import BranchMove
from proxy.change.plans import paths_of_step
from proxy.change.records import Change, State
from proxy.change.states import with_state
from proxy.disk import databases, mounts
from proxy.disk.apply.branch_move import BranchTransaction
from proxy.disk.apply.transaction import Transaction, source_inodes
from proxy.plan import whole_databases
from proxy.queue import authorship
from proxy.queue.writes_under_way import WritesUnderWay
from proxy.store.agents import Agents
from proxy.store.apply_log import ApplyLog
from proxy.store.authorship import Authorships
from proxy.store.blobs import Blobs
from proxy.store.changes import Changes
from proxy.store.database import Database
from proxy.store.errors import StoreError
from proxy.store.journal import Attempt, Journal
from proxy.store.tasks import Tasks
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import overlap

ROLLBACK_INCOMPLETE = "It could not be taken back whole."


class UnfinishedCommit(StoreError):
    """Part of a change may be on disk, so "nothing was written" would not be true."""


class Committer:
    """A committer applies changes and recovers interrupted ones. Hold the gate's lock to use it."""

    def __init__(
        self,
        db: Database,
        blobs: Blobs,
        changes: Changes,
        agents: Agents,
        journal: Journal,
        authorships: Authorships,
        tasks: Tasks,
    ) -> None:
        self._db, self._blobs, self._journal, self._tasks = db, blobs, journal, tasks
        self._changes, self._agents, self._authorships = changes, agents, authorships
        self.report: Callable[[str], object] = lambda _: None  # Recovery reports what it did here.

    def commit(
        self,
        change: Change,
        by: Decider,
        also: Callable[[], object] = lambda: None,
        move: BranchMove | None = None,
    ) -> Change:
        """Apply the change and record it. With `move`, a branch and its index move too.

        `also` is called in the transaction that records the change. Recovery does not call `also`.
        """
        change = with_state(change, "applied", by)
        paths = [end for step in change.plan.steps for end in paths_of_step(step)]
        for waiting in self._journal.attempts():
            is_in_the_way = (move and waiting.move) or overlap(paths, waiting.change.paths)
            if is_in_the_way and not waiting.recorded:
                raise UnfinishedCommit(_postponed_message(waiting.change, waiting.postponed))
        WritesUnderWay(self._changes).require_none_at(paths)
        databases.require_closed(change.plan.steps)
        self._changes.save_content(change)
        if not (paths or move):
            with self._db.transaction():
                also()
                return self.record(change)
        attempt = Attempt(
            secrets.token_hex(6),
            change,
            mounts.mount_points(paths),
            source_inodes(change.plan.steps),
            move=move,
        )
        transaction, branch = _transaction(attempt), _branch_transaction(attempt)
        self._journal.begin(attempt)
        try:
            if branch:
                branch.lock()
            transaction.run(self._blobs.saved)
            if branch:
                branch.advance()
                branch.finish()
            with self._db.transaction():
                also()
                change = self._record_attempt(attempt)
        except BaseException as error:
            if not self._journal.is_recorded(attempt.token):
                self._abandon(attempt, transaction, branch, explain(error))
            raise
        # The change is applied. If this fails, the next decision cleans up again.
        with suppress(*EXPECTED):
            self._clean_up(attempt, transaction)
        return change

    def recover(self) -> None:
        """Finish or roll back the changes that a process was applying when it died."""
        for attempt in self._journal.attempts():
            try:
                self._recover(attempt)
            except StoreError:
                raise
            except EXPECTED as error:
                if (cause := explain(error)) != attempt.postponed:
                    self._journal.postpone(attempt.token, cause)
                    self.report(_postponed_message(attempt.change, cause, attempt.recorded))

    def record(self, change: Change) -> Change:
        """Store an applied change in the history, and update the dependent records."""
        with self._db.transaction():
            change = self._changes.put(change)
            self._changes.note_rewrites(change)
            authorship.record(self._authorships, self._blobs, change)
            if change.plan.steps:
                ApplyLog(self._db).record(change.id)
            if permission := change.permission:
                self._agents.update(
                    change.agent_id, lambda agent: agent.with_permission(permission)
                )
            if change.kind == Kind.UNDO:
                self._update_covered(change)
            for number in change.covers if change.kind == Kind.SET else ():
                self._changes.put(_as_part_of(change, self._changes.get(number)))
        return change

    def _update_covered(self, change: Change) -> None:
        """Update the state of the changes that a set or an undo covers.

        A set's members share the set's state. The changes that an undo took back have the opposite
        state to the undo.
        """
        in_force = (change.state == "applied") == (change.kind == Kind.SET)
        state: State = "applied" if in_force else "undone"
        left = [] if in_force else whole_databases.left_by(change)
        for number in change.covers:
            self._set_state(self._changes.get(number), state, left)

    def _set_state(self, change: Change, state: State, left: list[str]) -> None:
        """Give a covered change this state, unless it touches a database that the undo `left`
        alone.
        """
        # Another undo may have given the change this state already.
        if change.state != state and not whole_databases.changes_any(change, left):
            self._update_covered(self._changes.put(with_state(change, state)))
        elif change.kind == Kind.SET:
            for number in change.covers:
                self._set_state(self._changes.get(number), state, left)

    def _record_attempt(self, attempt: Attempt) -> Change:
        with self._db.transaction():
            self._journal.mark_recorded(attempt.token)
            change = attempt.change if attempt.only_moves_branch else self.record(attempt.change)
            if move := attempt.move:
                self._tasks.update(move.task, lambda task: task.after(move, change.id))
            return change

    def _recover(self, attempt: Attempt) -> None:
        _check_mounted(attempt)
        transaction, change = _transaction(attempt), attempt.change
        if attempt.recorded:
            self._clean_up(attempt, transaction)
            return
        branch = _branch_transaction(attempt)
        if self._finish(change, transaction, branch):
            name = _describe(self._record_attempt(attempt))
            self.report(f"{name} was interrupted after it was written. It is now recorded.")
            self._clean_up(attempt, transaction)
        elif problems := _roll_back(transaction, branch):
            self.report(self._fail(attempt, "It was interrupted.", problems))
        else:
            self._journal.end(attempt.token)
            self.report(f"{_describe(change)} was interrupted. Nothing of it is written.")

    def _finish(
        self, change: Change, transaction: Transaction, branch: BranchTransaction | None
    ) -> bool:
        """Finish an interrupted change if all its files were written, or else return False."""
        # A branch moves only after the last file is written.
        if not (branch and branch.has_advanced()):
            if not (self._is_still_wanted(change) and transaction.is_complete()):
                return False
            if branch and not branch.advance_after_crash():
                return False
        if branch:
            branch.finish()
        return True

    def _is_still_wanted(self, change: Change) -> bool:
        """Return False if the change was decided or withdrawn while its recovery was postponed."""
        numbers = change.covers if change.kind == Kind.SET else filter(None, [change.id])
        return all(self._changes.entry(number).state == "pending" for number in numbers)

    def _abandon(
        self,
        attempt: Attempt,
        transaction: Transaction,
        branch: BranchTransaction | None,
        cause: str,
    ) -> None:
        """Roll back a change that met an error. Raise if any part of the change may still be on
        disk.
        """
        try:
            if branch and branch.has_advanced():  # From then on, it can only be finished.
                raise Refusal(cause)
            problems = _roll_back(transaction, branch)
            _check_mounted(attempt)
        except EXPECTED as error:
            self._journal.postpone(attempt.token, explain(error))
            raise UnfinishedCommit(_postponed_message(attempt.change, explain(error))) from None
        if problems:
            raise UnfinishedCommit(self._fail(attempt, cause, problems)) from None
        with suppress(StoreError):  # If this fails, the next decision finds nothing to roll back.
            self._journal.end(attempt.token)

    def _fail(self, attempt: Attempt, cause: str, problems: list[str]) -> str:
        reason = " ".join([cause, ROLLBACK_INCOMPLETE, *problems])
        with self._db.transaction():
            failed = self._changes.put(with_state(attempt.change, "failed", reason=reason))
            self._journal.end(attempt.token)
        return f"{_describe(failed)} failed. {reason}"

    def _clean_up(self, attempt: Attempt, transaction: Transaction) -> None:
        transaction.clean_up()
        _check_mounted(attempt)
        # If this write is lost, the clean-up only runs again.
        self._journal.end(attempt.token, durable=False)


def _transaction(attempt: Attempt) -> Transaction:
    return Transaction(attempt.token, attempt.change.plan.steps, attempt.inodes)


def _branch_transaction(attempt: Attempt) -> BranchTransaction | None:
    return BranchTransaction(attempt.token, attempt.move) if attempt.move else None


def _roll_back(transaction: Transaction, branch: BranchTransaction | None) -> list[str]:
    problems = transaction.roll_back()
    if branch:
        branch.release()
    return problems


def _check_mounted(attempt: Attempt) -> None:
    """Refuse to go on if a folder that the change writes to is gone or not mounted.

    On an unplugged disk, a half-written change would look like one that never began.
    """
    if folder := mounts.first_missing(attempt.change.root, attempt.mounts):
        raise Refusal(f"{folder} is gone, or not mounted.")


def _describe(change: Change) -> str:
    if change.kind == Kind.SET and not change.covers:
        return f"The landing of task {change.task}"
    return f"Change {change.id}" if change.id else f"A change ({change.kind})"


def _postponed_message(change: Change, cause: str, recorded: bool = False) -> str:
    state = "is applied, but left temporary files" if recorded else "was interrupted part-way"
    return f"{_describe(change)} {state}, which Writegate will repair as soon as it can. {cause}"


def _as_part_of(whole: Change, member: Change) -> Change:
    named = any(path in whole.note for path in member.paths)
    altered = whole.note and (named or member.edited or member.merged or whole.plan.rewrite)
    note = f"But perhaps only partly: its set, change {whole.id}, was not written as proposed."
    return replace(
        with_state(member, "applied"),
        part_of=whole.id,
        decided=whole.decided,
        decided_by=whole.decided_by,
        note=note if altered else "",
    )
