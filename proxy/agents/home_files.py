"""Describe an agent's folders under the home folder, and the login and history files in them.

All else that the agent writes there stays with its task, because settings, hooks, plugins and
instructions all act on later sessions.
"""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from proxy.util.paths import home


class AgentFolder(NamedTuple):
    """An agent's folder, and the files in it that a run writes to the real home folder.

    In the patterns, `*` does not match a slash. `logins` are JSON files that hold only credentials,
    and `encrypted` are login files that are not JSON. `keys` are the dotted keys to keep in a JSON
    file that also holds settings. A `.jsonl` file in `history` only ever gains lines. A `shared`
    folder is not the agent's own: it is the home folder itself. `database_settings` names each
    table, or `table.column`, of the `databases` that acts on later sessions and so never goes home.
    `providers` is the one of the `logins` that has an entry for each model provider.

    `conversations` matches the one file of each conversation by whose time the agent finds its
    latest. `routine` matches what looks like notes or settings, but is made at every start.
    `copies` is relative to the home folder, and matches backups and the person's other profiles.
    """

    path: str
    logins: tuple[str, ...] = ()
    encrypted: tuple[str, ...] = ()
    keys: Mapping[str, tuple[str, ...]] = {}
    history: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()
    database_settings: tuple[str, ...] = ()
    providers: str = ""
    shared: bool = False
    conversations: str = ""
    routine: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()

    def kept(self) -> tuple[str, ...]:
        """Return the patterns of all the files that are written to the real home folder."""
        return (*self.logins, *self.encrypted, *self.keys, *self.history, *self.databases)

    def own_paths(self) -> list[str]:
        """Return the folder or, if it is shared, the agent's files in it."""
        return [os.path.join(self.path, name) for name in self.keys] if self.shared else [self.path]

    def leads_to_history(self, folder: str) -> bool:
        """Return True if history files can lie in or below this relative folder."""
        names = folder.split("/")
        patterns = (pattern.split("/")[:-1] for pattern in self.history)
        return any(
            len(parents) >= len(names) and all(map(fnmatchcase, names, parents))
            for parents in patterns
        )


def chosen_folder(variable: str, default: str) -> str:
    """Return the folder that an environment variable names, or else `default` under the home."""
    return os.environ.get(variable) or home(default)


def cache_folder(name: str) -> AgentFolder:
    """Return an agent's folder of cached files, of which nothing is written home."""
    return AgentFolder(os.path.join(chosen_folder("XDG_CACHE_HOME", ".cache"), name))
