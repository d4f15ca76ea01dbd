"""Put a warning mark on a change that removes the person's uncommitted work.

Uncommitted work is content in a repository that HEAD lacks, and that no agent wrote through the
gate. Only the result of the change counts, and not the command or the tool that made it.
"""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from proxy.change.marks.concerns import Concern, Mark
from proxy.change.marks.detect import is_under_git
from proxy.change.marks.line_authorship import (
    MODE_CHANGE,
    REMOVAL,
    Authorship,
    Lines,
    discards_work,
    lines_of,
)
from proxy.change.nodes import File
from proxy.change.plans import Put, Rename, executable, split_into_leaf_steps
from proxy.change.records import Change
from proxy.change.trees import absolute
from proxy.disk.files import DISK, Files
from proxy.disk.git import dirs
from proxy.disk.git.head_content import Blob, blob_id, head_of
from proxy.disk.git.index import IndexStats
from proxy.disk.ignore import generated
from proxy.disk.ignore.matcher import IgnoreMatcher
from proxy.disk.overlay import Overlay
from proxy.queue import authorship
from proxy.queue.authorship import as_file, lines_in
from proxy.queue.state import Gate
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED
from proxy.util.paths import ancestors, relative, within

REVERTS = Mark(Concern.REVERTS)
# A file that HEAD does not have under its name is compared with at most this many others.
_MOST_FORMER_NAMES = 4


class UncommittedWork:
    """This finds the changes that remove uncommitted work.

    The object caches what it looks up, so use it only for changes that are planned at about the
    same moment.
    """

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._top_of = cache(dirs.top_of)
        self._repository = cache(_Repository)

    def with_mark(self, change: Change, files: Files) -> Change:
        """Return the change, which was planned on `files`, with the mark added or removed."""
        warnings = [warning for warning in change.warnings if warning != REVERTS]
        if self._is_removed_by(change, files):
            warnings.insert(0, REVERTS)
        return replace(change, warnings=tuple(warnings))

    def _is_removed_by(self, change: Change, files: Files) -> bool:
        for step in authorship.with_moves_as_renames(change):
            if isinstance(step, Rename):
                files = (files if isinstance(files, Overlay) else Overlay()).after([step])
                continue
            try:
                if any(self._is_removed_at(leaf, files) for leaf in split_into_leaf_steps(step)):
                    return True
            except StoreError:
                raise
            except EXPECTED:  # Content that cannot be read may be anyone's.
                return True
        return False

    def _is_removed_at(self, leaf: Put, files: Files) -> bool:
        old, new = as_file(leaf.old), as_file(leaf.new)
        # A file that staged changes move or rewrite is judged by its original on disk.
        path = files.entry_at_path(leaf.path).origin if isinstance(files, Overlay) else leaf.path
        if not path or not (old or new) or is_under_git(path):
            return False
        if not (top := self._top_of(os.path.dirname(path))):
            return False
        repository, name = self._repository(top), relative(path, top)
        if not old:
            return bool(new and repository.has(name, new)) and not self._agent_removed(path, top)
        known = self._gate.authorships.get(path)
        on_disk = old if files is DISK else as_file(DISK.node(path, self._gate.save_limit))
        if on_disk and on_disk != old:  # The difference is the work of earlier staged changes.
            known = authorship.after_replacement(known, on_disk, old, was_marked=False)
        return repository.loses_work(name, old, new, known) and not repository.is_generated(name)

    def _agent_removed(self, path: str, top: str) -> bool:
        places = (place for place in (path, *ancestors(path)) if within(place, top))
        return any(REMOVAL in self._gate.authorships.get(place).touched for place in places)


class _Repository:
    """This is one git repository as it is now. Files are named by paths from its top folder."""

    def __init__(self, top: str) -> None:
        self._top, self._head, self._index = top, head_of(top), IndexStats(top)
        self._is_generated_folder = cache(self._check_generated_folder)

    def has(self, name: str, file: File) -> bool:
        """Return True if HEAD has exactly this file under this name."""
        blob = self._head.blob(name)
        return bool(blob and blob.holds(file))

    def loses_work(self, name: str, old: File, new: File | None, known: Authorship) -> bool:
        if known.wrote_all_of(old):
            return False
        blob = self._head.blob(name)
        takes_mode_back = blob and new and executable(old) != executable(new) == blob.is_executable
        if takes_mode_back and MODE_CHANGE not in known.touched:
            return True
        if old == new or (blob and blob.holds(old)):
            return False
        old_lines, new_lines = lines_in(old), lines_in(new) if new else []
        if new and None in (old_lines, new_lines) and authorship.only_appends(old, new):
            return False
        if old_lines is None:
            return not self._is_committed(name, old)
        known = authorship.with_all_lines(known)
        versions = self._committed_versions(name, old, known)
        return all(discards_work(lines, old_lines, new_lines or [], known) for lines in versions)

    def is_generated(self, name: str) -> bool:
        """Return True if a file is not in HEAD, and is generated or lies in a generated folder."""
        if self._head.blob(name):
            return False
        path = absolute(self._top, name)
        if generated.is_generated_file(os.path.basename(path)) and self._ignores.ignored(
            path, False
        ):
            return True
        folders = (folder for folder in ancestors(path) if len(folder) > len(self._top))
        return any(map(self._is_generated_folder, folders))

    @cached_property
    def _ignores(self) -> IgnoreMatcher:
        return IgnoreMatcher(self._top)

    def _check_generated_folder(self, folder: str) -> bool:
        if not generated.is_generated(os.path.basename(folder), DISK.entries(folder)):
            return False
        return self._ignores.ignored(folder, True)

    def _is_committed(self, name: str, file: File) -> bool:
        """Return True if HEAD has the whole file, even if converted or under another name."""
        if blob := self._head.blob(name):
            return self._index.matches_blob(name, file, blob.id)
        ids = self._all_ids
        return bool(ids) and file.hashed and blob_id(file, like=next(iter(ids))) in ids

    def _committed_versions(self, name: str, old: File, known: Authorship) -> Iterator[Lines]:
        """Yield each text that may be HEAD's version of a file. The slowest to find come last."""
        blob = self._head.blob(name)
        yield self._lines(blob)
        for file in filter(None, (old, known.found)):
            if self._is_committed(name, file):
                with suppress(*EXPECTED):  # The version that an agent found may have been pruned.
                    yield lines_in(file) or []
        if not blob:
            yield from (self._lines(self._head.blob(former)) for former in self._former_names(name))

    def _former_names(self, name: str) -> list[str]:
        """Return the committed files that are missing and may have been moved to this name."""

        def likeness(former: str) -> tuple[int, int]:
            same_end = posixpath.commonprefix([former[::-1], name[::-1]])
            same_start = posixpath.commonprefix([*map(posixpath.basename, (former, name))])
            return len(same_start), len(same_end)

        return sorted(self._missing, key=likeness, reverse=True)[:_MOST_FORMER_NAMES]

    @cached_property
    def _missing(self) -> list[str]:
        names = self._head.everything()
        return [name for name in names if not os.path.lexists(absolute(self._top, name))]

    @cached_property
    def _all_ids(self) -> set[str]:
        return {blob.id for blob in self._head.everything().values()}

    def _lines(self, blob: Blob | None) -> Lines:
        return (lines_of(self._head.content(blob)) or []) if blob else []
