"""Find the secrets in and around a home folder, and take them out of a view."""

import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from proxy.agents.home_files import AgentFolder
from proxy.change.secrets.files import JUDGED_BYTES
from proxy.disk.ignore.generated import is_generated
from proxy.disk.secret_files import UntrackedSecrets
from proxy.sandbox.home import places
from proxy.sandbox.home.file_roles import FileRole, role_of
from proxy.sandbox.home.finder import is_under
from proxy.sandbox.home.token_removal import TokenRemoval
from proxy.sandbox.home.view import HomeView, folders_above
from proxy.util.paths import overlap, relative, within

# This many entries are looked at in a folder of dot files, around the project, and below the top
# of each tool's folder.
_MOST_DOT_FILES, _MOST_IN_REPOSITORY, _MOST_OF_TOOL = 2_000, 3_000, 100
_STORE_NAMES = ("ssh", "aws", "gnupg", "kube", "netrc", "git-credentials", "gh", "gcloud")
# These folders hold what a tool has installed or downloaded.
_INSTALLED = frozenset(
    {"bin", "lib", "include", "shims", "versions", "installs", "toolchains", "registry", "pkgs"}
    | {".git", "_cacache", "go-build", "site-packages", "repository", "caches", "store", "hub"}
)


class SecretSearch:
    """Hides secrets in a view, and passes the files that may hold a token on to `tokens`."""

    def __init__(self, view: HomeView, project: str) -> None:
        self._view, self._finder, self._project = view, view.finder, project
        self._own = [path for folder in view.agent_folders for path in folder.own_paths()]
        self._hidden: set[str] = set()
        self._searched_dot_files: set[str] = set()
        self.tokens = TokenRemoval(view)

    def covers(self, path: str) -> bool:
        """Return True for a secret that was found, and for anything in one."""
        return path in self._hidden or not self._hidden.isdisjoint(folders_above(path))

    def hide(self, path: str, *, is_named: bool = True) -> None:
        """Hide a secret, and also what it links to."""
        for one in (path, os.path.realpath(path)) if os.path.islink(path) else (path,):
            is_needed = within(self._view.home, one) or one.startswith("/dev/")
            if not (is_needed or within(one, self._project)):
                self._hidden.add(one)
                self._view.shown[one] = False
        if is_named:
            self._view.named.append(path)

    def hide_known_places(self) -> None:
        patterns = *places.CREDENTIAL_STORES, *places.HISTORIES, *places.APPLICATION_PROFILES
        # A store that the person makes while the command runs is hidden too.
        for path in self._finder.matching(patterns, absent=True):
            self.hide(path)

    def hide_in_agent_folders(self, every: list[AgentFolder]) -> None:
        """Hide what belongs to the agents that are not running, and to other sessions' shells."""
        for folder in every:
            if folder in self._view.agent_folders:
                for name in () if folder.shared else places.AGENT_SHELL_SNAPSHOTS:
                    for path in self._finder.matching_in(folder.path, name):
                        self.hide(path, is_named=False)
            elif folder.kept():
                self._hide_all_but_settings(folder)
        in_use = [path for folder in every for path in folder.own_paths()]
        for path in self._finder.matching(name for folder in every for name in folder.copies):
            if not overlap([os.path.realpath(path), path], in_use):
                self.hide(path)

    def judge_file(self, entry: os.DirEntry[str], *, is_dot_file: bool = False) -> None:
        """Hide a file whose purpose is a credential, and have one that may hold a token searched.

        With `is_dot_file`, the file is searched even if its name says nothing.
        """
        role, path = role_of(entry.name), entry.path
        if role is FileRole.OTHER and not is_dot_file:
            return
        if role not in (FileRole.CREDENTIAL, FileRole.KEY_OR_SETTINGS):
            real = os.path.realpath(path) if entry.is_symlink() else path
            self.tokens.add(real, role)
        elif os.path.isfile(path) and not any(within(path, own) for own in self._own):
            if _is_credential(path, role):
                self.hide(path)
            elif role is FileRole.KEY_OR_SETTINGS:
                self.tokens.add_known(path)

    def search_tool_folders(self, folders: Iterable[str]) -> None:
        """Search the nearest entries in some folders of one tool."""
        wanted = (path for path in folders if self._may_enter(path, _INSTALLED))
        for entry in self._walk(wanted, _MOST_OF_TOOL, _INSTALLED):
            if not entry.is_dir(follow_symlinks=False):
                # Most data files down here are a tool's own, and reading them all takes too long.
                is_data = role_of(entry.name) in (FileRole.SETTINGS, FileRole.SCRIPT)
                if not is_data or entry.name.startswith(("config", "settings")):
                    self.judge_file(entry)

    def search_dot_files(self, top: str) -> None:
        """Search a folder of dot files, which may hold more than is linked."""
        if top in self._searched_dot_files:
            return
        self._searched_dot_files.add(top)
        self.tokens.add(top, FileRole.OTHER)  # It may be a single file.
        for entry in self._walk([top], _MOST_DOT_FILES):
            bare = entry.name.removeprefix("private_").removeprefix("dot_").lstrip(".")
            # The history in `.git` has every token that was ever committed.
            if entry.name == ".git" or bare in _STORE_NAMES or bare.endswith("_history"):
                self.hide(entry.path, is_named=False)
            elif not entry.is_dir(follow_symlinks=False):
                self.judge_file(entry, is_dot_file=True)
        for pattern in places.CREDENTIAL_STORES:
            for form in (pattern, pattern.removeprefix(".")):
                for path in self._finder.matching_in(top, form):
                    self.hide(path, is_named=False)

    def search_repository(self, top: str) -> None:
        """Search the repository around the project. The workspace has a `.git` of its own."""
        self.hide(os.path.join(top, ".git"), is_named=False)
        secrets = UntrackedSecrets(top)
        for entry in self._walk([top], _MOST_IN_REPOSITORY):
            if not entry.is_dir(follow_symlinks=False) and relative(entry.path, top) in secrets:
                self.hide(entry.path)

    def remove_tokens(self, allowed: Collection[str]) -> None:
        """Give each shown file that holds a token other content. Those in `allowed` may stay."""
        self.tokens.carry_out(allowed, passed=[self._project, *self._own])

    def _hide_all_but_settings(self, folder: AgentFolder) -> None:
        names = {*folder.keys}
        if not folder.shared and os.path.isdir(folder.path):
            names |= self._finder.listing(folder.path).keys()
            names |= {pattern.partition("/")[0] for pattern in folder.kept()}
            self._view.named += [os.path.join(folder.path, name) for name in folder.logins]
        for name in names:
            path = os.path.join(folder.path, name)
            if not is_under(name, places.AGENT_SETTINGS):
                if "*" not in name:
                    self.hide(path, is_named=False)
            elif name.endswith(".md"):
                self.tokens.add(os.path.realpath(path), FileRole.OTHER)
            else:
                self.tokens.add_known(path)

    def _may_enter(self, folder: str, skipped: Collection[str]) -> bool:
        name = folder.rpartition("/")[2]
        if name in skipped or is_generated(name, ()) or folder == self._project:
            return False
        return self._view.shows(folder)

    def _walk(
        self, tops: Iterable[str], most: int, skipped: Collection[str] = ()
    ) -> Iterator[os.DirEntry[str]]:
        """Yield at most `most` entries under `tops`, the nearest first. Follow no link."""
        pending = deque(tops)
        while pending and most > 0:
            with suppress(OSError), os.scandir(pending.popleft()) as listing:
                for entry in islice(listing, most):
                    most -= 1
                    yield entry
                    if entry.is_dir(follow_symlinks=False) and self._may_enter(entry.path, skipped):
                        pending.append(entry.path)


def _is_credential(path: str, role: FileRole) -> bool:
    """Return True unless the file turns out to be settings, or a program such as `get-token`."""
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(JUDGED_BYTES)
        if role is FileRole.CREDENTIAL:
            return not (start.startswith((b"#!", b"\x7fELF")) and os.access(path, os.X_OK))
        return b"PRIVATE KEY-----" in start
    return role is FileRole.CREDENTIAL
