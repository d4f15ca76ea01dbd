"""Find the conversation that an agent had on the person's terminal, and the command that opens it.

Such an agent prints no id. But a task's home holds only what the task's own commands wrote, so the
id is taken from there, and is never that of another task or of a session outside Writegate.
"""

from contextlib import suppress
from dataclasses import replace

from proxy.agents.commands import launcher_of
from proxy.agents.headless import CONVERSATION_ID, with_conversation
from proxy.agents.registry import AGENTS, folders_of
from proxy.agents.spec import AgentSpec
from proxy.change.tasks import Task
from proxy.queue.state import Gate
from proxy.sandbox.home.task_home import TaskHome
from proxy.sandbox.logins.files import matching_files
from proxy.util.errors import EXPECTED, Refusal


def agent_of(task: Task) -> AgentSpec | None:
    return AGENTS.get(task.access.agent) if task.access else None


def remember(gate: Gate, number: int, home: str, folder: str = "") -> None:
    """Store the id of the conversation that the task's last run ended in, if it had one.

    `home` is the task's home, in which nothing may be running. The run started in `folder`.
    """
    with suppress(*EXPECTED):  # The run's outcome matters more.
        task = gate.tasks.get(number)
        run, agent = task.last_run, agent_of(task)
        if run and agent and not run.prompt and (found := _find(agent, home, run.started)):
            gate.tasks.update(
                number, lambda now: replace(now, resume_id=found, folder=folder or now.folder)
            )


def command_to_reopen(task: Task) -> list[str]:
    """Return the command that opens the task's conversation, or else the task's first command."""
    if agent := agent_of(task):
        launcher = launcher_of(task.command, agent)
        if task.resume_id:
            return [*launcher, *with_conversation(agent.headless.reopen[1:], task.resume_id)]
        if task.prompt:  # Its first command was headless, and began no conversation.
            return [*launcher]
    if not task.command:
        raise Refusal(
            f"The command of task {task.id} is not known. "
            f"Give one: writegate run --resume {task.id} -- COMMAND"
        )
    return [*task.command]


def _find(agent: AgentSpec, folder: str, since: float) -> str:
    home, own = TaskHome(folder), folders_of(agent)[0]
    pattern = agent.headless.saved_in or own.conversations
    written = {
        path: status.st_mtime
        for path in matching_files(home.files, own.path, [pattern])
        if (status := home.status(path)) and status.st_mtime >= since
    }
    for path in sorted(written, key=written.__getitem__, reverse=True):
        with suppress(*EXPECTED):
            found = agent.saved_conversation(path, home.files.open, since)
            if CONVERSATION_ID.fullmatch(found):
                return found
    return ""
