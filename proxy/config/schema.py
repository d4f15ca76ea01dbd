"""What `config.toml` may say: defaults for `serve` and the console, storage limits and rules."""

import math
import os
import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from proxy import system
from proxy.config import rule_globs
from proxy.system import programs
from proxy.util.units import (
    GB,
    LARGEST_NUMBER,
    LARGEST_SIZE,
    LONGEST_HOLD,
    MB,
    format_size,
    parse_size,
)

Access = Literal["read", "write", "delete", "move"]
Dialect = Literal["standard", "atlas", "file-manager"]
Theme = Literal["dark", "light", "terminal", "colour-blind", "colour-blind-light"]


def _no_switch(value: object) -> object:
    """`keep_days = false` would count as 0, the opposite of what was meant."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _lower_case(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


ANY_CASE = BeforeValidator(_lower_case)
Number = Annotated[float, BeforeValidator(_no_switch)]
Count = Annotated[int, BeforeValidator(_no_switch)]
Size = Annotated[
    Count, BeforeValidator(lambda size: parse_size(size) if isinstance(size, str) else size)
]
Words = Annotated[tuple[str, ...], BeforeValidator(_as_list)]

MODEL_REPLY = 100_000  # the --max-reply of `install` and `chat`
_SHORTEST_REPLY = 200


class _Table(BaseModel):
    # A key may be spelled like its flag or with underscores. A misspelled one must not pass.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=AliasGenerator(
            validation_alias=lambda key: AliasChoices(key, key.replace("_", "-"))
        ),
    )


def _can_match(pattern: str) -> str:
    """A `deny` that never matches would fail in silence."""
    if cause := rule_globs.never_matching(pattern):
        raise ValueError(f"in {pattern!r}, {cause}")
    return pattern


def _is_a_folder_name(root: str) -> str:
    if "\0" in root or not os.path.isabs(os.path.expanduser(root)):
        raise ValueError(f"{root!r} should be an absolute path, or start with ~")
    if "*" in root:
        raise ValueError(f"{root!r} should be a folder. Globs belong in paths")
    return root


def _is_a_command_line(line: str) -> str:
    if "\0" in line:
        raise ValueError("a command cannot hold a NUL character")
    return line.strip()


def _only_to_allow(marked: bool, rule: ValidationInfo) -> bool:
    if rule.data.get("action") != "allow":
        raise ValueError("only an allow can choose whether it covers marked changes")
    return marked


def _holds_a_notice(characters: int) -> int:
    if characters and characters < _SHORTEST_REPLY:
        raise ValueError(f"should be at least {_SHORTEST_REPLY}, or 0 for no limit")
    return characters


def _as_command(command: object) -> object:
    words = programs.words(command) if isinstance(command, str) else command
    if words and isinstance(words, list) and str(words[0]).lower().endswith((".bat", ".cmd")):
        raise ValueError("a batch file would take the agent's text for commands")
    return words


def _either_spelling(theme: object) -> object:
    return re.sub("colou?r[-_ ]?blind", "colour-blind", theme) if isinstance(theme, str) else theme


Glob = Annotated[str, Field(min_length=1), AfterValidator(_can_match)]
Root = Annotated[str, AfterValidator(_is_a_folder_name)]
Name = Annotated[str, Field(min_length=1)]
Places = Annotated[tuple[Root, ...], BeforeValidator(_as_list)]
CommandLine = Annotated[str, AfterValidator(_is_a_command_line)]


class Rule(_Table):
    """One `[[rule]]`: what to do with these kinds of access to these paths."""

    action: Annotated[Literal["allow", "ask", "deny"], ANY_CASE]
    paths: tuple[Glob, ...] = Field(min_length=1)
    kinds: tuple[Annotated[Access, ANY_CASE], ...] | None = Field(default=None, min_length=1)
    agents: tuple[Name, ...] | None = Field(default=None, min_length=1)
    roots: tuple[Root, ...] | None = Field(default=None, min_length=1)
    marked: Annotated[bool, AfterValidator(_only_to_allow)] = False


class ProjectSettings(_Table):
    """What the sandbox opens for writing, and the command that tries a set."""

    write: Places = ()
    check: CommandLine | None = None


class Settings(_Table):
    """What `serve` takes as flags."""

    read_only: bool = False
    no_delete: bool = False
    no_move: bool = False
    fixed_roots: bool = False
    hold: Number = Field(default=45, ge=0, allow_inf_nan=False)
    stage: bool = False
    dialect: Annotated[Dialect, ANY_CASE] = "standard"
    hold_tool: tuple[str, ...] = ()
    pass_tool: tuple[str, ...] = ()
    max_file_size: Size = Field(default=100 * MB, gt=0)
    max_roots: Count = Field(default=50, gt=0)
    max_path_length: Count = Field(default=system.MAX_PATH_LENGTH, gt=0)
    max_pending: Count = Field(default=10_000, gt=0)
    max_reply: Annotated[Count, AfterValidator(_holds_a_notice)] = 0


class TypedSettings(Settings):
    """Settings as a person gives them, in flags or in the config, where each number has a limit.

    Those that Writegate stored or chose itself are not held to the limits.
    """

    @field_validator("*")
    @classmethod
    def _within_its_limit(cls, value: object, field: ValidationInfo) -> object:
        if not isinstance(value, int | float) or value == math.inf:  # `keep_days = inf` is for ever
            return value
        if field.field_name in ("max_file_size", "keep_size"):
            limit, spelled = LARGEST_SIZE, format_size(LARGEST_SIZE)
        else:
            limit = LONGEST_HOLD if field.field_name == "hold" else LARGEST_NUMBER
            spelled = f"{limit:,}"
        if value > limit:
            raise ValueError(f"should be at most {spelled}")
        return value


class Config(TypedSettings, ProjectSettings):
    """All that the file says, checked."""

    no_watch: bool = False
    theme: Annotated[Theme, BeforeValidator(_either_spelling), ANY_CASE] = "dark"
    notify: Annotated[
        Literal["auto", "off", "osc9", "osc777", "osc99"],
        BeforeValidator(lambda on: ("off", "auto")[on] if isinstance(on, bool) else on),
        ANY_CASE,
    ] = "auto"
    notify_command: Annotated[tuple[str, ...], BeforeValidator(_as_command)] = ()
    keys: dict[str, Words] = {}  # the console checks them, so that a slip here stops no proxy
    checkpoints: bool = True
    keep_days: Number = Field(default=30, ge=0)
    keep_size: Size = Field(default=2 * GB, ge=0)
    rule: tuple[Rule, ...] = ()
    project: dict[Root, ProjectSettings] = {}

    @property
    def has_a_check(self) -> bool:
        return any(table.check for table in (self, *self.project.values()))

    def for_project(self, root: str) -> ProjectSettings:
        """Its own table adds places to those of all projects, and replaces their check."""
        write, check = self.write, self.check
        for named, own in self.project.items():
            if os.path.realpath(os.path.expanduser(named)) == root:
                write, check = write + own.write, check if own.check is None else own.check
        return ProjectSettings(write=write, check=check)

    def settings(self, flags: dict[str, Any]) -> Settings:
        return Settings.model_validate(self.model_dump(include=set(Settings.model_fields)) | flags)
