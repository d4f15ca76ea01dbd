"""Keep a task's home right for its agent from one run to the next.

The real home folder moves on while a task rests: its login is refreshed, and it gains other
conversations. So the task keeps no login of its own, and does keep its own latest conversation.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from proxy.agents.home_files import AgentFolder
from proxy.agents.registry import agent_folders
from proxy.disk.files import DISK
from proxy.sandbox.home.task_home import TaskHome
from proxy.sandbox.home.view import HomeView
from proxy.sandbox.logins import login_keys
from proxy.sandbox.logins.files import add_lines, changed_at, matching_files
from proxy.util.atomic import write_atomic
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED


def remove_logins(home: TaskHome, kept: Collection[str] = ()) -> None:
    """Take every agent's login out of the task's home, apart from the files in `kept`."""
    for agent in agent_folders():
        for pattern in (*agent.logins, *agent.encrypted):
            named = os.path.join(agent.path, pattern)  # This may also be the mark of a logout.
            for path in {named, *matching_files(home.files, agent.path, [pattern])} - {*kept}:
                home.remove(path)
        for name, listed in agent.keys.items():
            if (path := os.path.join(agent.path, name)) not in kept:
                _set_keys(home, path, dict.fromkeys(listed))


def prepare_for_agent(home: TaskHome, view: HomeView) -> None:
    """Bring what earlier runs left in step with the real home, before anything is provided."""
    for agent in view.agent_folders:
        for name, listed in agent.keys.items():
            if home.status(path := os.path.join(agent.path, name)):
                with suppress(*EXPECTED):
                    real = read_file(path, login_keys.LARGEST)
                    _set_keys(home, path, login_keys.read_keys(real, listed))
        for path in (*_logs_of_private_databases(home, agent), *_later_conversations(home, agent)):
            view.shown[path] = False
        for path in [*matching_files(home.files, agent.path, agent.history)]:
            with suppress(*EXPECTED):
                _drop_if_outdated(home, path)


def _set_keys(home: TaskHome, path: str, values: Mapping[str, Any]) -> None:
    with suppress(*EXPECTED):
        with home.files.open(path) as file:
            data = file.read(login_keys.LARGEST)
        now = login_keys.read_keys(data, values)
        if any(now.get(key) != value for key, value in values.items()):
            with home.files.at(path) as (name, folder):
                write_atomic(name, login_keys.merge_keys(data, values), dir_fd=folder)


def _logs_of_private_databases(home: TaskHome, agent: AgentFolder) -> Iterable[str]:
    """Return the real logs that SQLite would otherwise apply to the task's own databases."""
    patterns = () if agent.shared else ("*.sqlite", "*.db")
    databases = matching_files(home.files, agent.path, patterns)
    return [path + suffix for path in databases for suffix in ("-wal", "-shm", "-journal")]


def _later_conversations(home: TaskHome, agent: AgentFolder) -> Iterator[str]:
    """Yield the real conversations that the agent would continue in place of the task's own."""
    if not agent.conversations:
        return
    names = agent.conversations.split("/")
    # A conversation is the file or the folder that the pattern's last wildcard matches.
    depth = max(number for number, name in enumerate(names) if "*" in name)
    latest: dict[str, int] = {}
    for path in matching_files(home.files, agent.path, [agent.conversations]):
        folder = path.rsplit("/", len(names) - depth)[0]
        written = status.st_mtime_ns if (status := home.status(path)) else 0
        latest[folder] = max(latest.get(folder, 0), written)
    for folder, written in latest.items():
        for path in matching_files(DISK, folder, ["/".join(names[depth:])]):
            status = DISK.stat(path)
            if status and status.st_mtime_ns > written and not home.status(path):
                yield path.rsplit("/", len(names) - depth - 1)[0]


def _drop_if_outdated(home: TaskHome, path: str) -> None:
    """Drop the task's copy of a history file that has since been continued outside the task."""
    real, private = os.stat(path), home.status(path)
    is_later = real.st_mtime_ns > changed_at(home.files, path)
    if private and is_later and real.st_size != private.st_size:
        if path.endswith(".jsonl"):
            with home.files.open(path) as file:
                add_lines(path, file)
        home.remove(path)
