"""Define the stored records of a proposed change and of a connected agent."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

from proxy.change.deciders import NOBODY, Decider
from proxy.change.intents import Intent, Transform, Transition, Write, given_files
from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Concern, Mark
from proxy.change.nodes import File, files_in
from proxy.change.plans import Plan, Put
from proxy.change.questions import Permission, Question, question_type

# Only a forwarded change is ever "approved" (its turn has not come) or "running" (the other
# program is writing it).
State = Literal[
    "pending", "approved", "running", "applied", "undone", "rejected", "withdrawn", "failed"
]
OPEN: tuple[State, ...] = ("pending", "approved", "running")
INCLUDE = "include"  # This is the tool of a change that `writegate include` has queued.
CREATION = "new"  # This is the caption of a change that only makes files.


@dataclass(frozen=True, kw_only=True)
class ChangeSummary:
    """A change without its plan, which is enough for a list and is quick to load."""

    id: int = 0  # The id is 0 until the change is stored.
    agent_id: int = 0  # The agent's id is 0 if a person made the change.
    task: int = 0  # The task is 0 if a person made the change.
    agent: str
    tool: str
    kind: Kind
    created: float
    state: State = "pending"
    root: str = ""  # Paths are shown relative to this folder.
    paths: tuple[str, ...] = ()
    renamed: bool = False  # The two paths are the source and target of a move, whatever the kind.
    removal: bool = False  # The change is an update or a patch that only deletes.
    creation: bool = False  # The change writes files, and all of its paths are new.
    added: int = 0
    removed: int = 0
    files: int | None = None  # This is the number of files in a folder or a set.
    size: int = 0
    revision: int = 1
    stale: bool = False
    conflict: bool = False
    edited: bool = False
    staged: bool = False
    forwarded: bool = False
    undoable: bool = True
    warnings: tuple[Mark, ...] = ()
    decided: float | None = None
    decided_by: Decider = NOBODY
    reason: str = ""
    note: str = ""  # The note says how the written content differs from the request.
    covers: tuple[int, ...] = ()  # These are a set's members, or the changes that an undo reverted.
    part_of: int | None = None  # This is the id of the set that applied the change.
    command: str = ""  # This is the hooked shell command that made an outside change.
    # The changes that were rejected together, and those that were withdrawn because they needed
    # them, share this number: the id of the first that was rejected.
    rejection: int = 0
    put_back: bool = False  # The change was rejected once, so only the person may approve it.
    host: str = ""  # A `connect` question was first asked about this host and this port.
    port: int = 0

    @property
    def label(self) -> Kind:
        """Return the kind to show. A change that only deletes is shown as a deletion."""
        return Kind.DELETE if self.removal else self.kind

    @property
    def has_source_and_target(self) -> bool:
        """True if the change has a source and a destination, as a move or a copy does."""
        return self.renamed or self.kind in (Kind.MOVE, Kind.COPY)

    @property
    def caption(self) -> str:
        """Return the word that tells a person what the change does. JSON has `kind` instead."""
        if self.creation:
            return CREATION
        return "access" if self.kind == Kind.ADD_ROOT else self.label

    @property
    def question(self) -> type[Question] | None:
        """Return the type of question that the change asks, or None if it is about files."""
        return question_type(self.kind)

    @property
    def has_unknown_effects(self) -> bool:
        """Return True if approval makes another program do what cannot be checked or undone."""
        return self.question is not None and self.question.has_unknown_effects

    @property
    def too_large(self) -> bool:
        """Return True if the change destroys more content than can be saved for an undo."""
        return not self.undoable and not self.question

    @property
    def can_be_put_back(self) -> bool:
        """Return True if a rejection took the change out of the queue."""
        return self.state == "rejected" or (self.state == "withdrawn" and bool(self.rejection))

    @property
    def was_already_done(self) -> bool:
        """Return True if the change needed no decision, because the disk already matched it."""
        return (
            self.state == "applied"
            and bool(self.decided)
            and not self.decided_by
            and self.kind != Kind.OUTSIDE
        )

    @property
    def is_included(self) -> bool:
        """Return True if the person added this to a run's set, from paths that no scan enters."""
        return self.staged and self.tool == INCLUDE

    @property
    def has_call_returned(self) -> bool:
        """Return True if the agent's call has returned, so the outcome needs its own message."""
        return self.staged or self.put_back

    def needs_message(self, was: State | None) -> bool:
        """Return True if an agent that is not waiting must be told of the change's new state.

        `was` is the previous state.
        """
        if self.part_of or self.state == was:
            return False
        if self.put_back:
            return True
        if not self.staged or self.state == "pending":
            return False
        return bool(self.note) or self.state != "applied" or was == "undone"

    def is_marked(self, concern: Concern) -> bool:
        return any(warning.concern is concern for warning in self.warnings)


@dataclass(frozen=True, kw_only=True)
class Change(ChangeSummary):
    """A proposed change and its outcome. Only `states.with_state` gives it another state."""

    intent: Intent | None = None  # A set or an undo has no intent of its own.
    plan: Plan
    planned: int = 0  # This is the store's version when the plan was made.
    base: File | None = None  # A write of a whole file was based on this version.
    expected: File | None = None  # The agent expects the file to have this content afterwards.
    # The plan was too large to keep. Its steps remain only if the change was just a move.
    pruned: bool = False
    # After a partial approval, this leads from the approved part to the whole proposal.
    left_out: Transform | None = None
    # These are the person's edits of a staged change, oldest first, for the task's workspace.
    edits: tuple[Transition, ...] = ()

    def contents(self) -> Iterator[File]:
        """Yield every file that may be needed to show, apply or undo the change."""
        yield from self.plan.contents()
        yield from given_files(self.intent) if self.intent else ()
        yield from given_files(self.left_out) if self.left_out else ()
        yield from given_files(Transform(self.edits)) if self.edits else ()
        yield from filter(None, (self.base, self.expected))

    @property
    def permission(self) -> Permission | None:
        """Return what an approval allows the agent, if the change asks for a permission."""
        return self.intent.permission(self.paths) if isinstance(self.intent, Question) else None

    @property
    def is_empty(self) -> bool:
        """Return True if the change is about files, and has nothing to write."""
        return not (self.plan.steps or self.pruned or self.question)

    @property
    def merged(self) -> bool:
        """Return True if the plan merges the proposed content with later changes on disk."""
        if not isinstance(self.intent, Write | Transform):
            return False
        written = (files_in(step.new) for step in self.plan.steps if isinstance(step, Put))
        return not set(given_files(self.intent)).issuperset(chain.from_iterable(written))

    @property
    def whole_file(self) -> tuple[File | None, File] | None:
        """Return the base and the new content, if the change proposes one whole file."""
        match self.intent:
            case Write(content=content):
                return self.base, content
            case Transform([Transition(was=File() | None as was, now=File() as now)]):
                return was, now
        return None


@dataclass(frozen=True, kw_only=True)
class Agent:
    """One connected process: a `serve`, a hook's call, a `run`, a `try` or a check."""

    id: int = 0
    task: int = 0  # The task is 0 until the agent has joined one.
    name: str
    roots: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    wraps: str = ""  # This names the program that writes for the agent, if there is one.
    # These tools are forwarded with no review and no check of their paths.
    unchecked: tuple[str, ...] = ()
    # The agent may propose changes outside its roots. Such changes are marked.
    unconfined: bool = False
    grants: tuple[str, ...] = ()  # These are the grants of the agent's task.
    # The person allowed the agent to read these paths when a rule asked.
    revealed: tuple[str, ...] = ()
    has_own_network: bool = False  # The agent's command reaches only the hosts that are allowed.
    # For each port that the command listens on, this has the port on the person's localhost.
    ports: dict[str, int] = field(default_factory=dict)
    tried_task: int = 0  # `try` and the check work on this task's changes, and do not join it.

    def with_permission(self, permission: Permission) -> "Agent":
        return replace(
            self,
            roots=tuple(dict.fromkeys((*self.roots, *permission.roots))),
            revealed=(*self.revealed, *permission.revealed),
        )

    @property
    def mode(self) -> str:
        if self.settings.get("read_only"):
            return "read-only"
        return "staged" if self.settings.get("stage") else "read-write"
