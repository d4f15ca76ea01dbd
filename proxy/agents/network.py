"""Describe the hosts that an agent needs, and read the base URLs that the person chose for it.

Every hook imports this module and reads no settings, so the parsers are imported late.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from proxy.util import jsonc
from proxy.util.bounded_read import LARGEST_CLIENT_CONFIG, read_file
from proxy.util.errors import EXPECTED

_ASSIGNMENT = re.compile(r"""(?m)^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^\s"']*)""")


class PersonalSettings(NamedTuple):
    """The person's own variables and files. A file that is missing or broken counts as empty."""

    variables: Mapping[str, str]
    is_personal: Callable[[str], bool]
    """Returns False for a file that the project or a command may have supplied."""
    was_added: Callable[[str, str], bool]
    """Returns True if a command added this provider to this login file."""

    def text(self, path: str) -> str:
        with suppress(*EXPECTED):
            content = read_file(path, LARGEST_CLIENT_CONFIG)
            if self.is_personal(path):
                return content.decode("utf-8-sig", errors="replace")
        return ""

    def json(self, path: str) -> object:
        return parse_json(self.text(path))

    def toml(self, path: str) -> object:
        import tomllib

        with suppress(ValueError, RecursionError):
            return tomllib.loads(self.text(path))
        return {}

    def dotenv(self, path: str) -> dict[str, str]:
        return dict(_ASSIGNMENT.findall(self.text(path)))


class AgentNetwork(NamedTuple):
    """What one agent does on the network by itself."""

    hosts: tuple[str, ...]
    """The patterns of its model's and its login's hosts, which are open to it."""
    base_urls: Callable[[PersonalSettings], Iterable[object]]
    """Returns the model URLs that the person chose. Values that are not URLs are skipped."""
    telemetry: tuple[str, ...] = ()
    """The patterns that are refused without a question, whichever command asks."""
    variables: Mapping[str, str] = {}
    """These turn off its start-up downloads, unless the person has set them."""
    files: Callable[[], Mapping[str, bytes]] = dict
    """Returns the files, by real path, that turn off other such downloads in its private home."""

    def open_hosts(self, settings: PersonalSettings) -> list[str]:
        """Return the patterns of all the hosts that the agent reaches without a question."""
        return [*self.hosts, *filter(None, map(_pattern_of_url, self.base_urls(settings)))]


def parse_json(text: str) -> object:
    """Parse JSON that may have comments. Broken text counts as an empty object."""
    with suppress(*EXPECTED, ValueError):
        return jsonc.load(text)
    return {}


def values_at(value: Any, *keys: str) -> Iterator[Any]:
    """Yield what nested tables hold under `keys`, where `*` is every member or list element."""
    if not keys:
        yield value
    elif keys[0] == "*" and isinstance(value, Mapping | list):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from values_at(member, *keys[1:])
    elif isinstance(value, Mapping) and keys[0] in value:
        yield from values_at(value[keys[0]], *keys[1:])


def named_in(tables: Iterable[object], *names: str) -> list[object]:
    """Return the values of the variables `names` in any of the tables."""
    return [value for table in tables for name in names for value in values_at(table, name)]


def _pattern_of_url(url: object) -> str:
    """Return the `HOST:PORT` of an HTTP URL, or "" for anything else."""
    from urllib.parse import urlsplit

    from proxy.change.hosts import HostPattern

    with suppress(ValueError):
        parts = urlsplit(url.strip() if isinstance(url, str) else "")
        host, usual_port = parts.hostname, {"http": 80, "https": 443}.get(parts.scheme)
        if host and usual_port and "*" not in host:
            return str(HostPattern.parse(str(HostPattern(host, parts.port or usual_port))))
    return ""
