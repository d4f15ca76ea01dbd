"""Other programs, as a person names them in a variable or a setting."""

import os
import re
import shlex
import sys

from proxy import system

# Git's guides put single quotes around an editor's path on Windows too.
_WINDOWS_WORD = re.compile(r"""'([^']*)'(?!\S)|((?:"[^"]*"|\S)+)""")


def words(line: str) -> list[str]:
    """A command line's words. On Windows a backslash is a part of a path, and escapes nothing."""
    if os.path.isabs(line) and os.path.isfile(line):  # a path with spaces, and no quotes
        return [line]
    if not system.WINDOWS:
        return shlex.split(line)
    return [quoted or word.replace('"', "") for quoted, word in _WINDOWS_WORD.findall(line)]


def find(program: str) -> str:
    """What to start for this name. On Windows `code` is code.cmd, and the system would look in
    the current folder first, which an agent may have written to."""
    if not system.WINDOWS:
        return program
    known = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(os.pathsep)
    suffixes = [""] if os.path.splitext(program)[1].lower() in known else filter(None, known)
    names = [program + suffix for suffix in suffixes]
    folders = [""] if os.path.dirname(program) else filter(os.path.isabs, os.get_exec_path())
    paths = (os.path.join(folder, name) for folder in folders for name in names)
    return next(filter(os.path.isfile, paths), program)


def desktop_environment() -> dict[str, str]:
    """Ours, with the way to the desktop's message bus, which MCP clients strip."""
    if sys.platform == "linux" and os.path.isdir(folder := f"/run/user/{os.getuid()}"):
        return {"XDG_RUNTIME_DIR": folder, **os.environ}
    return dict(os.environ)
