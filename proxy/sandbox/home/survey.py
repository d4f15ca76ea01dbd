"""Look through the home folder, and decide what a command sees of it.

The steps go from the general to the particular. Dot files are shown and other names are not. Then
the known secrets are hidden, and nothing that follows uncovers one, except the person's own flags.
"""

import os
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from proxy.agents.home_files import AgentFolder
from proxy.agents.registry import agent_folders, folders_of
from proxy.agents.spec import AgentSpec
from proxy.change.secrets.files import JUDGED_BYTES, is_secret_file
from proxy.change.secrets.masking import without_credentials
from proxy.disk.git.dirs import common_dir, top_of
from proxy.disk.ignore.generated import is_generated
from proxy.sandbox.home import places, tools
from proxy.sandbox.home.finder import PlaceFinder, is_under
from proxy.sandbox.home.holders import Holders, belongs_to_system
from proxy.sandbox.home.view import HomeView
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED
from proxy.util.paths import ancestors, home, links_to, overlap, within
from proxy.util.units import KB, MB

# A known settings file is searched for tokens up to the first size, and any other up to the second.
_LARGEST_SETTINGS, _LARGEST_OTHER = 4 * MB, 16 * KB
_MOST_SEARCHED = 300  # This many entries are looked at in a folder of linked dot files.
_MOST_IN_REPOSITORY = 3_000  # And this many in the repository around the project.
_STORE_NAMES = ("ssh", "aws", "gnupg", "kube", "netrc", "git-credentials", "gh", "gcloud")
_TOKEN_FILES = ("token", "tokens.json", "token.json", "credentials", "api_key", "keys.json")


@dataclass(frozen=True, kw_only=True)
class HomeRequest:
    """What one command needs from the home folder, and what it must not see."""

    project: str
    programs: Sequence[str]
    agent: AgentSpec | None
    opened: Sequence[str]
    """The paths that the person opened, for reading or for writing."""
    closed: Sequence[str]
    """The paths that stay hidden even if they are opened, such as Writegate's state."""
    package_store: str
    """The store of pnpm that the project was installed from, if any."""
    variables: Mapping[str, str]
    """The variables that the command gets."""


def survey_home(request: HomeRequest) -> HomeView:
    return _Survey(request).carry_out()


class _Survey:
    def __init__(self, request: HomeRequest) -> None:
        self._request, self._home = request, os.path.realpath(home())
        self._finder = PlaceFinder(self._home, os.environ)
        self._holders = Holders(self._finder, request.project)
        self._view = HomeView(self._finder, folders_of(request.agent) if request.agent else [])
        self._own = [path for folder in self._view.agent_folders for path in folder.own_paths()]
        self._opened = [*request.opened]
        self._secret: set[str] = set()
        # This says of each file to search for tokens whether it is known to hold settings.
        self._searched: dict[str, bool] = {}

    def carry_out(self) -> HomeView:
        ordinary = self._sort_top_level()
        self._hide_known_secrets()
        self._hide_other_agents()
        self._view.named += sorted(ordinary)
        self._show_repository()
        self._show_tools()
        self._show_dot_files()
        self._show_settings()
        for path in self._opened:
            self._open(path)
        self._remove_tokens()
        for path in self._request.closed:
            self._hide_all_under(path)
        return self._view

    def _sort_top_level(self) -> list[str]:
        """Show the dot files, and hide the ordinary names. Return those."""
        view, ordinary = self._view, []
        view.private.append(self._home)
        if belongs_to_system(self._home):  # Some containers give a user `/` for a home.
            return []
        view.shown[self._home] = False
        for name, entry in self._finder.listing(self._home).items():
            if name.startswith("."):
                view.shown[entry.path] = True
                continue
            ordinary.append(entry.path)
            if entry.is_symlink():
                target = os.path.realpath(entry.path)
                if not (belongs_to_system(target) or overlap([target], [self._home])):
                    view.shown[target] = False
                if within(self._request.project, target):
                    view.shown[entry.path] = True
        return [path for path in ordinary if not within(self._request.project, path)]

    def _hide_known_secrets(self) -> None:
        patterns = *places.CREDENTIAL_STORES, *places.HISTORIES, *places.APPLICATION_PROFILES
        # A store that the person makes while the command runs is hidden too.
        for path in self._finder.matching(patterns, absent=True):
            self._hide(path)
        agent = self._request.agent
        own = agent.own_among(places.STORE_VARIABLES) if agent else set()
        for variable in places.STORE_VARIABLES:
            for path in map(os.path.realpath, self._finder.named_by([variable])):
                if variable in own and os.path.isfile(path):
                    self._opened.append(path)
                elif not within(path, "/dev"):
                    self._hide(path)

    def _hide_other_agents(self) -> None:
        every = agent_folders()
        for folder in every:
            if folder not in self._view.agent_folders:
                self._hide_all_but_settings(folder)
        in_use = [path for folder in every for path in folder.own_paths()]
        for path in self._finder.matching(name for folder in every for name in folder.copies):
            if not overlap([os.path.realpath(path), path], in_use):
                self._hide(path)

    def _hide_all_but_settings(self, folder: AgentFolder) -> None:
        names = {*folder.keys}
        if not folder.shared and folder.kept():
            names |= self._finder.listing(folder.path).keys()
            names |= {pattern.partition("/")[0] for pattern in folder.kept()}
        for name in names:
            path = os.path.join(folder.path, name)
            if is_under(name, places.AGENT_SETTINGS):
                self._searched[os.path.realpath(path)] = not name.endswith(".md")
            elif "*" not in name:
                self._hide(path, is_named=False)
        if not folder.shared and folder.kept():
            self._view.named += [os.path.join(folder.path, name) for name in folder.logins]

    def _show_repository(self) -> None:
        """Show the repository of which the project is one folder, since a build reads the rest."""
        project = self._request.project
        top = top_of(project)
        if not top or top == project or within(self._home, top) or self._is_secret(top):
            return
        if not self._view.shows(top):
            self._view.shown[top] = True
        self._hide(os.path.join(top, ".git"), is_named=False)
        pending, left = deque([top]), _MOST_IN_REPOSITORY
        while pending and left > 0:
            listing = self._finder.listing(pending.popleft())
            left -= len(listing)
            for name, entry in listing.items():
                if not entry.is_dir(follow_symlinks=False):
                    self._judge_file(entry.path, is_searched=False)
                elif entry.path != project and name != ".git" and not is_generated(name, ()):
                    pending.append(entry.path)

    def _show_tools(self) -> None:
        finder, request = self._finder, self._request
        for path in (*finder.matching(places.TOOL_FOLDERS), *tools.own_files()):
            self._show_if_hidden(path, [os.path.realpath(path)])
        for path in finder.named_by(places.TOOL_VARIABLES):
            self._show_if_hidden(path, self._holders.of_folder(os.path.realpath(path)))
        programs = [*request.programs, *tools.project_interpreters(finder, request.project)]
        for folder in dict.fromkeys(finder.named_by(["PATH"])):
            real = os.path.realpath(folder)
            if not belongs_to_system(real) or real == "/usr/local/bin":
                self._show_if_hidden(folder, self._holders.of_path_entry(real))
                programs += self._holders.linked_programs(real)
        for program in programs:
            for step in (*links_to(program), os.path.realpath(program)):
                self._show_if_hidden(program, self._holders.of_program(step))

    def _show_if_hidden(self, path: str, holders: Iterable[str]) -> None:
        """Show the links on the way to a tool, and the folders that hold it, less their secrets."""
        for link in links_to(path):
            if not self._view.shows(link):
                self._show(link)
        for holder in holders:
            if not self._view.shows(holder):
                if self._show(holder):
                    self._look_in(holder, for_links=False)
            elif within(holder, self._home):
                self._show(holder)  # It may lie in a cache, which starts empty without overlays.

    def _show_dot_files(self) -> None:
        """Show what dot files link to, and hide the secret files near the top of dot folders."""
        finder, own = self._finder, self._view.agent_folders
        moved = [path for usual, path in finder.moved.items() if usual != "go"]
        moved += [os.path.join(finder.moved["go"], "pkg")] if "go" in finder.moved else []
        # The project's files may be anyone's, so they cannot name just any folder as the store.
        if (store := self._request.package_store) and any(finder.matching_in(store, "v*/files")):
            moved.append(store)
        for path in (*moved, *(folder.path for folder in own if not folder.shared)):
            self._show_target(path)
        self._look_in(self._home, is_home=True)
        for pattern in (".*", ".config/*", ".local/*", ".local/share/*"):
            for path in finder.matching([pattern]):
                if os.path.isdir(path) and self._view.shows(real := os.path.realpath(path)):
                    self._look_in(real)
        for folder in own:
            for name in places.AGENT_SETTINGS:
                if not folder.shared and name in finder.listing(folder.path):
                    self._look_in(os.path.realpath(os.path.join(folder.path, name)))

    def _look_in(self, folder: str, *, for_links: bool = True, is_home: bool = False) -> None:
        for name, entry in self._finder.listing(folder).items():
            if is_home and not name.startswith("."):
                continue
            if not entry.is_dir(follow_symlinks=False):
                self._judge_file(entry.path, is_searched=is_home)
            if for_links and entry.is_symlink() and not self._is_secret(entry.path):
                self._show_target(entry.path)

    def _judge_file(self, path: str, *, is_searched: bool) -> None:
        """Hide a file whose purpose is a credential. Have a file that may hold one searched."""
        name = os.path.basename(path)
        if name in _TOKEN_FILES or is_secret_file(name):
            if self._is_own(path) or not os.path.isfile(path):
                return
            if name in _TOKEN_FILES or is_secret_file(name, lambda: _key_in(path)):
                self._hide(path)
                return
            self._searched[os.path.realpath(path)] = True
        elif is_searched:
            self._searched.setdefault(os.path.realpath(path), False)

    def _show_target(self, link: str) -> None:
        """Show what a dot file or a tool's variable leads to."""
        target = os.path.realpath(link)
        if belongs_to_system(target) or within(self._home, target) or not os.path.exists(target):
            return
        if within(target, self._request.project) or self._is_secret(target):
            return
        was_hidden = not self._view.shows(target)
        holders = self._holders.of_dot_file(target) if was_hidden else [target]
        if not holders:
            return
        for step in links_to(link):
            self._show(step)
        for holder in holders:
            if was_hidden and self._show(holder):
                self._search_dot_files(holder)
        if not (was_hidden or within(target, self._home)):
            self._show(target)
        if os.path.isdir(target) and not within(target, self._home):
            self._view.private.append(target)

    def _search_dot_files(self, top: str) -> None:
        """Find the secrets in a folder of linked dot files, which may have more than is linked."""
        self._searched.setdefault(top, False)
        pending, left = deque([top]), _MOST_SEARCHED
        while pending and left > 0:
            for name, entry in self._finder.listing(pending.popleft()).items():
                left -= 1
                bare = name.removeprefix("private_").removeprefix("dot_").lstrip(".")
                # The history in `.git` has every token that was ever committed.
                if name == ".git" or bare in _STORE_NAMES or name.endswith("_history"):
                    self._hide(entry.path, is_named=False)
                elif entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif left > 0:
                    self._judge_file(entry.path, is_searched=True)
        for pattern in places.CREDENTIAL_STORES:
            for form in (pattern, pattern.removeprefix(".")):
                for path in self._finder.matching_in(top, form):
                    self._hide(path, is_named=False)

    def _show_settings(self) -> None:
        finder, project = self._finder, self._request.project
        configs = [*finder.matching([".gitconfig", ".config/git/config"])]
        configs += finder.named_by(["GIT_CONFIG_GLOBAL"])
        configs += [os.path.join(common_dir(top), "config")] if (top := top_of(project)) else []
        included, others = tools.git_files(configs)
        for path in (*included, *finder.named_by(places.SETTINGS_VARIABLES)):
            self._show_if_hidden(path, [real := os.path.realpath(path)])
            self._searched[real] = True
        for path in others:
            self._show_if_hidden(path, self._holders.of_folder(os.path.realpath(path)))
        for path in finder.matching(places.SETTINGS_FILES):
            self._searched[os.path.realpath(path)] = True

    def _open(self, path: str) -> None:
        """Show what the person opened. A secret that lies deeper in it stays hidden."""
        real = os.path.realpath(path)
        if within(real, self._request.project):
            return
        for step in (*links_to(path), real):
            self._view.shown[step] = True
        self._searched.pop(real, None)
        # All of a credential store, or of an agent's folder, is opened with it.
        if real in self._secret or any(real in one.own_paths() for one in agent_folders()):
            self._view.shown |= {one: True for one in self._view.shown if within(one, real)}
            self._searched = {
                f: known for f, known in self._searched.items() if not within(f, real)
            }

    def _remove_tokens(self) -> None:
        # A start-up file must not empty a variable that the command is given.
        allowed = frozenset(self._request.variables.values())
        for path, is_settings in self._searched.items():
            if self._is_own(path) or within(path, self._request.project):
                continue
            with suppress(*EXPECTED):
                if self._view.shows(path) and os.path.isfile(path):
                    self._remove_tokens_from(path, is_settings, allowed)

    def _remove_tokens_from(self, path: str, is_settings: bool, allowed: Collection[str]) -> None:
        if os.path.getsize(path) > (_LARGEST_SETTINGS if is_settings else _LARGEST_OTHER):
            if is_settings:
                self._hide(path)
            return
        data = read_file(path, _LARGEST_SETTINGS)
        if b"\0" not in data:
            cleaned = without_credentials(data, settings=is_settings, allowed=allowed)
            if cleaned != data:
                self._view.contents[path] = cleaned

    def _show(self, path: str) -> bool:
        """Show a path unless it is a secret or holds the project. Return True if that is new."""
        if self._view.shown.get(path) or self._is_secret(path) or not os.path.lexists(path):
            return False
        if overlap([path], [self._request.project]):
            return False
        self._view.shown[path] = True
        return True

    def _hide(self, path: str, *, is_named: bool = True) -> None:
        """Hide a secret, and also what it links to."""
        hidden = [path]
        if os.path.islink(path):
            target = os.path.realpath(path)
            hidden += [] if within(target, "/dev") else [target]
        for one in hidden:
            if not (within(self._home, one) or within(one, self._request.project)):
                self._secret.add(one)
                self._view.shown[one] = False
        if is_named:
            self._view.named.append(path)

    def _hide_all_under(self, top: str) -> None:
        view = self._view
        view.shown = {path: shown for path, shown in view.shown.items() if not within(path, top)}
        view.contents = {path: new for path, new in view.contents.items() if not within(path, top)}
        view.private = [path for path in view.private if not within(path, top)]
        view.shown[top] = False

    def _is_secret(self, path: str) -> bool:
        return path in self._secret or not self._secret.isdisjoint(ancestors(path))

    def _is_own(self, path: str) -> bool:
        """Return True for the running agent's files, which it gets whole."""
        return any(within(path, own) for own in self._own)


def _key_in(path: str) -> bytes:
    """Return the start of a file if it holds a private key, since only then is it hidden whole."""
    with suppress(OSError), open(path, "rb") as file:
        if b"PRIVATE KEY-----" in (start := file.read(JUDGED_BYTES)):
            return start
    return b""
