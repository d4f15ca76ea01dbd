"""Git's patches and plain `diff -u`."""

import codecs
import os
import re
from dataclasses import replace
from itertools import groupby

from unidiff import patch as unidiff
from unidiff.errors import UnidiffParseError

from proxy.change.patches.parts import Binary, FilePatch, Hunk, Line, Patch, encoded
from proxy.change.patches.sections import REMARK as REMARK
from proxy.change.patches.sections import UNNUMBERED, Section, sections
from proxy.errors import Refusal

Names = tuple[str | None, str | None]

_NOTHING = "/dev/null"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_EPOCH = re.compile(r"19(70-01-01|69-12-31) \d\d:\d0:00")  # how `diff -N` dates a missing file
_ANY_GIT_FILE = "diff --git a/f b/f\n"
_ANY_NAMES = ["--- f\n", "+++ f\n"]


def parse(lines: list[str], before: int) -> Patch:
    """`before` is how many lines came ahead of these."""
    commits = groupby(sections(lines, before), lambda section: section.commit)
    return Patch(tuple(tuple(map(_file, found)) for _, found in commits))


def _file(section: Section) -> FilePatch:
    if section.remark:
        return _folder(section.remark)
    named = bool(section.text) and section.text[0].startswith("--- ")
    parsed = _parsed(section.text if named else _ANY_NAMES + section.text)
    hunks = tuple(map(_hunk, parsed))
    names = _names_in(parsed) if named else None
    if section.extended:
        return _with_hunks(_git_file(section, names), hunks)
    assert names
    if not hunks:
        raise Refusal(f"The patch names {names[1] or names[0]}, but has no hunk for it.")
    return _with_hunks(_plain_file(parsed, *names), hunks)


def _with_hunks(file: FilePatch, hunks: tuple[Hunk, ...]) -> FilePatch:
    """A new file has no context, so a blank line in it only lacks its +."""
    if not file.old:
        signed = {Line(" ", b"\n"): Line("+", b"\n")}
        hunks = tuple(replace(h, lines=tuple(signed.get(n, n) for n in h.lines)) for h in hunks)
    return replace(file, hunks=hunks)


def _parsed(lines: list[str]) -> unidiff.PatchedFile:
    try:
        return unidiff.PatchSet(lines)[0]
    except UnidiffParseError as error:
        raise Refusal(f"The patch is malformed. {str(error).strip()[:300]}") from None


def _hunk(hunk: unidiff.Hunk) -> Hunk:
    lines: list[Line] = []
    for line in hunk:
        if line.line_type != "\\":
            lines.append(Line(line.line_type, encoded(line.value)))
        elif lines:
            lines[-1] = lines[-1]._replace(text=lines[-1].text.removesuffix(b"\n"))
    # A hunk with no old lines names the line before it.
    start = max(hunk.source_start - bool(hunk.source_length), 0)
    return Hunk(tuple(lines), None if hunk.section_header == UNNUMBERED else start)


def _names_in(parsed: unidiff.PatchedFile) -> Names:
    old, new = (_unquoted(name) for name in (parsed.source_file, parsed.target_file))
    if not (old and new) or old == new == _NOTHING:
        raise Refusal("A file of the patch has no name after `---` or `+++`.")
    return None if old == _NOTHING else old, None if new == _NOTHING else new


def _plain_file(parsed: unidiff.PatchedFile, old: str | None, new: str | None) -> FilePatch:
    if (old or "a/").startswith("a/") and (new or "b/").startswith("b/"):
        names, others = (old and old[2:], new and new[2:]), []
    elif old and new:  # as in `old/x new/x` or `x.orig x`, they are two versions of one file
        tails = {name.partition("/")[2] for name in (old, new)}
        shared = [*tails] * (old != new and len(tails) == 1 and "" not in tails)
        best, *others = [*shared, *sorted((new, old), key=len)]
        names = best, best
    else:
        names, others = (old, new), []
    created = _EPOCH.match(parsed.source_timestamp or "") and not parsed[0].source_length
    deleted = _EPOCH.match(parsed.target_timestamp or "") and not parsed[0].target_length
    return FilePatch(
        None if created else names[0], None if deleted else names[1], other_names=tuple(others)
    )


def _git_file(section: Section, names: Names | None) -> FilePatch:
    first, *extended = section.extended
    # unidiff cannot tell where one name with spaces ends, so it is not shown them.
    header = _parsed([_ANY_GIT_FILE, *extended])
    said = dict(re.findall(r"(?m)^(?:rename|copy) (from|to) (.+)$", "".join(extended)))
    if len(said) == 2:
        old, new = _unquoted(said["from"]), _unquoted(said["to"])
    else:
        old, new = _git_names(first, names)
    if header.is_submodule:
        raise Refusal(f"{new} is a submodule, whose commit a patch cannot change.")
    created = header.source_file == _NOTHING or (names and not names[0])
    deleted = header.target_file == _NOTHING or (names and not names[1])
    if not (old and new) or (created and deleted):
        raise Refusal(f"The patch names no file in {first.strip()[:200]!r}.")
    return FilePatch(
        None if created else _literal(old),
        None if deleted else _literal(new),
        binary=_binary(section) if section.binary else None,
        old_mode=header.source_mode,
        new_mode=header.target_mode,
        is_copy=any(line.startswith("copy ") for line in extended),
    )


def _git_names(first: str, names: Names | None) -> tuple[str, str]:
    both = first.removeprefix("diff --git ").rstrip("\n")
    half = len(both) // 2  # without a rename, the two names are equally long
    split = re.fullmatch(rf"({_QUOTED}|\S+) ({_QUOTED}|\S+)", both)
    old, new = map(_unquoted, split.groups() if split else (both[:half], both[half + 1 :]))
    if names and names[0] and names[1]:
        old, new = names[0], names[1]
    prefixed = all(re.match("[abciow12]/", name) for name in (old, new)) and old[0] != new[0]
    return (old[2:], new[2:]) if prefixed else (old, new)


def _binary(section: Section) -> Binary:
    _, *lines = section.binary
    if not (lines and (kind := re.fullmatch(r"(literal|delta) (\d{1,18})\n", lines[0]))):
        raise Refusal("The patch's binary part has no `literal` or `delta` line.")
    base = re.search(r"(?m)^index ([0-9a-f]{40})\.\.", "".join(section.extended))
    return Binary(kind[1] == "delta", int(kind[2]), tuple(lines[1:]), base[1] if base else "")


def _folder(remark: str) -> FilePatch:
    verb, _, name = remark.removeprefix(REMARK).rstrip("\n").partition(" ")
    if not (name := _unquoted(name.partition(", ")[2])):
        raise Refusal(f"The patch names no folder in {remark.strip()[:200]!r}.")
    old, new = (_literal(name), None) if verb == "removes" else (None, _literal(name))
    return FilePatch(old, new, is_folder=True)


def _literal(name: str) -> str:
    """To git, `~` is a folder like any other."""
    return f"./{name}" if name.startswith("~/") else name


def _unquoted(name: str) -> str:
    """Git quotes an odd name as C does, with octal for its bytes."""
    if not re.fullmatch(_QUOTED, name):
        return name
    if not re.fullmatch(r'"([^\\]|\\([abfnrtv"\\]|[0-3][0-7][0-7]))*"', name):
        raise Refusal(f"The patch has an unknown escape in the name {name[:200]}.")
    return os.fsdecode(codecs.escape_decode(encoded(name[1:-1]))[0])
