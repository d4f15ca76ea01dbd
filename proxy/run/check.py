"""The config's `check` on a set, and how that is remembered."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress

from proxy.change.records import ChangeSummary
from proxy.queue.pending import up_to_date
from proxy.queue.state import Gate
from proxy.run import project_root
from proxy.run.confinement import Confinement
from proxy.run.trial import Trial, check_command, in_shell
from proxy.sandbox.backend import Launch
from proxy.store.checks import Check
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import KB

KEPT_OUTPUT = 256 * KB


class CheckRun:
    """One check of a set, or of a held change. One thread carries it out, and any other may look
    at it or `stop` it. Once it is over it has a `check`, or a `problem`, or it was stopped."""

    def __init__(self, gate: Gate, members: Sequence[ChangeSummary]) -> None:
        self._gate, self.members, self.first = gate, members, members[0].id
        self.root = project_root.chosen(gate, project_root.around(gate, members))
        self.command = check_command(gate, self.root)
        self.started = time.time()
        self.output = b""  # its end, which is where a failure is told
        self.is_over, self.problem = False, ""
        self.check: Check | None = None
        self._stopped = False
        self._kill: Callable[[], None] = lambda: None

    @classmethod
    def remembered(cls, gate: Gate, members: Sequence[ChangeSummary]) -> "CheckRun | None":
        if not (check := _standing(gate, gate.checks.all(), members)):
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
        # Or the result would be outdated at the next look.
        if not (ids := [change.id for change, _ in up_to_date(gate, ids)]):
            raise Refusal("None of these changes is waiting any more.")
        trial = Trial.of(Confinement.sandboxed(gate, self.root), ids)
        with trial.copied(self._say, self._go_on) as copy:
            ours, theirs = os.pipe()
            (reader := threading.Thread(target=self._read, args=[ours], daemon=True)).start()
            with open(theirs, "wb") as output:
                command = in_shell(self.command)
                launch = Launch(command, self.root, output=output, started=self._started)
                outcome = trial.confinement.run(copy, launch)
            reader.join()
            self._go_on()
            seconds = time.time() - self.started
            check = Check(_subject(self.command, trial.revisions), outcome.status, seconds)
            gate.checks.put(min(ids), check, self.output)
            self.check, self.is_over = check, True  # removing the copy can take a while

    def _started(self, kill: Callable[[], None]) -> None:
        self._kill = kill
        if self._stopped:
            kill()

    def _go_on(self, *_: object) -> None:
        if self._stopped:
            raise _Stopped

    def _say(self, text: str) -> None:
        self.output += os.fsencode(f"writegate: {text}\n")

    def _read(self, pipe: int) -> None:
        with open(pipe, "rb", 0) as source:
            while data := source.read(KEPT_OUTPUT):
                self.output = (self.output + data)[-KEPT_OUTPUT:]


class _Stopped(Exception):
    pass


def results(gate: Gate, sets: Mapping[Hashable, Sequence[ChangeSummary]]) -> dict[Hashable, bool]:
    """Return whether each set passed, for the sets that were checked just as they are now."""
    checks = gate.checks.all()
    found = ((key, _standing(gate, checks, members)) for key, members in sets.items())
    return {key: check.passed for key, check in found if check}


def _standing(
    gate: Gate, checks: Mapping[int, Check], members: Sequence[ChangeSummary]
) -> Check | None:
    """The last check of exactly these changes, unless they or the command have changed since."""
    if check := checks.get(members[0].id):
        with suppress(Refusal):
            command = check_command(gate, project_root.around(gate, members))
            if check.subject == _subject(command, {e.id: e.revision for e in members}):
                return check
    return None


def _subject(command: str, revisions: Mapping[int, int]) -> str:
    return hashlib.sha256(ascii((command, sorted(revisions.items()))).encode()).hexdigest()
