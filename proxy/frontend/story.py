"""Gather a task's story: what it was asked, what it says, and what it did beside its changes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from proxy.change.hosts import HostTraffic
from proxy.change.records import ChangeSummary
from proxy.change.tasks import Status, Task
from proxy.frontend import commits, hosts, outside_review, tasks
from proxy.frontend.commits import TaskCommit
from proxy.frontend.outside_review import NotInReview
from proxy.queue.state import Gate
from proxy.run import check
from proxy.store.checks import Check
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import KB

_LAST_OUTPUT_SIZE, _LAST_OUTPUT_LINES = 4 * KB, 6
_ECHOED_PROMPT = re.compile(r"^You: .*(?:\n {5}.*)*", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class TaskStory:
    """What the person reads about a task before its diff. Its text has not been escaped."""

    task: Task
    status: Status
    failure: str = ""  # This sentence says why the task has failed.
    changes: Sequence[ChangeSummary] = ()  # These changes of its set wait for a decision.
    questions: Sequence[ChangeSummary] = ()  # The agent waits for an answer to each of these.
    last_output: str = ""  # This is empty if the agent has ended well, with closing words.
    commits: Sequence[TaskCommit] = ()
    commits_problem: str = ""
    check_command: str = ""  # This is empty if the config has none, or no change waits.
    check: Check | None = None  # This is the result for exactly the changes that wait.
    traffic: Sequence[HostTraffic] = ()
    unanswered: Sequence[str] = ()  # These hosts were refused, and the person has not answered.
    ports: Mapping[str, int] = field(default_factory=dict)
    outside: NotInReview

    @property
    def is_live(self) -> bool:
        return self.status in ("working", "asking")

    @property
    def is_being_checked(self) -> bool:
        return bool(self.is_live and self.task.last_run and self.task.last_run.is_checking)


class StoryReader:
    """Reads stories again and again. Git and the workspace are read only if they have changed."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._commits: dict[int, tuple[str, list[TaskCommit]]] = {}
        self._outside: dict[int, tuple[object, NotInReview]] = {}

    def read(self, number: int, waiting: Sequence[ChangeSummary]) -> TaskStory:
        """Return the task's story. `waiting` has the task's pending changes, oldest first."""
        gate, now = self._gate, tasks.status_of(self._gate, number)
        task, members = now.task, [entry for entry in waiting if entry.staged]
        questions = [entry for entry in waiting if not entry.staged]
        asked = {entry.host for entry in questions}
        root = task.roots[0] if task.roots else ""
        command = gate.config.current().for_project(root).check if members else ""
        has_said_all = task.closing_words and now.status in ("ready", "done")
        found, problem = self._commits_of(number)
        return TaskStory(
            task=task,
            status=now.status,
            failure=now.failure,
            changes=members,
            questions=questions,
            last_output="" if has_said_all else _last_output(gate, number),
            commits=found,
            commits_problem=problem,
            check_command=command or "",
            check=check.result_for(gate, members) if command else None,
            traffic=hosts.traffic(gate, number),
            unanswered=[host for host in hosts.unanswered(gate, number) if host not in asked],
            ports=hosts.ports_by_task(gate).get(number, {}) if now.connected else {},
            outside=self._outside_of(number, (now.connected, task.last_run, now.changes)),
        )

    def _commits_of(self, number: int) -> tuple[list[TaskCommit], str]:
        try:
            stamp = commits.stamp(self._gate, number)
            if number not in self._commits or self._commits[number][0] != stamp:
                self._commits[number] = stamp, commits.of_task(self._gate, number)
        except EXPECTED as error:
            return [], explain(error)
        return self._commits[number][1], ""

    def _outside_of(self, number: int, stamp: object) -> NotInReview:
        if number not in self._outside or self._outside[number][0] != stamp:
            found = outside_review.of_task(self._gate, number, even_if_running=False)
            self._outside[number] = stamp, found
        return self._outside[number][1]


def _last_output(gate: Gate, number: int) -> str:
    """Return the last lines of the latest run, without what the story says in other words."""
    output = tasks.output(gate, number, _LAST_OUTPUT_SIZE)
    lines = _ECHOED_PROMPT.split(output)[-1].strip("\n").split("\n")
    lines = [line for line in lines if not line.startswith(f"writegate: Task {number}")]
    return "\n".join(lines[-_LAST_OUTPUT_LINES:])
