"""Define the requests that need approval but change no file, such as access to another folder.

A question waits in the queue as a change does, but its plan has no steps. Only the person answers
one: no rule and no grant approves it. It is never staged and never undone.

Everything that differs between the kinds of question is in this file. To add a kind, write a
subclass of `Question`, and give it its two stored names: a `Kind`, and a tag in `store/codec.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from proxy.change.hosts import HostPattern
from proxy.change.kinds import Kind
from proxy.change.nodes import File
from proxy.change.secrets.files import is_secret_file
from proxy.network.addresses import special_kind
from proxy.network.destination import Destination, is_address


@dataclass(frozen=True)
class Wording:
    """The sentences that put a question to the person. The question's paths follow `request`."""

    request: str
    reason: str = ""
    consequence: str = ""


@dataclass(frozen=True)
class Permission:
    """What an approval allows the agent that asked, until that agent disconnects."""

    roots: tuple[str, ...] = ()
    revealed: tuple[str, ...] = ()


class PathResolver(Protocol):
    """The part of an agent's scope that a question needs to check the paths that it names."""

    def resolve(self, asked: str) -> str: ...

    def new_roots(self, asked: Iterable[str]) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Question(ABC):
    """An intent that asks the person for something other than a change to a file."""

    kind: ClassVar[Kind]

    # Whether `A` in the console, `approve --all` and `approve --task` answer the question.
    can_be_approved_in_bulk: ClassVar[bool] = False
    # Inside a run nobody can be asked. If this is true, a question about the run's workspace is
    # approved there. Every other question is refused there.
    is_harmless_in_workspace: ClassVar[bool] = False
    # Such a question is refused under --read-only, and waits for the task's checkpoint.
    can_lead_to_writes: ClassVar[bool] = True
    # The name of the setting that forbids the question, if there is one.
    forbidden_by: ClassVar[str] = ""
    # Whether an approval makes another program do something that Writegate cannot check or undo.
    has_unknown_effects: ClassVar[bool] = False
    # Why a rejected question cannot be put back in the queue. Empty means that it can.
    why_not_put_back: ClassVar[str] = ""

    # Whether lists show the question's paths in full, and not from the agent's root.
    shows_full_paths: ClassVar[bool] = False
    # What the agent is told while the question waits, with its `{id}` and its `{subject}`. Empty
    # means the words that are used for any change.
    waiting_message: ClassVar[str] = ""
    # The end of the sentence that tells the agent of an approval: "Change 7 (…) was approved."
    approved_message: ClassVar[str] = "was approved."

    @abstractmethod
    def wording(self, agent: str, tool: str) -> Wording:
        """Return the question as the person reads it."""

    @abstractmethod
    def permission(self, paths: tuple[str, ...]) -> Permission | None:
        """Return what an approval allows the agent, given the resolved paths that were shown."""

    def resolved_paths(self, scope: PathResolver) -> tuple[str, ...]:
        """Return the real paths that the question is about. Raise if one may not be asked for."""
        return ()

    def needs_answer(self, paths: Sequence[str]) -> bool:
        """Return False if the agent already has what it asks for, so that nothing is queued."""
        return True

    @property
    def stated_reason(self) -> str:
        """Return the reason that the agent gave for asking, if it gave one."""
        return ""

    @property
    def json_arguments(self) -> File | None:
        """Return the JSON text to show in place of a diff, if the question has any."""
        return None


@dataclass(frozen=True)
class AddRoots(Question):
    """The agent asks for access to more folders."""

    paths: tuple[str, ...]
    reason: str = ""

    kind = Kind.ADD_ROOT
    can_be_approved_in_bulk = True
    is_harmless_in_workspace = True
    forbidden_by = "fixed_roots"
    shows_full_paths = True

    def wording(self, agent: str, tool: str) -> Wording:
        return Wording(
            f"{agent} asks for access to",
            f"Its reason: {self.reason}" if self.reason else "It gave no reason.",
            "It could then read there at once. Its changes would still wait for you.",
        )

    def permission(self, paths: tuple[str, ...]) -> Permission:
        return Permission(roots=paths)

    def resolved_paths(self, scope: PathResolver) -> tuple[str, ...]:
        return scope.new_roots(self.paths)

    def needs_answer(self, paths: Sequence[str]) -> bool:
        return bool(paths)

    @property
    def stated_reason(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Reveal(Question):
    """The agent wants to read a secret file, or a path that a rule asks about."""

    path: str

    kind = Kind.READ
    can_lead_to_writes = False
    waiting_message = "Not read yet: change {id} asks the person first ({subject})."

    def wording(self, agent: str, tool: str) -> Wording:
        cause = "It may hold secrets." if is_secret_file(self.path) else "A rule says to ask."
        consequence = f"{cause} If you approve, it may read this until it disconnects."
        return Wording(f"{agent} asks to read", consequence=consequence)

    def permission(self, paths: tuple[str, ...]) -> Permission:
        return Permission(revealed=paths)

    def resolved_paths(self, scope: PathResolver) -> tuple[str, ...]:
        return (scope.resolve(self.path),)


@dataclass(frozen=True)
class WrappedCall(Question):
    """The agent calls a wrapped server's tool whose effect Writegate cannot foresee."""

    arguments: File  # The arguments are indented JSON.

    kind = Kind.CALL
    can_be_approved_in_bulk = True
    has_unknown_effects = True
    why_not_put_back = (
        "Only the wrapped server can carry out a call, so the agent has to make it again."
    )
    approved_message = "was approved and carried out."

    def wording(self, agent: str, tool: str) -> Wording:
        return Wording(f"{agent} calls {tool} with these arguments:")

    def permission(self, paths: tuple[str, ...]) -> None:
        """Return None, because an approval only forwards this one call to the wrapped server."""

    @property
    def json_arguments(self) -> File:
        return self.arguments


@dataclass(frozen=True)
class Connect(Question):
    """A sandboxed command wants to reach a host. `gate/host_answers.py` remembers the answer."""

    host: str
    port: int

    kind = Kind.CONNECT
    can_lead_to_writes = False
    why_not_put_back = "To be asked about a host again, use `writegate hosts --forget HOST`."

    @property
    def pattern(self) -> HostPattern:
        """Return what an answer covers."""
        return HostPattern.of(Destination(self.host, self.port))

    def wording(self, agent: str, tool: str) -> Wording:
        if self.pattern.port:
            consequence = "That is a service on this machine, which would act outside the sandbox."
        else:
            consequence = "It could then send that host anything that it can read, on any port."
            if is_address(self.host) and (kind := special_kind(self.host)):
                consequence = f"That is {kind}, which may give out credentials. {consequence}"
        request = f"{agent} asks to connect to {Destination(self.host, self.port)}"
        return Wording(request, consequence=consequence)

    def permission(self, paths: tuple[str, ...]) -> None:
        """Return None, because the answer belongs to the task or the project, not to the agent."""


def question_type(kind: Kind) -> type[Question] | None:
    """Return the class of the questions of this kind, or None for a kind of change to files."""
    return _TYPES.get(kind)


_TYPES = {each.kind: each for each in Question.__subclasses__()}
