"""What one agent may reach: the roots are the boundary, after `..` and links are resolved."""

import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

from proxy import system
from proxy.config import Settings
from proxy.disk.files import DISK, TEMP_NAME, TEMP_PREFIX, Files
from proxy.disk.globs import appearance
from proxy.errors import Refusal
from proxy.paths import split, within
from proxy.units import format_size

_MAX_LINKS = 40
_MAX_NAME_BYTES = 255
_WINDOWS_PATH = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\")


@dataclass(frozen=True)
class Scope:
    roots: tuple[str, ...]
    settings: Settings
    private: tuple[str, ...] = ()  # the state folder, which no tool reaches even inside a root
    files: Files = DISK
    read_rule: Callable[[str], Refusal | None] | None = None  # says why a path may not be read
    unconfined: bool = False
    seen: dict[str, str] = field(default_factory=dict)  # each file as the agent last knew it

    def absolute(self, asked: str) -> str:
        """A path as an agent may write it, made absolute. Nothing is resolved yet."""
        path = self.expanded(asked)
        if not self.roots:
            raise Refusal(
                "Access denied - there are no allowed directories. Ask for one with "
                "request_directory, or have the person start `writegate serve` with one."
            )
        return os.path.join(self.roots[0], path)

    def expanded(self, asked: str) -> str:
        """With no `file://` or `~`, but perhaps still relative."""
        self._check_length(asked)
        if asked.startswith("file://"):
            asked = path_of_uri(asked)
        if not asked or "\0" in asked:
            raise Refusal("The path holds a NUL character." if asked else "The path is empty.")
        if not system.WINDOWS and _WINDOWS_PATH.match(asked):
            raise Refusal(f"Access denied - {asked} is a Windows path, and this is not Windows.")
        at_home = asked == "~" or asked.startswith(("~/", f"~{os.sep}"))
        return os.path.expanduser(asked) if at_home else asked

    def resolve(self, asked: str, *, follow: bool = True, exact_name: bool = False) -> str:
        """The real path. Without `follow`, a link at its end is meant itself."""
        absolute = self.absolute(asked)
        path = self._real(absolute, follow, exact_name)
        if not self.root_of(path) and not self.unconfined:
            raise Refusal(
                f"Access denied - path outside allowed directories: {absolute} "
                f"not in {', '.join(self.roots)}"
            )
        if self.is_private(path):
            raise Refusal(f"Access denied - {absolute} belongs to Writegate itself.")
        self._check_length(path)
        return path

    def resolve_readable(self, asked: str) -> str:
        path = self.resolve(asked)
        self.check_readable(path)
        return path

    def plain_file(self, asked: str) -> tuple[str, os.stat_result] | None:
        """`resolve_readable` and `check_size` in a few system calls, for a file on disk with no
        link on the way to it. None if they might refuse it, or take it for another."""
        try:
            path = asked if asked.startswith(self._inside_roots) else self.absolute(asked)
            if not (path.startswith(self._inside_roots) and system.is_real(path)):
                return None
            status = os.lstat(path)
        except (Refusal, OSError, ValueError):
            return None
        plain = (
            self.files is DISK
            and stat.S_ISREG(status.st_mode)
            and status.st_size <= self.settings.max_file_size
            and len(path) <= self.settings.max_path_length
            and not self.is_private(path)
            and not (self.read_rule and self.read_rule(path))
        )
        return (path, status) if plain else None

    def check_readable(self, path: str) -> None:
        if self.read_rule and (refusal := self.read_rule(path)):
            raise refusal

    def root_of(self, path: str) -> str | None:
        for root in self.roots:
            if within(path, root):
                return root
        return None

    def is_private(self, path: str) -> bool:
        if TEMP_PREFIX in path and any(map(TEMP_NAME.fullmatch, split(path))):
            return True
        return (system.fold_case(path) + os.sep).startswith(self._inside_private)

    def holds_private(self, path: str) -> bool:
        folded = system.fold_case(path)
        return any(within(system.fold_case(private), folded) for private in self.private)

    def check_size(self, size: int, what: str) -> None:
        if size > (limit := self.settings.max_file_size):
            raise Refusal(
                f"{what} is {format_size(size)}, over the limit of {format_size(limit)} "
                "(--max-file-size)."
            )

    @cached_property
    def _inside_roots(self) -> tuple[str, ...]:
        return tuple(os.path.join(root, "") for root in self.roots)

    @cached_property
    def _inside_private(self) -> tuple[str, ...]:
        return tuple(os.path.join(system.fold_case(private), "") for private in self.private)

    def _check_length(self, path: str) -> None:
        if len(path) > (limit := self.settings.max_path_length):
            raise Refusal(f"The path is longer than {limit} characters (--max-path-length).")

    def _real(self, absolute: str, follow: bool, exact_name: bool) -> str:
        # Not os.path.realpath: links and names must come from the view, which may be staged.
        path, *names = split(absolute)
        names.reverse()
        links = 0
        while names:
            name = names.pop()
            if name in (".", ".."):
                path = os.path.dirname(path) if name == ".." else path
                continue
            if len(name) > _MAX_NAME_BYTES // 4 and len(os.fsencode(name)) > _MAX_NAME_BYTES:
                raise Refusal(f"A name in the path is longer than {_MAX_NAME_BYTES} bytes.")
            folder, path = path, path.rstrip(os.sep) + os.sep + name  # join is slow
            status = self._stat(path)
            if not status and (names or not exact_name) and (twin := self._twin(folder, name)):
                path, status = twin, self._stat(twin)
            if not (names or follow):
                break
            if status and stat.S_ISLNK(status.st_mode):
                if (links := links + 1) > _MAX_LINKS:
                    raise Refusal(f"Too many levels of symbolic links: {absolute}")
                path, *more = split(os.path.join(folder, self.files.link_target(path)))
                names += reversed(more)
            else:
                path = system.canonical(path)
        return path

    def _stat(self, path: str) -> os.stat_result | None:
        try:
            return self.files.stat(path)
        except OSError:  # raising here would tell the agent about folders outside the roots
            return None

    def _twin(self, folder: str, name: str) -> str | None:
        """The one name in `folder` that looks the same as a `name` that does not exist."""
        if name.isascii() and " " not in name:
            return None
        try:
            names = self.files.entries(folder)
        except OSError:
            return None
        look = appearance(name)
        twins = [os.path.join(folder, other) for other in names if appearance(other) == look]
        twins = [
            twin
            for twin in twins
            if self.root_of(twin) or any(within(root, twin) for root in self.roots)
        ]
        if len(twins) > 1:
            spellings = " or ".join(ascii(os.path.basename(twin)) for twin in twins)
            raise Refusal(f"{name} is ambiguous in {folder}: it could be {spellings}.")
        return twins[0] if twins else None


def path_of_uri(uri: str) -> str:
    """`file:///abs`, `file://localhost/abs` and `file://relative`, percent-encoded or not."""
    rest = uri.removeprefix("file://")
    path = unquote(rest.removeprefix("localhost") if rest.startswith("localhost/") else rest)
    return path.removeprefix("/") if system.WINDOWS and _WINDOWS_PATH.match(path[1:]) else path


def real_folder(folder: str) -> str:
    """A folder that a person or a client named, fit to be a root."""
    path = os.path.realpath(os.path.expanduser(folder))
    if not folder or not os.path.isdir(path):
        cause = "is not a folder" if folder and os.path.exists(path) else "does not exist"
        raise Refusal(f"{folder or 'A folder with no name'} {cause}.")
    return path
