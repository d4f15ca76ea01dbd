"""The machine's shared places, which a sandbox has of its own, and what must still be there."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import proxy
from proxy.sandbox.linux.mounts import Mounts, links_to
from proxy.util.paths import ancestors, split

RESOLVER = "/etc/resolv.conf"


class SharedDirs:
    """`/tmp`, `/run` and their like, which hold other programs' sockets and working files."""

    def __init__(self, mounts: Mounts, scratch: str, variables: Mapping[str, str]) -> None:
        self._mounts, self._variables = mounts, variables
        self.private: dict[str, str] = {}  # For each real folder, the one in which its writes land.
        self._temporary = {os.path.realpath(path) for path in ("/tmp", "/var/tmp")}
        for number, path in enumerate(filter(os.path.isdir, self._temporary)):
            # On disk, since a build can leave more there than memory holds.
            private = os.path.join(scratch, f"tmp{number}")
            os.mkdir(private)
            os.chmod(private, 0o1777)
            mounts.replace(path, private)
            self.private[path] = private
        mounts.empty("/run")
        self._running = {"/run"}
        self._scratch = scratch

    def keep_for(self, command: Sequence[str], cwd: str, named: Iterable[str]) -> None:
        """Once the other mounts are known. `named` are among those, and may be reached by links."""
        own = {name: self._variables.get(name, "") for name in ("TMPDIR", "XDG_RUNTIME_DIR")}
        own = {name: path for name, path in own.items() if os.path.isdir(path)}
        for name, path in own.items():
            self._give_own_folder(name, os.path.realpath(path))
        self._keep_program(command, cwd)
        self._keep_resolver()
        self._keep_links([*named, *own.values()])

    def _keep_links(self, paths: Iterable[str]) -> None:
        for link in {link for path in paths for link in links_to(path)}:
            if self._is_gone(link):
                self._mounts.link(link)

    def _keep(self, paths: Iterable[str]) -> None:
        """Show these as they are, read-only, where they would be gone."""
        for path in paths:
            for step in (*links_to(path), os.path.realpath(path)):
                if self._is_gone(step) and os.path.lexists(step):
                    self._show(step)

    def _keep_program(self, command: Sequence[str], cwd: str) -> None:
        """The command, its interpreter, the files that it is given, its PATH, and Writegate."""
        search_path = os.get_exec_path(self._variables)
        found = shutil.which(command[0], path=os.pathsep.join(search_path))
        program = os.path.join(cwd, found or command[0])
        files = [word for word in command[1:] if os.path.isabs(word) and os.path.isfile(word)]
        folders = filter(os.path.isabs, search_path)
        self._keep([program, *_interpreter(program), *files, *folders, *_own_files()])

    def _keep_resolver(self) -> None:
        """With its folder, where it is replaced whenever the network changes."""
        self._keep([os.path.dirname(os.path.realpath(RESOLVER)), RESOLVER])

    def _give_own_folder(self, name: str, path: str) -> None:
        """Programs expect to write in the folder that this variable names."""
        is_shut = self._mounts.is_read_only(path) or self._mounts.top_of(path) == "/dev"
        if (is_shut or self._is_gone(path)) and path not in ("/", "/dev"):
            os.mkdir(private := os.path.join(self._scratch, name), 0o700)
            self._mounts.replace(path, private)
            self.private[path] = private
            (self._temporary if name == "TMPDIR" else self._running).add(path)

    def _is_gone(self, path: str) -> bool:
        top = self._mounts.top_of(path)
        shared = top in self._temporary | self._running and self._mounts.shows(top) == "other"
        return shared and top != path

    def _show(self, path: str) -> None:
        if (top := self._mounts.top_of(path)) in self._temporary:
            # A program needs what was installed beside it, and only its own folder says what.
            path = [path, *ancestors(path)][-len(split(top)) - 1]
        if os.path.islink(path):
            self._mounts.link(path)
        else:
            self._mounts.read_only(path)


def _interpreter(program: str) -> list[str]:
    with suppress(OSError):
        if os.path.isfile(program):
            with open(program, "rb") as file:
                if (line := file.readline(256)).startswith(b"#!"):
                    return [os.fsdecode(word) for word in line[2:].split()[:1]]
    return []


def _own_files() -> Iterator[str]:
    yield from (sys.executable, sys.prefix, sys.base_prefix)
    yield os.path.dirname(proxy.__path__[0])
