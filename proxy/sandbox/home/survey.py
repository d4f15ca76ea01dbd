"""Look through the home folder, and decide what a command sees of it.

The steps go from the general to the particular. Dot files are shown and other names are not. Then
the known secrets are hidden, and nothing that follows uncovers one, except the person's own flags.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from proxy.agents.registry import agent_folders, folders_of
from proxy.agents.spec import AgentSpec
from proxy.disk.git.dirs import common_dir, top_of
from proxy.sandbox.home import places, tools
from proxy.sandbox.home.finder import PlaceFinder
from proxy.sandbox.home.holders import Holders, belongs_to_system
from proxy.sandbox.home.secret_search import SecretSearch
from proxy.sandbox.home.view import HomeView
from proxy.util.paths import home, links_to, overlap, within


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
        self._secrets = SecretSearch(self._view, request.project)
        self._agent_folders = agent_folders()
        self._looked_in: set[str] = set()

    def carry_out(self) -> HomeView:
        ordinary = self._sort_top_level()
        self._secrets.hide_known_places()
        own_keys = self._hide_stores_that_variables_name()
        self._secrets.hide_in_agent_folders(self._agent_folders)
        self._view.named += sorted(ordinary)
        self._show_repository()
        self._show_tools()
        self._show_dot_files()
        self._show_settings()
        for path in (*self._request.opened, *own_keys):
            self._open(path)
        # A start-up file must not empty a variable that the command is given.
        self._secrets.remove_tokens(allowed=frozenset(self._request.variables.values()))
        for path in self._request.closed:
            self._hide_all_under(path)
        return self._view

    def _sort_top_level(self) -> list[str]:
        """Show the dot files, and hide the ordinary names. Return those."""
        view, ordinary = self._view, []
        view.private.append(self._home)
        # Some containers give a user `/` for a home.
        if belongs_to_system(self._home, self._home):
            return []
        view.shown[self._home] = False
        for name, entry in self._finder.listing(self._home).items():
            if name.startswith("."):
                view.shown[entry.path] = True
                continue
            ordinary.append(entry.path)
            if entry.is_symlink():
                target = os.path.realpath(entry.path)
                if not (belongs_to_system(target, self._home) or overlap([target], [self._home])):
                    view.shown[target] = False
                if within(self._request.project, target):
                    view.shown[entry.path] = True
        return [path for path in ordinary if not within(self._request.project, path)]

    def _hide_stores_that_variables_name(self) -> list[str]:
        """Return those that are not hidden, because they are the running agent's own key files."""
        agent, own_keys = self._request.agent, []
        for variable in places.STORE_VARIABLES:
            for path in self._finder.named_by([variable]):
                if agent and agent.own_among([variable]) and os.path.isfile(path):
                    own_keys.append(path)
                else:
                    self._secrets.hide(os.path.realpath(path))
        return own_keys

    def _show_repository(self) -> None:
        """Show the repository of which the project is one folder, since a build reads the rest."""
        top = top_of(self._request.project)
        if not top or top == self._request.project or within(self._home, top):
            return
        if not (self._view.shows(top) or self._secrets.covers(top)):
            self._view.shown[top] = True
        self._secrets.search_repository(top)

    def _show_tools(self) -> None:
        finder, request = self._finder, self._request
        for path in (*finder.matching(places.TOOL_FOLDERS), *tools.own_files()):
            self._show_if_hidden(path, [os.path.realpath(path)])
        for path in finder.named_by(places.TOOL_VARIABLES):
            self._show_if_hidden(path, self._holders.of_folder(os.path.realpath(path)))
        programs = [*request.programs, *tools.project_interpreters(finder, request.project)]
        for folder in dict.fromkeys(finder.named_by(["PATH"])):
            real = os.path.realpath(folder)
            if not belongs_to_system(real, self._home) or real == "/usr/local/bin":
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
                    self._judge_files_in(holder)
            elif within(holder, self._home):
                self._show(holder)  # It may lie in a cache, which starts empty without overlays.

    def _show_dot_files(self) -> None:
        """Show what dot files link to, and hide the secret files in dot folders."""
        finder, own = self._finder, self._view.agent_folders
        moved = [path for usual, path in finder.moved.items() if usual != "go"]
        moved += [os.path.join(finder.moved["go"], "pkg")] if "go" in finder.moved else []
        # The project's files may be anyone's, so they cannot name just any folder as the store.
        if (store := self._request.package_store) and any(finder.matching_in(store, "v*/files")):
            moved.append(store)
        for path in (*moved, *(agent.path for agent in own if not agent.shared)):
            self._show_target(path)
        for name, entry in finder.listing(self._home).items():
            if name.startswith(".") and not entry.is_dir(follow_symlinks=False):
                self._secrets.judge_file(entry, is_dot_file=True)
                if entry.is_symlink():
                    self._show_target(entry.path, with_neighbours=True)
        for folder in filter(self._view.shows, finder.folders_matching(places.DOT_FILE_FOLDERS)):
            self._secrets.search_dot_files(folder)
        for folder in finder.folders_matching([".config", ".config/*"]):
            self._look_in(folder, with_neighbours=True)
        for folder in finder.folders_matching([".*", ".local/*"]):
            self._look_in(folder)
        for agent in own:
            for name in () if agent.shared else finder.listing(agent.path).keys():
                if name in places.AGENT_SETTINGS:
                    self._look_in(os.path.realpath(os.path.join(agent.path, name)))
        self._search_deeper()

    def _look_in(self, folder: str, *, with_neighbours: bool = False) -> None:
        """Judge the files at the top of a dot folder, and show what its links lead to."""
        if folder in self._looked_in or not self._view.shows(folder):
            return
        listing = self._finder.listing(folder)
        # A repository of dot files, such as `~/.git`, has every token that was ever committed.
        if listing.keys() >= {"HEAD", "objects", "refs"}:
            self._secrets.hide(folder)
            return
        self._looked_in.add(folder)
        self._judge_files_in(folder)
        for entry in listing.values():
            if entry.is_symlink():
                self._show_target(entry.path, with_neighbours=with_neighbours)

    def _search_deeper(self) -> None:
        """Search below the top of each tool's folder, with the same effort for each tool."""
        shared = {*self._finder.folders_matching(places.SHARED_BY_TOOLS)}
        for folder in sorted(self._looked_in | {*filter(self._view.shows, shared)}):
            entries = self._finder.listing(folder).values()
            inner = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            inner = [path for path in inner if path not in self._looked_in]
            for of_one_tool in ([path] for path in inner) if folder in shared else [inner]:
                self._secrets.search_tool_folders(of_one_tool)

    def _judge_files_in(self, folder: str) -> None:
        for entry in self._finder.listing(folder).values():
            if not entry.is_dir(follow_symlinks=False):
                self._secrets.judge_file(entry)

    def _show_target(self, link: str, *, with_neighbours: bool = False) -> None:
        """Show what a dot file or a tool's variable leads to, and perhaps the dot files with it."""
        target = os.path.realpath(link)
        if (
            belongs_to_system(target, self._home)
            or within(self._home, target)
            or not os.path.exists(target)
        ):
            return
        if within(target, self._request.project) or any(map(self._secrets.covers, (link, target))):
            return
        if not self._view.shows(target):
            if not self._holders.of_folder(target):
                return
            holder = self._holders.of_dot_file(target) if with_neighbours else target
            if self._show(holder):
                self._secrets.search_dot_files(holder)
        elif with_neighbours and within(target, self._home):  # It lies in another dot folder.
            holder = self._holders.of_dot_file(target)
            if ".git" in self._finder.listing(holder) or "dot" in os.path.basename(holder).lower():
                self._secrets.search_dot_files(holder)
        for step in links_to(link):
            self._show(step)
        if not within(target, self._home):
            self._show(target)
            self._view.private += [target] if os.path.isdir(target) else []

    def _show_settings(self) -> None:
        finder, project = self._finder, self._request.project
        configs = [*finder.matching([".gitconfig", ".config/git/config"])]
        configs += finder.named_by(["GIT_CONFIG_GLOBAL"])
        configs += [os.path.join(common_dir(top), "config")] if (top := top_of(project)) else []
        included, others = tools.git_files(configs)
        for path in (*included, *finder.named_by(places.SETTINGS_VARIABLES)):
            self._show_if_hidden(path, [os.path.realpath(path)])
            self._secrets.tokens.add_known(path)
        for path in others:
            self._show_if_hidden(path, self._holders.of_folder(os.path.realpath(path)))
        for path in (*finder.matching(places.SETTINGS_FILES), *self._settings_of_installations()):
            self._secrets.tokens.add_known(path)

    def _settings_of_installations(self) -> Iterator[str]:
        finder = self._finder
        on_path = map(os.path.dirname, finder.named_by(["PATH"]))
        for top in {*finder.matching(places.INSTALLATIONS), *on_path}:
            if not belongs_to_system(top, self._home):
                paths = (os.path.join(top, name) for name in places.INSTALLATION_SETTINGS)
                yield from filter(os.path.isfile, paths)

    def _open(self, path: str) -> None:
        """Show what the person opened. A secret that lies deeper in it stays hidden."""
        real = os.path.realpath(path)
        if within(real, self._request.project):
            return
        for step in (*links_to(path), real):
            self._view.shown[step] = True
        # All of a credential store, or of an agent's folder, is opened with it.
        is_agents = any(real in folder.own_paths() for folder in self._agent_folders)
        if is_whole := is_agents or self._secrets.covers(real):
            self._view.shown |= {one: True for one in self._view.shown if within(one, real)}
        self._secrets.tokens.leave_whole(real, with_contents=is_whole)

    def _show(self, path: str) -> bool:
        """Show a path unless it is a secret or holds the project. Return True if that is new."""
        if self._view.shown.get(path) or self._secrets.covers(path) or not os.path.lexists(path):
            return False
        if overlap([path], [self._request.project]):
            return False
        self._view.shown[path] = True
        return True

    def _hide_all_under(self, top: str) -> None:
        view = self._view
        view.shown = {path: shown for path, shown in view.shown.items() if not within(path, top)}
        view.contents = {path: new for path, new in view.contents.items() if not within(path, top)}
        view.without_tokens = [path for path in view.without_tokens if path in view.contents]
        view.private = [path for path in view.private if not within(path, top)]
        view.named = [path for path in view.named if not within(path, top)]
        view.shown[top] = False
