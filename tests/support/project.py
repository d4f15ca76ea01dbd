"""A project in a scratch world, with real `writegate run` processes on it."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from tempfile import TemporaryFile

from proxy.run import recovery
from proxy.util.paths import relative
from proxy.workspace.run_folders import RunState
from tests.support.forking import Forked
from tests.support.wire import DEADLINE, until
from tests.support.world import snapshot

IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}
_DONE = "done-with-status"


class Project:
    def __init__(self, world, *flags):
        self.world, self.root, self._flags = world, world.root, flags
        world.env |= IDENTITY | {"LANG": "C.UTF-8"}
        self._shells = []

    def close(self):
        for shell in self._shells:
            shell.kill()

    def run(self, script, *flags, **options):
        options.setdefault("cwd", self.root)
        return self.world.cli("run", *self._flags, *flags, "--", "sh", "-ec", script, **options)

    def shell(self, *flags):
        """A run that goes on until it is ended."""
        self._shells.append(Shell(self, [*self._flags, *map(str, flags)]))
        return self._shells[-1]

    def sh(self, script, cwd=None):
        """The person's own shell."""
        where = {"cwd": cwd or self.root, "env": self.world.env}
        return subprocess.check_output(["sh", "-ec", script], text=True, **where)

    def commit(self, files):
        self.world.write(files)
        self.sh("git init -qb main && git add -A && git commit -qm start")

    def bare(self, script):
        """The tree that the script would make with no gate."""
        twin = shutil.copytree(self.root, self.world.base / "bare", symlinks=True)
        self.sh(script, twin)
        return without_git(snapshot(twin))

    def tree(self):
        return without_git(snapshot(self.root))

    def pending(self):
        """Each change by its paths, a move's joined by an arrow."""
        return [self.name(entry) for entry in self.world.queue()]

    def name(self, entry):
        return "→".join(relative(path, str(self.root)) for path in entry.paths)

    def change(self, name):
        """The newest pending change of that name, once there is one."""
        found = until(lambda: [e for e in self.world.queue() if self.name(e) == name], name)
        return found[-1]

    def approve_all(self):
        return self.world.approve(*(entry.id for entry in self.world.queue()))

    def unrecovered(self):
        """The folders under `runs/` that are not those of a run that has ended."""
        states = {folder: RunState.load(folder) for folder in self.world.gate.runs.folders()}
        return [folder for folder, state in states.items() if not (state and state.ended)]

    def kept(self):
        """The files that the workspaces hold, once those of finished tasks have been put away."""
        recovery.recover(self.world.gate, print)
        trees = (self.world.state / "runs").glob("*/tree")
        return sorted(path for tree in trees for path in tree.rglob("*") if not path.is_dir())


class Shell:
    def __init__(self, project, flags):
        self._errors = TemporaryFile()  # noqa: SIM115
        self.process = Forked(
            ["run", *flags, "--", "sh"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=project.world.env,
            cwd=project.root,
        )
        self.do("true")

    def do(self, script):
        """What it printed."""
        self.process.stdin.write(f"{script}\nprintf '\\n{_DONE} %s\\n' $?\n".encode())
        self.process.stdin.flush()
        lines = []
        while not (line := self.process.stdout.readline().decode()).startswith(_DONE):
            assert line, self.stderr
            lines.append(line)
        assert line.split()[1] == "0", (script, self.stderr)
        return "".join(lines)[:-1]

    def sees(self, name, text):
        """Wait until a file holds this. None is for no such file."""
        wanted = "absent" if text is None else text
        script = f"if test -e {name}; then cat {name}; else printf absent; fi"
        until(lambda: self.do(script) == wanted, f"{wanted!r} in {name}")

    def end(self, status=0):
        """Returns what Writegate said."""
        self.process.stdin.write(f"exit {status}\n".encode())
        self.process.stdin.flush()
        assert self.process.wait(DEADLINE) == status, self.stderr
        assert "Traceback" not in self.stderr, self.stderr
        return self.stderr

    def signal(self, number):
        os.kill(self.process.pid, number)

    def kill(self):
        if self.process.poll() is None:
            self.signal(signal.SIGKILL)
            self.process.wait(DEADLINE)
        with suppress(OSError):
            self.process.stdin.close()  # which ends a shell that no sandbox took along
        if not self.process.stdout.closed:
            self.process.stdout.read()
            self.process.stdout.close()

    @property
    def stderr(self):
        return os.pread(self._errors.fileno(), 1_000_000, 0).decode()


def without_git(tree):
    return {path: node for path, node in tree.items() if ".git" not in path.split("/")}
