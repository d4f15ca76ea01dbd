"""Look up the supported agents and other clients by name.

Each agent is a module in `known` that defines `AGENT`.
"""

import importlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib.util import find_spec

from proxy.agents import known
from proxy.agents.client_config import ClientSpec
from proxy.agents.home_files import AgentFolder
from proxy.agents.spec import AgentSpec


class _Agents(Mapping[str, AgentSpec]):
    """The agents by name. A hook runs at each tool call, so an agent is imported on demand."""

    def __getitem__(self, name: str) -> AgentSpec:
        module = f"{known.__name__}.{name.replace('-', '_')}"
        if not (re.fullmatch("[a-z][a-z0-9-]*", name) and find_spec(module)):
            raise KeyError(name)
        agent: AgentSpec = importlib.import_module(module).AGENT
        return agent

    def __iter__(self) -> Iterator[str]:
        return iter(_names())

    def __len__(self) -> int:
        return len(_names())


@lru_cache
def _names() -> list[str]:
    import pkgutil  # This is slow to import, and a hook knows its agent's name.

    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(known.__path__)]


AGENTS: Mapping[str, AgentSpec] = _Agents()


def clients() -> dict[str, ClientSpec]:
    """Return every client that `install` can set up: the agents, and then the desktop apps."""
    from proxy.agents.desktop_apps import desktop_apps  # A hook has no use for these.

    return {name: agent.client() for name, agent in AGENTS.items()} | desktop_apps()


def agent_folders() -> list[AgentFolder]:
    """Return the folders of all agents, with the links in their paths resolved."""
    return [folder for agent in AGENTS.values() for folder in folders_of(agent)]


def folders_of(agent: AgentSpec) -> list[AgentFolder]:
    """Return one agent's folders, with the links in their paths resolved."""
    return [folder._replace(path=os.path.realpath(folder.path)) for folder in agent.folders()]


@lru_cache
def agent_of_mcp_client(name: str) -> AgentSpec | None:
    """Return the agent that gives this name to an MCP server, if there is one."""
    for agent in AGENTS.values():
        if re.fullmatch(agent.mcp_client_name, name):
            return agent
    return None
