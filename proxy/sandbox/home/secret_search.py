"""Find the secrets in and around a home folder, and take them out of a view."""

import os
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache

from proxy.agents.home_files import AgentFolder
from proxy.change.secrets.files import JUDGED_BYTES, is_secret_file
from proxy.change.secrets.masking import without_credentials
from proxy.disk.ignore.generated import is_generated
from proxy.sandbox.home import places
from proxy.sandbox.home.finder import is_under
from proxy.sandbox.home.view import HomeView, folders_above
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED
from proxy.util.paths import overlap, within
from proxy.util.units import KB, MB

# A known settings file is searched for tokens up to the first size, and any other up to the second.
_LARGEST_SETTINGS, _LARGEST_OTHER = 4 * MB, 16 * KB
# This many entries are looked at in a folder of linked dot files, and around the project.
_MOST_DOT_FILES, _MOST_IN_REPOSITORY = 300, 3_000
_STORE_NAMES = ("ssh", "aws", "gnupg", "kube", "netrc", "git-credentials", "gh", "gcloud")
_TOKEN_FILES = ("token", "tokens.json", "token.json", "credentials", "api_key", "keys.json")


class SecretSearch:
    """Hides secrets in a view, and collects the files from which tokens are to be removed."""

    def __init__(self, view: HomeView, project: str) -> None:
        self._view, self._finder, self._project = view, view.finder, project
        self._own = [path for folder in view.agent_folders for path in folder.own_paths()]
        self._hidden: set[str] = set()
        # This says of each file to search for tokens whether it is known to hold settings.
        self._mixed: dict[str, bool] = {}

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

    def add_settings(self, path: str) -> None:
        self._mixed[os.path.realpath(path)] = True

    def leave_whole(self, path: str, *, with_contents: bool) -> None:
        """Remove no token from a path that the person opened."""
        self._mixed.pop(path, None)
        if with_contents:
            self._mixed = {
                one: known for one, known in self._mixed.items() if not within(one, path)
            }

    def hide_known_places(self) -> None:
        patterns = *places.CREDENTIAL_STORES, *places.HISTORIES, *places.APPLICATION_PROFILES
        # A store that the person makes while the command runs is hidden too.
        for path in self._finder.matching(patterns, absent=True):
            self.hide(path)

    def hide_other_agents(self, every: list[AgentFolder]) -> None:
        for folder in every:
            if folder not in self._view.agent_folders and folder.kept():
                self._hide_all_but_settings(folder)
        in_use = [path for folder in every for path in folder.own_paths()]
        for path in self._finder.matching(name for folder in every for name in folder.copies):
            if not overlap([os.path.realpath(path), path], in_use):
                self.hide(path)

    def judge_file(self, entry: os.DirEntry[str], *, is_searched: bool = False) -> None:
        """Hide a file whose purpose is a credential. Have one that may hold a token searched."""
        name, path = entry.name, entry.path
        if not _may_be_secret(name):
            if is_searched:
                self._mixed.setdefault(
                    os.path.realpath(path) if entry.is_symlink() else path, False
                )
        elif not self._is_own(path) and os.path.isfile(path):
            if name in _TOKEN_FILES or is_secret_file(name, lambda: _private_key_in(path)):
                self.hide(path)
            else:
                self.add_settings(path)

    def search_dot_files(self, top: str) -> None:
        """Search a folder of linked dot files, which may hold more than is linked."""
        self._mixed.setdefault(top, False)
        for entry in self._walk(top, _MOST_DOT_FILES):
            bare = entry.name.removeprefix("private_").removeprefix("dot_").lstrip(".")
            # The history in `.git` has every token that was ever committed.
            if entry.name == ".git" or bare in _STORE_NAMES or bare.endswith("_history"):
                self.hide(entry.path, is_named=False)
            elif not entry.is_dir(follow_symlinks=False):
                self.judge_file(entry, is_searched=True)
        for pattern in places.CREDENTIAL_STORES:
            for form in (pattern, pattern.removeprefix(".")):
                for path in self._finder.matching_in(top, form):
                    self.hide(path, is_named=False)

    def search_repository(self, top: str) -> None:
        """Search the repository around the project. The workspace has a `.git` of its own."""
        self.hide(os.path.join(top, ".git"), is_named=False)
        for entry in self._walk(top, _MOST_IN_REPOSITORY):
            if not entry.is_dir(follow_symlinks=False):
                self.judge_file(entry)

    def remove_tokens(self, allowed: Collection[str]) -> None:
        """Give each shown file that holds a token other content. Those in `allowed` may stay."""
        for path, is_settings in self._mixed.items():
            if self._view.shows(path) and not (self._is_own(path) or within(path, self._project)):
                with suppress(*EXPECTED):
                    if os.path.isfile(path):
                        self._remove_tokens_from(path, is_settings, allowed)

    def _remove_tokens_from(self, path: str, is_settings: bool, allowed: Collection[str]) -> None:
        if os.path.getsize(path) > (_LARGEST_SETTINGS if is_settings else _LARGEST_OTHER):
            if is_settings:
                self.hide(path)
            return
        data = read_file(path, _LARGEST_SETTINGS)
        if b"\0" not in data:
            cleaned = without_credentials(data, settings=is_settings, allowed=allowed)
            if cleaned != data:
                self._view.contents[path] = cleaned

    def _hide_all_but_settings(self, folder: AgentFolder) -> None:
        names = {*folder.keys}
        if not folder.shared and (listing := self._finder.listing(folder.path)):
            names |= listing.keys() | {pattern.partition("/")[0] for pattern in folder.kept()}
            self._view.named += [os.path.join(folder.path, name) for name in folder.logins]
        for name in names:
            path = os.path.join(folder.path, name)
            if is_under(name, places.AGENT_SETTINGS):
                self._mixed[os.path.realpath(path)] = not name.endswith(".md")
            elif "*" not in name:
                self.hide(path, is_named=False)

    def _walk(self, top: str, most: int) -> Iterator[os.DirEntry[str]]:
        """Yield about `most` entries under `top`, the nearest first, and none inside a secret."""
        pending = deque([top])
        while pending and most > 0:
            listing = self._finder.listing(pending.popleft())
            most -= len(listing)
            for entry in listing.values():
                yield entry
                is_passed = entry.path in self._hidden or entry.path == self._project
                if entry.is_dir(follow_symlinks=False) and not is_passed:
                    pending += [] if is_generated(entry.name, ()) else [entry.path]

    def _is_own(self, path: str) -> bool:
        """Return True for the running agent's files, which it gets whole."""
        return any(within(path, own) for own in self._own)


@lru_cache(maxsize=1024)
def _may_be_secret(name: str) -> bool:
    return name in _TOKEN_FILES or is_secret_file(name)


def _private_key_in(path: str) -> bytes:
    """Return the start of a file if it holds a private key, since only then is it hidden whole."""
    with suppress(OSError), open(path, "rb") as file:
        if b"PRIVATE KEY-----" in (start := file.read(JUDGED_BYTES)):
            return start
    return b""
