"""Decide which project file a patch means when a header gives two different names.

`old/x` and `new/x` may mean the project's `x`, its `old/x` or its `new/x`. All files with the same
prefixes are read in the same way, and a patch that can be read in two ways is refused.
"""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from proxy.change.patches import names
from proxy.change.patches.model import ComparisonKind, FilePatch, NamePair
from proxy.util.errors import Refusal

_ONE_FOLDER = re.compile(r"(\./)?(?!\.\.?/|~/)[^/]+/")


class ProjectFiles(Protocol):
    """The files under the folder where a patch's paths start."""

    folder: str

    def has_file(self, name: str) -> bool: ...

    def has_folder(self, name: str) -> bool: ...

    def has_old_version(self, name: str, file: FilePatch) -> bool:
        """Return whether the file at `name` has the old id of the patch's `index` line."""


class _Interpretation(NamedTuple):
    """One way to read a pair of names: `folder` takes the place of either prefix."""

    old_prefix: str
    new_prefix: str
    folder: str

    def name_of(self, file: FilePatch) -> str:
        assert file.pair
        rest = file.pair.old.removeprefix(self.old_prefix)
        return self.folder + rest if self.folder else names.literal(rest)

    @property
    def strips_prefixes(self) -> bool:
        return self.folder not in (self.old_prefix, self.new_prefix)


def resolve(commit: Sequence[FilePatch], project: ProjectFiles) -> list[FilePatch]:
    """Return the commit's files, each under the name that it has in the project."""
    groups: dict[tuple[str, str], list[FilePatch]] = defaultdict(list)
    for file in commit:
        if file.pair:
            groups[_differing_starts(file.pair)].append(file)
    readings = {starts: _choose_interpretation(files, project) for starts, files in groups.items()}
    of_folders = [
        reading
        for reading in readings.values()
        if reading.old_prefix.endswith("/") and reading.new_prefix.endswith("/")
    ]
    resolved = []
    for file in commit:
        if file.pair:
            name = readings[_differing_starts(file.pair)].name_of(file)
            resolved.append(replace(file, old=file.old and name, new=file.new and name, pair=None))
        else:
            resolved.append(_resolve_unpaired(file, of_folders, project))
    return resolved


def check_starts_at_top(file: FilePatch, project: ProjectFiles, working_folder: str) -> None:
    """Refuse a path that may start somewhere else than at the project's folder."""
    top = project.folder.replace(os.sep, "/").lstrip("/")
    # `git diff --no-index` writes an absolute path without its first slash.
    repeats_top = file.has_git_header and "/" in top and file.name.startswith(f"{top}/")
    if repeats_top and not project.has_folder(top):
        raise Refusal(f"The patch's path {file.name} may mean /{file.name}. Make it relative.")
    if not (working_folder and file.old):
        return
    near, far = (os.path.join(start, file.old) for start in (working_folder, project.folder))
    if near == far or not project.has_file(near) or project.has_old_version(far, file):
        return
    # Git's paths start at the top unless it is given `--relative`, which only an id can reveal.
    if not file.has_git_header or project.has_old_version(near, file):
        raise Refusal(
            f"The patch's path {file.old} may mean {near} or {far}. Say with --root where its "
            "paths start."
        )


def _differing_starts(pair: NamePair) -> tuple[str, str]:
    ending = names.common_ending(pair.old, pair.new)
    return pair.old.removesuffix(ending), pair.new.removesuffix(ending)


def _choose_interpretation(files: list[FilePatch], project: ProjectFiles) -> _Interpretation:
    """Return the one reading of the names that fits the project's files, or refuse."""
    readings = _interpretations(files)
    found = {
        reading: [file for file in files if project.has_file(reading.name_of(file))]
        for reading in readings
    }
    literal = [reading for reading in readings if found[reading] and not reading.strips_prefixes]
    if len(literal) > 1:  # The project has both sides of the comparison.
        raise _ambiguity_error(files[0], literal)
    scores = {reading: sum(bool(file.old) for file in found[reading]) for reading in readings}
    if best := max(scores.values()):
        likely = [reading for reading in readings if scores[reading] == best]
    elif all(file.may_be_new for file in files):  # Only their folders can tell where they belong.
        likely = [reading for reading in readings if project.has_folder(reading.folder)]
    else:
        likely = []  # A file is missing in every reading, and the patch will be refused for that.
    confirmed = [
        reading
        for reading in likely
        if any(project.has_old_version(reading.name_of(file), file) for file in found[reading])
    ]
    if len(confirmed) == 1:
        return confirmed[0]
    if len(likely) > 1:
        raise _ambiguity_error(files[0], likely)
    if likely and _is_doubtful(likely[0], files[0], project):
        raise _ambiguity_error(files[0], readings)
    return likely[0] if likely else readings[0]


def _interpretations(files: list[FilePatch]) -> list[_Interpretation]:
    """Return each way to read the names of these files, which all have the same prefixes."""
    pair = files[0].pair
    assert pair
    old_start, new_start = _differing_starts(pair)
    ending = pair.old.removeprefix(old_start)
    if all(start[-1:] in ("", "/") for start in (old_start, new_start)):
        old, new = old_start, new_start
    else:  # Each prefix runs to the next slash, or is the whole name.
        shared = "".join(ending.partition("/")[:2])
        old, new = old_start + shared, new_start + shared
    stripped = [_Interpretation(old, new, "")] if _may_be_prefixes(old, new, pair) else []
    if pair.comparison is ComparisonKind.GIT_PREFIXES:
        if re.match(r"[-_:].", ending):  # Git's prefixes need not end in a slash.
            stripped.append(_Interpretation(old_start + ending[0], new_start + ending[0], ""))
        # For `--no-index`, git gives a created or a deleted file the same name on both sides.
        if stripped and not all(file.old and file.new for file in files):
            return stripped
    literal = [
        _Interpretation(old, new, folder)
        for folder, other in ((new, old), (old, new))
        if not names.is_backup_of(folder.rstrip("/"), other.rstrip("/"))
    ]
    by_name = {posixpath.normpath(each.name_of(files[0])): each for each in stripped + literal}
    return list(by_name.values())


def _may_be_prefixes(old: str, new: str, pair: NamePair) -> bool:
    """Return whether `old` and `new` may each stand for the top of the project."""
    if old == pair.old or new == pair.new:
        return False
    if pair.comparison is ComparisonKind.GIT_PREFIXES:
        return True
    return all(_ONE_FOLDER.fullmatch(prefix) for prefix in (old, new))


def _is_doubtful(reading: _Interpretation, file: FilePatch, project: ProjectFiles) -> bool:
    """Return whether the only file that exists may still not be the file that was meant."""
    assert file.pair
    old, _, comparison = file.pair
    if comparison is ComparisonKind.GIT_FILES and reading.folder == old:
        return True  # A typed header with a made-up `index` line may mean a rename.
    if not reading.strips_prefixes or comparison is ComparisonKind.GIT_PREFIXES:
        return False
    # A prefix that is one of the project's folders was probably meant as that folder.
    prefixes = {posixpath.normpath(prefix) for prefix in (reading.old_prefix, reading.new_prefix)}
    real_folders = sum(map(project.has_folder, prefixes - {os.path.basename(project.folder)}))
    return real_folders > (1 if comparison is ComparisonKind.FOLDERS else 0)


def _resolve_unpaired(
    file: FilePatch, readings: list[_Interpretation], project: ProjectFiles
) -> FilePatch:
    """Name a created, deleted or renamed file by the prefixes of the commit's other files.

    In a comparison of two folders, such a file has no pair of names of its own.
    """
    if file.old == file.new or (file.old and file.new and project.has_file(file.old)):
        return file
    for old_prefix, new_prefix, folder in readings:
        old, new = file.old or old_prefix, file.new or new_prefix
        if old.startswith(old_prefix) and new.startswith(new_prefix):
            return replace(
                file,
                old=file.old and names.literal(folder + old.removeprefix(old_prefix)),
                new=file.new and names.literal(folder + new.removeprefix(new_prefix)),
            )
    return file


def _ambiguity_error(file: FilePatch, readings: list[_Interpretation]) -> Refusal:
    assert file.pair
    meanings = " or ".join(dict.fromkeys(reading.name_of(file) for reading in readings))
    return Refusal(
        f"The patch compares {file.pair.old} with {file.pair.new}, so it may mean {meanings}. "
        "Name one path on both sides, as in `--- a/PATH` and `+++ b/PATH` with no dates. A rename "
        "needs git's `rename from` and `rename to` lines."
    )
