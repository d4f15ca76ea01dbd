"""A patch as transitions: its files as an agent sees them now, and as the patch leaves them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from proxy import system
from proxy.change.documents import document_kind
from proxy.change.intents import Patch, Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.nodes import File, Folder, Link, Meta, Node, noun
from proxy.change.patches import binary, placement
from proxy.change.patches.parts import EXECUTABLE_MODE, LINK_MODE, FilePatch
from proxy.change.text import decode, is_binary, saved_over
from proxy.disk.files import read
from proxy.disk.scope import Scope
from proxy.errors import Refusal
from proxy.paths import ancestors


def as_transform(scope: Scope, intent: Patch) -> Transform:
    """Refuses unless all of it fits."""
    from proxy.change.patches import formats  # most proxies never meet a patch

    scope.check_size(len(intent.text), "The patch")
    patch = formats.parse(intent.text)
    folder = os.path.normpath(scope.absolute(intent.folder))
    files = PatchedFiles(scope, folder, is_envelope=patch.is_envelope)
    for commit in patch.commits:
        files.apply(commit)
    if not patch.is_envelope:
        files.drop_emptied_folders()
    return Transform(tuple(files.transitions()), Kind.PATCH)


class PatchedFiles:
    """The paths that a patch has touched so far."""

    def __init__(self, scope: Scope, folder: str, *, is_envelope: bool) -> None:
        self._scope, self._folder, self._is_envelope = scope, folder, is_envelope
        self._was: dict[str, Node | None] = {}
        self._now: dict[str, Node | None] = {}
        self._moved_from: dict[str, str] = {}

    def apply(self, commit: tuple[FilePatch, ...]) -> None:
        """What leaves goes first, so that two files can swap names."""
        moves = [f for f in commit if f.old and f.new and f.old != f.new]
        sources = {id(file): self._existing(str(file.old)) for file in moves}
        origins = {self._path(str(f.new)): self._path(str(f.old)) for f in moves if not f.is_copy}
        self._now |= dict.fromkeys(origins.values())
        self._moved_from |= {new: self._moved_from.get(old, old) for new, old in origins.items()}
        for file in sorted(commit, key=lambda file: bool(file.new)):
            self._apply(self._as_named(file), sources.get(id(file)))

    def drop_emptied_folders(self) -> None:
        """As git does, which knows no empty folder."""
        kept = {f for path, node in self._now.items() if node for f in (path, *ancestors(path))}
        parents = {f for path in self._now for f in ancestors(path)} - kept
        for folder in sorted(parents, reverse=True):
            real = self._scope.root_of(folder) and folder not in self._scope.roots
            if real and self._scope.files.kind(folder) == "folder":
                inner = (os.path.join(folder, name) for name in self._scope.files.entries(folder))
                if all(self._now.get(path, True) is None for path in inner):
                    self._was[folder], self._now[folder] = Folder(), None

    def transitions(self) -> Iterator[Transition]:
        moves = {
            source: target
            for target, source in self._moved_from.items()
            if self._now[target] and self._was[source]
            if not (self._was[target] or self._now[source])
        }
        sources = {target: source for source, target in moves.items()}
        for path, now in self._now.items():
            if source := sources.get(path):
                yield Transition(path, self._was[source], now, source)
            elif path not in moves:
                yield Transition(path, self._was[path], now)

    def _apply(self, file: FilePatch, source: Node | None) -> None:
        path, there = self._path(file.name), self._get(file.name)
        if file.is_folder:
            if isinstance(there, Folder | None):
                self._now[path] = Folder() if file.new else None
            return
        # A unified diff may name a new file on both sides.
        is_new = file.hunks and not (self._is_envelope or there or any(h.old for h in file.hunks))
        old = source or (self._existing(file.name) if file.old and not is_new else None)
        try:
            new = self._patched(old, file)
        except Refusal as refusal:
            raise Refusal(f"The patch does not fit {file.old or file.new}. {refusal}") from None
        if isinstance(there, Folder):  # it may be emptied by this very patch
            self._was[path] = None
        elif (source or not file.old) and there not in (None, new):
            new = self._in_place_of(there, new, file)
        self._now[path] = new

    def _in_place_of(self, there: Node | None, new: Node | None, file: FilePatch) -> File:
        """Codex's `Add File` is also how its models rewrite a text file."""
        rewrites = self._is_envelope and not file.old
        old = read(there) if rewrites and isinstance(there, File) else None
        if old is None or is_binary(old) or document_kind(old) or not isinstance(new, File):
            raise Refusal(f"The patch creates {file.new}, which exists already.")
        data, _ = saved_over(old, read(new).decode(errors="surrogateescape"))
        return replace(File.of(data), typed=True)

    def _patched(self, old: Node | None, file: FilePatch) -> Node | None:
        data = read(old) if isinstance(old, File) else b""
        if isinstance(old, Link):
            data = os.fsencode(old.target)
            if LINK_MODE not in (file.old_mode, file.new_mode) and file.hunks:
                raise Refusal(f"It is a link to {old.target}. Name that file instead.")
        elif old and file.old_mode == LINK_MODE:
            raise Refusal("It is not a link.")
        if file.binary:
            data = binary.patched(data, file.binary, self._scope.settings.max_file_size)
        elif file.hunks:
            data = placement.patched(data, file.hunks)
        if not file.new:
            if file.hunks and decode(data).text:
                raise Refusal("It holds more than the lines that the patch deletes with it.")
            return None
        if file.new_mode == LINK_MODE or (isinstance(old, Link) and not file.new_mode):
            if not data or b"\0" in data:
                raise Refusal("The link's target is empty, or holds a NUL character.")
            return Link(os.fsdecode(data))
        return replace(File.of(data, _meta(old, file)), typed=bool(file.hunks))

    def _as_named(self, file: FilePatch) -> FilePatch:
        """Of the names that `diff -u` gave it, by the first that exists."""
        for name in (file.name, *file.other_names) if file.other_names and file.old else ():
            with suppress(Refusal):
                if self._get(name):
                    return replace(file, old=name, new=file.new and name)
        return file

    def _existing(self, name: str) -> File | Link:
        if not isinstance(node := self._get(name), File | Link):
            state = f"is a {noun(node)}" if node else f"does not exist in {self._folder}"
            raise Refusal(f"The patch changes {name}, which {state}.")
        return node

    def _get(self, name: str) -> Node | None:
        if (path := self._path(name)) not in self._now:
            replaced = any(
                not isinstance(self._now.get(f, Folder()), Folder) for f in ancestors(path)
            )
            self._was[path] = self._now[path] = None if replaced else self._read(path)
        return self._now[path]

    def _read(self, path: str) -> Node | None:
        scope = self._scope.through(path, follow=False)
        scope.check_readable(real := scope.resolve(path, follow=False, exact_name=True))
        node = scope.files.leaf(real)
        if not isinstance(node, File):
            return node
        scope.check_size(node.size, real)
        return File.of(read(node), node.meta and Meta(node.meta.mode))

    def _path(self, name: str) -> str:
        if name.endswith("/"):
            raise Refusal(f"{name} ends with a slash, so it names a directory and not a file.")
        if name.startswith(("~/", "file://")):
            name = self._scope.expanded(name)
        return os.path.normpath(os.path.join(self._folder, name))


def _meta(old: Node | None, file: FilePatch) -> Meta | None:
    """Of a mode, a patch knows only whether the file is executable."""
    kept = old.meta if isinstance(old, File) else None
    if file.new_mode in (None, file.old_mode) or not (kept or file.new_mode == EXECUTABLE_MODE):
        return kept
    mode = kept.mode if kept else 0o666 & ~system.UMASK
    return Meta(mode | (mode & 0o444) >> 2 if file.new_mode == EXECUTABLE_MODE else mode & ~0o111)
