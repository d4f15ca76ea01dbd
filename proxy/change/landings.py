"""Define what a landing does to a git repository, and the record that its task keeps of it."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class SubmoduleMove:
    """A move of a submodule's HEAD and index to the commit that a landing pins."""

    top: str
    top_before: str  # This differs from `top` if the task has moved the submodule's folder.
    old: str = ""  # This is empty if the submodule was not checked out.
    new: str = ""  # This is empty if the task has emptied the submodule's folder.
    branch: str = ""  # HEAD was on this branch, if on any.
    detaches: bool = False  # The branch stays, since the new commit is another one of the remote's.
    git_dir: str = ""  # This is set if `old` or `new` is empty.
    source: str = ""  # The agent's own commits were taken up to this one.


@dataclass(frozen=True, kw_only=True)
class Landing:
    """The commits that one `land` put on a branch."""

    top: str  # This is the top of the work tree.
    branch: str  # This is the full ref name.
    old: str  # The branch was at this commit before. It is empty if the branch had none.
    new: str
    changes: tuple[int, ...] = ()  # The commits hold these applied changes.
    source: str = ""  # The agent's own commits were taken up to this one.
    submodules: tuple[SubmoduleMove, ...] = ()  # An outer one comes before those inside it.

    @property
    def branch_name(self) -> str:
        return self.branch.removeprefix("refs/heads/")


@dataclass(frozen=True, kw_only=True)
class BranchMove:
    """A move of the current branch and of its index entries, which happens with a change's steps.

    An index entry is a mode and an object's id, as in "100644 e69de2…", or empty if there is none.
    """

    task: int
    landing: Landing
    backwards: bool = False  # The move takes the landing's commits off again.
    index_before: dict[str, str] = field(default_factory=dict)
    index_after: dict[str, str] = field(default_factory=dict)

    @property
    def start(self) -> str:
        return self.landing.new if self.backwards else self.landing.old

    @property
    def end(self) -> str:
        return self.landing.old if self.backwards else self.landing.new
