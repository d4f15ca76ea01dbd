"""Find bubblewrap, test whether it works on this machine, and say how to fix it if not."""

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
_SYSCTL_ADVICE = "User namespaces are switched off. Run `sudo sysctl {name}={on}`."
# Each row has a sysctl's name, the value that forbids, a value that allows, and the advice.
_SYSCTLS = (
    ("user.max_user_namespaces", "0", "15000", _SYSCTL_ADVICE),
    ("kernel.unprivileged_userns_clone", "0", "1", _SYSCTL_ADVICE),
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0", _APPARMOR),
)
_CONTAINER = (
    "It needs user namespaces and a /proc of its own. In Docker, pass `--security-opt` with each "
    "of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
)


class NoSandbox(Refusal):
    """This machine cannot make a sandbox. `fix` tells the user what to change."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause, self.fix = cause, fix


@dataclass(frozen=True)
class Bubblewrap:
    """A bubblewrap program that has been tested on this machine.

    `overlays` is True if bubblewrap can mount a private, writable layer over a folder. Overlays
    need version 0.11, and a kernel and a file system that support them.
    """

    program: str
    overlays: bool

    @classmethod
    def find(cls, state: str) -> "Bubblewrap":
        """Return a working bubblewrap, or raise `NoSandbox`.

        Overlays are tested in the folder `state`, where a run's layers will be stored.
        """
        if sys.platform != "linux":
            raise NoSandbox(
                "The sandbox needs Linux.",
                "`writegate run --no-sandbox` works in a copy, but stops no write outside it.",
            )
        if not (program := shutil.which("bwrap")):
            raise NoSandbox("The sandbox needs bubblewrap, which is not on the PATH.", _INSTALL)
        if not seccomp.supports_this_machine():
            raise NoSandbox(
                f"The sandbox cannot guard the terminal on {os.uname().machine}.",
                "It knows x86, Arm, RISC-V and POWER.",
            )
        with TemporaryDirectory(prefix="probe-", dir=state) as folder:
            lower, upper, work = layers = [os.path.join(folder, name) for name in "abc"]
            for layer in layers:
                os.mkdir(layer)
            if not _probe_error(program, ["--overlay-src", lower, "--overlay", upper, work, lower]):
                return cls(program, overlays=True)
        if error := _probe_error(program, []):
            raise NoSandbox(
                f"Bubblewrap cannot make a sandbox here ({error}).", _advice_for(program)
            )
        return cls(program, overlays=False)

    def can_layer(self, folder: str) -> bool:
        """Return True if an overlay can be mounted on `folder`.

        The kernel refuses an overlay on a folder that contains a mount, because the overlay would
        uncover the files under that mount.
        """
        if not (self.overlays and os.path.isdir(folder)):
            return False
        points = (mount.point for mount in mount_table())
        return not any(within(point, folder) and point != folder for point in points)

    @property
    def version(self) -> str:
        return subprocess.check_output([self.program, "--version"], text=True).split()[-1]


def _probe_error(program: str, arguments: Sequence[str]) -> str:
    """Start a trial sandbox, and return its error message, or "" if the sandbox worked."""
    result = subprocess.run(
        [program, *ISOLATION, *arguments, "/bin/sh", "-c", ":"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    return (result.stderr.strip() or f"status {result.returncode}") if result.returncode else ""


def _advice_for(program: str) -> str:
    """Return advice for the setting that most likely stops bubblewrap."""
    for name, off, on, advice in _SYSCTLS:
        with suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text().strip() == off:
                return advice.format(name=name, on=on, program=os.path.realpath(program))
    return _CONTAINER
