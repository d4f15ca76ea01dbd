"""Read `config.toml`, reload it when it changes, and report the line of each mistake."""

import os
import re
import time
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pydantic import (
    ValidationError,
)

from proxy.change.text.encoding import decode
from proxy.config import rule_globs
from proxy.config.schema import Config
from proxy.util.bounded_read import read_file
from proxy.util.errors import Refusal, explain
from proxy.util.paths import within
from proxy.util.units import (
    MB,
)

LARGEST_CONFIG = MB
SAVING_SECONDS = 0.5
_COMMENT_OR_STRING = re.compile(
    r"""#[^\n]*|'{3}.*?'{3,5}|'[^'\n]*'|"{3}(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\\n])*\"""", re.DOTALL
)
_CAUSES = {
    "extra_forbidden": "no such key",
    "dict_type": "should be a table, under a heading in [ ]",
    "tuple_type": "should be a list, in [ ]",
    "string_unicode": "this text is not UTF-8. Save the file as UTF-8",
}


class ConfigFile:
    """The current config, which is read again whenever the file has changed."""

    def __init__(self, home: str) -> None:
        self.path = os.path.join(home, "config.toml")
        self.problem = ""
        # These name globs that are valid, but probably do not match what the user meant.
        self.warnings: list[str] = []
        self.ever_loaded = False
        self._config = Config()
        self._stamp: object = "never read"

    def current(self) -> Config:
        """Return the config.

        While the file is invalid, return the last valid config, and set `problem` to the cause.
        """
        if (stamp := self._read_stamp()) != self._stamp:
            try:
                stamp, data = self._read_when_saved()
                text = decode(data).text
                self._config, self.problem, self.ever_loaded = parse(text), "", True
                self.warnings = [
                    f"{self.path}: {warning}" for warning in _glob_warnings(self._config, text)
                ]
            except (Refusal, OSError) as error:
                self.problem = f"{self.path}: {explain(error)}"
            self._stamp = stamp
        return self._config

    def is_linked_into(self, roots: Iterable[str]) -> bool:
        """Return True if the config file links into a root, where an agent may have written it."""
        real = os.path.realpath(self.path)
        return real != self.path and any(within(real, root) for root in roots)

    def _read_stamp(self) -> object:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino

    def _read_when_saved(self) -> tuple[object, bytes]:
        """Return the file's stamp and content, waiting briefly if an editor may be saving.

        An editor empties or removes the file while it saves, and the rules must stay in force.
        """
        deadline = time.monotonic() + (SAVING_SECONDS if self._config.rule else 0)
        while True:
            stamp = self._read_stamp()
            exists = os.path.lexists(self.path)
            data = read_file(self.path, LARGEST_CONFIG, "The file") if exists else b""
            if data or time.monotonic() >= deadline:
                return stamp, data
            time.sleep(0.01)


def parse(text: str) -> Config:
    """Parse and validate the text of a config file. A mistake raises `Refusal`."""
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
        message = f"{key}: {cause} (at line {_line_of(first['loc'], text)})"
        is_unknown = first["type"] == "extra_forbidden" or first["loc"][0] == "keys"
        if is_unknown and len(first["loc"]) > 1 and key.replace("-", "_") in Config.model_fields:
            message += ". It is below a heading in [ ], and belongs at the top of the file"
        raise Refusal(message) from None
    except (ValueError, OverflowError, RecursionError):
        raise Refusal("a value is too large, or nests too deep") from None


def _glob_warnings(config: Config, text: str) -> Iterator[str]:
    """Yield a warning, with its line number, for each glob that may match nothing."""
    globs = [
        (glob, rule_globs.likely_mistake(glob, r.action)) for r in config.rule for glob in r.paths
    ]
    if not any(cause for _, cause in globs):
        return
    # This maps each string to its line numbers, because a string may occur more than once.
    lines = defaultdict[str, list[int]](list)
    for found in _COMMENT_OR_STRING.finditer(text):
        if not found[0].startswith("#"):
            value = tomllib.loads(f"value = {found[0]}")["value"]
            lines[value].append(text.count("\n", 0, found.start()) + 1)
    for glob, cause in globs:
        line = lines[glob].pop(0)
        if cause:
            yield f"{glob!r} may match nothing: {cause} (at line {line})"


def _line_of(location: tuple[int | str, ...], text: str) -> int:
    """Return the line of a key by searching the text, because TOML parsers keep no positions."""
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
