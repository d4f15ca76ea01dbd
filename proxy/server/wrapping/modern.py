"""Translate between a client of MCP 2026, which has no handshake, and a server that expects one."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types.methods import CACHEABLE_METHODS, INPUT_REQUIRED_METHODS
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from proxy.server.arguments import Json
from proxy.server.client_roots import UNNAMED
from proxy.util.errors import Refusal

Handle = Callable[[str, Json], Awaitable[Json]]

_ENVELOPE = (
    types.PROTOCOL_VERSION_META_KEY,
    types.CLIENT_INFO_META_KEY,
    types.CLIENT_CAPABILITIES_META_KEY,
    types.LOG_LEVEL_META_KEY,
)
_LIST_CHANGES = {
    f"notifications/{kind}/list_changed": f"{kind}ListChanged"
    for kind in ("tools", "prompts", "resources")
}


def handshake_for(method: str, params: Json) -> Json:
    """Return the parameters of the `initialize` request that this client would have sent."""
    verdict = classify_inbound_request({"method": method, "params": params})
    if isinstance(verdict, InboundLadderRejection):
        raise MCPError(verdict.code, verdict.message, verdict.data)
    meta = params["_meta"]
    return {
        "protocolVersion": LATEST_HANDSHAKE_VERSION,
        "capabilities": meta[types.CLIENT_CAPABILITIES_META_KEY],
        "clientInfo": meta.get(types.CLIENT_INFO_META_KEY) or {"name": UNNAMED, "version": ""},
    }


class Bridge:
    """Translates a 2026 client's requests for an older server.

    `notify` writes to the client, and each `handle` argument serves a request in the older form.
    """

    def __init__(self, hello: Json, notify: Callable[[str, Json], None]) -> None:
        self._initialize_result, self._notify = hello, notify
        self._listening: dict[types.RequestId, Json] = {}
        self._log_level: object = None
        self._keys = map(str, itertools.count(1))
        self._unsent_questions: dict[str, Json] = {}
        self._has_questions = asyncio.Event()
        self._answers: dict[str, asyncio.Future[Json]] = {}
        self._paused: dict[str, asyncio.Future[Json]] = {}

    async def answer(self, method: str, params: Json, handle: Handle) -> Json:
        if (level := params["_meta"].get(types.LOG_LEVEL_META_KEY)) not in (None, self._log_level):
            self._log_level = level
            with suppress(MCPError):
                await handle("logging/setLevel", {"level": level})
        if method == "server/discover":
            result = self._discovery()
        elif method in INPUT_REQUIRED_METHODS:
            result = await self._with_questions(method, params, handle)
        else:
            result = await handle(method, _without_envelope(params))
        meta = {types.SERVER_INFO_META_KEY: self._initialize_result.get("serverInfo")}
        cache: Json = {"ttlMs": 0, "cacheScope": "private"} if method in CACHEABLE_METHODS else {}
        meta |= result.get("_meta") or {}
        return {"resultType": "complete"} | cache | result | {"_meta": meta}

    async def listen(
        self, params: Json, request_id: types.RequestId, handle: Handle, until: asyncio.Event
    ) -> Json:
        """Serve `subscriptions/listen`, which stays open until `until` is set."""
        asked = types.SubscriptionFilter.model_validate(params.get("notifications"))
        honoured = asked.model_dump(by_alias=True, exclude_none=True)
        for uri in asked.resource_subscriptions or ():
            try:
                await handle("resources/subscribe", {"uri": uri})
            except (MCPError, Refusal):
                honoured["resourceSubscriptions"].remove(uri)
        meta = {"_meta": {SUBSCRIPTION_ID_META_KEY: request_id}}
        self._notify("notifications/subscriptions/acknowledged", {"notifications": honoured} | meta)
        self._listening[request_id] = honoured
        try:
            await until.wait()
        finally:
            del self._listening[request_id]
        return {"resultType": "complete"} | meta

    def pass_on(self, method: str, params: Json) -> None:
        """Forward a server's notification, if the client has asked for that kind."""
        if method == "notifications/progress" or (
            method == "notifications/message" and self._log_level
        ):
            self._notify(method, params)
        for number, wanted in list(self._listening.items()):
            if wanted.get(_LIST_CHANGES.get(method, "")) or (
                method == "notifications/resources/updated"
                and params.get("uri") in wanted.get("resourceSubscriptions", ())
            ):
                self._notify(method, params | {"_meta": {SUBSCRIPTION_ID_META_KEY: number}})

    async def ask(self, method: str, params: Json) -> Json:
        """Send the server's request to the client, as the interim result of a call in progress."""
        key = next(self._keys)
        self._unsent_questions[key] = {"method": method, "params": params}
        answer = self._answers[key] = asyncio.Future[Json]()
        self._has_questions.set()
        try:
            return await answer
        finally:
            self._unsent_questions.pop(key, None)
            del self._answers[key]

    async def _with_questions(self, method: str, params: Json, handle: Handle) -> Json:
        """Run or resume a request until it finishes or the server has a question for the client."""
        if work := self._paused.pop(str(params.get("requestState")), None):
            answers = params.get("inputResponses")
            for key, answer in answers.items() if isinstance(answers, dict) else ():
                if key in self._answers and not self._answers[key].done():
                    self._answers[key].set_result(answer)
        work = work or asyncio.ensure_future(handle(method, _without_envelope(params)))
        while not (work.done() or self._unsent_questions):
            self._has_questions.clear()
            question = asyncio.ensure_future(self._has_questions.wait())
            try:
                either: list[asyncio.Future[Any]] = [work, question]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError:
                work.cancel()
                raise
            finally:
                question.cancel()
        if work.done():
            return work.result()
        questions, self._unsent_questions, state = self._unsent_questions, {}, next(self._keys)
        self._paused[state] = work
        return {"resultType": "input_required", "inputRequests": questions, "requestState": state}

    def _discovery(self) -> Json:
        offered = self._initialize_result.get("capabilities") or {}
        return {
            "supportedVersions": list(MODERN_PROTOCOL_VERSIONS),
            "capabilities": {name: value for name, value in offered.items() if name != "tasks"},
            "instructions": self._initialize_result["instructions"],
        }


def _without_envelope(params: Json) -> Json:
    meta = {key: value for key, value in params["_meta"].items() if key not in _ENVELOPE}
    dropped = ("_meta", "inputResponses", "requestState")
    bare = {key: value for key, value in params.items() if key not in dropped}
    return bare | {"_meta": meta} if meta else bare
