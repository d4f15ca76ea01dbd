"""Run the config's `check` command on pending changes, and store and look up the result."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from proxy.change.access import Access
from proxy.change.records import ChangeSummary
from proxy.queue.pending import bring_up_to_date
from proxy.queue.state import Gate
from proxy.run import hidden, project_root, task_access
from proxy.run.confinement import Confinement
from proxy.run.network.host_gate import NetworkListener
from proxy.run.trial import Trial, check_command, in_shell
from proxy.sandbox.backend import Controls, Launch
from proxy.store.checks import Check
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import KB

KEPT_OUTPUT = 256 * KB


class CheckRun:
    """One run of the check command on a set of changes, or on a held change.

    One thread calls `carry_out`, and any other thread may read the fields or call `stop`. When the
    run is over, either `check` or `problem` is set, unless the run was stopped.
    """

    def __init__(self, gate: Gate, members: Sequence[ChangeSummary]) -> None:
        self._gate, self.members, self.first = gate, members, members[0].id
        self.root = project_root.choose_root(gate, project_root.root_of_changes(gate, members))
        self.command = check_command(gate, self.root)
        self.started = time.time()
        self.output = b""  # Only the end is kept, which is where a failure is reported.
        self.is_over, self.problem = False, ""
        self.check: Check | None = None
        self._output_lock = threading.Lock()
        self._stopped = False
        self._kill: Callable[[], None] = lambda: None

    @classmethod
    def from_stored_result(cls, gate: Gate, members: Sequence[ChangeSummary]) -> "CheckRun | None":
        """Return a finished run with the stored result for these changes, if it is still valid."""
        if not (check := result_for(gate, members)):
            return None
        run = cls(gate, members)
        run.is_over, run.check, run.output = True, check, gate.checks.output(run.first)
        return run

    def carry_out(self) -> None:
        try:
            with suppress(_Stopped):
                self._check()
        except EXPECTED as error:
            self.problem = explain(error)
            self._say(self.problem)
        finally:
            self.is_over = True

    def stop(self) -> None:
        self._stopped = True
        self._kill()

    def _check(self) -> None:
        gate, ids = self._gate, [entry.id for entry in self.members]
        # Plan the changes again first, or the result would be outdated as soon as it was shown.
        if not (ids := [change.id for change, _ in bring_up_to_date(gate, ids)]):
            raise Refusal("None of these changes is waiting any more.")
        access = task_access.for_trial(gate, Access(), (), (entry.task for entry in self.members))
        confinement = Confinement.sandboxed(gate, self.root, access)
        listener = NetworkListener(self._on_asked, self._say)
        trial = Trial.of(replace(confinement, listener=listener, same_ports=False), ids)
        with trial.copied(self._say, self._raise_if_stopped) as workspace:
            ours, theirs = os.pipe()
            (reader := threading.Thread(target=self._read, args=[ours], daemon=True)).start()
            with open(theirs, "wb") as output:
                command = in_shell(self.command)
                launch = Launch(command, self.root, output=output, started=self._on_started)
                outcome = trial.run(workspace, launch, "the check")
            reader.join()
            for remark in outcome.remarks:
                self._say(remark)
            self._raise_if_stopped()
            if outcome.status and (files := hidden.secret_files_of(workspace)):
                self._say(f"Hidden: {hidden.few_of(files)}. Open one with `read` in the config.")
            seconds = time.time() - self.started
            check = Check(_subject(self.command, trial.revisions), outcome.status, seconds)
            gate.checks.put(min(ids), check, self.output)
            self.check, self.is_over = check, True  # Removing the workspace can take a while.

    def _on_asked(self, number: int, host: str) -> None:
        self._say(f"{host} waits for your answer in the queue, as #{number}.")

    def _on_started(self, controls: Controls) -> None:
        self._kill = controls.kill
        if self._stopped:
            self._kill()

    def _raise_if_stopped(self, *_: object) -> None:
        if self._stopped:
            raise _Stopped

    def _say(self, text: str) -> None:
        self._add_output(os.fsencode(f"writegate: {text}\n"))

    def _add_output(self, data: bytes) -> None:
        with self._output_lock:
            self.output = (self.output + data)[-KEPT_OUTPUT:]

    def _read(self, pipe: int) -> None:
        with open(pipe, "rb", 0) as source:
            while data := source.read(KEPT_OUTPUT):
                self._add_output(data)


class _Stopped(Exception):
    pass


def result_for(gate: Gate, members: Sequence[ChangeSummary]) -> Check | None:
    """Return the stored result for these changes, if they were checked just as they are now."""
    return _valid_check(gate, gate.checks.all(), members)


def results(gate: Gate, sets: Mapping[Hashable, Sequence[ChangeSummary]]) -> dict[Hashable, bool]:
    """Return whether each set passed, for the sets that were checked just as they are now."""
    checks = gate.checks.all()
    found = ((key, _valid_check(gate, checks, members)) for key, members in sets.items())
    return {key: check.passed for key, check in found if check}


def _valid_check(
    gate: Gate, checks: Mapping[int, Check], members: Sequence[ChangeSummary]
) -> Check | None:
    """Return the last check of exactly these changes, unless they or the command have changed."""
    if check := checks.get(members[0].id):
        with suppress(Refusal):
            command = check_command(gate, project_root.root_of_changes(gate, members))
            if check.subject == _subject(command, {e.id: e.revision for e in members}):
                return check
    return None


def _subject(command: str, revisions: Mapping[int, int]) -> str:
    """Return a digest of the command and the revisions that a check applies to."""
    return hashlib.sha256(ascii((command, sorted(revisions.items()))).encode()).hexdigest()
