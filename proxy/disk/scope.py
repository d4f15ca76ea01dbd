"""What one agent may reach: the roots are the boundary, after `..` and links are resolved."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import unquote

from proxy import system
from proxy.config.schema import Settings
from proxy.disk.files import DISK, TEMP_NAME, TEMP_PREFIX, Files
from proxy.disk.globs import appearance
from proxy.disk.link_aliases import Aliases, names_of
from proxy.system import case_folding, file_status
from proxy.util.errors import Refusal
from proxy.util.paths import split, within
from proxy.util.units import format_size

_MAX_LINKS = 40
_MAX_NAME_BYTES = 255
_WINDOWS_PATH = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\")


@dataclass(frozen=True)
class Scope:
    """One agent's boundary at one moment. Every path that the agent names passes it."""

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
        if system.WINDOWS:
            asked = self._on_a_drive(asked)
        at_home = asked == "~" or asked.startswith(("~/", f"~{os.sep}"))
        return os.path.expanduser(asked) if at_home else asked

    def resolve(self, asked: str, *, follow: bool = True, exact_name: bool = False) -> str:
        """The real path. Without `follow`, a link at its end is meant itself."""
        return self._inside(asked, follow, exact_name).path

    def resolve_readable(self, asked: str) -> str:
        path, names = self._inside(asked, follow=True, exact_name=False)
        if self.read_rule and (refusal := _firmest(map(self.read_rule, (path, *names)))):
            raise refusal
        return path

    def aliases(self, asked: str, *, follow: bool = True) -> Aliases:
        """Where a path leads and by which links, whether or not that is in reach."""
        return self._real(self.absolute(asked), follow, exact_name=False)

    def through(self, asked: str, *, follow: bool = True) -> "Scope":
        """For work under a path: the read rule also meets each real path by the name asked for."""
        if not (rule := self.read_rule) or not (found := self.aliases(asked, follow=follow)).names:
            return self
        return replace(self, read_rule=lambda path: _firmest(map(rule, names_of(path, [found]))))

    def check_readable(self, path: str) -> None:
        if self.read_rule and (refusal := self.read_rule(path)):
            raise refusal

    def root_of(self, path: str) -> str | None:
        for root in self.roots:
            if within(path, root):
                return root
        return None

    def new_roots(self, asked: Iterable[str]) -> tuple[str, ...]:
        """Return the real paths of those folders that no root covers yet, if they may be added."""
        new: dict[str, None] = {}
        for folder in asked:
            path = self.expanded(folder)
            path = real_folder(path if os.path.isabs(path) else self.absolute(folder))
            if self.is_private(path):
                raise Refusal(f"Access denied - {folder} belongs to Writegate itself.")
            if not self.root_of(path):
                new[path] = None
        if len(self.roots) + len(new) > (limit := self.settings.max_roots):
            raise Refusal(f"At most {limit} directories can be allowed (--max-roots).")
        return tuple(new)

    def is_private(self, path: str) -> bool:
        if TEMP_PREFIX in path and any(map(TEMP_NAME.fullmatch, split(path))):
            return True
        return (case_folding.fold_case(path) + os.sep).startswith(self._inside_private)

    def holds_private(self, path: str) -> bool:
        folded = case_folding.fold_case(path)
        return any(within(case_folding.fold_case(private), folded) for private in self.private)

    def check_size(self, size: int, what: str) -> None:
        if size > (limit := self.settings.max_file_size):
            raise Refusal(
                f"{what} is {format_size(size)}, over the limit of {format_size(limit)} "
                "(--max-file-size)."
            )

    @cached_property
    def _inside_private(self) -> tuple[str, ...]:
        return tuple(os.path.join(case_folding.fold_case(private), "") for private in self.private)

    def _on_a_drive(self, asked: str) -> str:
        """Merely to look at a path on a share would send the person's sign-in to its host."""
        asked = re.sub(r"^[\\/]{2}[?.][\\/](?=[A-Za-z]:[\\/])", "", asked)
        drive = os.path.normcase(os.path.splitdrive(asked)[0])
        ours = (os.path.normcase(os.path.splitdrive(root)[0]) for root in self.roots)
        if drive.startswith(("\\\\?", "\\\\.")):
            raise Refusal(f"Access denied - {asked} is a device's path. Use a drive's letter.")
        if drive.startswith("\\\\") and not (self.unconfined or drive in ours):
            raise Refusal(f"Access denied - {asked} is on a share that holds no allowed directory.")
        return asked

    def _check_length(self, path: str) -> None:
        if len(path) > (limit := self.settings.max_path_length):
            raise Refusal(f"The path is longer than {limit} characters (--max-path-length).")

    def _inside(self, asked: str, follow: bool, exact_name: bool) -> Aliases:
        absolute = self.absolute(asked)
        found = self._real(absolute, follow, exact_name)
        if not self.root_of(found.path) and not self.unconfined:
            raise Refusal(
                f"Access denied - path outside allowed directories: {absolute} "
                f"not in {', '.join(self.roots)}"
            )
        if self.is_private(found.path):
            raise Refusal(f"Access denied - {absolute} belongs to Writegate itself.")
        self._check_length(found.path)
        return found

    def _real(self, absolute: str, follow: bool, exact_name: bool) -> Aliases:
        if self.files is DISK and file_status.is_real(absolute):
            folder, _, name = absolute.rpartition(os.sep)
            if not case_folding.is_loose(folder or os.sep, name):
                return Aliases(absolute)
        # Not os.path.realpath: links and names must come from the view, which may be staged.
        path, *names = split(absolute)
        path = file_status.canonical(path)
        names.reverse()
        links, aliases = 0, []
        while names:
            name = names.pop()
            if name in (".", ".."):
                path = os.path.dirname(path) if name == ".." else path
                continue
            if len(name) > _MAX_NAME_BYTES // 4 and len(os.fsencode(name)) > _MAX_NAME_BYTES:
                raise Refusal(f"A name in the path is longer than {_MAX_NAME_BYTES} bytes.")
            case_folding.check_name(name)
            folder, path = path, path.rstrip(os.sep) + os.sep + name  # join is slow
            status = self._stat(path)
            if not status and (names or not exact_name) and (twin := self._twin(folder, name)):
                path, status = twin, self._stat(twin)
            if not (names or follow):
                break
            if status and stat.S_ISLNK(status.st_mode):
                if (links := links + 1) > _MAX_LINKS:
                    raise Refusal(f"Too many levels of symbolic links: {absolute}")
                if within(alias := os.path.normpath(os.path.join(path, *names[::-1])), path):
                    aliases.append(alias)
                path, *more = split(os.path.join(folder, self.files.link_target(path)))
                path = file_status.canonical(path)
                names += reversed(more)
            elif system.WINDOWS and status and self.files.origin(path) == path:
                path = file_status.canonical(path)
        return Aliases(path, tuple(aliases))

    def _stat(self, path: str) -> os.stat_result | None:
        try:
            return self.files.stat(path)
        except OSError:  # raising here would tell the agent about folders outside the roots
            return None

    def _twin(self, folder: str, name: str) -> str | None:
        """The one name in `folder` that is or looks the same as a `name` that does not exist."""
        if not self._stat(folder):
            return None
        try:
            twin = self.files.twin(os.path.join(folder, name))
            if twin or (name.isascii() and " " not in name):
                return twin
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


def _firmest(refusals: Iterable[Refusal | None]) -> Refusal | None:
    """A plain refusal before any question, which could not help."""
    return min(filter(None, refusals), key=lambda found: type(found) is not Refusal, default=None)


def path_of_uri(uri: str) -> str:
    """`file:///abs`, `file://localhost/abs` and `file://relative`, percent-encoded or not."""
    rest = uri.removeprefix("file://")
    path = unquote(rest.removeprefix("localhost") if rest.startswith("localhost/") else rest)
    return path.removeprefix("/") if system.WINDOWS and _WINDOWS_PATH.match(path[1:]) else path


def real_folder(folder: str) -> str:
    """A folder that a person or a client named, fit to be a root."""
    path = case_folding.real(os.path.expanduser(folder))
    if not folder or not os.path.isdir(path):
        cause = "is not a folder" if folder and os.path.exists(path) else "does not exist"
        raise Refusal(f"{folder or 'A folder with no name'} {cause}.")
    return path
