"""Define the interface of a sandbox back end, which runs one command under a policy."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import IO, NamedTuple, Protocol

from proxy.sandbox.leftovers import Leftovers
from proxy.sandbox.policy import Policy
from proxy.sandbox.signals import Pause


class Controls(NamedTuple):
    """The functions with which any thread can end a running command."""

    terminate: Callable[[], None]  # This asks the command to end.
    kill: Callable[[], None]


@dataclass(frozen=True)
class Launch:
    """A command to start, and how it is connected to this process."""

    command: Sequence[str]
    cwd: str
    """The folder to start in, by its real path in the project."""
    pause: Pause = nullcontext
    """A context that is entered before Ctrl-Z stops this process, so that no work stops halfway."""
    output: IO[bytes] | None = None
    """If given, the command writes here and has no terminal. Only a sandbox supports this."""
    started: Callable[[Controls], object] = lambda _controls: None
    """A callback that receives the functions that end the command."""


@dataclass(frozen=True)
class Outcome:
    """How a command ended."""

    status: int
    """The exit status, or minus the signal that ended the command."""
    remarks: tuple[str, ...] = ()
    """Messages for the person."""
    leftovers: Leftovers | None = None
    """The processes that the command left running, if there were any."""


class Backend(Protocol):
    """A way to run a command, with or without a sandbox."""

    confines: bool
    """Whether the policy is enforced. If not, the command is only started in the workspace."""

    def run(self, policy: Policy, launch: Launch) -> Outcome:
        """Run the command to its end, and end the processes that it leaves behind."""
