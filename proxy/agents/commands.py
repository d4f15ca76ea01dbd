"""Tell from a command line which known agent it starts."""

import os
import re
from collections.abc import Sequence

from proxy.agents.registry import AGENTS
from proxy.agents.spec import AgentSpec
from proxy.util.errors import Refusal

# Each of these starts the program of the npm package that is named next.
_PACKAGE_RUNNERS = (
    *(("npx",), ("pnpx",), ("bunx",)),
    *(("npm", "exec"), ("npm", "x"), ("pnpm", "dlx"), ("yarn", "dlx"), ("bun", "x")),
)
_OPTIONS_WITH_VALUE = ("--registry", "--cache", "--prefix", "-w", "--workspace")


def agent_of_command(command: Sequence[str]) -> AgentSpec | None:
    """Return the agent that the command starts, directly, after `env` or through `npx`."""
    words = list(command)
    if words and _program(words[0]) == "env":
        words.pop(0)
        while words and "=" in words[0]:
            words.pop(0)
    if not words:
        return None
    words[0] = _program(words[0])
    for runner in _PACKAGE_RUNNERS:
        if tuple(words[: len(runner)]) == runner:
            return _agent_of_package(words[len(runner) :])
    return next((one for one in AGENTS.values() if one.client().program == words[0]), None)


def launcher_of(command: Sequence[str], agent: AgentSpec) -> tuple[str, ...]:
    """Return the words with which `command` starts the agent, or else the agent's program."""
    program = agent.client().program
    for end in range(1, len(command) + 1):
        if agent_of_command(command[:end]) is agent:
            # After `npx --package NAME`, the program is named too.
            is_named_next = end > 2 and tuple(command[end : end + 1]) == (program,)
            return tuple(command[: end + 1 if is_named_next else end])
    return (program,)


def agent_named(name: str) -> AgentSpec:
    """Return the agent with this name or this program, such as `claude-code` or `claude`."""
    for agent in AGENTS.values():
        if name.lower() in (agent.name, agent.client().program):
            return agent
    raise Refusal(f"{name!r} is not a known agent. Those are {', '.join(AGENTS)}.")


def _program(word: str) -> str:
    return re.sub(r"(?i)\.(exe|cmd)$", "", os.path.basename(word))


def _agent_of_package(arguments: list[str]) -> AgentSpec | None:
    """Return the agent that a package runner starts, given the runner's arguments."""
    while arguments and arguments[0].startswith("-"):
        option, has_value, value = arguments[0].partition("=")
        if option in ("-p", "--package"):  # That package supplies the program, whatever its name.
            arguments = [value] if has_value else arguments[1:]
            break
        arguments = arguments[2 if arguments[0] in _OPTIONS_WITH_VALUE else 1 :]
    # A version may follow the name. A colon there would make it an alias of another package.
    name = re.sub(r"(?<=.)@[^:/]*$", "", arguments[0]) if arguments else ""
    return next((a for a in AGENTS.values() if name in (a.package, a.client().program)), None)
