"""Work out what a command sees of the home folder, and the variables that its tools need there."""

import os
from collections.abc import Mapping, Sequence

from proxy.agents.registry import AGENTS
from proxy.change.access import Access
from proxy.disk.files import DISK
from proxy.run import project_root
from proxy.sandbox.home import tools, variables
from proxy.sandbox.home.survey import HomeRequest, survey_home
from proxy.sandbox.home.view import HomeView
from proxy.util.paths import default_state_folder, within
from proxy.workspace.workspace import Workspace


def view_for(
    root: str, state: str, access: Access, command: Sequence[str], given: Mapping[str, str]
) -> HomeView:
    """Look through the home folder for a command that gets the variables `given`."""
    request = HomeRequest(
        project=root,
        programs=tools.programs_of(command, project_root.working_folder(root), given),
        agent=AGENTS.get(access.agent),
        opened=(*access.read, *access.write),
        closed=(state, os.path.realpath(default_state_folder())),
        package_store=variables.recorded_pnpm_store(DISK, root).path,
        variables=given,
    )
    return survey_home(request)


def with_tool_variables(
    given: Mapping[str, str], workspace: Workspace, *, sandboxed: bool
) -> dict[str, str]:
    """Return `given`, with what git and pnpm need in order to work in the workspace."""
    root = workspace.root
    store = variables.recorded_pnpm_store(workspace.files, root)
    store = store if store.path else variables.recorded_pnpm_store(DISK, root)
    if sandboxed:
        return {
            **variables.for_pnpm(store, given),
            **given,
            **variables.without_signing(given),
        }
    given = _moved_into(workspace, given)
    # A store in the real project must not be written to.
    if store.path and not within(store.path, root):
        return {**variables.for_pnpm(store, given), **given}
    return dict(given)


def _moved_into(workspace: Workspace, given: Mapping[str, str]) -> dict[str, str]:
    """Make an environment that is active in the real project active in the workspace instead."""

    def moved(path: str) -> str:
        return workspace.files.actual_path(path) if within(path, workspace.root) else path

    names = given.keys() & {"PATH", "VIRTUAL_ENV", "CONDA_PREFIX"}
    return {**given, **{n: os.pathsep.join(map(moved, given[n].split(os.pathsep))) for n in names}}
