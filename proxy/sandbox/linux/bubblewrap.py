"""The system's bubblewrap: whether it works here, and what to do if not."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from proxy.sandbox.linux import seccomp
from proxy.system.mount_table import mount_table
from proxy.util.errors import Refusal
from proxy.util.paths import within

# Root would otherwise keep the capabilities that undo a read-only mount.
ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)

_INSTALL = (
    "Install the package bubblewrap: `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` "
    "or `sudo pacman -S bubblewrap`."
)
_APPARMOR = (
    "AppArmor forbids it. As root, put `profile bwrap {program} flags=(unconfined) {{ userns, }}` "
    "after a line `abi <abi/4.0>,` in /etc/apparmor.d/bwrap, and run "
    "`apparmor_parser -r /etc/apparmor.d/bwrap`."
)
_SWITCH = "User namespaces are switched off. Run `sudo sysctl {name}={on}`."
_SWITCHES = (  # its name, the value that forbids, one that allows, and the advice
    ("user.max_user_namespaces", "0", "15000", _SWITCH),
    ("kernel.unprivileged_userns_clone", "0", "1", _SWITCH),
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0", _APPARMOR),
)
_CONTAINER = (
    "It needs user namespaces and a /proc of its own. In Docker, pass `--security-opt` with each "
    "of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
)


class NoSandbox(Refusal):
    """This machine cannot make a sandbox as it is set up. `fix` says what would change that."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause, self.fix = cause, fix


@dataclass(frozen=True)
class Bubblewrap:
    """A bubblewrap that has been seen to work. `overlays` is whether it can lay a private,
    writable layer over a folder, which takes version 0.11 and a kernel and a disk that agree."""

    program: str
    overlays: bool

    @classmethod
    def find(cls, state: str) -> "Bubblewrap":
        """`state` is the folder in which the layers will lie."""
        if sys.platform != "linux":
            raise NoSandbox(
                "The sandbox needs Linux.",
                "`writegate run --no-sandbox` works in a copy, but stops no write outside it.",
            )
        if not (program := shutil.which("bwrap")):
            raise NoSandbox("The sandbox needs bubblewrap, which is not on the PATH.", _INSTALL)
        if not seccomp.is_known():
            raise NoSandbox(
                f"The sandbox cannot guard the terminal on {os.uname().machine}.",
                "It knows x86, Arm, RISC-V and POWER.",
            )
        with TemporaryDirectory(prefix="probe-", dir=state) as folder:
            lower, upper, work = layers = [os.path.join(folder, name) for name in "abc"]
            for layer in layers:
                os.mkdir(layer)
            if not _complaint(program, ["--overlay-src", lower, "--overlay", upper, work, lower]):
                return cls(program, overlays=True)
        if complaint := _complaint(program, []):
            raise NoSandbox(f"Bubblewrap cannot make a sandbox here ({complaint}).", _fix(program))
        return cls(program, overlays=False)

    def can_layer(self, folder: str) -> bool:
        """The kernel refuses a layer that would uncover what lies under a mount."""
        if not (self.overlays and os.path.isdir(folder)):
            return False
        points = (mount.point for mount in mount_table())
        return not any(within(point, folder) and point != folder for point in points)

    @property
    def version(self) -> str:
        return subprocess.check_output([self.program, "--version"], text=True).split()[-1]


def _complaint(program: str, arguments: Sequence[str]) -> str:
    tried = subprocess.run(
        [program, *ISOLATION, *arguments, "/bin/sh", "-c", ":"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    return (tried.stderr.strip() or f"status {tried.returncode}") if tried.returncode else ""


def _fix(program: str) -> str:
    for name, off, on, advice in _SWITCHES:
        with suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text().strip() == off:
                return advice.format(name=name, on=on, program=os.path.realpath(program))
    return _CONTAINER
