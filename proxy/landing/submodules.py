"""Decide which of the agent's moves of a submodule to another commit go into the new commits."""

from collections.abc import Collection, Mapping

from proxy.disk.git.entries import SUBMODULE, mode_in
from proxy.landing.versions import Versions


def approved_bumps(
    versions: Versions, start: Mapping[str, str], approved: Collection[str]
) -> dict[str, str]:
    """Return the final entry of each submodule that the agent's commits changed.

    The review shows a submodule's files and not its entry. So an entry is taken only if it starts
    from HEAD's, and some path in that submodule is among the `approved` names.
    """
    return {
        name: changes[-1][1]
        for name, changes in versions.items()
        if SUBMODULE in map(mode_in, changes[-1])
        and all(mode_in(entry) in (SUBMODULE, "") for entry in changes[-1])
        and changes[0][0] == start.get(name, "") != changes[-1][1]
        and any(other.startswith(f"{name}/") for other in approved)
    }
