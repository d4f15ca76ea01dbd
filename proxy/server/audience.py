"""Adapt the tool list and the replies to their reader: a program, or a model that pays per word.

A program may rely on `structuredContent`. The known agents only pass a reply on to their model, and
some of them pass on both copies of the reply, or only the structured copy, JSON-escaped.
"""

from dataclasses import dataclass
from typing import get_args

from proxy.agents.registry import agent_of_mcp_client
from proxy.config.schema import Settings
from proxy.gate.session import Session
from proxy.server import dialects
from proxy.server.arguments import Json
from proxy.server.dialects.common import Path
from proxy.server.tools import Dialect

_ABOUT_PATHS = get_args(Path)[1].description  # The server's instructions already say this.


@dataclass(frozen=True)
class Audience:
    """The reader of the tool list and the replies, which is either a model or a program."""

    settings: Settings
    is_model: bool

    @classmethod
    def of(cls, session: Session) -> "Audience":
        return cls(session.settings, agent_of_mcp_client(session.agent.name) is not None)

    @property
    def dialect(self) -> Dialect:
        dialect = dialects.named(self.settings.dialect)
        return dialect.unstructured if self.is_model else dialect

    def tools(self) -> list[Json]:
        """Return the tool list.

        A model is not offered a tool's alias, but can still call the alias.
        """
        tools = [t for t in self.dialect.tools.values() if not t.forbidden_by(self.settings)]
        if not self.is_model:
            return [tool.describe(self.settings, self.dialect.structured) for tool in tools]
        own_names = {tool.name for tool in tools if tool.name == tool.function.__name__}
        without_aliases = (
            t for t in tools if t.name in own_names or t.function.__name__ not in own_names
        )
        described = (tool.describe(self.settings, structured=False) for tool in without_aliases)
        return [tool | {"inputSchema": _brief(tool["inputSchema"])} for tool in described]


def _brief(schema: Json) -> Json:
    """Return the schema without the details that a model can assume."""
    arguments = {
        name: {key: value for key, value in argument.items() if not _is_obvious(key, value)}
        for name, argument in schema["properties"].items()
    }
    return schema | {"properties": arguments}


def _is_obvious(key: str, value: object) -> bool:
    is_usual = key == "default" and (not value or value == "utf-8")
    return is_usual or key in ("minimum", "minItems") or value == _ABOUT_PATHS
