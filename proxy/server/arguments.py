"""A call's arguments as a model sends them, put into the form that the tool's schema asks for."""

import json
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from proxy.gate.session import Session
from proxy.util.errors import Refusal

Json = dict[str, Any]

# Other servers' tools take these. Each stands with the values that ask for nothing new.
_FOREIGN: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("dryrun", "preview", "check", "checkonly", "append"), ("false",)),
    "encoding": ("utf8",),
    "mode": ("w", "write", "overwrite", "rewrite"),
}
# With any other value, these ask a write to keep what is there.
_KEEPING = {"overwrite": ("true",), "createonly": ("false",), "ifnotexists": ("false",)}
# Other tools' names for what ours have.
_SYNONYMS = {
    "maxdepth": "depth",
    "caseinsensitive": "ignorecase",
    "i": "ignorecase",
    "maxresults": "limit",
    "headlimit": "limit",
}
_OPPOSITES = {"true": False, "false": True}
# What clients add to every call for themselves, or have the model write for the person.
_CLIENTS_OWN = re.compile(
    r"(session|toolcall|tooluse|call|request|conversation|chat|thread|trace|user|run|message)?id"
    r"|action|chatinput|tool(name)?|signal|explanation|description|reason(ing)?|intent|thoughts?"
    r"|summary|justification|taskprogress|securityrisk|requestheartbeat|waitforprevious(tools)?"
    r"|randomstring"
)
_MOST_NAMED = 10


def tidied(arguments: Json, schema: Json, kept: Container[str] = ()) -> Json:
    """`dry_run` becomes `dryRun`, JSON text becomes data, and blanks that stand for "not given"
    go. Arguments that the schema does not know stay as they are, as do names that are `kept`."""
    properties, tidy = schema["properties"], {}
    for name, value in arguments.items():
        if name not in properties and name not in kept:
            if _bare(name) == "casesensitive" and "ignoreCase" in properties:
                name, value = "ignore_case", _OPPOSITES.get(str(value).lower(), value)
            meant = _SYNONYMS.get(_bare(name), _bare(name))
            spellings = (key for key in properties if _bare(key) == meant)
            name = next((key for key in spellings if arguments.get(key) is None), name)
        if not (described := properties.get(name)):
            tidy[name] = value
        elif not _is_blank(value, described):
            tidy[name] = _as_data(value, described)
    return tidy


def check_ignorable(tool: str, unknown: Json) -> None:
    """Clients add arguments of their own, which are ignored. But to ignore `append` or `dryRun`
    would be to write what the agent did not mean."""
    if name := _first_wish(unknown, _FOREIGN):
        raise Refusal(
            f"Invalid arguments for {tool}: it has no `{name}`, so it cannot do what that "
            "asks. Nothing was done."
        )


def check_replaceable(session: Session, tool: str, arguments: Json) -> None:
    """A write replaces what is there, so it can honour `overwrite: false` only for a new file."""
    if "write" in tool and (name := _first_wish(arguments, _KEEPING)):
        scope, path = session.scope(), arguments["path"]
        if scope.files.kind(scope.resolve_readable(path)):
            raise Refusal(f"{path} already exists, and `{name}` asks to keep it. Nothing was done.")


def _first_wish(unknown: Json, harmless: Mapping[str, tuple[str, ...]]) -> str | None:
    for name, value in unknown.items():
        plain = harmless.get(_bare(name))
        if plain and value not in (None, "") and _bare(str(value)) not in plain:
            return name
    return None


def ignored(tool: str, arguments: Json, schema: Json, changes: bool) -> str:
    """A model that takes its wish for granted would misread the reply."""
    heeded = {*(_FOREIGN if changes else ()), *(_KEEPING if "write" in tool else ())}
    given = {k: v for k, v in tidied(arguments, schema).items() if _bare(k) not in heeded}
    names = list(dict.fromkeys(_unknown(given, schema)))
    listed = ", ".join(f"`{name[:50]}`" for name in names[:_MOST_NAMED])
    return listed and f"[Writegate: ignored {listed}, which {tool} does not take.]"


def _unknown(given: object, schema: Json) -> Iterator[str]:
    if isinstance(given, list) and "properties" in schema.get("items", ()):
        for item in given:
            yield from _unknown(item, schema["items"])
    elif isinstance(given, dict) and "properties" in schema:
        for name, value in given.items():
            if name in schema["properties"]:
                yield from _unknown(value, schema["properties"][name])
            elif _asks_something(name, value):
                yield name


def _asks_something(name: str, value: object) -> bool:
    if name.startswith("_") or _CLIENTS_OWN.fullmatch(_bare(name)) or value in (None, "", [], {}):
        return False
    return _bare(name) not in _FOREIGN or _bare(str(value)) not in _FOREIGN[_bare(name)]


def problems(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: "
        + ("Input should be an object" if problem["type"] == "model_type" else problem["msg"])
        for problem in error.errors(include_input=False)[:5]
    )


def _bare(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _is_blank(value: object, schema: Json) -> bool:
    if schema["type"] == "string":
        return value is None or (value == "" and "default" in schema)
    return value in (None, "", "null")


def _as_data(value: Any, schema: Json) -> Any:
    """Models often send a list or an object as its JSON text, or one item without its list."""
    if schema["type"] not in ("array", "object"):
        return value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value, strict=False)  # they leave line breaks unescaped in it
            json.dumps(parsed, ensure_ascii=False).encode()  # half a character is not text
            value = parsed if isinstance(parsed, list | dict) else value
    if schema["type"] == "object":
        return tidied(value, schema) if isinstance(value, dict) else value
    items = value if isinstance(value, list) else [value]
    return [_as_data(item, schema["items"]) for item in items]
