"""Start, stop, resume and dismiss tasks from the console."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from textual.screen import Screen

from console.look import keys
from console.tasks.agent_screen import open_agent
from console.tasks.start_dialog import StartDialog, TaskRequest
from console.tasks.story_layout import resumes_once_allowed
from console.text.escape import visible
from console.widgets.bars import working
from console.widgets.dialogs import Confirm, show_problem
from console.widgets.text_prompt import TextPrompt
from proxy.frontend import tasks
from proxy.frontend.story import TaskStory
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import count

_HOSTS_AT_A_GLANCE = 4  # More hosts than this may not all be on the screen, so the key asks first.


class TaskActions:
    """Each action runs in a worker, since it starts or ends a process."""

    def __init__(
        self,
        gate: Gate,
        screen: Screen[Any],
        report: Callable[[str], object],
        started: Callable[[int], object],
    ) -> None:
        """`report` is called with a summary of each action, and `started` with a new task's id."""
        self._gate, self._screen, self._report, self._started = gate, screen, report, started
        self._draft = TaskRequest()
        self._replies: dict[str, str] = {}

    async def ask_to_start(self, projects: Sequence[str], problem: str = "") -> None:
        """Open the dialog. The first of `projects` is offered, and the others can be chosen."""
        draft = self._draft
        project = draft.project if draft.prompt else next(iter(projects), "")
        agents = tasks.installed_agents(self._gate, project)
        default = agents[0] if len(agents) == 1 else tasks.default_agent(self._gate)
        if default and default not in agents:
            agents.append(default)  # Starting it then says what is wrong with it.
        draft = TaskRequest(draft.prompt, draft.agent or default, project)

        def answered(answer: tuple[TaskRequest, bool] | None) -> None:
            if not answer:
                return
            request, starts = answer
            # The dialog can be opened for the next task before this one has started.
            self._draft = TaskRequest(agent=request.agent) if starts else request
            if starts:
                self._screen.run_worker(self._start(request, projects), group="tasks")

        await self._screen.app.push_screen(StartDialog(draft, agents, projects, problem), answered)

    def stop(self, task: int) -> None:
        self._attempt(partial(self._stop, task))

    def allow_refused(self, story: TaskStory, then: Callable[[], object]) -> None:
        """Allow exactly the hosts that the story lists, and resume the agent if it has ended."""
        self._attempt(partial(self._allow_refused, story), then)

    def open_agent(self, task: int) -> None:
        self._attempt(partial(open_agent, self._screen.app, self._gate, task))

    async def ask_to_dismiss(self, task: int, title: str) -> None:
        def answered(is_sure: bool | None) -> None:
            if is_sure:
                self._attempt(partial(self._dismiss, task))

        terms = [
            (visible(title), "text"),
            (f"It leaves the list. `writegate show --task {task}` still has its story.", "muted"),
        ]
        question = Confirm(f"Dismiss task {task}?", terms, "dismiss")
        await self._screen.app.push_screen(question, answered)

    async def ask_to_reply(self, task: int, agent: str, text: str = "") -> None:
        """Ask for another prompt, for a task that has no change to comment on."""

        async def resume(typed: str) -> None:
            try:
                await asyncio.to_thread(tasks.resume, self._gate, task, typed)
                self._report(f"✓ Resumed task {task}")
            except EXPECTED as error:
                show_problem(self._screen.app, error)
                await self.ask_to_reply(task, agent, typed)  # The text must not be lost.

        title, hint = f"Reply to {visible(agent)}, task {task}", "What should it do now?"
        prompt = TextPrompt(title, hint, "send", text, drafts=self._replies)
        await prompt.ask(self._screen.app, lambda typed: self._screen.run_worker(resume(typed)))

    async def _start(self, request: TaskRequest, projects: Sequence[str]) -> None:
        arguments = request.prompt.strip(), request.agent or None, request.project
        try:
            with working(self._screen.app, "Starting the task"):
                task = await asyncio.to_thread(tasks.start, self._gate, *arguments)
        except EXPECTED as error:
            self._draft = request
            await self.ask_to_start(projects, explain(error))
            return
        self._started(task)
        self._report(f"✓ Started task {task}")

    async def _stop(self, task: int) -> str:
        with working(self._screen.app, f"Stopping task {task}"):
            if await asyncio.to_thread(tasks.stop, self._gate, task):
                return f"✓ Stopped task {task}. Its work is kept"
        if tasks.status_of(self._gate, task).connected:
            raise Refusal(f"Writegate did not start task {task}'s agent. End it where it runs.")
        raise Refusal(f"Task {task} has ended already.")

    async def _dismiss(self, task: int) -> str:
        if not await asyncio.to_thread(tasks.dismiss, self._gate, task):
            raise Refusal(f"Task {task} is not over yet. {keys.named('stop_task')} stops it.")
        return f"✓ Dismissed task {task}"

    async def _allow_refused(self, story: TaskStory) -> str:
        task, hosts = story.task.id, story.unanswered
        names = visible(hosts[0]) if len(hosts) == 1 else count(len(hosts), "host")
        if len(hosts) > _HOSTS_AT_A_GLANCE:
            listed = [(visible(host), "text") for host in hosts]
            question = Confirm(f"Allow {names} for task {task}?", listed, "allow")
            if not await self._screen.app.push_screen_wait(question):
                return ""
        resumes = resumes_once_allowed(story)
        await asyncio.to_thread(tasks.allow_hosts, self._gate, task, hosts, and_resume=resumes)
        return f"✓ Allowed {names}" + (f", and resumed task {task}" if resumes else "")

    def _attempt(
        self, action: Callable[[], Awaitable[str]], then: Callable[[], object] = lambda: None
    ) -> None:
        async def attempt() -> None:
            try:
                self._report(await action())
            except EXPECTED as error:
                show_problem(self._screen.app, error)
            then()

        self._screen.run_worker(attempt(), group="tasks")
