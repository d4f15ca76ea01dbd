"""Answer the proxy's requests for one command: allow, refuse, or hold while the person is asked."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from proxy.change.hosts import HostAnswer, HostPattern, HostTraffic, RefusalCause
from proxy.gate import host_answers
from proxy.network.destination import Destination
from proxy.network.private import PrivateNetwork, check_local_port
from proxy.network.traffic import MAX_REFUSED
from proxy.queue.state import Gate
from proxy.run.network.requester import Requester
from proxy.run.network.rules import HostRules, HostVerdict
from proxy.run.network.tally import TrafficTally
from proxy.util.errors import EXPECTED, Refusal

MOST_QUESTIONS = 20  # This many of one command's questions can wait at a time.
_POLL_SECONDS, _POLL_SECONDS_WHILE_ASKING, _TALLY_SECONDS = 0.4, 0.05, 1
# However short `hold` is, a request waits this long for its question to be given a number.
_QUEUEING_SECONDS = 5
_TOO_MANY = HostVerdict(
    RefusalCause.OTHER, f"Writegate: {MOST_QUESTIONS} other hosts already wait for the person."
)


@dataclass(frozen=True)
class NetworkListener:
    """Functions that tell the person at once what happens. They are called in another thread."""

    asked: Callable[[int, str], object] = lambda _number, _host: None
    """Receives the id of a new question, and its host."""
    say: Callable[[str], object] = lambda _text: None
    """Receives a message that needs no answer."""


@dataclass
class _OpenQuestion:
    destination: Destination
    number: int = 0  # The number is 0 until the question is in the queue.


class HostGate:
    """Joins one command's private network to the queue.

    Each connection has a thread of its own, so those threads only read the rules and wait. One
    other thread does all the work with the store.
    """

    def __init__(
        self,
        gate: Gate,
        requester: Requester,
        make_rules: Callable[[list[HostAnswer]], HostRules],
        listener: NetworkListener,
        *,
        same_ports: bool,
    ) -> None:
        """`make_rules` returns the rules in force, given the remembered answers."""
        self._gate, self._requester, self._listener = gate, requester, listener
        self._make_rules = make_rules
        self._tally, self._tallied_at = TrafficTally(gate, requester.task), 0.0
        self._changed, self._wake = threading.Condition(), threading.Event()
        self._questions: dict[HostPattern, _OpenQuestion] = {}
        self._causes: dict[HostPattern, RefusalCause] = {}
        self._taskless_answers: list[HostAnswer] = []
        self._local_ports, self._ports = set[int](), dict[int, int]()
        self._read_at: object = None
        self._has_ended = False
        self.network = PrivateNetwork(self.judge, same_ports=same_ports)
        self._read_rules()

    @property
    def traffic(self) -> list[HostTraffic]:
        """Return this command's totals, which are complete once `serving` has ended."""
        return self._tally.totals

    @property
    def unanswered(self) -> list[str]:
        """Return the hosts whose questions have no answer."""
        return [str(pattern) for pattern, _ in self._open_questions()]

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Ask and listen for answers during the block, and withdraw what is unanswered after it."""
        thread = threading.Thread(target=self._serve, daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()
            self._wake.set()
            thread.join()
            with suppress(*EXPECTED):  # A later command withdraws the questions.
                self._finish()
            self._requester.close()

    def judge(self, destination: Destination) -> str | None:
        """Return None to allow a request, or the reason for refusing it. This may wait."""
        verdict = self._rules.judge(destination)
        if verdict is None:
            verdict = self._await_answer(destination)
        if verdict.cause is None:
            return None
        with self._changed:
            # A command can make up any number of names that are refused with no question.
            is_asked = verdict.cause in (RefusalCause.UNANSWERED, RefusalCause.PERSON)
            if is_asked or len(self._causes) < MAX_REFUSED:
                self._causes[HostPattern.of(destination)] = verdict.cause
        return verdict.reason

    def _await_answer(self, destination: Destination) -> HostVerdict:
        pattern, started, number = HostPattern.of(destination), time.monotonic(), 0
        if pattern.is_local and (cause := _why_not_bridged(pattern.port)):
            return HostVerdict(RefusalCause.OTHER, cause)
        with self._changed:
            while (verdict := self._rules.judge(destination)) is None:
                if pattern not in self._questions:
                    if len(self._questions) >= MOST_QUESTIONS:
                        return _TOO_MANY
                    self._questions[pattern] = _OpenQuestion(destination)
                    self._wake.set()
                number = self._questions[pattern].number
                hold = self._hold if number else max(self._hold, _QUEUEING_SECONDS)
                left = started + hold - time.monotonic()
                if left <= 0 or self._has_ended:
                    return _unanswered(number)
                self._changed.wait(left)
        return verdict

    def _serve(self) -> None:
        while not self._has_ended:
            self._wake.wait(_POLL_SECONDS_WHILE_ASKING if self._questions else _POLL_SECONDS)
            self._wake.clear()
            for step in (self._read_rules, self._tend_questions, self._report):
                with suppress(*EXPECTED):  # While the store fails, nothing new is allowed.
                    step()

    def _read_rules(self) -> None:
        gate, requester = self._gate, self._requester
        config = gate.config.current()
        if (now := (gate.db.version(), config)) == self._read_at:
            return
        decided = self._decided_questions()
        stored = gate.hosts.answers_for(requester.task, requester.root)
        rules = self._make_rules([*self._taskless_answers, *stored])
        self._open_local_ports(rules.local_ports())
        with self._changed:
            self._rules, self._hold, self._read_at = rules, config.hold, now
            for pattern in decided:
                del self._questions[pattern]
            self._changed.notify_all()

    def _decided_questions(self) -> list[HostPattern]:
        decided = []
        for pattern, question in self._open_questions():
            if not question.number:
                continue
            entry = self._gate.changes.entry(question.number)
            if entry.state != "pending":
                decided.append(pattern)
            if entry.state in ("applied", "rejected") and not entry.task:
                allowed = entry.state == "applied"
                answer = HostAnswer(pattern=str(pattern), allowed=allowed, reason=entry.reason)
                self._taskless_answers.append(answer)
        return decided

    def _open_questions(self) -> list[tuple[HostPattern, _OpenQuestion]]:
        with self._changed:
            return list(self._questions.items())

    def _tend_questions(self) -> None:
        """Queue the new questions, and withdraw those that were answered in another way."""
        for pattern, question in self._open_questions():
            if self._rules.judge(question.destination) is not None:
                if question.number:
                    reason = "Another answer, or the config, now covers its host."
                    host_answers.withdraw_questions(self._gate, [question.number], reason)
                with self._changed:
                    del self._questions[pattern]
            elif not (question.number or self._has_ended):
                question.number = self._requester.ask(question.destination)
                self._listener.asked(question.number, str(pattern))
                with self._changed:
                    self._changed.notify_all()

    def _open_local_ports(self, wanted: set[int]) -> None:
        for port in self._local_ports - wanted:
            self.network.close_local_port(port)
        for port in wanted - self._local_ports:
            try:
                self.network.open_local_port(port)
            except Refusal as refusal:
                self._listener.say(str(refusal))
        self._local_ports = wanted

    def _report(self) -> None:
        if (ports := self.network.ports()) != self._ports:
            self._requester.publish_ports(ports)
            for inside, outside in sorted(ports.items() - self._ports.items()):
                if inside != outside:
                    self._listener.say(f"Its port {inside} is your localhost:{outside}.")
            self._ports = ports
        if time.monotonic() - self._tallied_at >= _TALLY_SECONDS:
            self._tallied_at = time.monotonic()
            self._update_tally()

    def _update_tally(self, *, is_final: bool = False) -> None:
        with self._changed:
            causes = dict(self._causes)
        self._tally.update(self.network.traffic(), causes, is_final=is_final)

    def _finish(self) -> None:
        self._read_rules()
        unanswered = self._open_questions()
        with self._changed:
            self._causes |= {pattern: RefusalCause.UNANSWERED for pattern, _ in unanswered}
        self._update_tally(is_final=True)
        if numbers := [question.number for _, question in unanswered if question.number]:
            host_answers.withdraw_questions(self._gate, numbers, host_answers.COMMAND_ENDED)


def _unanswered(number: int) -> HostVerdict:
    if not number:
        return HostVerdict(RefusalCause.UNANSWERED, "Writegate could not ask the person.")
    return HostVerdict(
        RefusalCause.UNANSWERED,
        f"Writegate has asked the person about this host (question {number}), and has no answer "
        "yet. Try again once they have approved it.",
    )


def _why_not_bridged(port: int) -> str:
    try:
        check_local_port(port)
    except Refusal as refusal:
        return str(refusal)
    return ""
