"""Detect that a unified diff was truncated.

A patch that is certainly truncated is refused. For a weaker sign, a doubt is returned: a reason for
which the change is marked, unless the file's `index` line confirms the result.
"""

import re

from proxy.change.patches import names
from proxy.change.patches.blob_ids import is_id_of
from proxy.change.patches.model import FilePatch
from proxy.change.patches.sections import Commit, PatchSection
from proxy.util.errors import Refusal

_HEADER_STARTS = (
    *("@@", "diff --git ", "diff -", "index ", "similarity index ", "rename from ", "copy from "),
    *("old mode ", "new mode ", "new file mode ", "deleted file mode ", "GIT binary patch"),
    "# Not in this patch: it ",
)
_CONTENT_DIFFERS = re.compile(r"(?m)^(index |dissimilarity |similarity (?!index 100%))")
_DATE_OF_GNU_DIFF = re.compile(r"\d\d:\d\d:\d\d\.\d{9} [-+]\d{4}$")


def check_last_line(lines: list[str], sections: list[PatchSection], cut_line: int | None) -> None:
    """Refuse a patch whose last line has no line break, and is the beginning of a header."""
    if not cut_line or (sections and sections[-1].end == cut_line):
        return
    text = lines[-1].removesuffix("\n")
    if text and any(start.startswith(text) for start in _HEADER_STARTS):
        raise Refusal(f"The patch was cut short within line {cut_line}: {text}")


def doubt_about(file: FilePatch, section: PatchSection, *, is_last: bool, is_cut: bool) -> str:
    """Return why a file's section may be truncated, or "". Refuse if the section certainly is.

    `is_cut` says that the section's last line ends the text, and has no line break.
    """
    if is_last and file.hunks:
        if doubt := _doubt_about_last_hunk(file, section, is_cut):
            return doubt
    elif is_last and not file.binary:
        return _doubt_about_last_header(file, section, is_cut)
    was_made_by_diff = section.names and _DATE_OF_GNU_DIFF.search(section.names[1])
    # GNU diff's line counts are always right.
    if was_made_by_diff and any(hunk.is_short for hunk in file.hunks):
        return "a hunk has fewer lines than its header says"
    return ""


def doubt_about_last_commit(commit: Commit) -> str:
    if len(commit.sections) < commit.listed_files:
        return "its last commit has fewer files than its diffstat lists"
    return ""


def _doubt_about_last_hunk(file: FilePatch, section: PatchSection, is_cut: bool) -> str:
    hunk = file.hunks[-1]
    if hunk.is_short and hunk.old == hunk.new:
        raise Refusal("The patch was cut short: its last hunk ends before it changes a line.")
    if hunk.is_short and hunk.lines[-1].sign != " ":
        return "its last hunk has fewer lines than its header says"
    # An old line has to match the file, so only a count can leave one in doubt.
    sign, is_counted = section.hunks[-1][-1][0], hunk.start is not None and not any(hunk.missing)
    if is_cut and (sign == "+" or (sign == "-" and not is_counted)):
        return "it ends within a changed line"
    return ""


def _doubt_about_last_header(file: FilePatch, section: PatchSection, is_cut: bool) -> str:
    """Return why a last section with no hunk may be truncated, or "".

    A header with no hunk is complete if it is about an empty file, a mode or only a rename.
    """
    header = "".join(section.git_header)
    if section.remark:
        return "it ends within a folder's name" if is_cut else ""
    if not file.new:
        return ""
    is_moved = file.old and file.old != file.new
    changes_mode = file.new_mode and file.new_mode != file.old_mode
    if (
        len(section.git_header) == 1
        or (file.old and not (is_moved or changes_mode))
        or (is_cut and changes_mode and len(str(file.new_mode)) < len("100644"))
        or (is_cut and is_moved and not _repeats_first_line(file.new, section))
    ):
        raise Refusal(f"The patch was cut short after the header of {file.name}.")
    if file.old:
        promises_hunks = bool(_CONTENT_DIFFERS.search(header))
    else:
        promises_hunks = not is_id_of(file.index.new, b"")
    return "its last file has a header but no hunk" if promises_hunks else ""


def _repeats_first_line(name: str, section: PatchSection) -> bool:
    """Return whether the `diff --git` line ends in this target of a rename or a copy."""
    first = section.git_header[0].rstrip("\n")
    if quoted := re.search(r' ("(?:[^"\\]|\\.)*")$', first):
        first = " " + names.unquoted(quoted[1])
    return first.endswith((f"/{name.removeprefix('./')}", f" {name}"))
