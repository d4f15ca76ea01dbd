"""List the wrapped server's tools, and match each one to a tool that Writegate knows."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from mcp.shared.exceptions import MCPError

from proxy.config import schema
from proxy.config.schema import Settings
from proxy.server import dialects
from proxy.server.arguments import Json
from proxy.server.tools import Dialect, Tool
from proxy.server.wrapping.upstream import Upstream

WAIT = "wait_for_change"
_MAX_PAGES = 1000
# Another program may place a patch's hunks differently than Writegate does.
_UNPREDICTABLE_TOOL = "apply_patch"


@dataclass(frozen=True)
class OfferedTool:
    """A tool or a method that the wrapped server offers."""

    name: str
    dialect: Dialect | None = None  # This is the dialect that has the same tool, if any.
    declared: frozenset[str] | None = None  # These are its arguments, if the server lists them.
    claims_read_only: bool = False
    structured: bool = False

    @cached_property
    def known(self) -> Tool | None:
        """Return Writegate's own version of this tool, or None if the tool is unknown."""
        return self.dialect.tools[self.name] if self.dialect else None

    def is_read(self, settings: Settings) -> bool:
        if self.name in settings.hold_tool:
            return False
        if self.known:
            return not self.known.changes
        return self.claims_read_only or self.name in settings.pass_tool

    def forbidden_by(self, settings: Settings) -> str | None:
        if settings.read_only and not self.is_read(settings):
            return "--read-only"
        return self.known.forbidden_by(settings) if self.known else None


class Catalog:
    """A cache of the wrapped server's tool list."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._offers: dict[str, OfferedTool] = {}
        self._listed: dict[str, Json] = {}
        self._current = False
        self._loading = asyncio.Lock()

    def changed(self) -> None:
        self._current = False

    async def load(self) -> bool:
        """Fetch the tool list if the cache is out of date. Return True if the server was asked."""
        if self._current and not self._loading.locked():
            return False
        async with self._loading:
            if self._current:
                return False
            # Set this before asking, so that a change during the request is not missed.
            self._current = True
            try:
                self._listed = await self._fetch_tools()
            except BaseException as error:
                self._current, self._listed, self._offers = False, {}, {}
                if not isinstance(error, MCPError):
                    raise
            likeliest = sorted(
                map(dialects.named, get_args(schema.Dialect)),
                key=lambda dialect: -len(dialect.tools.keys() & self._listed.keys()),
            )
            self._offers = {
                name: _make_offer(tool, likeliest) for name, tool in self._listed.items()
            }
            return True

    def offer(self, name: str) -> OfferedTool:
        return self._offers.get(name) or OfferedTool(name)

    def listing(self, settings: Settings) -> list[Json]:
        """Return the tools to show the client: the server's allowed ones, and `wait_for_change`."""
        wait = dialects.named("standard").tools[WAIT]
        ours = [] if wait.forbidden_by(settings) else [wait.describe(settings, structured=False)]
        allowed = (name for name, offer in self._offers.items() if not offer.forbidden_by(settings))
        return [*(self._listed[name] for name in allowed), *ours]

    def unchecked(self, settings: Settings) -> tuple[str, ...]:
        """Return the unknown tools that skip review on the word of the server or the user."""
        offers = self._offers.values()
        return tuple(o.name for o in offers if not o.known and o.is_read(settings))

    async def _fetch_tools(self) -> dict[str, Json]:
        tools: dict[str, Json] = {}
        params: Json = {}
        for _ in range(_MAX_PAGES):
            page = await self._upstream.request("tools/list", params)
            for tool in page["tools"] if isinstance(page.get("tools"), list) else ():
                match tool:
                    case {"name": str(name)} if name != WAIT:
                        tools[name] = tool
            if not page.get("nextCursor"):
                break
            params = {"cursor": page["nextCursor"]}
        return tools


def method_offer(method: str) -> OfferedTool:
    return OfferedTool(
        method, dialects.named("plain") if dialects.is_plain_method(method) else None
    )


def _make_offer(listed: Json, candidates: list[Dialect]) -> OfferedTool:
    name, declared, claims_read_only = listed["name"], frozenset[str](), False
    match listed:
        case {"inputSchema": {"properties": dict(properties)}}:
            declared = frozenset(properties)
    match listed:
        case {"annotations": {"readOnlyHint": True}}:
            claims_read_only = True

    def knows(dialect: Dialect) -> bool:
        """Return True if the dialect has this tool.

        A tool of the same name that lacks a required argument is a different tool.
        """
        tool = dialect.tools.get(name)
        on_files = tool and tool.effect not in ("wait", "stage") and name != _UNPREDICTABLE_TOOL
        return bool(tool and on_files and declared.issuperset(tool.schema.get("required", ())))

    dialect = next(filter(knows, candidates), None)
    return OfferedTool(name, dialect, declared, claims_read_only, "outputSchema" in listed)
