"""Git as a program. It is only ever run on the person's repository, or on one of our own."""

import os
import re
import subprocess
from contextlib import suppress

from proxy.disk.git.dirs import git_dir
from proxy.system import programs
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import state_folder, within

# From inside a git hook, these would point it at another repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_QUERY_SECONDS = 10


def git(folder: str, *arguments: str, given: bytes = b"", index: str = "") -> bytes:
    """What it prints. With `index`, that file stands for the repository's own index."""
    return _run(folder, arguments, given, {"GIT_INDEX_FILE": index} if index else {}).stdout


def query(top: str, *arguments: str) -> bytes:
    """What a command that only reads the config or the index prints, for anyone's repository.

    Git does not look for a repository here, so it also answers for one that another user owns.
    That is safe because such a command starts no program once fsmonitor and fetching are off.
    """
    own = git_dir(top)
    if within(own, state_folder()):
        raise Refusal(f"{own} belongs to a run, so git is not run on it.")
    located = f"--git-dir={own}", f"--work-tree={top}"
    variables = {"GIT_ALLOW_PROTOCOL": "none", "LC_ALL": "C"}
    done = _run(top, (*located, *arguments), b"", variables, _QUERY_SECONDS)
    # Git lists a sparse index in part, and still succeeds, if one of its trees is missing.
    if re.search(rb"(?m)^(error|fatal): ", done.stderr):
        raise _failure(done)
    return done.stdout


def _run(
    folder: str,
    arguments: tuple[str, ...],
    given: bytes,
    variables: dict[str, str],
    seconds: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    environment.pop("GIT_CONFIG", None)  # with it, `git config` would read no other file
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            [programs.find("git"), "-C", folder, "-c", "core.fsmonitor=false", *arguments],
            input=given,
            capture_output=True,
            env=environment | variables,
            start_new_session=True,  # a Ctrl-C on the terminal is meant for the command
            timeout=seconds,
        )
    except FileNotFoundError:
        raise Refusal("git is not installed.") from None
    except subprocess.TimeoutExpired:
        raise Refusal(f"git did not answer within {seconds} s.") from None
    if done.returncode:
        raise _failure(done)
    return done


def _failure(done: subprocess.CompletedProcess[bytes]) -> Refusal:
    return Refusal(f"git failed: {done.stderr.decode(errors='replace').strip()}")


def fields(output: bytes) -> list[bytes]:
    """Of what `-z` prints."""
    return output.split(b"\0")[:-1]


def query_or_nothing(top: str, *arguments: str) -> bytes:
    """Return git's answer, or no bytes if git cannot answer. Paths are not read as patterns."""
    with suppress(*EXPECTED):
        return query(top, "--literal-pathspecs", *arguments)
    return b""
