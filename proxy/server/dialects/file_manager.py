"""Offer the same tools as `mcp-file-manager`."""

from typing import Annotated

from proxy.change import intents
from proxy.change.text.replacement import Replacement
from proxy.gate.session import Session
from proxy.server.dialects.common import Content, Path, SavedAs, add_common_tools, text_write
from proxy.server.dialects.standard import STANDARD
from proxy.server.tools import Dialect, Proposal, about
from proxy.util.errors import Refusal

FILE_MANAGER = Dialect(
    tools={name: STANDARD.tools[name] for name in ("list_directory", "read_file")}
)
tool = FILE_MANAGER.tool


@tool("write")
def write_file(_: Session, path: Path, content: Content, encoding: SavedAs = "") -> Proposal:
    """Create a file, or replace all of its content. Missing parent directories are created. To
    change part of a file, use update_file."""
    intent = text_write(path, content, encoding)
    return Proposal(intent, lambda _: f"Successfully wrote to {path}")


@tool("delete")
def delete_file(session: Session, path: Path) -> Proposal:
    """Delete a file, a link (not its target) or an empty directory."""
    scope = session.scope()
    real = scope.resolve(path, follow=False)
    if scope.files.kind(real) == "folder" and scope.files.entries(real):
        raise Refusal(f"{real} is a directory with content. Delete what it holds first.")
    return Proposal(intents.Delete(path), lambda _: f"Successfully deleted {path}")


@tool("write")
def update_file(
    _: Session,
    path: Path,
    content: Annotated[str | None, about("All of the new content")] = None,
    old_text: Annotated[
        str | None, about("Text that stands exactly once in the file", alias="old_text")
    ] = None,
    new_text: Annotated[str | None, about("What replaces it", alias="new_text")] = None,
    encoding: SavedAs = "",
) -> Proposal:
    """Change a file that exists. Give either `content`, or `old_text` and `new_text`."""
    intent: intents.Intent
    # Some models fill the arguments that they do not use with empty strings.
    if old_text and new_text is not None and not content:
        intent = intents.Edit(path, (Replacement(old_text, new_text),), encoding or "utf-8")
    elif content is not None and not (old_text or new_text) and (content or old_text is None):
        intent = text_write(path, content, encoding, must_exist=True)
    else:
        raise Refusal("Give either `content`, or both `old_text` and `new_text`.")
    return Proposal(intent, lambda _: f"Successfully updated {path}")


add_common_tools(FILE_MANAGER)
