"""Describe which parts of the home folder a command sees."""

import os
from dataclasses import dataclass, field
from functools import lru_cache

from proxy.agents.home_files import AgentFolder
from proxy.sandbox.home.finder import PlaceFinder
from proxy.util.paths import relative, within


@lru_cache(maxsize=4096)
def folders_above(path: str) -> tuple[str, ...]:
    """Return the folders above `path`, nearest first. A start asks this of hundreds of paths."""
    parent = path.rpartition("/")[0] or "/"
    return () if parent == path else (parent, *folders_above(parent))


@dataclass
class HomeView:
    """What is shown and hidden in the home folder, and behind its links. All paths are real."""

    finder: PlaceFinder
    agent_folders: list[AgentFolder]
    """The running agent's folders. Only its login and history are written home."""
    shown: dict[str, bool] = field(default_factory=dict)
    """Whether each path is shown. Any other path is treated like the nearest one above it."""
    contents: dict[str, bytes] = field(default_factory=dict)
    """The files that are shown with other content, such as settings without their token."""
    without_tokens: list[str] = field(default_factory=list)
    """The files in `contents` from which a token was removed."""
    added: dict[str, bytes] = field(default_factory=dict)
    """The files that the command's private folders get for the length of the run."""
    private: list[str] = field(default_factory=list)
    """The folders that take writes, which stay with the task. The home folder is the first."""
    named: list[str] = field(default_factory=list)
    """The hidden paths that are worth naming to the person, the most important first."""

    @property
    def home(self) -> str:
        return self.finder.home

    def shows(self, path: str) -> bool:
        while path and path not in self.shown:
            path = path.rpartition("/")[0]
        return self.shown.get(path, True)

    def hidden_names(self) -> list[str]:
        """Return short names, such as `~/.ssh`, for what exists and is hidden."""
        hidden = (path for path in dict.fromkeys(self.named) if os.path.lexists(path))
        return [self._short(path) for path in hidden if not self.shows(os.path.realpath(path))]

    def names_without_tokens(self) -> list[str]:
        """Return short names for the files that lost a token, those nearest the top first."""
        return sorted(map(self._short, self.without_tokens), key=lambda n: (n.count("/"), n))

    def _short(self, path: str) -> str:
        return f"~/{relative(path, self.home)}" if within(path, self.home) else path
