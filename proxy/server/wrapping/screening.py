"""Decide whether a request goes straight to the wrapped server, is held, or is refused."""

import asyncio
import os
import pathlib
import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from proxy.change import intents, questions
from proxy.disk.files import kind_of, stat_digest
from proxy.disk.read import listing
from proxy.disk.scope import Scope
from proxy.gate.session import Session
from proxy.server.arguments import Json, check_ignorable, check_replaceable, normalize_arguments
from proxy.server.dialects.common import content_of
from proxy.server.replies import sendable
from proxy.server.resources import PROMPTS
from proxy.server.tools import Proposal, Success, Tool, as_text
from proxy.server.wrapping.catalog import OfferedTool
from proxy.util.errors import Refusal

_PATH_ARGUMENTS = ("path", "from", "to", "source", "destination", "sourcePath", "targetPath")
_RANGE_ARGUMENTS = ("head", "tail", "startLine", "endLine")
_READ_CONTENT = (
    "read_file",
    "read_text_file",
    "read_media_file",
    "read_multiple_files",
    "files/read",
)
_SHOW_CONTENT = (*_READ_CONTENT, "edit_file", "search_text")
_LIST = ("list_directory", "list_directory_with_sizes", "files/list")
_WALK = ("directory_tree", "search_files", "search_text")


class Route(NamedTuple):
    """A request as the server will get it. A request with an intent is sent only once approved."""

    method: str
    params: Json
    offer: OfferedTool
    intent: intents.Intent | None = None
    success: Success | None = None  # This builds our own reply if there is nothing to do.
    # These are the real paths, if the intent names any path through a link.
    linked: tuple[str, ...] = ()

    def with_arguments(self, arguments: Json) -> "Route":
        return Route(self.method, self.params | {"arguments": arguments}, self.offer)

    def held(self) -> "Route":
        """Return this request as a held call of unknown effect, with all its arguments on show."""
        hidden = ("_meta", "name") if self.method == "tools/call" else ("_meta",)
        shown = {key: value for key, value in self.params.items() if key not in hidden}
        if self.method == "tools/call" and list(shown) == ["arguments"]:
            shown = shown["arguments"]
        return self._replace(intent=questions.WrappedCall(content_of(_readable_json(shown))))


def _readable_json(data: object) -> str:
    """Return indented JSON with a line break after each `\\n`, so that scripts are readable."""

    def break_line(escape: re.Match[str]) -> str:
        return "\\n\n    " if escape[0] == "\\n" else escape[0]

    return re.sub(r"\\.", break_line, as_text(data))


async def screen_call(session: Session, scope: Scope, route: Route) -> Route:
    """Return the route for a call to a tool, or to a method that MCP does not define."""
    settings, offer = session.settings, route.offer
    if flag := offer.forbidden_by(settings):
        raise Refusal(f"{offer.name[:200]} is not available: Writegate runs with {flag}.")
    passed = offer.name in settings.pass_tool and offer.name not in settings.hold_tool
    skips_review = offer.is_read(settings) and (passed or not scope.read_rule)
    if not (tool := offer.known) or tool.effect == "add-root":
        return route if skips_review else route.held()
    if not isinstance(given := route.params.get("arguments") or {}, dict):
        raise Refusal(f"Invalid arguments for {tool.name}: they must be an object.")
    # An argument that the server does not take must not affect what the user is shown, because the
    # server might ignore it, even if it is `dryRun`.
    accepted = tool.schema["properties"] if offer.declared is None else offer.declared
    if tool.changes or "paths" in given:
        given = normalize_arguments(given, tool.schema, kept=accepted)
    dropped = {key: value for key, value in given.items() if key not in accepted}
    if tool.changes:
        check_ignorable(tool.name, dropped)
    asked = {key: value for key, value in given.items() if key in accepted}
    arguments = _resolve_paths(scope, tool, asked)
    if missing := [name for name in tool.schema.get("required", ()) if name not in arguments]:
        raise Refusal(f"Invalid arguments for {tool.name}. {missing[0]}: Field required.")
    check_replaceable(session, tool.name, dropped | arguments)
    route = route.with_arguments(arguments)
    # What another program means by a write's `encoding` is not known: often it is base64.
    has_unknown_encoding = tool.name == "write_file" and "encoding" in arguments
    if has_unknown_encoding or not arguments.keys() <= tool.schema["properties"].keys():
        return route if skips_review else route.held()
    if tool.changes:  # The server gets the parsed values, such as `true` for "true".
        arguments = tool.parse(arguments).model_dump(by_alias=True, exclude_unset=True)
        route = route.with_arguments(arguments)
        if not arguments.get("dryRun"):
            return _route_with_intent(session, tool, route, asked)
    if offer.name in settings.hold_tool:
        return route.held()
    scope = scope.with_aliases_of(asked["path"]) if "path" in asked else scope
    return route if passed or await _may_read(scope, tool, arguments) else route.held()


def screen_reading(scope: Scope, route: Route) -> Route:
    """Return the route for a request for a resource or a prompt."""
    match route.params:
        case {"uri": str(uri)} if route.method != "prompts/get" and _is_file_uri(uri):
            if not uri.startswith("file://"):
                raise Refusal("A file's URI must start with file://.")
            path = scope.resolve_readable(uri)
            scope.check_not_secret(path, uri)
            _check_size(scope, path)
            route = route._replace(params=route.params | {"uri": pathlib.Path(path).as_uri()})
            checked = scope.files.kind(path) != "folder"
        case {"name": str(name), "arguments": {"path": str(asked), **more}} if (
            route.method == "prompts/get" and name in PROMPTS and not more
        ):
            scope.check_not_secret(path := scope.resolve_readable(asked), asked)
            route, checked = route.with_arguments({"path": path}), True
        case _:
            checked = False
    return route.held() if scope.read_rule and not checked else route


def is_listable(scope: Scope, resource: object) -> bool:
    """Return True unless the listed resource is a file that the agent may not read."""
    match resource:
        case {"uri": str(uri)} if _is_file_uri(uri):
            with suppress(Refusal):
                return uri.startswith("file://") and bool(scope.resolve_readable(uri))
            return False
    return True


def _is_file_uri(uri: str) -> bool:
    return uri.lstrip()[:5].lower() == "file:"


def _resolve_paths(scope: Scope, tool: Tool, arguments: Json) -> Json:
    """Return the arguments with real paths, so that the server uses the files that were checked."""

    def real(asked: object) -> str:
        if not isinstance(asked, str):
            raise Refusal(f"Invalid arguments for {tool.name}: a path must be a string.")
        if tool.effect in ("read", "write"):
            path = scope.resolve_readable(asked)
            if tool.name in _SHOW_CONTENT:
                scope.check_not_secret(path, asked)
        else:
            path = scope.resolve(asked, follow=tool.effect not in ("delete", "move"))
        if sendable(path) != path:
            raise Refusal(f"{asked} leads to a name that is not text, which cannot be sent on.")
        return path

    paths: Json = {key: real(arguments[key]) for key in _PATH_ARGUMENTS if key in arguments}
    if tool.effect == "move" and len(set(paths.values())) == 1:
        *_, target = paths  # The move may be meant to change only the spelling of the name.
        paths[target] = scope.resolve(arguments[target], follow=False, exact_name=True)
    if "paths" in arguments:
        several = arguments["paths"]
        paths["paths"] = list(map(real, several if isinstance(several, list) else [several]))
    return arguments | paths


def _route_with_intent(session: Session, tool: Tool, route: Route, asked: Json) -> Route:
    """Return the route with the intent that Writegate's own version of the tool would propose."""
    scope, arguments = session.scope(), route.params["arguments"]
    found = tool.run(session, arguments)
    assert isinstance(found, Proposal)
    check_no_link(scope, found.intent)
    # The server gets real paths, but rules and marks are also about the names that were asked for.
    keys = (key for key in _PATH_ARGUMENTS if key in asked and scope.aliases(asked[key]).names)
    names = {arguments[key]: asked[key] for key in keys}
    real = intents.named_paths(found.intent)
    named: Json = {field: names.get(path, path) for field, path in real.items()}
    if isinstance(found.intent, intents.Write):
        named["encoding"] = None  # The server writes plain UTF-8, whatever the file's encoding was.
    return route._replace(
        # As an MCP task, the call would return before the server has written, and the disk could
        # not be compared with the plan.
        params={key: value for key, value in route.params.items() if key != "task"},
        intent=replace(found.intent, **named),
        success=found.success,
        linked=tuple(real.values()) if names else (),
    )


def check_no_link(scope: Scope, intent: intents.Intent | None) -> None:
    """Refuse to delete or move a link, because the known servers would act on its target."""
    if isinstance(intent, intents.Delete | intents.Move):
        for path in intents.named_paths(intent).values():
            if scope.files.kind(scope.aliases(path, follow=False).path) == "link":
                raise Refusal(
                    f"{path} is a link, and the wrapped server might act on its target instead. "
                    "Name the target itself, or leave the link to the person."
                )


async def _may_read(scope: Scope, tool: Tool, arguments: Json) -> bool:
    """Return False if the reply might name something that the agent may not read."""
    if tool.name in _READ_CONTENT:
        whole = not any(map(arguments.get, _RANGE_ARGUMENTS))
        for path in arguments["paths"] if "paths" in arguments else [arguments["path"]]:
            _check_size(scope, path, whole)
        return True
    deep = tool.name in _WALK or bool(arguments.get("recursive"))
    if not (deep or tool.name in _LIST):
        return True
    top = arguments["path"]
    if deep and scope.holds_private(top):
        return False
    if tool.name == "search_text" and await asyncio.to_thread(_holds_secrets, scope, top):
        return False
    return scope.read_rule is None or not await asyncio.to_thread(_hides_any, scope, top, deep)


def _check_size(scope: Scope, path: str, whole: bool = True) -> None:
    if (status := scope.files.stat(path)) and kind_of(status) == "file":
        scope.check_size(status.st_size if whole else 0, path)
        scope.seen[path] = stat_digest(status)


def _holds_secrets(scope: Scope, top: str) -> bool:
    """Return True if a secret file is under `top`, which another server's search would read."""
    if scope.files.kind(top) != "folder":
        return False
    paths = (os.path.join(top, path) for path, kind in listing.walk(scope, top) if kind != "folder")
    return any(map(scope.is_secret, paths))


def _hides_any(scope: Scope, top: str, deep: bool) -> bool:
    """Return True if a listing of `top` would include an entry that is hidden from the agent."""

    def hides(folder: str) -> bool:
        with suppress(OSError):  # the server cannot list it either
            return len(listing.entries(scope, folder)) != len(scope.files.entries(folder))
        return False

    if scope.files.kind(top) != "folder":
        return False
    inner = listing.walk(scope, top) if deep else ()
    folders = (os.path.join(top, path) for path, kind in inner if kind == "folder")
    return any(map(hides, chain([top], folders)))
