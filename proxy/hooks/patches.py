"""What a host makes of an `apply_patch` call. The three that have one each place it differently."""

import os
from collections.abc import Callable, Sequence

from proxy.change.patches import formats
from proxy.change.patches.parts import FilePatch, Hunk
from proxy.change.text import split_lines
from proxy.errors import Refusal
from proxy.hooks import texts
from proxy.hooks.own_tools import ToolCall
from proxy.hooks.texts import Saved

Read = Callable[[str], bytes | None]


class Style:
    """How a host applies hunks. It takes the first place that fits."""

    sees_mark = False  # a byte order mark is part of the first line
    keeps_context = True  # or it writes the patch's spelling of those lines
    seeks_end = True  # it heeds `*** End of File`
    inserts_at_end = True  # a hunk with no old lines goes there, whatever its anchor
    adds_over_files = True

    def ending(self, text: str) -> str:
        """Of the lines that it adds."""
        return "\n"

    def finished(self, old: str, new: str) -> str:
        return new

    def patched(self, old: bytes, hunks: Sequence[Hunk]) -> bytes:
        saved = Saved.of(old)
        if self.sees_mark:
            saved = Saved(saved.mark + saved.text)
        ending = self.ending(saved.text)
        lines = [line if line[-1] == "\n" else line + ending for line in split_lines(saved.text)]
        done, cursor, new, last = 0, 0, list[str](), list[str]()
        for hunk in hunks:
            for anchor in hunk.anchors:
                cursor = _found(lines, [anchor.decode()], cursor, str.strip) + 1
            if not hunk.old and (self.inserts_at_end or not hunk.anchors):
                last += [line.text.decode()[:-1] + ending for line in hunk.lines]
                continue
            wanted = [line.decode() for line in hunk.old]
            at_end = hunk.at_end and self.seeks_end
            start = _found(
                lines, wanted, max(cursor, len(lines) - len(wanted)) if at_end else cursor
            )
            new, there = new + lines[done:start], iter(lines[start:])
            for sign, text in hunk.lines:
                kept = "" if sign == "+" else next(there)
                if sign != "-":
                    new.append(kept if kept and self.keeps_context else text.decode()[:-1] + ending)
            done = cursor = start + len(wanted)
        return saved.holding(self.finished(saved.text, "".join(new + lines[done:] + last)))


def files(call: ToolCall) -> list[FilePatch]:
    text = texts.argument(call.arguments, call.tools.patch_field)
    if not (patch := formats.parse(texts.encoded(text).decode())).is_envelope:
        raise Refusal("The patch has to start with `*** Begin Patch`.")
    return [file for commit in patch.commits for file in commit]


def paths(call: ToolCall) -> list[str]:
    """As they are asked for."""
    names = (name for file in files(call) for name in (file.old, file.new) if name)
    return [*dict.fromkeys(map(call.absolute, names))]


def results(call: ToolCall, read: Read) -> dict[str, bytes | None]:
    """What each of its paths will hold. A move is a new file and a deleted one, as hosts do it."""
    style, made = call.tools.patch_style, dict[str, bytes | None]()
    for file in files(call):
        source, target = (name and call.absolute(name) for name in (file.old, file.new))
        for path in filter(None, (source, target)):
            if path in made:  # some hosts then start from the file as it was
                raise Refusal(f"The patch names {path} twice. Give each file one section.")
            if os.path.islink(path):
                raise Refusal(f"{path} is a link. Patch {os.path.realpath(path)} in its place.")
        old = read(source) if source else None
        if source and old is None:
            raise Refusal(f"No such file: {source}.")
        if target and target != source and not style.adds_over_files and read(target) is not None:
            raise Refusal(f"{target} already exists.")
        made |= {source: None} if source else {}
        if target and old is None:
            made[target] = b"".join(line.text for hunk in file.hunks for line in hunk.lines)
        elif target and old is not None:
            try:
                made[target] = style.patched(old, file.hunks)
            except Refusal as refusal:
                raise Refusal(f"{source}: {refusal}") from None
    return made


def _found(lines: list[str], wanted: list[str], start: int, *looser: Callable[[str], str]) -> int:
    for spelled in (_bare, *looser):
        have, want = [*map(spelled, lines)], [*map(spelled, wanted)]
        for place in range(start, len(lines) - len(wanted) + 1):
            if have[place : place + len(want)] == want:
                return place
    raise Refusal(
        f"The lines from {wanted[0].rstrip()[:200]!r} on are not there. Read the file again, and "
        "quote it exactly."
    )


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")
