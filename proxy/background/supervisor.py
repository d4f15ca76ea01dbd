"""Carry out one run of a background task: the agent, then the check, and then the notification."""

import os
import time
from contextlib import ExitStack, nullcontext
from dataclasses import replace

from proxy.background import choice, send_back, streams
from proxy.background.output import OutputLog
from proxy.background.transcript import Transcript
from proxy.change.tasks import Task
from proxy.gate import notify
from proxy.queue import dependencies, task_branch, task_status
from proxy.queue.state import Gate
from proxy.review import outbox
from proxy.run import last_run, project_root, summary, task_access
from proxy.run.check import CheckRun
from proxy.run.confinement import Confinement
from proxy.run.finish import RunResult
from proxy.run.network.host_gate import NetworkListener
from proxy.run.run import BackgroundRun, Run
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.workspace.workspace import Progress

_LONGEST_SHOWN_PROMPT = 2000


class Supervisor:
    """The process that `launch` started for a task. It ends when the run does."""

    def __init__(self, gate: Gate, number: int) -> None:
        self._gate, self._number, self._task = gate, number, gate.tasks.get(number)
        run = self._task.last_run
        if not (run and run.prompt and gate.presence.is_lock(run.lock, 0)):
            raise Refusal("Only `writegate start` itself can give --supervise.")
        os.dup(0)  # This keeps the run's lock when the standard input is replaced.
        self._run = run
        self._log = OutputLog(gate.runs.of_task(number))
        self._given_comments: set[int] = set()  # These are the ids of those in the prompt.

    def carry_out(self) -> None:
        problem = ""
        try:
            result, problem = self._run_agent()
            goes_on = send_back.is_due(self._gate, self._number)
            if result.waiting and not (result.status or problem or goes_on):
                self._check()
        except EXPECTED as error:
            self._say(problem := explain(error))
        except Exception as error:
            self._say(problem := f"Writegate has failed: {error!r}")
            raise
        finally:
            last_run.update(self._gate, self._number, problem=problem, ended=time.time())
            if (delivery := send_back.after_run(self._gate, self._number)) and delivery.cause:
                self._say(f"Your comments were not sent. {delivery.cause}")
            notify.task_ended(self._gate, task_status.of_task(self._gate, self._number), self._say)

    def _run_agent(self) -> tuple[RunResult, str]:
        """Return the run's result, and the failure that the agent reported, if any."""
        gate, task, prompt = self._gate, self._task, self._run.prompt
        agent = choice.of_task(gate.config.current(), task) if self._run.resumes else self._first()
        call = agent.resuming(task, prompt) if self._run.resumes else agent.starting(prompt)
        mode = agent.spec.headless if agent.spec else None
        os.environ.update(mode.variables if mode else {})
        confinement = Confinement.sandboxed(gate, task.roots[0], task_access.remembered(task))
        listener = NetworkListener(self._on_asked, self._say)
        confinement = replace(confinement, listener=listener, same_ports=False)

        def on_begun(conversation: str) -> None:
            self._note_begun(conversation or call.conversation)

        transcript = Transcript(mode, task.roots[0], self._log.add, on_begun)

        def on_launch() -> None:
            self._log.open()
            if not call.input:  # An agent of a table has its prompt on its command line.
                self._note_begun("")

        readers = ExitStack()

        def read_failure() -> str:
            readers.close()  # This waits for the agent's last line.
            return transcript.failure

        background = BackgroundRun(task.id, task.agent, on_launch, read_failure)
        resumed = task.id if self._run.resumes else None
        run = Run(confinement, call.command, resumed, self._say, _no_bar, background)
        self._show_prompt()
        streams.set_input(call.input, gate.home)
        with readers:
            readers.enter_context(streams.reading(1, transcript.take_output))
            readers.enter_context(streams.reading(2, transcript.take_error))
            result = run.carry_out()
        transcript.end_message()
        words = transcript.closing_words
        gate.tasks.update(task.id, lambda now: replace(now, closing_words=words))
        for line in (summary.totals(result), *summary.notes(result)):
            self._say(line)
        if (result.status or transcript.failure) and not transcript.has_called_tool:
            self._put_comments_back()
        return result, transcript.failure

    def _first(self) -> choice.BackgroundAgent:
        """Return a new task's agent, and put the task on the branch whose files it will get."""
        task = self._task
        branch = task_branch.current_branch(task.roots[0])
        if branch != task.branch:
            self._gate.tasks.update(task.id, lambda now: replace(now, branch=branch))
        return choice.named(self._gate.config.current(), task.agent)

    def _check(self) -> None:
        gate, number = self._gate, self._number
        members = dependencies.staged_in(gate, number)
        if not members or last_run.is_stop_requested(gate, number):
            return
        if not gate.config.current().for_project(project_root.root_of_changes(gate, members)).check:
            return
        last_run.update(gate, number, is_checking=True)
        try:
            check = CheckRun(gate, members)
            self._say(f"Checking: {check.command}")
            with last_run.on_stop_request(gate, number, check.stop):
                check.carry_out()
        except EXPECTED as error:  # The agent's work is ready all the same.
            self._say(f"The check did not run. {explain(error)}")
        else:
            self._say(_outcome_of(check))
        finally:
            last_run.update(gate, number, is_checking=False)

    def _note_begun(self, conversation: str) -> None:
        def change(task: Task) -> Task:
            run = task.last_run and replace(task.last_run, has_prompt=True)
            return replace(task, resume_id=conversation or task.resume_id, last_run=run)

        with self._gate.db.transaction():
            self._gate.tasks.update(self._number, change)
            self._given_comments |= outbox.mark_received(self._gate, self._number, self._run.prompt)

    def _put_comments_back(self) -> None:
        """Keep the prompt's comments for another try, unless the agent has changed a file.

        An agent that is not logged in takes its prompt, and only then fails.
        """
        gate, number, started = self._gate, self._number, self._run.started
        has_worked = any(e.staged and e.created > started for e in gate.changes.of_task(number))
        if self._given_comments and not has_worked:
            outbox.put_back(gate, number, self._given_comments)
            retry = f"`writegate request-changes --task {number}` tries again."
            self._say(f"The agent ended before it acted on your comments. {retry}")

    def _show_prompt(self) -> None:
        prompt = self._run.prompt.strip()
        shown = prompt[:_LONGEST_SHOWN_PROMPT] + ("…" if prompt[_LONGEST_SHOWN_PROMPT:] else "")
        gap = "\n" if self._run.resumes else ""
        self._log.add(gap + "You: " + shown.replace("\n", "\n     "))

    def _on_asked(self, number: int, host: str) -> None:
        self._say(f"{host} waits for your answer: `writegate approve {number}`, or the console.")

    def _say(self, text: str) -> None:
        self._log.add(f"writegate: {text}")


def _no_bar(_work: str) -> nullcontext[Progress]:
    return nullcontext(lambda _so_far, _total: None)


def _outcome_of(run: CheckRun) -> str:
    if run.check:
        status = run.check.status
        return f"The check failed with exit status {status}." if status else "The check passed."
    return f"The check did not run. {run.problem}" if run.problem else "The check was stopped."
