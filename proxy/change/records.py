"""Changes and agents, as the store keeps them."""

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


@dataclass(frozen=True, kw_only=True)
class ChangeSummary:
    """A change without its plan: enough for a list, and quick to load."""

    id: int = 0  # 0 until it is stored
    agent_id: int = 0  # 0 for what a person did
    task: int = 0  # likewise
    agent: str
    tool: str
    kind: Kind
    created: float
    state: State = "pending"
    root: str = ""  # paths are shown from here
    paths: tuple[str, ...] = ()
    renamed: bool = False  # its two paths are the ends of a move, whatever its kind
    removal: bool = False  # it is an update or a patch that only deletes
    added: int = 0
    removed: int = 0
    files: int | None = None  # how many files a folder or a set involves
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
    note: str = ""  # how what was written differs from what was asked for
    covers: tuple[int, ...] = ()  # a set's members, or what an undo took back
    part_of: int | None = None  # the set that applied it
    command: str = ""  # the hooked shell command that made an outside entry
    # The changes that were rejected together, and those that were withdrawn because they needed
    # them, share this number: the id of the first that was rejected.
    rejection: int = 0
    put_back: bool = False  # it was rejected once, so only the person may approve it

    @property
    def label(self) -> Kind:
        """Its kind as people are told it, to whom a deletion has to stand out."""
        return Kind.DELETE if self.removal else self.kind

    @property
    def question(self) -> type[Question] | None:
        """The type of question that this entry asks, or None if the entry is about files."""
        return question_type(self.kind)

    @property
    def has_unknown_effects(self) -> bool:
        """Whether an approval makes another program do what Writegate cannot check or undo."""
        return self.question is not None and self.question.has_unknown_effects

    @property
    def too_large(self) -> bool:
        """Whether it destroys more than can be saved."""
        return not self.undoable and not self.question

    @property
    def can_be_put_back(self) -> bool:
        """Whether a rejection is what took it out of the queue."""
        return self.state == "rejected" or (self.state == "withdrawn" and bool(self.rejection))

    @property
    def was_already_done(self) -> bool:
        """Whether it ended with no decision, because the disk had come to hold it."""
        return (
            self.state == "applied"
            and bool(self.decided)
            and not self.decided_by
            and self.kind != Kind.OUTSIDE
        )

    @property
    def is_unawaited(self) -> bool:
        """Whether its agent's call has had its answer, so that its fate comes as news."""
        return self.staged or self.put_back

    def is_news(self, was: State | None) -> bool:
        """Whether its agent, which did not wait for it, has to be told of its new state."""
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
    """One proposal and its fate. Only `states.moved` gives it another state."""

    intent: Intent | None = None  # a set or an undo has none of its own
    plan: Plan
    planned: int = 0  # the store's version when the plan was made
    base: File | None = None  # what a whole-file write was written against
    expected: File | None = None  # what the agent believes the file will hold
    pruned: bool = False  # its plan was too large to keep, and only what it moved remains
    left_out: Transform | None = None  # from the part that was approved to the whole proposal

    def contents(self) -> Iterator[File]:
        """All the content that showing, applying or undoing it may need."""
        yield from self.plan.contents()
        yield from given_files(self.intent) if self.intent else ()
        yield from given_files(self.left_out) if self.left_out else ()
        yield from filter(None, (self.base, self.expected))

    @property
    def permission(self) -> Permission | None:
        """What an approval allows the agent that asked, if the change asks for a permission."""
        return self.intent.permission(self.paths) if isinstance(self.intent, Question) else None

    @property
    def merged(self) -> bool:
        """Whether whole content that it brings is now written merged with what changed on disk."""
        if not isinstance(self.intent, Write | Transform):
            return False
        written = (files_in(step.new) for step in self.plan.steps if isinstance(step, Put))
        return not set(given_files(self.intent)).issuperset(chain.from_iterable(written))

    @property
    def whole_file(self) -> tuple[File | None, File] | None:
        """The base and the content, where it proposes the whole content of one file."""
        match self.intent:
            case Write(content=content):
                return self.base, content
            case Transform([Transition(was=File() | None as was, now=File() as now)]):
                return was, now
        return None


@dataclass(frozen=True, kw_only=True)
class Agent:
    """One connected process: a `serve`, a hook's call or a `run`."""

    id: int = 0
    task: int = 0  # 0 until it has joined one
    name: str
    roots: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    wraps: str = ""  # the program that writes for it, if any
    unchecked: tuple[str, ...] = ()  # its tools that pass with no review and no check of paths
    unconfined: bool = False  # it may propose changes outside its roots, which are marked
    grants: tuple[str, ...] = ()  # its task's
    revealed: tuple[str, ...] = ()  # paths that it was allowed to read when a rule asked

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
