"""Predict which files an agent's `apply_patch` call changes, and what each will contain."""

import os
from collections.abc import Callable

from proxy.agents.tools import text_edits
from proxy.agents.tools.patch_parser import ParsedFile
from proxy.agents.tools.tool_call import ToolCall
from proxy.util.errors import Refusal

Read = Callable[[str], bytes | None]


def paths(call: ToolCall) -> list[str]:
    """Return the paths that the patch names, with their links unresolved."""
    return [*dict.fromkeys(path for section in _sections(call) for path in _paths(call, section))]


def results(call: ToolCall, read: Read) -> dict[str, bytes | None]:
    """Return each file's new content, or None for a deleted file.

    A move is a new file and a deleted file, because that is how the clients do it.
    """
    sections, contents = _sections(call), dict[str, bytes | None]()
    _check_paths([path for section in sections for path in _paths(call, section)])
    for section in sections:
        contents |= _result(call, section, read)
    return contents


def _sections(call: ToolCall) -> list[ParsedFile]:
    text = text_edits.argument(call.arguments, call.file_tools.patch_field)
    return call.file_tools.patch_style.parser.parse(text_edits.encoded(text).decode())


def _paths(call: ToolCall, section: ParsedFile) -> list[str]:
    return [call.absolute(name) for name in (section.path, section.moved_to) if name]


def _check_paths(named: list[str]) -> None:
    """Refuse a patch that names a link, or that names one file twice.

    For a file's second section, some clients start again from the original file. A move of a file
    onto itself deletes the file.
    """
    seen = set()
    for path in named:
        real = os.path.realpath(path)
        if os.path.islink(path):
            raise Refusal(f"{path} is a link. Patch {real} in its place.")
        if real in seen:
            raise Refusal(f"The patch names {path} twice. Name each file once.")
        seen.add(real)


def _result(call: ToolCall, section: ParsedFile, read: Read) -> dict[str, bytes | None]:
    style, named = call.file_tools.patch_style, _paths(call, section)
    source, target = named[0], named[-1]
    is_new = section.action == "Add" or target != source
    if is_new and not style.adds_over_files and read(target) is not None:
        raise Refusal(f"{target} already exists.")
    if section.action == "Add":
        return {target: style.created(section.added).encode()}
    if (old := read(source)) is None:
        raise Refusal(f"No such file: {source}.")
    if section.action == "Delete":
        return {source: None}
    try:
        return {source: None, target: style.patched(old, section.hunks)}
    except Refusal as refusal:
        raise Refusal(f"{source}: {refusal}") from None
