"""Prepare a throwaway workspace with pending changes applied, for `try` and the check."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from proxy.change.plans import Rename, Step
from proxy.change.records import Agent
from proxy.change.trees import entry_at
from proxy.queue import dependencies
from proxy.queue.replan import recheck_in_order
from proxy.queue.sets import net_plan
from proxy.queue.state import Gate
from proxy.run.confinement import Confinement
from proxy.sandbox.backend import Launch, Outcome
from proxy.util.errors import Refusal
from proxy.util.paths import relative, within
from proxy.util.units import count
from proxy.workspace import idle, run_folders, task_workspace
from proxy.workspace.making import WorkspaceMaker
from proxy.workspace.workspace import Progress, Workspace, workspace_coverage


@dataclass(frozen=True)
class Trial:
    """Pending changes to try, with the changes that they build on, and their current steps.

    `revisions` identifies the exact changes. The command may run code that `agents` wrote, so the
    command sees only what the rules show to every one of those agents.
    """

    confinement: Confinement
    revisions: dict[int, int]
    steps: tuple[Step, ...]
    agents: frozenset[str]
    task: int  # The task is 0 unless all the changes belong to one.
    tried: int  # This is the task whose workspace is tried, or 0 unless exactly one has any.
    away: str = ""  # This says why the person is not on that task's branch, if they are not.

    @classmethod
    def of(cls, confinement: Confinement, ids: Iterable[int]) -> "Trial":
        """Plan a trial of the changes `ids`. Refuse changes that an approval would refuse."""
        gate, members = confinement.gate, []
        groups = dependencies.decision_groups(gate.changes.entries(["pending"]), ids)
        numbers = sorted({n for group in groups for n in dependencies.group_of(gate, group)})
        stored = [gate.changes.get(number) for number in numbers]
        changes = (replace(change, staged=True) for change in stored if change.plan.steps)
        tasks, away = {change.task for change in stored}, ""
        for change, problem in recheck_in_order(gate, changes):
            if problem and problem.is_away and len(tasks) == 1:
                away, problem = problem.cause, None
            if problem or change.conflict:
                cause = (
                    problem or "It conflicts with the file as it is by then. Resolve that first."
                )
                raise Refusal(f"Change {change.id} cannot be tried. {cause}")
            members.append(change)
        steps = [step for change in members for step in change.plan.steps]
        if any(_moves_across_root(step, confinement.root) for step in steps):
            steps = list(net_plan(gate, members, renames=False).steps)
        revisions = {change.id: change.revision for change in stored}
        agents = frozenset(change.agent for change in stored) or frozenset(["try"])
        with_workspace = [number for number in tasks if run_folders.of_task(gate, number)]
        tried = with_workspace[0] if len(with_workspace) == 1 else 0
        task = tasks.pop() if len(tasks) == 1 else 0
        confinement = replace(confinement, keep_logins=False)
        return cls(confinement, revisions, tuple(steps), agents, task, tried, away)

    def run(self, workspace: Workspace, launch: Launch, name: str) -> Outcome:
        """Run a command in the copy. Its questions about hosts are asked under this `name`."""
        confinement = self.confinement
        agent = Agent(
            name=name,
            roots=(confinement.root,),
            has_own_network=confinement.has_own_network,
            tried_task=self.task,
        )
        return confinement.run(workspace, launch, agent)

    @contextmanager
    def copied(
        self, say: Callable[[str], object], progress: Progress | None = None
    ) -> Iterator[Workspace]:
        """Yield a workspace with the steps applied. Nothing that is written in it is kept.

        `say` is told about steps that the workspace cannot hold, which the command does not see.
        """
        gate, root = self.confinement.gate, self.confinement.root
        steps = [step for step in self.steps if within(step.path, root)]
        covered = workspace_coverage(gate, root, *self.agents, opened=self.confinement.access.read)
        with run_folders.new_folder(gate) as folder:
            with task_workspace.opened(gate, self.tried) as found:
                tried = found.workspace if found and found.state.root == root else None
                if self.away and not (found and tried and found.state.is_whole):
                    raise Refusal(f"It cannot be tried. {self.away}")
                workspace = Workspace(root, folder, tried)
                WorkspaceMaker(
                    gate=gate,
                    workspace=workspace,
                    coverage=covered,
                    steps=steps,
                    away_task=self.task if self.away else 0,
                    progress=progress or (lambda *_: None),
                    say=say,
                ).make()
            if left_out := [step.path for step in self.steps if not _is_in(workspace, step.path)]:
                say(
                    f"Not tried: {count(len(left_out), 'path')} outside the project or in what git "
                    f"ignores, such as {left_out[0]}."
                )
            yield workspace
            idle.give_up(gate, workspace)


def _moves_across_root(step: Step, root: str) -> bool:
    return isinstance(step, Rename) and within(step.path, root) != within(step.source, root)


def _is_in(workspace: Workspace, path: str) -> bool:
    if not within(path, workspace.root):
        return False
    folder = entry_at(workspace.tree.top, relative(os.path.dirname(path), workspace.root))
    return not (folder and folder.skip_reason)


def check_command(gate: Gate, root: str) -> str:
    """Return the project's check command, or refuse if the config has none."""
    if command := gate.config.current().for_project(root).check:
        return command
    raise Refusal(
        gate.config.problem
        or f'No check is set for {root}. Add a line such as check = "make test" to the top of '
        f"{gate.config.path}."
    )


def in_shell(command: str) -> Sequence[str]:
    return ["/bin/sh", "-c", command]
