"""Normalize a tool call's arguments to fit the tool's schema, and report unknown arguments."""

import json
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from proxy.gate.session import Session
from proxy.util.errors import Refusal

Json = dict[str, Any]

# Other servers' tools take these arguments. The listed values are safe to ignore.
_UNSUPPORTED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("dryrun", "preview", "check", "checkonly", "append"), ("false",)),
    "encoding": ("utf8",),
    "mode": ("w", "write", "overwrite", "rewrite"),
}
# With any value but those listed, these arguments ask a write to keep an existing file.
_KEEP_EXISTING = {"overwrite": ("true",), "createonly": ("false",), "ifnotexists": ("false",)}
# These are other tools' names for arguments that our tools have.
_SYNONYMS = {
    "maxdepth": "depth",
    "caseinsensitive": "ignorecase",
    "i": "ignorecase",
    "maxresults": "limit",
    "headlimit": "limit",
}
_OPPOSITES = {"true": False, "false": True}
# Clients add these arguments to every call, for their own use or to show to the user.
_CLIENT_ARGUMENTS = re.compile(
    r"(session|toolcall|tooluse|call|request|conversation|chat|thread|trace|user|run|message)?id"
    r"|action|chatinput|tool(name)?|signal|explanation|description|reason(ing)?|intent|thoughts?"
    r"|summary|justification|taskprogress|securityrisk|requestheartbeat|waitforprevious(tools)?"
    r"|randomstring"
)
_MOST_NAMED = 10


def normalize_arguments(arguments: Json, schema: Json, kept: Container[str] = ()) -> Json:
    """Return the arguments in the form that the schema asks for.

    `dry_run` becomes `dryRun`, JSON text becomes data, and blanks that mean "not given" are
    removed. Arguments that the schema does not know are left unchanged, as are the names in `kept`.
    """
    properties, tidy = schema["properties"], {}
    for name, value in arguments.items():
        if name not in properties and name not in kept:
            if _normalize_name(name) == "casesensitive" and "ignoreCase" in properties:
                name, value = "ignore_case", _OPPOSITES.get(str(value).lower(), value)
            meant = _SYNONYMS.get(_normalize_name(name), _normalize_name(name))
            spellings = (key for key in properties if _normalize_name(key) == meant)
            name = next((key for key in spellings if arguments.get(key) is None), name)
        if not (described := properties.get(name)):
            tidy[name] = value
        elif not _is_blank(value, described):
            tidy[name] = _as_data(value, described)
    return tidy


def check_ignorable(tool: str, unknown: Json) -> None:
    """Refuse a call with an unknown argument that is not safe to ignore.

    Clients add arguments of their own, which are ignored. But ignoring `append` or `dryRun` would
    write something that the agent did not mean.
    """
    if name := _first_unsafe_argument(unknown, _UNSUPPORTED):
        raise Refusal(
            f"Invalid arguments for {tool}: it has no `{name}`, so it cannot do what that "
            "asks. Nothing was done."
        )


def check_replaceable(session: Session, tool: str, arguments: Json) -> None:
    """Refuse a write to an existing file if an argument such as `overwrite: false` forbids it."""
    if "write" in tool and (name := _first_unsafe_argument(arguments, _KEEP_EXISTING)):
        scope, path = session.scope(), arguments["path"]
        if scope.files.kind(scope.resolve_readable(path)):
            raise Refusal(f"{path} already exists, and `{name}` asks to keep it. Nothing was done.")


def _first_unsafe_argument(unknown: Json, harmless: Mapping[str, tuple[str, ...]]) -> str | None:
    """Return the first argument that `harmless` names but whose value it does not list."""
    for name, value in unknown.items():
        safe_values = harmless.get(_normalize_name(name))
        if (
            safe_values
            and value not in (None, "")
            and _normalize_name(str(value)) not in safe_values
        ):
            return name
    return None


def ignored(tool: str, arguments: Json, schema: Json, changes: bool) -> str:
    """Return a notice that names the ignored arguments, or "" if there are none.

    A model that assumes that its argument took effect would misread the reply.
    """
    checked_elsewhere = {
        *(_UNSUPPORTED if changes else ()),
        *(_KEEP_EXISTING if "write" in tool else ()),
    }
    given = {
        k: v
        for k, v in normalize_arguments(arguments, schema).items()
        if _normalize_name(k) not in checked_elsewhere
    }
    names = list(dict.fromkeys(_unknown_names(given, schema)))
    listed = ", ".join(f"`{name[:50]}`" for name in names[:_MOST_NAMED])
    return listed and f"[Writegate: ignored {listed}, which {tool} does not take.]"


def _unknown_names(given: object, schema: Json) -> Iterator[str]:
    if isinstance(given, list) and "properties" in schema.get("items", ()):
        for item in given:
            yield from _unknown_names(item, schema["items"])
    elif isinstance(given, dict) and "properties" in schema:
        for name, value in given.items():
            if name in schema["properties"]:
                yield from _unknown_names(value, schema["properties"][name])
            elif _asks_something(name, value):
                yield name


def _asks_something(name: str, value: object) -> bool:
    if (
        name.startswith("_")
        or _CLIENT_ARGUMENTS.fullmatch(_normalize_name(name))
        or value in (None, "", [], {})
    ):
        return False
    return (
        _normalize_name(name) not in _UNSUPPORTED
        or _normalize_name(str(value)) not in _UNSUPPORTED[_normalize_name(name)]
    )


def problems(error: ValidationError) -> str:
    """Describe the first five validation errors on one line."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: "
        + ("Input should be an object" if problem["type"] == "model_type" else problem["msg"])
        for problem in error.errors(include_input=False)[:5]
    )


def _normalize_name(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _is_blank(value: object, schema: Json) -> bool:
    if schema["type"] == "string":
        return value is None or (value == "" and "default" in schema)
    return value in (None, "", "null")


def _as_data(value: Any, schema: Json) -> Any:
    """Repair a list or an object that was sent as JSON text, or an item sent without its list."""
    if schema["type"] not in ("array", "object"):
        return value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value, strict=False)  # Models leave line breaks unescaped.
            json.dumps(parsed, ensure_ascii=False).encode()  # This raises on a lone surrogate.
            value = parsed if isinstance(parsed, list | dict) else value
    if schema["type"] == "object":
        return normalize_arguments(value, schema) if isinstance(value, dict) else value
    items = value if isinstance(value, list) else [value]
    return [_as_data(item, schema["items"]) for item in items]
