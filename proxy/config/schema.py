"""`config.toml`: defaults for the flags of `serve`, the console, storage limits and rules."""

import math
import os
import re
import time
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from proxy import system
from proxy.change.text.encoding import decode
from proxy.config import rule_globs
from proxy.system import programs
from proxy.util.bounded_read import read_file
from proxy.util.errors import Refusal, explain
from proxy.util.paths import within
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

LARGEST_CONFIG = MB
SAVING_SECONDS = 0.5
MODEL_REPLY = 100_000  # the --max-reply of `install` and `chat`
_SHORTEST_REPLY = 200
_COMMENT_OR_STRING = re.compile(
    r"""#[^\n]*|'{3}.*?'{3,5}|'[^'\n]*'|"{3}(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\\n])*\"""", re.DOTALL
)
_CAUSES = {
    "extra_forbidden": "no such key",
    "dict_type": "should be a table, under a heading in [ ]",
    "tuple_type": "should be a list, in [ ]",
    "string_unicode": "this text is not UTF-8. Save the file as UTF-8",
}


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


class Project(_Table):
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


class Config(TypedSettings, Project):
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
    project: dict[Root, Project] = {}

    @property
    def has_a_check(self) -> bool:
        return any(table.check for table in (self, *self.project.values()))

    def for_project(self, root: str) -> Project:
        """Its own table adds places to those of all projects, and replaces their check."""
        write, check = self.write, self.check
        for named, own in self.project.items():
            if os.path.realpath(os.path.expanduser(named)) == root:
                write, check = write + own.write, check if own.check is None else own.check
        return Project(write=write, check=check)

    def settings(self, flags: dict[str, Any]) -> Settings:
        return Settings.model_validate(self.model_dump(include=set(Settings.model_fields)) | flags)


class ConfigFile:
    """The config as it is now: read again whenever the file has changed."""

    def __init__(self, home: str) -> None:
        self.path = os.path.join(home, "config.toml")
        self.problem = ""
        self.warnings: list[str] = []  # about globs that load, but miss their meaning
        self.ever_loaded = False
        self._config = Config()
        self._stamp: object = "never read"

    def current(self) -> Config:
        """While the file is broken, `problem` says why, and the last good config stands."""
        if (stamp := self._look()) != self._stamp:
            try:
                stamp, data = self._once_saved()
                text = decode(data).text
                self._config, self.problem, self.ever_loaded = parse(text), "", True
                self.warnings = [f"{self.path}: {slip}" for slip in _slips(self._config, text)]
            except (Refusal, OSError) as error:
                self.problem = f"{self.path}: {explain(error)}"
            self._stamp = stamp
        return self._config

    def is_linked_into(self, roots: Iterable[str]) -> bool:
        """Then an agent may have written it."""
        real = os.path.realpath(self.path)
        return real != self.path and any(within(real, root) for root in roots)

    def _look(self) -> object:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino

    def _once_saved(self) -> tuple[object, bytes]:
        """An editor empties or removes the file while it saves, and no rule may lapse meanwhile."""
        deadline = time.monotonic() + SAVING_SECONDS * bool(self._config.rule)
        while True:
            stamp = self._look()
            exists = os.path.lexists(self.path)
            data = read_file(self.path, LARGEST_CONFIG, "The file") if exists else b""
            if data or time.monotonic() >= deadline:
                return stamp, data
            time.sleep(0.01)


def parse(text: str) -> Config:
    try:
        return Config.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        last_line = text.rstrip().count("\n") + 1
        raise Refusal(str(error).replace("at end of document", f"at line {last_line}")) from None
    except ValidationError as error:
        first = error.errors()[0]
        key = [part for part in first["loc"] if isinstance(part, str) and part != "[key]"][-1]
        cause = _CAUSES.get(first["type"], first["msg"].removeprefix("Value error, "))
        if first["loc"] == ("rule",):
            cause = "each rule starts with [[rule]], in double brackets"
        raise Refusal(f"{key}: {cause} (at line {_line_of(first['loc'], text)})") from None
    except (ValueError, OverflowError, RecursionError):
        raise Refusal("a value is too large, or nests too deep") from None


def _slips(config: Config, text: str) -> Iterator[str]:
    globs = [(glob, rule_globs.slip(glob, r.action)) for r in config.rule for glob in r.paths]
    if not any(cause for _, cause in globs):
        return
    lines = defaultdict[str, list[int]](list)  # of each string, which may stand more than once
    for found in _COMMENT_OR_STRING.finditer(text):
        if not found[0].startswith("#"):
            value = tomllib.loads(f"value = {found[0]}")["value"]
            lines[value].append(text.count("\n", 0, found.start()) + 1)
    for glob, cause in globs:
        line = lines[glob].pop(0)
        if cause:
            yield f"{glob!r} may match nothing: {cause} (at line {line})"


def _line_of(location: tuple[int | str, ...], text: str) -> int:
    """Find a key again, since TOML parsers keep no positions."""
    start = 0
    match location:
        case ("rule", int(index), *rest):
            headers = [found.start() for found in re.finditer(r"(?m)^[ \t]*\[\[\s*rule", text)]
            start = headers[index] if index < len(headers) else 0
            location = tuple(rest) or ("rule",)
        case ("project", str(root), *rest) if header := _project_header(root, text):
            start, location = header.start(), tuple(rest) if rest != ["[key]"] else ()
            location = location or ("project",)
        case ("keys", str(name), *_):
            start, location = max(text.find("[keys]"), 0), (name,)
    key = re.compile(rf"(?m)^[ \t\[\"']*{re.escape(str(location[0]))}\b").search(text, start)
    return text.count("\n", 0, key.start() if key else start) + 1


def _project_header(root: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?m)^[ \t]*\[\s*project\s*\.\s*[\"']?{re.escape(root)}[\"'\s\]]", text)
