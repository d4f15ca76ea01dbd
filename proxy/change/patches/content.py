"""Apply one file's part of a patch, and check the result against git's `index` line."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proxy.change.patches import binary, placement
from proxy.change.patches.blob_ids import conversion_to, is_id_of, unconverted
from proxy.change.patches.model import FilePatch, PatchHunk
from proxy.util.errors import Refusal


class PatchedContent(NamedTuple):
    """A file's content after a patch, and whether the patch's blob ids confirm it."""

    file: FilePatch
    data: bytes
    fits_old_id: bool  # The `index` line describes the file as it was.
    fits_new_id: bool  # The `index` line describes the result.


def patched(old: bytes, file: FilePatch, largest: int) -> PatchedContent:
    """Apply a file's patch to `old`. A binary patch may produce at most `largest` bytes."""
    index = file.index
    conversion = conversion_to(index.old, old)
    if conversion:
        _check_counts(file.hunks, conversion(old))
    elif file.old and file.hunks and conversion_to(index.new, old):
        raise Refusal("The patch has been applied to it already.")
    elif is_id_of(index.old, b"") and not any(hunk.old for hunk in file.hunks):
        raise Refusal("The patch was made from an empty file, but this file is not empty.")
    if file.binary:
        new = binary.patched(old, file.binary, index.old, largest)
    else:
        new = placement.patched(old, file.hunks, is_base=bool(conversion))
        if conversion is unconverted and not is_id_of(index.new, new):
            # Only the id can show that the writer meant to mix line endings.
            mixed = placement.patched(old, file.hunks, is_base=True, keeps_endings=True)
            new = mixed if is_id_of(index.new, mixed) else new
    fits_new_id = is_id_of(index.new, (conversion or unconverted)(new))
    return PatchedContent(file, new, bool(conversion), fits_new_id)


def signs_of_truncation(results: Sequence[PatchedContent]) -> Iterator[str]:
    """Yield each reason to think that a part of the patch is missing."""
    was_made_by_git = any(result.fits_old_id for result in results)
    for file, data, fits_old_id, fits_new_id in results:
        if fits_new_id:
            continue
        # A new file has no old id, and a model may have made up its new one.
        is_id_real = fits_old_id or (was_made_by_git and not file.old)
        # The cut may have taken nothing but the line `\ No newline at end of file`.
        lacks_remark = not file.old and is_id_of(file.index.new, data.removesuffix(b"\n"))
        if file.doubt:
            yield file.doubt
        elif file.index.new and (is_id_real or lacks_remark):
            yield f"{file.name} does not come out as its `index` line says"


def _check_counts(hunks: Sequence[PatchHunk], old: bytes) -> None:
    """Refuse a hunk whose header has wrong line counts, in a patch that git made.

    Git's counts are always right, so a wrong count means that lines were lost or added.
    """
    for number, hunk in enumerate(hunks, 1):
        if any(hunk.missing) and not (hunk is hunks[-1] and _lacks_only_blank_lines(hunk, old)):
            fault, cause = ("fewer", "cut short") if hunk.is_short else ("more", "edited")
            raise Refusal(
                f"Hunk {number} of {len(hunks)} has {fault} lines than its header says. Git made "
                f"this patch, so it has been {cause} since. Send it as git wrote it."
            )


def _lacks_only_blank_lines(hunk: PatchHunk, old: bytes) -> bool:
    """Return True if the hunk lacks only blank context lines, as when a patch's end is trimmed."""
    count = hunk.missing.old
    if hunk.start is None or count < 0 or count != hunk.missing.new:
        return False
    end = hunk.start + len(hunk.old)
    following = old.removesuffix(b"\n").split(b"\n", end + count)[end : end + count]
    return len(following) == count and not b"".join(following).strip()
