"""Tasks, as the store keeps them."""

from dataclasses import dataclass
from typing import Literal

TaskSource = Literal["serve", "hook", "run", "propose"]

# A conversation has no connection whose end would end its grants.
QUIET_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class Task:
    """One piece of an agent's work. It outlives processes, and owns its changes, its grants and
    what its agent has yet to be told."""

    id: int = 0  # 0 until it is stored
    agent: str
    roots: tuple[str, ...] = ()
    way: TaskSource = "serve"
    staging: bool = False
    conversation: str = ""  # a hooked client's session id
    started: float
    active: float = 0
    grants: tuple[str, ...] = ()  # folders under which writes need no approval
    sandboxed: bool = False  # each of its runs was, so it wrote nothing outside the gate

    @property
    def ends_first(self) -> bool:
        """Its agent is meant to be gone by the time of the review."""
        return self.way in ("run", "propose")
