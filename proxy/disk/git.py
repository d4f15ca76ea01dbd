"""Git as a program. It is only ever run on the person's repository, or on one of our own."""

import os
import subprocess

from proxy import programs
from proxy.errors import Refusal

# From inside a git hook, these would point it at another repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def git(folder: str, *arguments: str, given: bytes = b"", index: str = "") -> bytes:
    """What it prints. With `index`, that file stands for the repository's own index."""
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            [programs.find("git"), "-C", folder, "-c", "core.fsmonitor=false", *arguments],
            input=given,
            capture_output=True,
            env=environment | ({"GIT_INDEX_FILE": index} if index else {}),
            start_new_session=True,  # a Ctrl-C on the terminal is meant for the command
        )
    except FileNotFoundError:
        raise Refusal("git is not installed.") from None
    if done.returncode:
        raise Refusal(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def fields(output: bytes) -> list[bytes]:
    """Of what `-z` prints."""
    return output.split(b"\0")[:-1]
