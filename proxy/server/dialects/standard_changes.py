"""Define the standard dialect's tools that write, edit, move, copy and delete files."""

from typing import Annotated

from pydantic import BaseModel

from proxy.change import intents, questions
from proxy.change.patches.write import unified
from proxy.change.plans import Plan
from proxy.change.records import Change
from proxy.change.text.diff import Diff
from proxy.change.text.replacement import Replacement
from proxy.disk.files import read
from proxy.gate.session import Session
from proxy.plan.planner import Planner
from proxy.server.dialects.common import Content, Path, content_of, fenced, text_write
from proxy.server.dialects.standard_reads import Encoding
from proxy.server.tools import Dialect, Proposal, about

CHANGES = Dialect()
tool = CHANGES.tool


class EditOperation(BaseModel):
    old: Annotated[str, about("Text that stands exactly once in the file", alias="oldText")]
    new: Annotated[str, about("What replaces it, taken literally", alias="newText")]


@tool("write")
def write_file(
    _: Session,
    path: Path,
    content: Content,
    encoding: Annotated[str, about("Else UTF-8, or as the file's byte order mark says")] = "",
) -> Proposal:
    """Write a file: create it with any missing directories, or replace all of its content. To
    change part of one, use edit_file."""
    intent = text_write(path, content, encoding)
    return Proposal(intent, lambda _: f"Successfully wrote to {path}")


@tool("write", is_quick=lambda _, arguments: arguments.get("dryRun") not in (True, "true"))
def edit_file(
    session: Session,
    path: Path,
    edits: Annotated[list[EditOperation], about("Applied in order: all of them or none")],
    dry_run: Annotated[bool, about("Only return the diff, at once")] = False,
    encoding: Encoding = "utf-8",
) -> Proposal | str:
    """Replace pieces of text in a file, and return the diff. The file keeps its line endings,
    encoding and indentation."""
    replacements = tuple(Replacement(edit.old, edit.new) for edit in edits)
    intent = intents.Edit(path, replacements, encoding)
    if dry_run:
        return _fenced_diff(Planner(session.scope(), 0).plan(intent))
    return Proposal(intent, lambda change: _fenced_diff(change.plan))


@tool("write")
def apply_patch(
    _: Session,
    patch: Annotated[str, about("A unified diff, or `*** Begin Patch`. Paths as in other tools")],
) -> Proposal:
    """Apply a patch that changes, creates, deletes or renames any number of files: all or none."""
    return Proposal(intents.Patch(patch), _patch_reply)


@tool("write")
def append_text_file(_: Session, path: Path, content: Content) -> Proposal:
    """Add text to the end of a file, which is created if it does not exist."""
    intent = intents.Append(path, content_of(content))
    return Proposal(intent, lambda _: f"Successfully appended to {path}")


@tool("create")
def create_directory(_: Session, path: Path) -> Proposal:
    """Create a directory and any missing parents. Succeeds if it exists already."""
    return Proposal(intents.Mkdir(path), lambda _: f"Successfully created directory {path}")


@tool("move")
def move_file(_: Session, source: Path, destination: Path) -> Proposal:
    """Move or rename a file, a link or a directory. Fails if the destination exists."""
    intent = intents.Move(source, destination)
    return Proposal(intent, lambda _: f"Successfully moved {source} to {destination}")


@tool("write")
def copy_path(
    _: Session,
    from_: Path,
    to: Path,
    overwrite: Annotated[bool, about("Replace files that exist at the destination")] = False,
) -> Proposal:
    """Copy a file or a whole directory. `to` is the copy's own path."""
    intent = intents.Copy(from_, to, overwrite)
    return Proposal(intent, lambda _: f"Successfully copied {from_} to {to}")


@tool("delete")
def delete_path(
    _: Session,
    path: Path,
    recursive: Annotated[bool, about("Needed for a directory that is not empty")] = False,
) -> Proposal:
    """Delete a file, a link (not its target) or a directory."""
    return Proposal(intents.Delete(path, recursive), lambda _: f"Successfully deleted {path}")


@tool("add-root")
def request_directory(
    _: Session, path: Path, reason: Annotated[str, about("Why you need it, for the person")] = ""
) -> Proposal:
    """Ask for access to a directory outside the allowed ones."""
    return Proposal(questions.AddRoots((path,), reason), lambda _: f"Access granted to {path}")


def _patch_reply(change: Change) -> str:
    if not change.plan.steps:
        return "The patch changes nothing: the files are already as it leaves them."
    return "\n".join(["Successfully patched:", *change.paths])


def _fenced_diff(plan: Plan) -> str:
    (path,), hunks = plan.paths, ""
    if plan.rewrite:
        diff = Diff.between(*plan.rewrite, read, plan.encoding)
        hunks = unified(diff, context=4).decode(errors="replace").replace("\r\n", "\n")
    body = f"Index: {path}\n{'=' * 67}\n--- {path}\toriginal\n+++ {path}\tmodified\n{hunks}"
    return fenced(body, "diff") + "\n\n"
