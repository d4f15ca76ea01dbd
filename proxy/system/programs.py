"""Parse the command lines that a user configures, and find the programs that they name."""

import os
import re
import shlex
import sys

from proxy import system

# Git's guides put single quotes around an editor's path on Windows too.
_WINDOWS_WORD = re.compile(r"""'([^']*)'(?!\S)|((?:"[^"]*"|\S)+)""")


def words(line: str) -> list[str]:
    """Split a command line into words. On Windows, a backslash is part of a path, not an escape."""
    # The line may be an unquoted path with spaces.
    if os.path.isabs(line) and os.path.isfile(line):
        return [line]
    if not system.WINDOWS:
        return shlex.split(line)
    return [quoted or word.replace('"', "") for quoted, word in _WINDOWS_WORD.findall(line)]


def find(program: str) -> str:
    """Return the program to start for this name. Only Windows needs a search.

    There, `code` is `code.cmd`, and the system would look first in the current folder, to which an
    agent may have written.
    """
    if not system.WINDOWS:
        return program
    known = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(os.pathsep)
    suffixes = [""] if os.path.splitext(program)[1].lower() in known else filter(None, known)
    names = [program + suffix for suffix in suffixes]
    folders = [""] if os.path.dirname(program) else filter(os.path.isabs, os.get_exec_path())
    paths = (os.path.join(folder, name) for folder in folders for name in names)
    return next(filter(os.path.isfile, paths), program)


def desktop_environment() -> dict[str, str]:
    """Return this process's environment, plus `XDG_RUNTIME_DIR`, which MCP clients strip.

    Programs need that variable to find the desktop's message bus.
    """
    if sys.platform == "linux" and os.path.isdir(folder := f"/run/user/{os.getuid()}"):
        return {"XDG_RUNTIME_DIR": folder, **os.environ}
    return dict(os.environ)
