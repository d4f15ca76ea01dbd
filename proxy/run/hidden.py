"""Choose the variables that a command gets, and word the line that says what it does not get."""

from collections.abc import Collection, Mapping, Sequence

from proxy.agents.spec import AgentSpec
from proxy.change.secrets.files import is_secret_file
from proxy.change.secrets.variables import is_credential_variable
from proxy.util.paths import relative
from proxy.workspace.workspace import Workspace

_MOST_NAMED = 3
_LONGEST_LIST = 100  # With the words around it, this fills two lines of a narrow terminal.


def without_credentials(
    variables: Mapping[str, str], opened: Collection[str], agent: AgentSpec | None
) -> dict[str, str]:
    """Return the variables without the credentials, apart from those opened and the agent's own."""
    dropped = {name for name, value in variables.items() if is_credential_variable(name, value)}
    dropped.difference_update(opened)
    if agent and dropped:
        dropped -= agent.own_among(dropped)
    kept = {name: value for name, value in variables.items() if name not in dropped}
    # Git refuses to start if one of the settings that GIT_CONFIG_COUNT promises is missing.
    return kept | {name: "" for name in dropped if name.startswith("GIT_CONFIG_VALUE_")}


def secret_files_of(workspace: Workspace) -> list[str]:
    """Return the project's secret files that the workspace lacks, those nearest the top first."""
    paths = (relative(path, workspace.root) for path in {*workspace.absent, *workspace.hidden})
    return sorted(filter(is_secret_file, paths), key=lambda path: (path.count("/"), path))


def notice(
    files: Sequence[str],
    in_home: Sequence[str],
    with_tokens: Sequence[str],
    variables: Sequence[str],
) -> str:
    """Return one line that names a few of each kind of hidden thing, or "" if there are none.

    `with_tokens` are the files that are there without their tokens.
    """
    kinds = ("", files), ("", in_home), ("tokens in ", with_tokens), ("", variables)
    for most in range(_MOST_NAMED, 0, -1):
        named = "; ".join(start + few_of(names, most) for start, names in kinds if names)
        if len(named) <= _LONGEST_LIST:
            break
    flags = ["--read PATH"] if files or in_home or with_tokens else []
    if variables:
        flags.append("--env NAME")
    return f"Hidden: {named}. Open one with {' or '.join(flags)}." if named else ""


def few_of(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
