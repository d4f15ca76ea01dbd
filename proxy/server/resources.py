"""Serve the MCP `file://` resources and prompts, and complete their path arguments."""

import base64
import mimetypes
import os
from collections.abc import Callable
from typing import NamedTuple

from proxy.change.marks.office_documents import document_kind
from proxy.change.text.encoding import is_binary
from proxy.disk.files import kind_of
from proxy.disk.read import file_contents, listing
from proxy.disk.scope import Scope
from proxy.gate.session import Session
from proxy.server import replies
from proxy.server.arguments import Json
from proxy.server.dialects.common import fenced
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.units import KB

TEMPLATE = "file://{path}"
_MAX_COMPLETIONS = 100  # This is MCP's limit.


class ServerPrompt(NamedTuple):
    """A ready-made request about one file, which a client can offer to its user."""

    description: str
    request: str


PROMPTS = {
    "summarize_file": ServerPrompt(
        "Summarize a file.",
        "Summarize the file {path}: what it is for, and its main points. This is its content:",
    ),
    "clean_up_code": ServerPrompt(
        "Tidy a source file without changing what it does.",
        "Clean up the code in {path} without changing what it does: clearer names, no dead code, "
        "consistent formatting. Save the result with your file tools, and say what you changed. "
        "This is its content:",
    ),
}


def list_templates(_: Session, __: Json) -> Json:
    description = "A file in the allowed directories, by its absolute or relative path."
    template = {"uriTemplate": TEMPLATE, "name": "file", "description": description}
    return {"resourceTemplates": [template]}


def read_resource(session: Session, params: Json) -> Json:
    scope, uri = session.scope(), params["uri"]
    if not uri.startswith("file://"):
        raise Refusal(f"Unknown resource: {uri[:200]}. Only {TEMPLATE} is served.")
    path, data = file_contents.read_bytes(scope, uri, replies.WIRE_LIMIT)
    mime = mimetypes.types_map.get(os.path.splitext(path)[1].lower())
    is_text = not (is_binary(data) or document_kind(data))
    found = file_contents.read_text(scope, uri, replies.WIRE_LIMIT) if is_text else None
    if found and not found.note:
        mime, key, content = _text_type(mime), "text", found.text
    else:  # Bytes that cannot be decoded are sent unchanged.
        mime, key = mime or "application/octet-stream", "blob"
        content = base64.b64encode(data).decode()
    return {"contents": [{"uri": uri, "mimeType": mime, key: _require_fit(path, content)}]}


def _text_type(mime: str | None) -> str:
    return mime if mime and mime.startswith(("text/", "application/json")) else "text/plain"


def list_prompts(_: Session, __: Json) -> Json:
    arguments = [{"name": "path", "description": "The file", "required": True}]
    prompts = [
        {"name": name, "description": prompt.description, "arguments": arguments}
        for name, prompt in PROMPTS.items()
    ]
    return {"prompts": prompts}


def get_prompt(session: Session, params: Json) -> Json:
    name = params["name"]
    if not (prompt := PROMPTS.get(name)):
        raise Refusal(f"Unknown prompt: {name[:200]}. There are {' and '.join(PROMPTS)}.")
    if not (asked := (params.get("arguments") or {}).get("path")):
        raise Refusal(f"The prompt {name} needs the argument `path`.")
    found = file_contents.read_text(session.scope(), asked, replies.WIRE_LIMIT)
    text = f"{prompt.request.format(path=found.path)}\n\n{fenced(found.text)}\n{found.note}"
    content = {"type": "text", "text": _require_fit(found.path, replies.sendable(text.rstrip()))}
    return {"description": prompt.description, "messages": [{"role": "user", "content": content}]}


def _require_fit(path: str, text: str) -> str:
    if not replies.fits(text, replies.WIRE_LIMIT - 16 * KB):
        raise Refusal(f"{path} is too large for one reply, which clients limit to 10 MiB.")
    return text


def complete(session: Session, params: Json) -> Json:
    reference, argument = params["ref"], params["argument"]
    ours = reference.get("name") in PROMPTS or reference.get("uri", "").startswith("file://")
    wanted = ours and argument["name"] == "path"
    paths = _complete_path(session.scope(), argument["value"]) if wanted else []
    values = [replies.sendable(path) for path in paths[:_MAX_COMPLETIONS]]
    more = len(paths) > len(values)
    return {"completion": {"values": values, "total": len(paths), "hasMore": more}}


def _complete_path(scope: Scope, typed: str) -> list[str]:
    """Return the paths that complete `typed`, keeping the spelling that was typed.

    A folder ends with a slash, so that the user can type on.
    """
    start = os.path.basename(typed)
    head = typed.removesuffix(start)
    roots = [
        os.path.join(root, "")
        for root in (scope.roots if typed else scope.roots[1:])
        if root.startswith(typed)
    ]
    try:
        scope = scope.with_aliases_of(head or ".")
        folder = listing.folder(scope, head or ".")
        entries = listing.entries(scope, folder)
    except EXPECTED:
        return roots
    paths = []
    for name, kind in entries.items():
        if name.casefold().startswith(start.casefold()) and (start or not name.startswith(".")):
            if kind == "link":
                if not (status := listing.followed_stat(scope, os.path.join(folder, name))):
                    continue
                kind = kind_of(status)
            paths.append(f"{head}{name}/" if kind == "folder" else head + name)
    return list(dict.fromkeys(paths + roots))


# The SDK has checked the parameters' shapes by the time that these are called.
METHODS: dict[str, Callable[[Session, Json], Json]] = {
    "resources/list": lambda *_: {"resources": []},
    "resources/templates/list": list_templates,
    "resources/read": read_resource,
    "prompts/list": list_prompts,
    "prompts/get": get_prompt,
    "completion/complete": complete,
}
