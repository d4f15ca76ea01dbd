"""Resolve the paths that an agent names, and refuse those outside its allowed folders (roots).

The boundary is checked after `..` and links are resolved.
"""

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
from proxy.disk.globs import lookalike_key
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
    """The paths that one agent may reach at one moment. Every path it names is checked here."""

    roots: tuple[str, ...]
    settings: Settings
    # This holds the state folder, which no tool may reach even inside a root.
    private: tuple[str, ...] = ()
    files: Files = DISK
    # This function returns the reason why a path may not be read, if there is one.
    read_rule: Callable[[str], Refusal | None] | None = None
    # Given the files, a real path and a name that led to it, this function returns the question to
    # ask before the file's content is shown. Only the server's agents have one.
    secret_rule: Callable[[Files, str, str], Refusal | None] | None = None
    unconfined: bool = False
    # This holds the stamp of each file as the agent last knew it.
    seen: dict[str, str] = field(default_factory=dict)

    def absolute(self, asked: str) -> str:
        """Return an agent's path as an absolute path, without resolving links or `..`."""
        path = self.expanded(asked)
        if not self.roots:
            raise Refusal(
                "Access denied - there are no allowed directories. Ask for one with "
                "request_directory, or have the person start `writegate serve` with one."
            )
        return os.path.join(self.roots[0], path)

    def expanded(self, asked: str) -> str:
        """Check an agent's path, and expand `file://` and `~`. The result may still be relative."""
        self._check_length(asked)
        if asked.startswith("file://"):
            asked = path_of_uri(asked)
        if not asked or "\0" in asked:
            raise Refusal("The path holds a NUL character." if asked else "The path is empty.")
        if not system.WINDOWS and _WINDOWS_PATH.match(asked):
            raise Refusal(f"Access denied - {asked} is a Windows path, and this is not Windows.")
        if system.WINDOWS:
            asked = self._check_windows_path(asked)
        at_home = asked == "~" or asked.startswith(("~/", f"~{os.sep}"))
        return os.path.expanduser(asked) if at_home else asked

    def resolve(self, asked: str, *, follow: bool = True, exact_name: bool = False) -> str:
        """Return the real path, or refuse it. Without `follow`, a final link is not resolved."""
        return self._resolve_in_scope(asked, follow, exact_name).path

    def resolve_readable(self, asked: str) -> str:
        path, names = self._resolve_in_scope(asked, follow=True, exact_name=False)
        if self.read_rule and (refusal := _strictest(map(self.read_rule, (path, *names)))):
            raise refusal
        return path

    def aliases(self, asked: str, *, follow: bool = True) -> Aliases:
        """Return the real path and its names through links, whether or not it is in scope."""
        return self._resolve_links(self.absolute(asked), follow, exact_name=False)

    def with_aliases_of(self, asked: str, *, follow: bool = True) -> "Scope":
        """Return a scope whose read rule also checks paths under `asked` by their link names."""
        if not (rule := self.read_rule) or not (found := self.aliases(asked, follow=follow)).names:
            return self
        return replace(self, read_rule=lambda path: _strictest(map(rule, names_of(path, [found]))))

    def check_readable(self, path: str) -> None:
        if self.read_rule and (refusal := self.read_rule(path)):
            raise refusal

    def check_not_secret(self, path: str, asked: str = "") -> None:
        """Refuse to show a secret file's content unasked. `asked` may have led there by a link."""
        if self.secret_rule:
            is_direct = not asked or self.absolute(asked) == path
            for name in (path,) if is_direct else (path, *self.aliases(asked).names):
                if question := self.secret_rule(self.files, path, name):
                    raise question

    def is_secret(self, path: str) -> bool:
        """Return True if the person would be asked before the content at a real path is shown."""
        return bool(self.secret_rule and self.secret_rule(self.files, path, path))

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
        """Return True if the path is in Writegate's state folder or has a temporary name."""
        if TEMP_PREFIX in path and any(map(TEMP_NAME.fullmatch, split(path))):
            return True
        return (case_folding.fold_case(path) + os.sep).startswith(self._private_prefixes)

    def holds_private(self, path: str) -> bool:
        """Return True if Writegate's state folder is at or under the path."""
        folded = case_folding.fold_case(path)
        return any(within(case_folding.fold_case(private), folded) for private in self.private)

    def check_size(self, size: int, what: str) -> None:
        if size > (limit := self.settings.max_file_size):
            raise Refusal(
                f"{what} is {format_size(size)}, over the limit of {format_size(limit)} "
                "(--max-file-size)."
            )

    @cached_property
    def _private_prefixes(self) -> tuple[str, ...]:
        return tuple(os.path.join(case_folding.fold_case(private), "") for private in self.private)

    def _check_windows_path(self, asked: str) -> str:
        """Strip a Windows long-path prefix, and refuse device paths and unknown network shares.

        Merely looking at a path on a share would send the user's credentials to its server.
        """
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

    def _resolve_in_scope(self, asked: str, follow: bool, exact_name: bool) -> Aliases:
        absolute = self.absolute(asked)
        found = self._resolve_links(absolute, follow, exact_name)
        if not self.root_of(found.path) and not self.unconfined:
            raise Refusal(
                f"Access denied - path outside allowed directories: {absolute} "
                f"not in {', '.join(self.roots)}"
            )
        if self.is_private(found.path):
            raise Refusal(f"Access denied - {absolute} belongs to Writegate itself.")
        self._check_length(found.path)
        return found

    def _resolve_links(self, absolute: str, follow: bool, exact_name: bool) -> Aliases:
        if self.files is DISK and file_status.is_real(absolute):
            folder, _, name = absolute.rpartition(os.sep)
            if not case_folding.may_have_other_spellings(folder or os.sep, name):
                return Aliases(absolute)
        # `os.path.realpath` will not do: links and names must come from `files`, which may be an
        # overlay of pending changes.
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
            folder, path = path, path.rstrip(os.sep) + os.sep + name  # `os.path.join` is slower.
            status = self._stat(path)
            if (
                not status
                and (names or not exact_name)
                and (twin := self._other_spelling(folder, name))
            ):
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
        except OSError:  # Raising here would tell the agent about folders outside the roots.
            return None

    def _other_spelling(self, folder: str, name: str) -> str | None:
        """Return the one path in `folder` whose name equals or looks like the missing `name`."""
        if not self._stat(folder):
            return None
        try:
            twin = self.files.other_spelling(os.path.join(folder, name))
            if twin or (name.isascii() and " " not in name):
                return twin
            names = self.files.entries(folder)
        except OSError:
            return None
        look = lookalike_key(name)
        twins = [os.path.join(folder, other) for other in names if lookalike_key(other) == look]
        twins = [
            twin
            for twin in twins
            if self.root_of(twin) or any(within(root, twin) for root in self.roots)
        ]
        if len(twins) > 1:
            spellings = " or ".join(ascii(os.path.basename(twin)) for twin in twins)
            raise Refusal(f"{name} is ambiguous in {folder}: it could be {spellings}.")
        return twins[0] if twins else None


def _strictest(refusals: Iterable[Refusal | None]) -> Refusal | None:
    """Return a plain refusal in preference to one that asks the user, which could not help."""
    return min(filter(None, refusals), key=lambda found: type(found) is not Refusal, default=None)


def path_of_uri(uri: str) -> str:
    """Return the path of `file:///abs`, `file://localhost/abs` or `file://relative`, decoded."""
    rest = uri.removeprefix("file://")
    path = unquote(rest.removeprefix("localhost") if rest.startswith("localhost/") else rest)
    return path.removeprefix("/") if system.WINDOWS and _WINDOWS_PATH.match(path[1:]) else path


def real_folder(folder: str) -> str:
    """Return the real path of a folder that is to be a root, or refuse if it is not a folder."""
    path = case_folding.real(os.path.expanduser(folder))
    if not folder or not os.path.isdir(path):
        cause = "is not a folder" if folder and os.path.exists(path) else "does not exist"
        raise Refusal(f"{folder or 'A folder with no name'} {cause}.")
    return path
