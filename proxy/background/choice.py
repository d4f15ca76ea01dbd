"""Choose the agent for a background task, and build the command line for one of its runs."""

import os
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from proxy.agents.commands import agent_named, agent_of_command, launcher_of
from proxy.agents.headless import CONVERSATION, with_conversation
from proxy.agents.registry import AGENTS
from proxy.agents.spec import AgentSpec
from proxy.change.access import Access
from proxy.change.tasks import Task
from proxy.config.schema import PROMPT, AgentTable, Config
from proxy.util.errors import Refusal


class AgentNotChosen(Refusal):
    """Several agents could do the task, so the person has to choose one of `names`."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(
            f"Choose an agent with --agent, or set default_agent in the config: {', '.join(names)}."
        )
        self.names = names


class Invocation(NamedTuple):
    """How the agent is started for one run."""

    command: list[str]
    input: str = ""
    conversation: str = ""  # This is the conversation's id, if the command line gives it.


@dataclass(frozen=True)
class BackgroundAgent:
    """A known agent, an `[agent.NAME]` table, or a known agent with a table that adds to it."""

    name: str  # This is the task's agent: the table's name, or a known agent's program.
    spec: AgentSpec | None
    table: AgentTable
    table_name: str
    launcher: tuple[str, ...] = ()  # These words start a known agent, as `npx PACKAGE` does.

    @property
    def access(self) -> Access:
        return Access(agent=self.spec.name if self.spec else "", agent_table=self.table_name)

    @property
    def program(self) -> str:
        return os.path.expanduser((self.table.start or self.launcher or [self.name])[0])

    @property
    def can_resume(self) -> bool:
        return bool(self.table.resume or not self.table.start)

    def is_installed(self, folder: str) -> bool:
        """Return True if the program is found by a command that starts in `folder`."""
        program = self.program
        return bool(shutil.which(os.path.join(folder, program) if os.sep in program else program))

    def starting(self, prompt: str) -> Invocation:
        if self.table.start:
            return Invocation(_with_prompt(self.table.start, prompt))
        assert self.spec
        start = self.spec.headless.start
        chosen = str(uuid.uuid4()) if any(CONVERSATION in word for word in start) else ""
        return Invocation(with_conversation(start, chosen), prompt, chosen)

    def resuming(self, task: Task, prompt: str) -> Invocation:
        """Go on with the task's conversation. If none was begun, begin it with both prompts."""
        if self.table.start:
            return Invocation(_with_prompt(self.table.resume, prompt))
        assert self.spec
        if not task.resume_id:
            return self.starting("\n\n".join(dict.fromkeys(filter(None, (task.prompt, prompt)))))
        command = with_conversation(self.spec.headless.resume, task.resume_id)
        return Invocation([*(self.launcher or command[:1]), *command[1:]], prompt, task.resume_id)


def choose(config: Config, name: str | None, folder: str) -> BackgroundAgent:
    """Return the named agent, else the config's default, else the only one that is installed."""
    if name is None and not (name := config.default_agent):
        if not (names := installed(config, folder)):
            raise Refusal(
                f"No agent is installed. Install one of {', '.join(AGENTS)}, or describe yours in "
                "an [agent.NAME] table of the config."
            )
        if len(names) > 1:
            raise AgentNotChosen(names)
        name = names[0]
    return require_installed(named(config, name), folder)


def require_installed(agent: BackgroundAgent, folder: str) -> BackgroundAgent:
    if agent.is_installed(folder):
        return agent
    advice = f" To install it: npm install -g {agent.spec.package}" if agent.spec else ""
    raise Refusal(f"{agent.name} is not installed: there is no program {agent.program}.{advice}")


def installed(config: Config, folder: str) -> list[str]:
    """Return the names of the agents that can be started in `folder`."""
    own = (name for name, table in config.agent.items() if table.start)
    agents = (named(config, name) for name in (*own, *AGENTS))
    return [*dict.fromkeys(agent.name for agent in agents if agent.is_installed(folder))]


def named(config: Config, name: str) -> BackgroundAgent:
    if (table := config.agent.get(name)) and table.start:
        return BackgroundAgent(name, agent_of_command(table.start), table, name)
    try:
        spec = agent_named(name)
    except Refusal:
        if table:
            raise Refusal(f"The config's [agent.{name}] needs a `start` command.") from None
        names = ", ".join(dict.fromkeys([*AGENTS, *config.agent]))
        raise Refusal(
            f"There is no agent {name!r}. Choose one of {names}, or describe it in an "
            "[agent.NAME] table of the config."
        ) from None
    program = spec.client().program
    for key in (spec.name, program):
        if table := config.agent.get(key):
            return named(config, key) if table.start else BackgroundAgent(program, spec, table, key)
    return BackgroundAgent(program, spec, AgentTable(), "")


def of_task(config: Config, task: Task) -> BackgroundAgent:
    """Return the agent with which the task can be resumed in the background, or refuse."""
    access = task.access or Access()
    if not (name := access.agent_table or access.agent):
        raise Refusal(f"Task {task.id} ran {task.agent}, which is no agent that takes a prompt.")
    agent = named(config, name if name in config.agent else access.agent or name)
    if not agent.can_resume:
        raise Refusal(f"The config's [agent.{agent.name}] has no `resume` command.")
    if not (agent.table.start or task.resume_id or task.prompt):
        raise Refusal(f"The id of task {task.id}'s conversation is not known.")
    return replace(agent, launcher=launcher_of(task.command, agent.spec)) if agent.spec else agent


def _with_prompt(template: Sequence[str], prompt: str) -> list[str]:
    """Return the command with the prompt in its place.

    Where no option and no `--` comes just before it, a prompt that starts with a dash would be
    read as an option. A space in front prevents that.
    """
    command = [os.path.expanduser(template[0])]
    for word in template[1:]:
        if word == PROMPT:
            is_ambiguous = prompt.startswith("-") and not command[-1].startswith("-")
            word = f" {prompt}" if is_ambiguous else prompt
        command.append(word)
    return command
