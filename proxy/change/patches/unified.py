"""Parse a unified diff, as written by git or by `diff -u`."""

import re
from dataclasses import replace

from unidiff import patch as unidiff
from unidiff.errors import UnidiffParseError

from proxy.change.patches import names, truncation
from proxy.change.patches.hunk_bounds import HEADER
from proxy.change.patches.model import (
    BinaryPatch,
    ComparisonKind,
    FilePatch,
    IndexLine,
    LineCounts,
    NamePair,
    ParsedPatch,
    PatchHunk,
    PatchLine,
    encoded,
)
from proxy.change.patches.names import HeaderName
from proxy.change.patches.notices import REMARK
from proxy.change.patches.sections import PatchSection, split
from proxy.util.errors import Refusal

# `diff -N` gives a missing file this date.
_EPOCH = re.compile(r"19(70-01-01|69-12-31) \d\d:\d0:00")
_INDEX = re.compile(r"(?m)^index ([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})\b")
# These are git's default prefixes, and those of `diff.mnemonicPrefix`.
_GIT_PREFIX = re.compile("[abciow12]/")


def parse(lines: list[str], first: int, *, ends_within_line: bool) -> ParsedPatch:
    """Parse the patch that starts at line `first`.

    `ends_within_line` says that the text had no final line break, although `lines` has one.
    """
    commits = split(lines, first)
    sections = [section for commit in commits for section in commit.sections]
    has_bare_names = any(map(_has_bare_names, sections))
    cut_line = len(lines) if ends_within_line else None
    truncation.check_last_line(lines, sections, cut_line)

    def read(section: PatchSection) -> FilePatch:
        file = _parse_file(section, has_bare_names)
        is_last = section is sections[-1]
        doubt = truncation.doubt_about(
            file, section, is_last=is_last, is_cut=section.end == cut_line
        )
        return replace(file, doubt=doubt)

    files = tuple(tuple(map(read, commit.sections)) for commit in commits if commit.sections)
    return ParsedPatch(files, doubt=truncation.doubt_about_last_commit(commits[-1]))


def _parse_file(section: PatchSection, has_bare_names: bool) -> FilePatch:
    if section.remark:
        return _parse_folder_remark(section.remark)
    hunks = tuple(map(_parse_hunk, section.hunks))
    labels = _labels(section)
    if labels and not hunks:
        raise Refusal(
            f"The patch names {labels[1].name or labels[0].name}, but has no hunk for it."
        )
    if section.git_header:
        file = _git_file(section, labels)
    else:
        file = _plain_file(section, labels, hunks[0], has_bare_names)
    if not file.old:  # A new file has no context, so an empty line in it only lacks its +.
        signed = {PatchLine(" ", b"\n"): PatchLine("+", b"\n")}
        hunks = tuple(
            replace(hunk, lines=tuple(signed.get(line, line) for line in hunk.lines))
            for hunk in hunks
        )
    return replace(file, hunks=hunks)


def _labels(section: PatchSection) -> list[HeaderName]:
    labels = [names.read_label(line, is_git=bool(section.git_header)) for line in section.names]
    if labels and not any(label.name for label in labels):
        raise Refusal("A file of the patch has no name after `---` or `+++`.")
    return labels


def _has_bare_names(section: PatchSection) -> bool:
    """Return whether the section shows that its writer puts no prefix before a name."""
    labels = _labels(section)
    return bool(labels) and labels[0].name == labels[1].name


def _parse_hunk(text: list[str]) -> PatchHunk:
    header, *body = text
    body = [" \n" if line == "\n" else line for line in body]
    # Git and diff translate this remark, and unidiff knows it only in English.
    body = ["\\ No newline at end of file\n" if line[0] == "\\" else line for line in body]
    old, new = (sum(line[0] in signs for line in body) for signs in (" -", " +"))
    if not (old or new):
        raise Refusal(f"The patch's hunk {header.strip()[:200]} has no lines.")
    lines: list[PatchLine] = []
    # Unidiff is given the true counts, since it refuses wrong ones.
    for line in _parse_with_unidiff(["--- f\n", "+++ f\n", f"@@ -1,{old} +1,{new} @@\n", *body])[0]:
        if line.line_type != "\\":
            lines.append(PatchLine(line.line_type, encoded(line.value)))
        elif lines:
            lines[-1] = lines[-1]._replace(text=lines[-1].text.removesuffix(b"\n"))
    if not (numbers := HEADER.match(header)):
        return PatchHunk(tuple(lines))
    # The header of a hunk with no old lines names the line before the hunk.
    start = max(int(numbers[1]) - 1, 0) if old else int(numbers[1])
    missing = LineCounts(int(numbers[2] or 1) - old, int(numbers[3] or 1) - new)
    return PatchHunk(tuple(lines), start, missing=missing)


def _parse_with_unidiff(lines: list[str]) -> unidiff.PatchedFile:
    try:
        return unidiff.PatchSet(lines)[0]
    except UnidiffParseError as error:
        raise Refusal(f"The patch is malformed. {str(error).strip()[:300]}") from None


def _plain_file(
    section: PatchSection, labels: list[HeaderName], first_hunk: PatchHunk, has_bare_names: bool
) -> FilePatch:
    (old, old_date), (new, new_date) = labels
    is_created = not old or (_EPOCH.match(old_date) and not first_hunk.old)
    is_deleted = not new or (_EPOCH.match(new_date) and not first_hunk.new)
    if is_created and is_deleted:
        raise Refusal(f"The patch both creates and deletes {new or old}.")
    if (old or "a/").startswith("a/") and (new or "b/").startswith("b/"):
        # Diff itself, which writes dates, may have compared real folders of these names.
        may_be_folders = old_date[:1].isdigit() or (has_bare_names and not (old and new))
        old, new = (old or f"a/{str(new)[2:]}"), (new or f"b/{str(old)[2:]}")
        if may_be_folders:
            file = _file_with_names(old, new, ComparisonKind.FOLDERS)
        else:
            file = _edited_or_renamed(names.literal(old[2:]), names.literal(new[2:]))
    elif old and new:
        file = _file_with_names(
            old, new, ComparisonKind.FOLDERS if section.is_recursive else ComparisonKind.FILES
        )
    else:
        file = FilePatch(old, new)
    return replace(file, old=None if is_created else file.old, new=None if is_deleted else file.new)


def _file_with_names(old: str, new: str, comparison: ComparisonKind) -> FilePatch:
    """Return the patch of one file, whose two versions have these names."""
    old, new = names.without_backup_suffix(old, new)
    return FilePatch(new, new, pair=None if old == new else NamePair(old, new, comparison))


def _edited_or_renamed(old: str, new: str) -> FilePatch:
    """Return the patch for a hand-written header with two paths.

    Two different paths mean a rename, unless one is the other's backup.
    """
    unsuffixed = names.without_backup_suffix(old, new)
    return FilePatch(*unsuffixed) if unsuffixed[0] == unsuffixed[1] else FilePatch(old, new)


def _git_file(section: PatchSection, labels: list[HeaderName]) -> FilePatch:
    first, *rest = section.git_header
    # Unidiff cannot tell where a name with spaces ends, so it is not shown the names.
    header = _parse_with_unidiff(["diff --git a/f b/f\n", *rest])
    ids = _INDEX.search("".join(rest))
    index = (
        IndexLine(*(each if each.strip("0") else "" for each in ids.groups()))
        if ids
        else IndexLine()
    )
    moved = dict(re.findall(r"(?m)^(?:rename|copy) (from|to) (.+)$", "".join(rest)))
    if len(moved) == 2:
        old, new = (names.literal(names.unquoted(moved[end])) for end in ("from", "to"))
        file = FilePatch(old, new)
    elif moved:
        raise Refusal(f"The patch has only half of a rename or a copy in {first.strip()[:200]!r}.")
    else:
        file = _file_with_git_names(*_git_names(first, labels), has_index=bool(ids))
    if header.is_submodule:
        raise Refusal(f"{file.name} is a submodule, whose commit a patch cannot change.")
    is_created = header.source_file == "/dev/null" or (labels and not labels[0].name)
    is_deleted = header.target_file == "/dev/null" or (labels and not labels[1].name)
    if not (file.old and file.new) or (is_created and is_deleted):
        raise Refusal(f"The patch names no file in {first.strip()[:200]!r}.")
    return replace(
        file,
        old=None if is_created else file.old,
        new=None if is_deleted else file.new,
        binary=_parse_binary(section.binary) if section.binary else None,
        old_mode=header.source_mode,
        new_mode=header.target_mode,
        is_copy=any(line.startswith("copy ") for line in rest),
        has_git_header=True,
        index=index,
    )


def _git_names(first: str, labels: list[HeaderName]) -> tuple[str, str]:
    """Return a file's two names with their prefixes. The labels have to agree with `first`."""
    old, new = (label.name for label in labels) if labels else (None, None)
    if old and new and first.rstrip() == f"diff --git {old} {new}".rstrip():
        return old, new
    stated = names.read_git_line(first)
    for name, label in zip(stated, (old, new), strict=True):
        if label and name != label and name[2:] != label and name != label[2:]:
            raise Refusal(f"The patch gives one file two names: {name} and {label}.")
    if old and new and len(old) > len(stated[0]):  # Only the labels have prefixes.
        return old, new
    return stated


def _file_with_git_names(old: str, new: str, *, has_index: bool) -> FilePatch:
    if not (_GIT_PREFIX.match(old) and _GIT_PREFIX.match(new) and old[0] != new[0]):
        return _file_with_names(names.literal(old), names.literal(new), ComparisonKind.GIT_PREFIXES)
    old, new = names.literal(old[2:]), names.literal(new[2:])
    # Git states a rename explicitly, so two paths with git's `index` line are not a rename.
    return (
        _file_with_names(old, new, ComparisonKind.GIT_FILES)
        if has_index
        else _edited_or_renamed(old, new)
    )


def _parse_binary(lines: list[str]) -> BinaryPatch:
    if not (kind := re.fullmatch(r"(literal|delta) (\d{1,18})\n", lines[0])):
        raise Refusal("The patch's binary part has no `literal` or `delta` line.")
    return BinaryPatch(kind[1] == "delta", int(kind[2]), tuple(lines[1:]))


def _parse_folder_remark(remark: str) -> FilePatch:
    verb, _, rest = remark.removeprefix(REMARK).rstrip("\n").partition(" ")
    if not (name := names.literal(names.unquoted(rest.partition(", ")[2]))):
        raise Refusal(f"The patch names no folder in {remark.strip()[:200]!r}.")
    old, new = (name, None) if verb == "removes" else (None, name)
    return FilePatch(old, new, is_folder=True)
