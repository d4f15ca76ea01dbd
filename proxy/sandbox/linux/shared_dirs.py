"""Give a sandbox its own `/tmp` and `/run`, and keep visible what the command needs from them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence

from proxy.sandbox.home.tools import own_files, programs_of
from proxy.sandbox.linux.mounts import Mounts
from proxy.util.paths import ancestors, links_to, split

RESOLVER = "/etc/resolv.conf"


class SharedDirs:
    """Replaces `/tmp`, `/run` and similar folders, which hold other programs' sockets and files."""

    def __init__(self, mounts: Mounts, scratch: str, variables: Mapping[str, str]) -> None:
        self._mounts, self._variables = mounts, variables
        # This maps each real folder to the private folder that gets its writes.
        self.private: dict[str, str] = {}
        self._temporary = {os.path.realpath(path) for path in ("/tmp", "/var/tmp")}
        self._runtime = {"/run"}
        for number, path in enumerate([*filter(os.path.isdir, self._temporary), *self._runtime]):
            # The folder is on disk, because a build can write more there than fits in memory, and
            # because a file that was moved there must be found after the command has ended.
            private = os.path.join(scratch, f"tmp{number}")
            os.mkdir(private)
            os.chmod(private, 0o755 if path == "/run" else 0o1777)
            mounts.replace(path, private)
            self.private[path] = private
        self._scratch = scratch

    def keep_for(
        self, command: Sequence[str], cwd: str, named: Iterable[str], in_home: Callable[[str], bool]
    ) -> None:
        """Keep visible what the command needs. Call this after the other mounts have been added.

        `named` lists mounted paths that the command may reach through links. `in_home` says
        whether a write to a path would stay with the task.
        """
        own = {name: self._variables.get(name, "") for name in ("TMPDIR", "XDG_RUNTIME_DIR")}
        own = {name: path for name, path in own.items() if os.path.isdir(path)}
        for name, path in own.items():
            self._give_own_folder(name, real := os.path.realpath(path), in_home(real))
        self._keep_program(command, cwd)
        self._keep_links([*named, *own.values()])

    def _keep_links(self, paths: Iterable[str]) -> None:
        for link in {link for path in paths for link in links_to(path)}:
            if self._is_covered(link):
                self._mounts.link(link)

    def _keep(self, paths: Iterable[str]) -> None:
        """Mount these paths read-only if a private folder would otherwise hide them."""
        for path in paths:
            for step in (*links_to(path), os.path.realpath(path)):
                if self._is_covered(step) and os.path.lexists(step):
                    self._show(step)

    def _keep_program(self, command: Sequence[str], cwd: str) -> None:
        """Keep the command, its interpreter, its file arguments, its PATH and Writegate visible."""
        search_path = os.get_exec_path(self._variables)
        files = [word for word in command[1:] if os.path.isabs(word) and os.path.isfile(word)]
        folders = filter(os.path.isabs, search_path)
        self._keep([*programs_of(command, cwd, self._variables), *files, *folders, *own_files()])

    def keep_resolver(self) -> None:
        """Keep `resolv.conf` and its folder visible. A change of network replaces the file."""
        self._keep([os.path.dirname(os.path.realpath(RESOLVER)), RESOLVER])

    def _give_own_folder(self, name: str, path: str, is_in_home: bool) -> None:
        """Make `path` writable and private, as programs expect of the variable `name`."""
        is_unwritable = self._mounts.is_read_only(path) or self._mounts.top_of(path) == "/dev"
        if (is_unwritable or is_in_home or self._is_covered(path)) and path not in ("/", "/dev"):
            os.mkdir(private := os.path.join(self._scratch, name), 0o700)
            self._mounts.replace(path, private)
            self.private[path] = private
            (self._temporary if name == "TMPDIR" else self._runtime).add(path)

    def _is_covered(self, path: str) -> bool:
        top = self._mounts.top_of(path)
        shared = top in self._temporary | self._runtime and self._mounts.shows(top) == "other"
        return shared and top != path

    def _show(self, path: str) -> None:
        if (top := self._mounts.top_of(path)) in self._temporary:
            # A program needs the files that were installed with it, so show the whole top-level
            # folder.
            path = [path, *ancestors(path)][-len(split(top)) - 1]
        if os.path.islink(path):
            self._mounts.link(path)
        else:
            self._mounts.read_only(path)
