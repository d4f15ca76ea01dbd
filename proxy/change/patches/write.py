"""Format a plan's steps as a patch that `git apply` accepts."""

import base64
import hashlib
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from proxy.change.nodes import File, Folder, Link, Node, Read, walk
from proxy.change.plans import Put, Rename, Step, executable, split_into_leaf_steps
from proxy.change.secrets.files import JUDGED_BYTES, is_secret_file
from proxy.change.text.diff import CONTEXT, Diff
from proxy.change.text.encoding import is_binary
from proxy.util.paths import ancestors, relative

Hunks = Callable[[str, Diff], bytes]

_BYTES_PER_BINARY_LINE = 52
_QUOTED_LENGTH = 20_000


def unified(diff: Diff, context: int = CONTEXT) -> bytes:
    """Return the hunks of a diff in unified format, without file headers."""
    parts = []
    for hunk in diff.hunks(context):
        parts.append(f"@@ -{_position(hunk.old)} +{_position(hunk.new)} @@\n".encode())
        for sign, line in diff.lines(hunk):
            parts += [
                sign,
                line,
                b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n",
            ]
    return b"".join(parts)


def diff_for_message(diff: Diff) -> str:
    """Return the hunks of a diff, truncated to fit in a message to an agent."""
    text = unified(diff).decode(errors="replace")
    if len(text) > _QUOTED_LENGTH:
        return f"{text[:_QUOTED_LENGTH]}\n[cut here: read the file for the rest]"
    return text


def _position(lines: range) -> str:
    # An empty side of a hunk names the line before the hunk.
    start = lines.start + 1 if lines else lines.start
    return f"{start},{len(lines)}"


def patch(
    steps: Sequence[Step],
    root: str,
    read: Read,
    *,
    text: bool = False,
    encoding: str | None = None,
    hunks: Hunks | None = None,
    masked: bool = False,
) -> Iterator[bytes]:
    """Yield the patch for the steps, one file at a time.

    With `text`, content that looks binary is still given as lines. With `encoding`, lines are
    decoded for a person to read. `hunks` replaces the formatting of a file's hunks, and is given
    the file's name and diff. With `masked`, a secret file's values are left out. With any of these
    three, git may not accept the patch.
    """
    file_patch = partial(
        _file_patch, read=read, text=text, encoding=encoding, hunks=hunks, masked=masked
    )
    parents = {folder for step in steps for folder in ancestors(step.path)}
    for before, step, after in zip([None, *steps], steps, [*steps[1:], None], strict=False):
        if isinstance(step, Rename):
            yield from () if _edited_move(step, after) else _renames(step, root)
            continue
        if source := _edited_move(before, step):
            yield file_patch(step, relative(step.path, root), relative(source, root))
            continue
        if step.makes_empty_folder and step.path in parents:  # Git creates parent folders itself.
            continue
        for leaf in split_into_leaf_steps(step):
            halves = (Put(leaf.path, leaf.old, None), Put(leaf.path, None, leaf.new))
            retyped = leaf.old and leaf.new and type(leaf.old) is not type(leaf.new)
            for part in halves if retyped else (leaf,):
                yield file_patch(part, relative(leaf.path, root), "")


def _edited_move(first: Step | None, second: Step | None) -> str:
    """Return the source if the steps move a file and then edit it, which is one entry in git."""
    match first, second:
        case Rename(source, path), Put(edited, File(hashed=True), File()) if edited == path:
            return source
    return ""


def _renames(step: Rename, root: str) -> Iterator[bytes]:
    moved = zip(walk(step.node, step.source), walk(step.node, step.path), strict=True)
    for (source, node), (target, _) in moved:
        if not isinstance(node, Folder):
            old, new = relative(source, root), relative(target, root)
            yield os.fsencode(
                f"diff --git {_quote(f'a/{old}')} {_quote(f'b/{new}')}\nsimilarity index 100%\n"
                f"rename from {_quote(old)}\nrename to {_quote(new)}\n"
            )


def _file_patch(
    step: Put,
    name: str,
    source: str,
    read: Read,
    text: bool,
    encoding: str | None,
    hunks: Hunks | None,
    masked: bool,
) -> bytes:
    node = step.old or step.new
    if not isinstance(node, File | Link) or (isinstance(node, File) and not node.hashed):
        what = "a file too large to save" if isinstance(node, File) else "an empty folder or a pipe"
        verb = "removes" if step.new is None else "writes"
        return os.fsencode(f"# Not in this patch: it {verb} {what}, {_quote(name)}\n")
    old, new = _content(step.old, read), _content(step.new, read)
    before, after = _quote(f"a/{source or name}"), _quote(f"b/{name}")
    header = [f"diff --git {before} {after}"]
    if step.old is None:
        header.append(f"new file mode {_mode(step.new)}")
    elif step.new is None:
        header.append(f"deleted file mode {_mode(step.old)}")
    elif _mode(step.old) != _mode(step.new):
        header += [f"old mode {_mode(step.old)}", f"new mode {_mode(step.new)}"]
    if source:
        header += [f"rename from {_quote(source)}", f"rename to {_quote(name)}"]
    body = b""
    text = text or (isinstance(step.new, File) and step.new.typed)
    masked = masked and any(
        is_secret_file(each, lambda: old[:JUDGED_BYTES] + new[:JUDGED_BYTES])
        for each in (name, source)
    )
    if old != new and masked and (is_binary(old) or is_binary(new)):
        header.append(f"Binary files {before} and {after} differ")
    elif old != new and not text and (is_binary(old) or is_binary(new)):
        header += [_index_line(step, old, new), "GIT binary patch"]
        body = _binary_literal(new)
    elif step.old is None and not new:  # The id shows that no hunk was cut off this header.
        header.append(_index_line(step, old, new))
    elif old != new:
        tab = "\t" if " " in name + source else ""
        header.append(f"--- {before}{tab}" if step.old else "--- /dev/null")
        header.append(f"+++ {after}{tab}" if step.new else "+++ /dev/null")
        diff = Diff(old, new, encoding)
        if masked:
            hunks = _masked_hunks
        body = hunks(name, diff) if hunks else unified(diff)
    return os.fsencode("\n".join([*header, ""])) + body


def _masked_hunks(_name: str, diff: Diff) -> bytes:
    from proxy.change.secrets.masking import mask_values

    lines = (
        line[0] + mask_values(line[1:]) if line.startswith((" ", "+", "-")) else line
        for line in unified(diff).decode("latin-1").split("\n")
    )
    return "\n".join(lines).encode("latin-1")


def _content(node: Node | None, read: Read) -> bytes:
    if isinstance(node, Link):
        return os.fsencode(node.target)
    return read(node) if isinstance(node, File) else b""


def _mode(node: Node | None) -> str:
    return "120000" if isinstance(node, Link) else "100755" if executable(node) else "100644"


def _quote(name: str) -> str:
    quoted = re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\{ord(found[0]):03o}", name)
    return name if quoted == name else f'"{quoted}"'


def _index_line(step: Put, old: bytes, new: bytes) -> str:
    return f"index {_object_id(step.old, old)}..{_object_id(step.new, new)}"


def _object_id(node: Node | None, data: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False)
    return digest.hexdigest() if node else "0" * 40


def _binary_literal(data: bytes) -> bytes:
    """Encode data in git's binary format: deflated, in base 85, with a length letter per line."""
    packed, lines = zlib.compress(data), [b"literal %d" % len(data)]
    for start in range(0, len(packed), _BYTES_PER_BINARY_LINE):
        chunk = packed[start : start + _BYTES_PER_BINARY_LINE]
        letter = ord("A") + len(chunk) - 1 if len(chunk) <= 26 else ord("a") + len(chunk) - 27
        lines.append(bytes([letter]) + base64.b85encode(chunk, pad=True))
    return b"\n".join([*lines, b"", b""])
