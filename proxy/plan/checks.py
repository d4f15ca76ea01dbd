"""Check that a plan's paths may be written, moved or deleted, and add missing parent folders."""

import os
from dataclasses import dataclass

from proxy.change.nodes import File, Folder, Node, walk
from proxy.change.plans import Put, Step
from proxy.change.secrets.files import is_secret_file
from proxy.disk import mounts
from proxy.disk.net_steps import missing_parents
from proxy.disk.scope import Scope
from proxy.util.errors import Refusal
from proxy.util.paths import within


@dataclass(frozen=True)
class PlanChecks:
    """Planners share these checks, which run against one agent's view of the files."""

    scope: Scope
    save_limit: int
    # This is False if another program writes the change, or if the person takes work back.
    keeps_owners: bool = True

    def check_switch(self, setting: str) -> None:
        """Refuse if this setting, such as `read_only`, is on."""
        if getattr(self.scope.settings, setting):
            raise Refusal(f"Not allowed: Writegate runs with --{setting.replace('_', '-')}.")

    def resolve_removable(self, asked: str) -> str:
        """Return the resolved path, or refuse if the path cannot be deleted or moved away."""
        path = self.scope.resolve(asked, follow=False)
        if any(within(root, path) for root in self.scope.roots):
            raise Refusal(f"{path} is or holds an allowed directory, so it has to stay.")
        if self.scope.holds_private(path):
            raise Refusal(f"Access denied - {path} holds Writegate's own state folder.")
        if self.scope.files.stat(path) is None:
            raise Refusal(f"No such file or directory: {path}")
        return path

    def node_to_remove(self, path: str) -> Node | None:
        """Return the node that a change will delete or replace, or refuse to remove it."""
        node = self.scope.files.node(path, self.save_limit)
        mounts.refuse_mount_points(self.scope.files, path, node)
        for inner, found in walk(node, path):
            if isinstance(found, Folder):
                self.check_writable(inner)
        return node

    def source(self, source: str, target: str) -> Node:
        """Return an outline of the node to move or copy, or refuse to take it to `target`."""
        if (node := self.scope.files.outline(source)) is None:
            raise Refusal(f"No such file or directory: {source}")
        if within(target, source):
            raise Refusal(f"{source} cannot be moved or copied onto or into itself.")
        if self.scope.holds_private(source):
            raise Refusal(f"Access denied - {source} holds Writegate's own state folder.")
        for path, _ in walk(node, source):
            self.scope.check_readable(path)
            # Under an ordinary name, a secret file's content could be read without a question.
            if not is_secret_file(target + path[len(source) :], bytes):
                self.scope.check_not_secret(path)
        return node

    def put(self, path: str, old: Node | None, new: Node | None) -> tuple[Step, ...]:
        """Return the steps that create the path's missing parents and replace `old` with `new`."""
        if isinstance(old, File) and new:
            self.check_writable(path)
        return (*self.parents(path), Put(path, old, new))

    def parents(self, path: str) -> list[Put]:
        """Return the steps that create the missing parent folders of a path."""
        steps = missing_parents(self.scope.files, path)
        top = steps[0].path if steps else path
        if not self.scope.root_of(os.path.dirname(top)) and not self.scope.unconfined:
            raise Refusal(f"The allowed directory {self.scope.root_of(path)} no longer exists.")
        self.check_writable(os.path.dirname(top))
        return steps

    def check_writable(self, path: str) -> None:
        # A rename would replace a read-only file without complaint, and root may write anything.
        status = self.scope.files.stat(path)
        if status and not (status.st_mode & 0o222 and self.scope.files.writable(path)):
            raise Refusal(f"{path} is read-only.")
