"""Turn an intent into a plan of steps against a view of the files, without changing them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from proxy.change import intents
from proxy.change.marks.office_documents import PDF, document_kind, refuse_if_document
from proxy.change.nodes import File, Folder, Meta, Node, Special, noun, size_of, transform, walk
from proxy.change.plans import Plan, Put, Rename, Step, paths_touched_by
from proxy.change.questions import Question
from proxy.change.secrets.files import is_secret_file
from proxy.change.text.edits import apply_edits
from proxy.change.text.encoding import (
    check_editable,
    decode_exactly,
    encode_replacement,
    has_utf16_mark,
    is_utf8,
    lookup,
)
from proxy.disk import case_collisions, databases, mounts, ownership
from proxy.disk.files import read
from proxy.disk.net_steps import missing_parents
from proxy.plan import whole_databases
from proxy.plan.checks import PlanChecks
from proxy.plan.transform import TransformPlanner
from proxy.util.errors import Refusal

# Trees are handled by recursion, which must not reach its limit half-way through a change.
MAX_DEPTH = 100
_SWITCHES = {intents.Delete: "no_delete", intents.Move: "no_move"}


@dataclass(frozen=True)
class Planner(PlanChecks):
    """A planner works out the steps that carry out an intent, or refuses the intent."""

    def plan(self, intent: intents.Intent) -> Plan:
        """Return the intent's plan. A plan with no paths or no steps has nothing to do."""
        self._check_switches(intent)
        scope, follow = self.scope, not isinstance(intent, intents.Delete | intents.Move)
        for asked in intents.named_paths(intent).values():
            scope = scope.with_aliases_of(asked, follow=follow)
        plan_of = replace(self, scope=scope)._plan
        if self.keeps_owners:
            plan = whole_databases.complete_plan(scope, intent, plan_of(intent), plan_of)
        # Another program writes this change, or it is a restore, so it cannot wait or be extended.
        else:
            plan = whole_databases.complete_plan(scope, intent, plan_of(intent), None)
            databases.require_closed(plan.steps)
        if any(
            path.count(os.sep) > MAX_DEPTH for step in plan.steps for path in paths_touched_by(step)
        ):
            raise Refusal(f"A path is more than {MAX_DEPTH} folders deep, which is the limit.")
        case_collisions.check(scope.files, plan.steps)
        if self.keeps_owners:
            ownership.check(scope.files, plan.steps)
        return plan

    def _plan(self, intent: intents.Intent) -> Plan:
        match intent:
            case intents.Write():
                return self._write(intent)
            case intents.Edit():
                return self._edit(intent)
            case intents.Append():
                path = self._file_path(intent.path)
                return self._rewrite(path, *self._old_and_new_file(path, intent))
            case intents.Delete():
                return self._delete(intent)
            case intents.Move():
                return self._move(intent)
            case intents.Copy():
                return self._copy(intent)
            case intents.Mkdir():
                return self._mkdir(intent)
            case intents.Transform():
                return TransformPlanner(self).plan(intent)
            case intents.Patch():
                from proxy.plan.patched_files import as_transform  # Most agents send no patch.

                return self._plan(as_transform(self.scope, intent).transform)
            case Question():
                return Plan(intent.resolved_paths(self.scope))

    def _check_switches(self, intent: intents.Intent) -> None:
        if intents.can_lead_to_writes(intent):
            self.check_switch("read_only")
        switch = (
            intent.forbidden_by if isinstance(intent, Question) else _SWITCHES.get(type(intent))
        )
        if switch:
            self.check_switch(switch)

    def _write(self, intent: intents.Write) -> Plan:
        self.scope.check_size(intent.content.size, "The content")
        path = self._file_path(intent.path)
        old = self._old_file(path, must_exist=intent.must_exist)
        if not intent.create_parents:
            self._require_parent(path)
        content, was, display_encoding = intent.content, read(old) if old else b"", "utf-8"
        if intent.encoding is not None:
            data, used = encode_replacement(was, read(content).decode(), intent.encoding)
            self.scope.check_size(len(data), "The content")
            content, display_encoding = File.of(data), _display_encoding(used, was, data)
        # A PDF is the only kind of document that an agent can write as text.
        if content != old and not document_kind(was) == PDF == document_kind(read(content)):
            refuse_if_document(was, path)
        return replace(self._rewrite(path, old, content), encoding=display_encoding)

    def _edit(self, intent: intents.Edit) -> Plan:
        path = self._file_path(intent.path)
        self.scope.check_not_secret(path, intent.path)  # The reply and the errors quote lines.
        plan = self._rewrite(path, *self._old_and_new_file(path, intent))
        return replace(plan, encoding=lookup(intent.encoding).name)

    def _old_and_new_file(
        self, path: str, intent: intents.Edit | intents.Append
    ) -> tuple[File | None, File]:
        old = self._old_file(path, must_exist=isinstance(intent, intents.Edit))
        new = File.of(changed_content(intent, read(old) if old else b""))
        self.scope.check_size(new.size, "The changed file")
        return old, new

    def _rewrite(self, path: str, old: File | None, new: File) -> Plan:
        new = replace(new.replacing(old), typed=True)
        return Plan((path,), self.put(path, old, new) if new != old else ())

    def _delete(self, intent: intents.Delete) -> Plan:
        path = self.resolve_removable(intent.path)
        files = self.scope.files
        if not intent.recursive and files.kind(path) == "folder" and files.entries(path):
            raise Refusal(f"{path} is a directory with content. Pass recursive=true to delete it.")
        return Plan((path,), self.put(path, self.node_to_remove(path), None))

    def _move(self, intent: intents.Move) -> Plan:
        source = self.resolve_removable(intent.source)
        target = self.scope.resolve(intent.target, follow=False)
        if target == source:  # The agent may want a name that only looks like the old one.
            target = self.scope.resolve(intent.target, follow=False, exact_name=True)
        if target == source:
            return Plan((source, target))
        files, node, steps = self.scope.files, self.source(source, target), list[Step]()
        _check_slash(intent.target, node)
        mounts.refuse_mount_points(files, source, node)
        if existing := files.leaf(target):
            self._check_overwrite(target, intent.overwrite, existing, node)
            if isinstance(existing, Folder) and files.entries(target):
                raise Refusal(f"{target} is a directory with content. Delete it first.")
            steps += self.put(self.resolve_removable(target), self.node_to_remove(target), None)
            # The approval is for exactly these bytes.
            node = files.node(source, self.save_limit) or node
        self.check_writable(os.path.dirname(source))
        here, there = (mounts.file_system(files, os.path.dirname(end)) for end in (source, target))
        if here == there:
            steps += [*self.parents(target), Rename(source, target, node)]
            return Plan((source, target), tuple(steps))
        if size_of(node) > self.save_limit:
            raise Refusal(f"{source} is too large to move safely to another file system.")
        moved = self.node_to_remove(source)
        arrival = Put(target, self.node_to_remove(target) if existing else None, moved)
        return Plan((source, target), (*self.parents(target), arrival, Put(source, moved, None)))

    def _copy(self, intent: intents.Copy) -> Plan:
        source, target = self.scope.resolve(intent.source), self.scope.resolve(intent.target)
        outline = self.source(source, target)
        if not is_secret_file(target, bytes):
            self.scope.check_not_secret(source, intent.source)
        _check_slash(intent.target, outline)
        for path, found in walk(outline, source):
            if isinstance(found, Special):
                raise Refusal(f"{path} is a pipe, socket or device, which cannot be copied.")
            self.scope.check_size(found.size if isinstance(found, File) else 0, path)
        if size_of(outline) > max(self.save_limit, self.scope.settings.max_file_size):
            raise Refusal(f"{source} holds more than can be queued at once (keep_size).")
        node = transform(self.scope.files.node(source) or outline, _as_copy)
        return Plan((source, target), tuple(self._copy_steps(target, node, intent.overwrite)))

    def _copy_steps(self, path: str, node: Node, overwrite: bool) -> Iterator[Step]:
        self.scope.resolve(path, follow=False)
        existing = self.scope.files.leaf(path)
        if isinstance(existing, Folder) and isinstance(node, Folder):
            for name, child in node.entries.items():
                yield from self._copy_steps(os.path.join(path, name), child, overwrite)
            return
        if existing:
            self._check_overwrite(path, overwrite, existing, node)
            existing = self.node_to_remove(path)
        if node != existing:
            yield from self.put(
                path, existing, node.replacing(existing) if isinstance(node, File) else node
            )

    def _mkdir(self, intent: intents.Mkdir) -> Plan:
        path = self.scope.resolve(intent.path)
        if (kind := self.scope.files.kind(path)) not in (None, "folder"):
            raise Refusal(f"{path} already exists, and is not a directory.")
        if not intent.create_parents:
            self._require_parent(path)
        return Plan((path,), () if kind else self.put(path, None, Folder()))

    def _file_path(self, asked: str) -> str:
        _check_slash(asked)
        # Even a plain write would tell an agent whether it guessed the content right.
        return self.scope.resolve_readable(asked)

    def _old_file(self, path: str, must_exist: bool) -> File | None:
        found = self.scope.files.leaf(path)
        if found is None and must_exist:
            raise Refusal(f"No such file: {path}")
        if found is None:
            return None
        if not isinstance(found, File):
            raise Refusal(f"{path} is a {noun(found)}, not a regular file.")
        self.scope.check_size(found.size, path)
        mounts.refuse_mount_points(self.scope.files, path, found)
        return File.of(read(found), found.meta)

    def _check_overwrite(self, path: str, overwrite: bool, existing: Node, node: Node) -> None:
        if not overwrite:
            raise Refusal(f"Destination already exists: {path}")
        if self.scope.settings.no_delete:
            raise Refusal(f"{path} cannot be overwritten: Writegate runs with --no-delete.")
        if isinstance(existing, Folder) != isinstance(node, Folder):
            raise Refusal(f"{path} is a {noun(existing)}, which a {noun(node)} cannot overwrite.")
        self.scope.check_readable(path)

    def _require_parent(self, path: str) -> None:
        if missing_parents(self.scope.files, path):
            raise Refusal(f"Parent directory does not exist: {os.path.dirname(path)}")


def changed_content(intent: intents.Edit | intents.Append, old: bytes) -> bytes:
    """Return the content that an edit or an append makes of `old`."""
    refuse_if_document(old)
    check_editable(old)
    if isinstance(intent, intents.Edit):
        decoded = decode_exactly(old, intent.encoding)
        return decoded.encode(apply_edits(decoded.text, intent.replacements))
    if not has_utf16_mark(old):
        return old + read(intent.content)
    decoded = decode_exactly(old)
    return decoded.encode(decoded.text + read(intent.content).decode())


def _display_encoding(encoding: str, old: bytes, new: bytes) -> str:
    """Return the encoding in which a diff shows both sides.

    The choice must not make a conversion to another encoding look like a repair.
    """
    is_conversion = not old.isascii() and is_utf8(old)
    return "utf-8" if is_conversion or has_utf16_mark(new) else encoding


def _check_slash(asked: str, arriving: Node | None = None) -> None:
    if asked.endswith(("/", os.sep)) and not isinstance(arriving, Folder):
        raise Refusal(f"{asked} ends with a slash, so it names a directory and not a file.")


def _as_copy(node: Node) -> Node:
    """Return the node as a copy, which keeps its permissions and belongs to whoever makes it."""
    return replace(node, meta=node.meta and Meta(node.meta.mode & 0o777))
