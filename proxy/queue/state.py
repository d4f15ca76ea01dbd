"""Open the state folder, whose queue, config and lock all Writegate processes share."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from proxy.change.records import Agent
from proxy.config.file import ConfigFile
from proxy.config.schema import Settings
from proxy.disk.files import DISK, Files
from proxy.disk.scope import Scope
from proxy.queue.commit import Committer
from proxy.rules.rules import Rules
from proxy.store import codec
from proxy.store.agents import Agents
from proxy.store.apply_log import ApplyLog
from proxy.store.authorship import Authorships
from proxy.store.blobs import Blobs
from proxy.store.changes import Changes
from proxy.store.checkpoints import Checkpoints
from proxy.store.checks import Checks
from proxy.store.database import Database
from proxy.store.errors import state_folder_error
from proxy.store.hosts import Hosts
from proxy.store.journal import Journal
from proxy.store.locks import Lock
from proxy.store.presence import Presence
from proxy.store.reviews import Reviews
from proxy.store.run_directory import RunDirectory
from proxy.store.secret_answers import SecretAnswers
from proxy.store.tasks import Tasks
from proxy.util.errors import Refusal
from proxy.util.paths import links_in, state_folder_as_named


class Gate:
    """The gate is the opened state folder, with its tables, its config and its decision lock."""

    def __init__(self, home: str | None = None) -> None:
        named = home or state_folder_as_named()
        self.home = os.path.realpath(named)
        # An agent could replace one of these links with a folder that has rules of its own.
        self._links_to_home = links_in(os.path.abspath(named))
        try:
            _make_private(self.home)
            self.blobs = Blobs(self.home)
            self.presence = Presence(self.home)
            self.db = Database(self.home, has_content=not self.blobs.is_empty())
        except OSError as error:
            raise state_folder_error(error) from None
        load = codec.loader(self.blobs.path, self.db.damaged, self.db.newer)
        self.config = ConfigFile(self.home)
        self.changes = Changes(self.db, self.blobs, load)
        self.agents = Agents(self.db, self.presence, load)
        self.tasks = Tasks(self.db, load)
        self.reviews = Reviews(self.db, self.blobs, load)
        self.runs = RunDirectory(self.home, self.presence)
        self.hosts = Hosts(self.db, load)
        self.checks = Checks(self.db)
        self.journal = Journal(self.db, load)
        self.checkpoints = Checkpoints(self.home, self.db, self.blobs, load)
        self.authorships = Authorships(self.db, load)
        self.secret_answers = SecretAnswers(self.home)
        self.apply_log = ApplyLog(self.db)
        self.committer = Committer(
            self.db,
            self.blobs,
            self.changes,
            self.agents,
            self.journal,
            self.authorships,
            self.tasks,
        )
        self._lock = Lock(os.path.join(self.home, "decide.lock"), "applying a change")

    @contextmanager
    def exclusive(self, *, wait: bool = True) -> Iterator[None]:
        """Hold the lock under which every decision is made, so that there is only one at a time.

        Interrupted writes are recovered as soon as the lock is taken.
        """
        with self._lock.held(wait=wait) as newly:
            if newly:
                self.committer.recover()
            yield

    def rules_for(self, agent: Agent) -> Rules:
        return Rules(self.config, agent)

    def scope_of(self, agent: Agent, files: Files = DISK) -> Scope:
        return Scope(
            roots=agent.roots,
            settings=Settings.model_validate(agent.settings),
            private=(self.home, os.path.realpath(self.config.path), *self._links_to_home),
            files=files,
            read_rule=self.rules_for(agent).read_rule(files),
            unconfined=agent.unconfined,
        )

    @property
    def save_limit(self) -> int:
        """Return the most bytes that a change can destroy and still be undone."""
        return self.config.current().keep_size


def _make_private(home: str) -> None:
    os.makedirs(home, 0o700, exist_ok=True)
    mode = os.stat(home).st_mode
    if mode & stat.S_ISVTX:  # Nobody else could use a folder such as /tmp once it was made private.
        raise Refusal(f"{home} is a shared folder. Give WRITEGATE_HOME a folder of its own.")
    if mode & 0o077:
        os.chmod(home, 0o700)
