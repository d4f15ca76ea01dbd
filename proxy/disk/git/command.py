"""Run the git program, only ever on the user's repository or on one that Writegate made."""

import os
import re
import subprocess
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import BinaryIO

from proxy.disk.git.dirs import git_dir
from proxy.system import programs
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import state_folder, within

# Inside a git hook, these variables would point git at another repository.
_LOCATION_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
)
# A recent git also runs the hooks that its config names. Writegate's commands have only these two.
_NO_HOOKS = (
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "hook.reference-transaction.enabled=false"),
    *("-c", "hook.post-index-change.enabled=false"),
)
_QUERY_SECONDS = 10
OLDEST_GIT = (2, 31)  # The sandbox passes settings in GIT_CONFIG_COUNT, which is that recent.


def git(
    folder: str,
    *arguments: str,
    given: bytes | BinaryIO = b"",
    index: str = "",
    variables: Mapping[str, str] | None = None,
    accept: Container[int] = (0,),
) -> bytes:
    """Run git in `folder`, with `given` as its input, and return its output. No hook runs.

    If `index` names a file, git uses that file in place of the repository's own index. An exit
    status that is not in `accept` raises a `Refusal` with git's message.
    """
    added = {**(variables or {}), **({"GIT_INDEX_FILE": index} if index else {})}
    return _run(folder, (*_NO_HOOKS, *arguments), given, added, accept).stdout


def query(top: str, *arguments: str, given: bytes = b"", accept: Container[int] = (0,)) -> bytes:
    """Run a git command that only reads, such as of the config or the index, and return its output.

    Git is told where the repository is, so it also answers for one that another user owns. That is
    safe because such a command starts no program once fsmonitor and fetching are off.
    """
    own_git_dir = git_dir(top)
    if within(own_git_dir, state_folder()):
        raise Refusal(f"{own_git_dir} belongs to a run, so git is not run on it.")
    location_options = f"--git-dir={own_git_dir}", f"--work-tree={top}"
    variables = {"GIT_ALLOW_PROTOCOL": "none", "LC_ALL": "C"}
    done = _run(top, (*location_options, *arguments), given, variables, accept, _QUERY_SECONDS)
    # If a tree of a sparse index is missing, git lists only part of the index and still succeeds.
    if re.search(rb"(?m)^(error|fatal): ", done.stderr):
        raise _failure(done)
    return done.stdout


def _run(
    folder: str,
    arguments: tuple[str, ...],
    given: bytes | BinaryIO,
    variables: dict[str, str],
    accept: Container[int],
    seconds: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    environment = {
        name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES
    }
    environment.pop("GIT_CONFIG", None)  # With this variable, `git config` reads no other file.
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            [programs.find("git"), "-C", folder, "-c", "core.fsmonitor=false", *arguments],
            input=given if isinstance(given, bytes) else None,
            stdin=None if isinstance(given, bytes) else given,
            capture_output=True,
            env=environment | variables,
            start_new_session=True,  # A Ctrl-C on the terminal is meant for the user's command.
            timeout=seconds,
        )
    except FileNotFoundError:
        raise Refusal("git is not installed.") from None
    except subprocess.TimeoutExpired:
        raise Refusal(f"git did not answer within {seconds} s.") from None
    if done.returncode not in accept:
        raise _failure(done)
    return done


def require_recent_git() -> None:
    """Refuse a git that lacks some of the options that Writegate uses."""
    if (version := _version(os.environ.get("PATH"))) and version < OLDEST_GIT:
        found, needed = (".".join(map(str, each)) for each in (version, OLDEST_GIT))
        raise Refusal(f"Writegate needs git {needed} or later, and this is git {found}.")


@cache
def _version(_search_path: str | None) -> tuple[int, ...]:
    said = _run(os.sep, ("version",), b"", {}, range(-255, 256), _QUERY_SECONDS).stdout
    found = re.search(rb"(\d+)\.(\d+)", said)
    return tuple(map(int, found.groups())) if found else ()


def _failure(done: subprocess.CompletedProcess[bytes]) -> Refusal:
    require_recent_git()  # An old git's own message would only name an unknown option.
    return Refusal(f"git failed: {done.stderr.decode(errors='replace').strip()}")


def lines(words: Iterable[str]) -> bytes:
    """Return the input for a git command that reads one word from each line."""
    return os.fsencode("".join(f"{word}\n" for word in words))


def fields(output: bytes) -> list[bytes]:
    """Split the output of a git command that was run with `-z`."""
    return output.split(b"\0")[:-1]


def query_or_nothing(top: str, *arguments: str) -> bytes:
    """Return git's answer, or no bytes if git cannot answer. Paths are not read as patterns."""
    with suppress(*EXPECTED):
        return query(top, "--literal-pathspecs", *arguments)
    return b""
