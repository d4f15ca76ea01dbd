"""Apply a patch in memory to the files that an agent sees, and return the result as a transform."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from proxy import system
from proxy.change.intents import Patch, Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Concern, Mark
from proxy.change.marks.office_documents import document_kind
from proxy.change.nodes import File, Folder, Link, Meta, Node, noun
from proxy.change.patches import content, parse, targets
from proxy.change.patches.blob_ids import conversion_to
from proxy.change.patches.model import EXECUTABLE_MODE, LINK_MODE, FilePatch
from proxy.change.text.encoding import decode, encode_replacement, is_binary
from proxy.disk.files import read
from proxy.disk.scope import Scope
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


class PatchOutcome(NamedTuple):
    """This is the result of applying a patch in memory."""

    transform: Transform
    marks: tuple[Mark, ...]  # The patch's text shows these warnings, and its plan cannot.


def as_transform(scope: Scope, intent: Patch) -> PatchOutcome:
    """Work out what the patch does to the current files. Refuse the patch unless all of it fits."""
    scope.check_size(len(intent.text), "The patch")
    patch = parse.parse(intent.text)
    folder = os.path.normpath(scope.absolute(intent.folder))
    files = PatchedFiles(scope, folder, is_envelope=patch.is_envelope)
    for commit in patch.commits:
        resolved = targets.resolve(commit, files)
        for file in resolved:
            targets.check_starts_at_top(file, files, intent.working_folder)
        files.apply(resolved)
    if not patch.is_envelope:
        files.drop_emptied_folders()
    transitions = tuple(files.transitions())
    doubt = next(content.signs_of_truncation(files.results), patch.doubt)
    marks = (Mark(Concern.CUT_SHORT, (doubt,)),) if doubt else ()
    return PatchOutcome(Transform(transitions, Kind.PATCH), marks)


class PatchedFiles:
    """This is the project with the parts of a patch that have been applied so far."""

    def __init__(self, scope: Scope, folder: str, *, is_envelope: bool) -> None:
        self.folder = folder  # The patch's paths start in this folder.
        self.results: list[content.PatchedContent] = []
        self._scope, self._is_envelope = scope, is_envelope
        self._was: dict[str, Node | None] = {}
        self._now: dict[str, Node | None] = {}
        self._moved_from: dict[str, str] = {}

    def has_file(self, name: str) -> bool:
        return self._kind(name, follow=False) not in (None, "folder")

    def has_folder(self, name: str) -> bool:
        return self._kind(posixpath.normpath(name), follow=True) == "folder"

    def has_old_version(self, name: str, file: FilePatch) -> bool:
        if not (file.index.old and self.has_file(name)):
            return False
        path = self._path(name)
        node = self._now[path] if path in self._now else self._read(path)
        return bool(conversion_to(file.index.old, _content_of(node)))

    def apply(self, commit: Sequence[FilePatch]) -> None:
        """Apply one commit. Files are moved away and deleted first, so that two can swap names."""
        moves = [file for file in commit if file.old and file.new and file.old != file.new]
        sources = {id(file): self._existing(str(file.old)) for file in moves}
        renames = {self._path(str(f.new)): self._path(str(f.old)) for f in moves if not f.is_copy}
        self._now |= dict.fromkeys(renames.values())
        self._moved_from |= {new: self._moved_from.get(old, old) for new, old in renames.items()}
        for file in sorted(commit, key=lambda file: file.new is not None):
            self._apply(file, sources.get(id(file)))

    def drop_emptied_folders(self) -> None:
        """Remove each folder that the patch leaves empty, as git does."""
        kept = {f for path, node in self._now.items() if node for f in (path, *ancestors(path))}
        parents = {folder for path in self._now for folder in ancestors(path)} - kept
        for folder in sorted(parents, reverse=True):
            is_in_root = self._scope.root_of(folder) and folder not in self._scope.roots
            if is_in_root and self._scope.files.kind(folder) == "folder":
                inner = (os.path.join(folder, name) for name in self._scope.files.entries(folder))
                if all(path in self._now and self._now[path] is None for path in inner):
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
        """Apply one file's patch. `source` is the node that a rename or a copy starts from."""
        path, there = self._path(file.name), self._get(file.name)
        if file.is_folder:
            if isinstance(there, Folder | None):
                self._now[path] = Folder() if file.new else None
            return
        if source or not file.old or (file.may_be_new and not (there or self._is_envelope)):
            old = source
        else:
            old = self._existing(file.name)
        try:
            new = self._patch_node(old, file)
        except Refusal as refusal:
            raise Refusal(f"The patch does not fit {file.old or file.new}. {refusal}") from None
        if isinstance(there, Folder):  # The same patch may empty this folder.
            self._was[path] = None
        elif (source or not file.old) and there not in (None, new):
            new = self._replace_existing(there, new, file)
        self._now[path] = new

    def _replace_existing(self, there: Node | None, new: Node | None, file: FilePatch) -> File:
        """Return the file that replaces an existing one, or refuse.

        Only Codex's `Add File` may replace a file, and then only a text file.
        """
        may_rewrite = self._is_envelope and not file.old
        old = read(there) if may_rewrite and isinstance(there, File) else None
        if old is None or is_binary(old) or document_kind(old) or not isinstance(new, File):
            raise Refusal(f"The patch creates {file.new}, which exists already.")
        data, _ = encode_replacement(old, read(new).decode(errors="surrogateescape"))
        return replace(File.of(data), typed=True)

    def _patch_node(self, old: Node | None, file: FilePatch) -> Node | None:
        if isinstance(old, Link):
            if LINK_MODE not in (file.old_mode, file.new_mode) and file.hunks:
                raise Refusal(f"It is a link to {old.target}. Name that file instead.")
        elif old and file.old_mode == LINK_MODE:
            raise Refusal("It is not a link.")
        result = content.patched(_content_of(old), file, self._scope.settings.max_file_size)
        self.results.append(result)
        data = result.data
        if not file.new:
            if file.hunks and decode(data).text:
                raise Refusal("It holds more than the lines that the patch deletes with it.")
            return None
        if file.new_mode == LINK_MODE or (isinstance(old, Link) and not file.new_mode):
            if not data or b"\0" in data:
                raise Refusal("The link's target is empty, or holds a NUL character.")
            return Link(os.fsdecode(data))
        return replace(File.of(data, _meta(old, file)), typed=bool(file.hunks))

    def _kind(self, name: str, *, follow: bool) -> str | None:
        """Return the kind of thing at a path, or None if there is none within the roots."""
        try:
            path = self._path(name)
            real = self._scope.resolve(path, follow=follow, exact_name=True)
        except Refusal:
            return None
        if path in self._now:
            node = self._now[path]
            return noun(node) if node else None
        return self._scope.files.kind(real)

    def _existing(self, name: str) -> File | Link:
        if not isinstance(node := self._get(name), File | Link):
            state = f"is a {noun(node)}" if node else f"does not exist in {self.folder}"
            raise Refusal(f"The patch changes {name}, which {state}.")
        return node

    def _get(self, name: str) -> Node | None:
        """Return what is at a path now, and count that path among those of the patch."""
        if (path := self._path(name)) not in self._now:
            has_lost_parent = any(
                not isinstance(self._now[folder], Folder)
                for folder in ancestors(path)
                if folder in self._now
            )
            self._was[path] = self._now[path] = None if has_lost_parent else self._read(path)
        return self._now[path]

    def _read(self, path: str) -> Node | None:
        scope = self._scope.with_aliases_of(path, follow=False)
        scope.check_readable(real := scope.resolve(path, follow=False, exact_name=True))
        node = scope.files.leaf(real)
        if not isinstance(node, File):
            return node
        scope.check_not_secret(real)  # An error about a hunk quotes the file's lines.
        scope.check_size(node.size, real)
        return File.of(read(node), node.meta and Meta(node.meta.mode))

    def _path(self, name: str) -> str:
        if name.endswith("/"):
            raise Refusal(f"{name} ends with a slash, so it names a directory and not a file.")
        if name.startswith(("~/", "file://")):
            name = self._scope.expanded(name)
        return os.path.normpath(os.path.join(self.folder, name))


def _content_of(node: Node | None) -> bytes:
    """Return a node's content. As in git, the content of a link is its target."""
    if isinstance(node, Link):
        return os.fsencode(node.target)
    return read(node) if isinstance(node, File) else b""


def _meta(old: Node | None, file: FilePatch) -> Meta | None:
    """Return the patched file's metadata. A patch says only whether a file is executable."""
    kept = old.meta if isinstance(old, File) else None
    if file.new_mode in (None, file.old_mode) or not (kept or file.new_mode == EXECUTABLE_MODE):
        return kept
    mode = kept.mode if kept else 0o666 & ~system.UMASK
    return Meta(mode | (mode & 0o444) >> 2 if file.new_mode == EXECUTABLE_MODE else mode & ~0o111)
