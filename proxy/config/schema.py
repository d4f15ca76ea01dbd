"""Define and validate what `config.toml` may hold: settings, storage limits and rules."""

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
from proxy.change.access import check_variable_name
from proxy.change.hosts import HostPattern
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

AccessKind = Literal["read", "write", "delete", "move"]
Dialect = Literal["standard", "atlas", "file-manager"]
Theme = Literal["dark", "light", "terminal", "colour-blind", "colour-blind-light"]


def _refuse_boolean(value: object) -> object:
    """Refuse a boolean. `keep_days = false` would count as 0, the opposite of what was meant."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _lower_case(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


ANY_CASE = BeforeValidator(_lower_case)
Number = Annotated[float, BeforeValidator(_refuse_boolean)]
Count = Annotated[int, BeforeValidator(_refuse_boolean)]
Size = Annotated[
    Count, BeforeValidator(lambda size: parse_size(size) if isinstance(size, str) else size)
]
Words = Annotated[tuple[str, ...], BeforeValidator(_as_list)]

MODEL_MAX_REPLY = 100_000  # This is the --max-reply that `install` and `chat` use.
_SHORTEST_REPLY = 200
PROMPT = "{prompt}"  # In an agent's command, this argument stands for the prompt.


class _Table(BaseModel):
    # A key may be spelled like its flag or with underscores. An unknown key is an error.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,  # Most processes use only one of these classes, and building is slow.
        alias_generator=AliasGenerator(
            validation_alias=lambda key: AliasChoices(key, key.replace("_", "-"))
        ),
    )


def _check_glob(pattern: str) -> str:
    """Refuse a glob that can never match, because a `deny` with that glob would silently fail."""
    if cause := rule_globs.why_never_matches(pattern):
        raise ValueError(f"in {pattern!r}, {cause}")
    return pattern


def _check_folder(root: str) -> str:
    if "\0" in root or not os.path.isabs(os.path.expanduser(root)):
        raise ValueError(f"{root!r} should be an absolute path, or start with ~")
    if "*" in root:
        raise ValueError(f"{root!r} should be a folder. Globs belong in paths")
    return root


def _check_command_line(line: str) -> str:
    if "\0" in line:
        raise ValueError("a command cannot hold a NUL character")
    return line.strip()


def _check_marked(marked: bool, rule: ValidationInfo) -> bool:
    if rule.data.get("action") != "allow":
        raise ValueError("only an allow can choose whether it covers marked changes")
    return marked


def _check_max_reply(characters: int) -> int:
    if characters and characters < _SHORTEST_REPLY:
        raise ValueError(f"should be at least {_SHORTEST_REPLY}, or 0 for no limit")
    return characters


def _as_command(command: object) -> object:
    words = programs.words(command) if isinstance(command, str) else command
    if words and isinstance(words, list) and str(words[0]).lower().endswith((".bat", ".cmd")):
        raise ValueError("a batch file is refused, because it could run the agent's text")
    return words


def _check_agent_command(words: tuple[str, ...]) -> tuple[str, ...]:
    if any("\0" in word for word in words):
        raise ValueError("a command cannot hold a NUL character")
    if any(PROMPT in word and word != PROMPT for word in words):
        raise ValueError(f'"{PROMPT}" should be one whole argument')
    if PROMPT not in words[1:] or words[0] in ("", PROMPT):
        raise ValueError(f'should be a program and its arguments, of which one is "{PROMPT}"')
    return words


def _with_full_paths(projects: object) -> object:
    """Make each relative `read` or `write` path in a project's table start at that project."""
    if not isinstance(projects, dict):
        return projects
    tables = dict(projects)
    for root, table in projects.items():
        for key in ("read", "write"):
            if isinstance(table, dict) and isinstance(paths := _as_list(table.get(key)), list):
                tables[root] = tables[root] | {key: [_full_path(path, root) for path in paths]}
    return tables


def _full_path(path: object, root: str) -> object:
    # An empty path is left to be refused, so that it does not open the whole project.
    is_joinable = isinstance(path, str) and path and not path.startswith("~")
    return os.path.join(root, str(path)) if is_joinable else path


def _normalize_theme(theme: object) -> object:
    return re.sub("colou?r[-_ ]?blind", "colour-blind", theme) if isinstance(theme, str) else theme


Glob = Annotated[str, Field(min_length=1), AfterValidator(_check_glob)]
Root = Annotated[str, AfterValidator(_check_folder)]
Name = Annotated[str, Field(min_length=1)]
Places = Annotated[tuple[Root, ...], BeforeValidator(_as_list)]
VariableName = Annotated[str, AfterValidator(check_variable_name)]
Host = Annotated[str, AfterValidator(lambda text: str(HostPattern.parse(text)))]
CommandLine = Annotated[str, AfterValidator(_check_command_line)]
AgentCommand = Annotated[tuple[str, ...], AfterValidator(_check_agent_command)]
VariableNames = Annotated[tuple[VariableName, ...], BeforeValidator(_as_list)]
Hosts = Annotated[tuple[Host, ...], BeforeValidator(_as_list)]


class Rule(_Table):
    """One `[[rule]]` table, which allows, asks about or denies access to some paths."""

    action: Annotated[Literal["allow", "ask", "deny"], ANY_CASE]
    """`"allow"`, `"ask"` or `"deny"`."""
    paths: tuple[Glob, ...] = Field(min_length=1)
    """The globs that the rule covers. Each is absolute, or starts at a root."""
    kinds: tuple[Annotated[AccessKind, ANY_CASE], ...] | None = Field(default=None, min_length=1)
    """Any of `"read"`, `"write"`, `"delete"` and `"move"`. Without this key, a `deny` covers all
    four, and any other rule covers the last three."""
    agents: tuple[Name, ...] | None = Field(default=None, min_length=1)
    """The names of the agents that the rule applies to. Without this key, it applies to all."""
    roots: tuple[Root, ...] | None = Field(default=None, min_length=1)
    """The folders that the rule applies in. Without this key, it applies in every agent's roots."""
    marked: Annotated[bool, AfterValidator(_check_marked)] = False
    """Whether an `allow` also covers changes that have a warning, except those of a run."""


class ProjectSettings(_Table):
    """What a project's sandboxed commands may also reach, and the command that checks a set."""

    write: Places = ()
    """Places outside the project that a command may write to, such as a package cache."""
    read: Places = ()
    """Hidden files and folders that a command may read."""
    env: VariableNames = ()
    """Variables that a command is given even if they look like credentials."""
    hosts: Hosts = ()
    """Hosts that a command may reach without asking."""
    check: CommandLine | None = None
    """The shell command that tests a set, such as `"make test"`. `""` means no check."""


class AgentTable(_Table):
    """One `[agent.NAME]` table: how `start` runs an agent, and what only that agent may reach."""

    start: AgentCommand = ()
    """The command that starts the agent, as a list. One argument must be `"{prompt}"`."""
    resume: AgentCommand = ()
    """The command that continues its conversation, in the same form."""
    env: VariableNames = ()
    """Variables that this agent is given even if they look like credentials."""
    hosts: Hosts = ()
    """Hosts that this agent may reach without asking."""


class Settings(_Table):
    """The settings that `serve` also takes as flags."""

    read_only: bool = False
    no_delete: bool = False
    no_move: bool = False
    fixed_roots: bool = False
    hold: Number = Field(default=45, ge=0, allow_inf_nan=False)
    stage: bool = False
    dialect: Annotated[Dialect, ANY_CASE] = "standard"
    hold_tool: tuple[str, ...] = ()
    pass_tool: tuple[str, ...] = ()
    deny_read: Annotated[tuple[Glob, ...], BeforeValidator(_as_list)] = ()
    max_file_size: Size = Field(default=100 * MB, gt=0)
    max_roots: Count = Field(default=50, gt=0)
    max_path_length: Count = Field(default=system.MAX_PATH_LENGTH, gt=0)
    max_pending: Count = Field(default=10_000, gt=0)
    max_reply: Annotated[Count, AfterValidator(_check_max_reply)] = 0


class UserSettings(Settings):
    """Settings that the user gave in flags or in the config. Each number has an upper limit.

    Settings that Writegate stored or chose itself are not held to these limits.
    """

    @field_validator("*")
    @classmethod
    def _check_limit(cls, value: object, field: ValidationInfo) -> object:
        # `keep_days = inf` means for ever.
        if not isinstance(value, int | float) or value == math.inf:
            return value
        if field.field_name in ("max_file_size", "keep_size", "max_copy_size"):
            limit, limit_text = LARGEST_SIZE, format_size(LARGEST_SIZE)
        else:
            limit = LONGEST_HOLD if field.field_name == "hold" else LARGEST_NUMBER
            limit_text = f"{limit:,}"
        if value > limit:
            raise ValueError(f"should be at most {limit_text}")
        return value


class Config(UserSettings, ProjectSettings):
    """The validated content of the whole config file."""

    no_watch: bool = False
    """Whether the console stops watching the disk, which turns the Activity panel off."""
    theme: Annotated[Theme, BeforeValidator(_normalize_theme), ANY_CASE] = "dark"
    """`"dark"`, `"light"`, `"terminal"`, `"colour-blind"` or `"colour-blind-light"`."""
    notify: Annotated[
        Literal["auto", "off", "osc9", "osc777", "osc99"],
        BeforeValidator(lambda on: ("off", "auto")[on] if isinstance(on, bool) else on),
        ANY_CASE,
    ] = "auto"
    """How the terminal is asked for a notification: `"auto"`, `"osc9"`, `"osc99"`, `"osc777"` or
    `"off"`."""
    notify_command: Annotated[tuple[str, ...], BeforeValidator(_as_command)] = ()
    """A program to run for each notification, in place of asking the terminal."""
    # The console validates the keys, so that a mistake here does not stop a proxy.
    keys: dict[str, Words] = {}
    """The `[keys]` table, which gives the console's actions other keys."""
    checkpoints: bool = True
    """Whether checkpoints are taken automatically, and changes outside the gate are saved."""
    keep_days: Number = Field(default=30, ge=0)
    """How many days saved content is kept for undo, rejected work, checkpoints and finished tasks.
    `inf` keeps it for ever."""
    keep_size: Size = Field(default=2 * GB, ge=0)
    """How much saved content is kept. A change that destroys more than this cannot be undone, and
    no rule allows it."""
    max_copy_size: Size = Field(default=4 * GB, ge=0)
    """The largest ignored folder or file that is copied into a workspace."""
    rule: tuple[Rule, ...] = ()
    """The `[[rule]]` tables."""
    project: Annotated[dict[Root, ProjectSettings], BeforeValidator(_with_full_paths)] = {}
    """The `[project."DIR"]` tables. A relative `read` or `write` path in one starts at DIR."""
    default_agent: str = ""
    """The agent that `writegate start` uses when none is named."""
    agent: dict[Name, AgentTable] = {}
    """The `[agent.NAME]` tables."""

    @property
    def has_a_check(self) -> bool:
        return any(table.check for table in (self, *self.project.values()))

    def for_project(self, root: str, agent_table: str = "") -> ProjectSettings:
        """Return the settings for the project at `root`.

        The project's own table adds to the global lists, and replaces the global `check`. The
        named agent's table adds to the lists too.
        """
        tables: list[ProjectSettings] = [self]
        if agent := self.agent.get(agent_table):
            tables.append(ProjectSettings(env=agent.env, hosts=agent.hosts))
        for named, own in self.project.items():
            if os.path.realpath(os.path.expanduser(named)) == root:
                tables.append(own)
        checks = [table.check for table in tables if table.check is not None]
        return ProjectSettings(
            write=tuple(place for table in tables for place in table.write),
            read=tuple(place for table in tables for place in table.read),
            env=tuple(name for table in tables for name in table.env),
            hosts=tuple(host for table in tables for host in table.hosts),
            check=checks[-1] if checks else None,
        )

    def settings(self, flags: dict[str, Any]) -> Settings:
        """Return the settings for `serve`, with `flags` overriding the config."""
        return Settings.model_validate(self.model_dump(include=set(Settings.model_fields)) | flags)
