"""Turn a change into the headings, notes and file diffs that a reviewer reads."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from console.diff.file_diff import FileDiff, Target
from console.diff.substitute_views import replaces_binary
from console.text import describe
from console.text.generated_files import is_generated
from proxy.change.kinds import MIXED_KINDS, TEXT_KINDS, Kind
from proxy.change.nodes import File, Folder, Link, Node, mode_of, noun, size_of, walk
from proxy.change.plans import Put, Rename, Step, executable
from proxy.change.questions import Question
from proxy.change.records import Change
from proxy.change.text.diff import Diff
from proxy.disk.files import read
from proxy.plan.summary import text_diff
from proxy.review.file_list import steps_by_path
from proxy.util.errors import Refusal
from proxy.util.paths import tree_order, within
from proxy.util.units import count, format_size


class Note(NamedTuple):
    """A line of text in a diff view that is not file content, such as a heading or a warning."""

    text: str  # The text may hold any character, because it is escaped when it is drawn.
    colour: str = "muted"
    aside: str = ""  # This text is drawn at the right edge.
    heading: bool = False
    target: Target | None = None  # This is the file that the note is about.


Part = Note | FileDiff
GAP = Note("")
_NOTHING = "Nothing would change: the disk is already as proposed."
_PRUNED = "Its list of files is no longer saved: it was pruned."


class Page(NamedTuple):
    """The heading, notes and diff that are shown for one path."""

    target: Target
    heading: Note | None
    body: tuple[Part, ...]
    order: str
    generated: bool = False  # A lockfile or another tool's output comes after the other pages.


def document(change: Change, first: str = "") -> list[Part]:
    """Return the parts to show for a change. Paths at, above or below `first` come first."""
    return assemble_pages(change, pages(change), first)


def pages(change: Change, *, titled: bool = False) -> list[Page]:
    """Return a page for each path of the change. With `titled`, every page has a heading."""
    listed = steps_by_path(change)
    steps = [step for path_steps in listed.values() for step in path_steps]
    mixed = change.kind in MIXED_KINDS and (change.kind == Kind.UNDO or not _is_rewrite(steps))
    found = []
    for path, path_steps in listed.items():
        target, body = Target(path, path_steps, change.plan.encoding), list[Part]()
        for step in path_steps:
            try:
                body += (
                    _rename_parts(step, change)
                    if isinstance(step, Rename)
                    else _put_parts(step, change, target)
                )
            except Refusal as refusal:
                body.append(Note(str(refusal), "amber"))
        verb, name = what_happens(path_steps), describe.short_path(path, change.root)
        colour = {"deleted": "red", "new": "green"}.get(verb, "accent")
        heading = Note(name, colour, verb, True, target)
        parts = tuple(p._replace(target=target) if isinstance(p, Note) else p for p in body)
        has_title = titled or mixed or len(steps) > 1
        order, generated = tree_order(path), is_generated(path, change.root)
        found.append(Page(target, heading if has_title else None, parts, order, generated))
    return found


def assemble_pages(change: Change, all_pages: Iterable[Page], first: str = "") -> list[Part]:
    """Sort the pages and join them, adding the notes that concern the whole change."""
    parts, wanted = list(_question_parts(change)), tree_order(first)

    def order(page: Page) -> tuple[bool, bool, str]:
        near = page.order.startswith(wanted) or wanted.startswith(page.order)
        return not (first and near), page.generated, page.order

    spaced = bool(parts)
    for page in sorted(all_pages, key=order):
        if page.heading:
            parts += (GAP, page.heading) if spaced else (page.heading,)
        parts += page.body
        spaced = bool(page.body)
    nothing = Note(_PRUNED if change.pruned else _NOTHING)
    return [*parts, *_agent_message_notes(change.note)] or [nothing]


def what_happens(steps: Sequence[Step]) -> str:
    """Return one word for the effect of all the steps at one path, such as "deleted"."""
    puts = [step for step in steps if isinstance(step, Put)]
    if len(puts) < len(steps):
        return "moved"
    if len(puts) > 1:
        return "replaced"
    return "deleted" if puts[0].new is None else "changed" if puts[0].old else "new"


def _is_rewrite(steps: Sequence[Step]) -> bool:
    return all(isinstance(step, Put) and step.old and step.new for step in steps)


def _agent_message_notes(note: str) -> Iterator[Note]:
    if note:
        yield from (GAP, Note("What the agent was told", "amber", heading=True))
        colours = {"+": "green", "-": "red", "@": "faint"}
        yield from (Note(line, colours.get(line[:1], "muted")) for line in note.splitlines())


def _question_parts(change: Change) -> Iterator[Part]:
    """Yield the text of the question that a change asks. A change to files has none."""
    if not isinstance(change.intent, Question):
        return
    wording = change.intent.wording(change.agent, change.tool)
    yield Note(wording.request, "text")
    yield from (Note(f"  {path}", "accent") for path in change.paths)
    if wording.reason:
        yield from (GAP, Note(wording.reason, "text"))
    if wording.consequence:
        yield Note(wording.consequence)
    if arguments := change.intent.json_arguments:
        yield FileDiff("arguments.json", Diff(b"", read(arguments) + b"\n"))


def _rename_parts(step: Rename, change: Change) -> Iterator[Part]:
    yield Note(f"from  {describe.short_path(step.source, change.root)}", "red")
    yield Note(f"  to  {describe.short_path(step.path, change.root)}", "green")
    altered = change.kind != Kind.MOVE and any(
        isinstance(other, Put) and within(other.path, step.path) for other in change.plan.steps
    )
    then = "and then changes it" if altered else "with no change to it"
    yield Note(f"Moves {_describe_node(step.node)}, {then}.")
    yield from _listing(step.node, " ", "text")


def _put_parts(step: Put, change: Change, target: Target) -> Iterator[Part]:
    old, new = step.old, step.new
    if change.kind == Kind.COPY and change.paths[1] == step.path:
        yield Note(f"A copy of {describe.short_path(change.paths[0], change.root)}.")
    diff = text_diff(change.kind, change.plan, step)
    remarks = (
        ["A new file."] if diff and diff.blocks and not old and change.kind in TEXT_KINDS else []
    )
    if change.kind not in MIXED_KINDS and step is change.plan.main_steps[0]:
        for parent in change.plan.steps[: change.plan.steps.index(step)][-1:]:
            remarks.append(
                f"Also creates the folder {describe.short_path(parent.path, change.root)}/."
            )
    if remarks:
        yield Note(" ".join(remarks))
    if isinstance(old, File) and old.meta and old.meta.links > 1:
        others = count(old.meta.links - 1, "other hard link")
        yield Note(f"This file has {others}. Only this path changes.", "amber")
    if modes := _describe_mode_change(step):
        yield Note(modes, "amber")
    if step.in_place or (old and old == new and modes):
        return
    if diff:
        file = FileDiff(step.path, diff, target, target.texts if step is target.steps[-1] else None)
        facts = () if replaces_binary(diff) else file.facts()
        yield from (Note(fact, "amber" if changes else "muted") for fact, changes in facts)
        if file.hunks:
            yield file
        elif not (old and new):
            yield Note(f"{'Creates' if new else 'Deletes'} an empty file.", "text")
        return
    if isinstance(old, Link) and isinstance(new, Link):
        yield Note(f"This link leads to {old.target},", "red")
        yield Note(f"  and will lead to {new.target}.", "green")
        return
    if old:
        what = _describe_node(old, binary=not _as_text(old, change))
        yield Note(f"{'Replaces' if new else 'Deletes'} {what}.", "red")
        yield from _listing(old, "−", "red")
    if old and isinstance(new, File) and (text := _as_text(new, change)):
        yield Note("With this text:" if text.blocks else "With an empty file.", "green")
        yield from [FileDiff(step.path, text, target, (None, new))] if text.blocks else ()
    elif new:
        what = (
            f"a link to {new.target}" if isinstance(new, Link) else _describe_node(new, binary=True)
        )
        yield Note(f"{'With' if old else 'Creates'} {what}.", "green")
        yield from _listing(new, "+", "green")


def _as_text(node: Node, change: Change) -> Diff | None:
    """Return a diff that shows the node as a new text file, or None if it is not text."""
    return text_diff(Kind.SET, change.plan, Put("", None, node))


def _describe_mode_change(step: Put) -> str:
    old, new, sentences = step.old, step.new, []
    if isinstance(new, File) and executable(new) != executable(old):
        sentences.append(f"The file will {'' if executable(new) else 'no longer '}be executable.")
    if isinstance(old, File | Folder) and new and type(old) is type(new):
        before, after = mode_of(old), mode_of(new)
        if before != after:
            sentences.append(f"Mode {before:o} becomes {after:o}.")
    return " ".join(sentences)


def _describe_node(node: Node, binary: bool = False) -> str:
    if isinstance(node, File):
        kind = "a binary file" if binary and node.hashed else "a file"
        exactly = f" ({node.size:,} bytes)" if node.size >= 1024 else ""
        return f"{kind} of {format_size(node.size)}{exactly}"
    if isinstance(node, Link):
        return f"the link to {node.target}, not what it points to"
    if isinstance(node, Folder):
        files = sum(not isinstance(found, Folder) for _, found in walk(node))
        full = f"a folder with {count(files, 'file')}, {format_size(size_of(node))} in all"
        return full if node.entries else "an empty folder"
    return f"a {noun(node)}"


def _listing(node: Node, sign: str, colour: str) -> Iterator[Note]:
    if isinstance(node, Folder) and node.entries:
        yield GAP
    for path, found in walk(node):
        if path and isinstance(found, File):
            yield Note(f"{sign} {path}", colour, format_size(found.size))
        elif path and isinstance(found, Link):
            yield Note(f"{sign} {path} → {found.target}", colour, "link")
        elif path and not (isinstance(found, Folder) and found.entries):
            suffix = os.sep if isinstance(found, Folder) else ""
            yield Note(f"{sign} {path}{suffix}", colour, noun(found))
