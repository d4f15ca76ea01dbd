"""Define an MCP tool from a Python function, whose signature and docstring describe the tool."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from proxy.change.intents import Intent
from proxy.change.records import Change
from proxy.config.schema import Settings
from proxy.gate.session import Session
from proxy.server.arguments import (
    Json,
    check_ignorable,
    check_replaceable,
    ignored,
    normalize_arguments,
    problems,
)
from proxy.util.errors import Refusal

Effect = Literal["read", "create", "write", "delete", "move", "add-root", "wait", "stage"]
Reply = str | list[Json] | Json  # A reply is text, content blocks, or data.
Success = Callable[[Change], str | Json]


@dataclass(frozen=True)
class Proposal:
    """The outcome of a tool that changes files: an intent, and the reply for once it is applied."""

    intent: Intent
    success: Success


@dataclass(frozen=True)
class Wait:
    """A tool's outcome that asks to go on waiting for an earlier change."""

    id: int


Outcome = Reply | Proposal | Wait
F = TypeVar("F", bound=Callable[..., Outcome])

# One of these ends the description of every tool that changes files, so both are short.
_HELD = " A person reviews it first."
_STAGED = " It is staged for review: only these tools read it, not your others or the shell."
_UNLISTED = "unlisted"
_STRING = {"type": "string"}


def as_text(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False)


def about(text: str, **limits: Any) -> Any:
    """Describe an argument, as in `Annotated[int, about("Lines to return", ge=0)]`."""
    return Field(description=text, **limits)


def unlisted(**limits: Any) -> Any:
    """Mark an argument that models know from other tools. It works, but the schema omits it."""
    return Field(json_schema_extra={_UNLISTED: True}, **limits)


@dataclass(frozen=True)
class Tool:
    """One function that an agent can call, with its effect on the files."""

    name: str
    effect: Effect
    function: Callable[..., Outcome]  # The function takes the session, then the arguments.
    blocks: bool = False  # If True, the tool replies with content blocks rather than text.
    # This returns True for a call that is too quick to need a thread.
    is_quick: Callable[[Session, Json], bool] | None = None

    def forbidden_by(self, settings: Settings) -> str | None:
        """Return the flag that keeps this tool from being listed or called, if there is one."""
        match self.effect:
            case "read":
                return None
            case _ if settings.read_only:
                return "--read-only"
            case "delete" if settings.no_delete:
                return "--no-delete"
            case "move" if settings.no_move:
                return "--no-move"
            case "add-root" if settings.fixed_roots:
                return "--fixed-roots"
            case "stage" if not settings.stage:
                return "no --stage"
        return None

    def check_allowed(self, settings: Settings) -> None:
        if flag := self.forbidden_by(settings):
            raise Refusal(f"{self.name} is not available: Writegate runs with {flag}.")

    @cached_property
    def changes(self) -> bool:
        return self.effect not in ("read", "wait", "stage")

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    def run(self, session: Session, arguments: Json) -> Outcome:
        parsed = vars(self.parse(arguments))
        check_replaceable(session, self.name, arguments | parsed)
        return self.function(session, **parsed)

    def parse(self, arguments: Json) -> BaseModel:
        given, known = (
            normalize_arguments(arguments, self._full_schema),
            self._full_schema["properties"],
        )
        if self.changes:
            check_ignorable(self.name, {k: v for k, v in given.items() if k not in known})
        try:
            return self._model.model_validate(given)
        except ValidationError as error:
            raise Refusal(f"Invalid arguments for {self.name}. {problems(error)}.") from None

    def ignored(self, arguments: Json) -> str:
        """Return a notice that names the arguments that this tool ignores, or ""."""
        return ignored(self.name, arguments, self._full_schema, self.changes)

    def describe(self, settings: Settings, structured: bool) -> Json:
        """Return this tool's entry for tools/list."""
        description = self.description
        if self.changes:
            description += _STAGED if settings.stage and self.effect != "add-root" else _HELD
        hints = {"readOnlyHint": not self.changes, "openWorldHint": False}
        if self.changes:
            hints["destructiveHint"] = self.effect not in ("create", "add-root")
        described = {
            "name": self.name,
            "description": description,
            "inputSchema": self.schema,
            "annotations": hints,
        }
        if structured:
            described["outputSchema"] = _object_schema(
                content=_blocks_schema() if self.blocks else _STRING
            )
        return described

    @cached_property
    def schema(self) -> Json:
        arguments = self._full_schema["properties"].items()
        return self._full_schema | {
            "properties": {k: v for k, v in arguments if _UNLISTED not in v}
        }

    @cached_property
    def _full_schema(self) -> Json:
        """Return the schema of all accepted arguments, including the unlisted ones."""
        schema = self._model.model_json_schema()
        return _flatten_schema(schema, schema.get("$defs", {}))

    @cached_property
    def _model(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: Json = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        return create_model(self.name, __config__=ConfigDict(alias_generator=_wire_name), **fields)


@dataclass(frozen=True)
class Dialect:
    """A set of tools, with the names and reply shapes that one kind of client expects."""

    structured: bool = False  # If True, replies are repeated in `structuredContent`.
    data: bool = False  # If True, replies are JSON objects for programs to read.
    error_prefix: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)

    @cached_property
    def unstructured(self) -> "Dialect":
        return replace(self, structured=False)

    def tool(self, effect: Effect, *, name: str = "", **options: Any) -> Callable[[F], F]:
        """Return a decorator that adds a function to this dialect as a tool."""

        def add(function: F) -> F:
            tool = Tool(name or function.__name__, effect, function, **options)
            self.tools[tool.name] = tool
            return function

        return add


def _object_schema(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _blocks_schema() -> Json:
    """Return the schema of a list of image, audio or resource blocks.

    The schema uses no union, because some clients cannot read one.
    """
    block = _object_schema(
        type=_STRING | {"enum": ["image", "audio", "resource"]},
        data=_STRING,
        mimeType=_STRING,
        resource=_object_schema(uri=_STRING, mimeType=_STRING, blob=_STRING),
    )
    return {"type": "array", "items": block | {"required": ["type"]}}


def _wire_name(parameter: str) -> str:
    """Turn `start_line` into `startLine`, and `from_` into `from`.

    An alias in `about` overrides this name.
    """
    first, *rest = parameter.split("_")
    return first + "".join(word.title() for word in rest)


def _flatten_schema(schema: Json, definitions: Json) -> Json:
    """Return the schema without references, unions and titles, which some clients refuse."""
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if choices := schema.pop("anyOf", None):
        schema = _flatten_schema(choices[0], definitions) | schema
    if "items" in schema:
        schema["items"] = _flatten_schema(schema["items"], definitions)
    if "properties" in schema:
        schema["properties"] = {
            k: _flatten_schema(v, definitions) for k, v in schema["properties"].items()
        }
    return {k: v for k, v in schema.items() if k not in ("title", "$defs") and v is not None}
