"""Allow a host for a running task, and take back an answer, from the Roots panel."""

import asyncio
from collections.abc import Callable
from typing import Any

from textual.app import App

from console.text import describe
from console.text.escape import visible
from console.widgets.dialogs import Confirm, Prompt, show_problem
from proxy.change.hosts import HostAnswer
from proxy.change.records import Agent
from proxy.gate import host_answers
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED

Report = Callable[[str], object]


async def ask_for_host(app: App[Any], gate: Gate, agent: Agent, report: Report) -> None:
    """Ask which host or local port to open for the agent's task, and open it."""

    async def allow(text: str) -> None:
        try:
            answer = await asyncio.to_thread(host_answers.allow, gate, text, task=task)
            report(f"✓ Allowed {answer.pattern} {describe.answer_scope(answer)}")
        except EXPECTED as error:
            show_problem(app, error)

    def start(text: str) -> None:
        if text:
            app.run_worker(allow(f"localhost:{text}" if text.isdigit() else text))

    if not (task := agent.task or agent.tried_task):
        show_problem(app, "It has no task of its own. Use `writegate hosts --allow` instead.")
        return
    title = f"Open a host or a port of yours to {visible(agent.name)}, task {task}"
    await Prompt(title, "localhost:5432, or *.example.com", "allow").ask(app, start)


async def confirm_and_forget(app: App[Any], gate: Gate, answer: HostAnswer, report: Report) -> None:
    verb = "allowed" if answer.allowed else "refused"
    terms = [
        (f"{answer.pattern} will no longer be {verb} {describe.answer_scope(answer)}.", "text"),
        ("Connections that are already open go on.", "muted"),
    ]
    if await app.push_screen_wait(Confirm("Forget this answer?", terms, "forget")):
        try:
            await asyncio.to_thread(host_answers.forget, gate, [answer])
            report(f"✓ Forgot the answer about {answer.pattern}")
        except EXPECTED as error:
            show_problem(app, error)
