"""Find the files that a command's tools need, wherever those are installed."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import proxy
from proxy.sandbox.home.finder import PlaceFinder
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED
from proxy.util.units import MB

_INTERPRETER = re.compile(r"(ba|da|z|k|fi)?sh|python[\d.]*|node|bun|ruby|perl")
_GIT_PATH = re.compile(
    r"""(?im)^[ \t]*(?:\[[^\n]*\][ \t]*)?
    (path|excludesfile|attributesfile|hookspath|template|templatedir|sslcainfo)
    [ \t]*=[ \t]*(?:"([^"\n]*)"|([^#;\n]*))""",
    re.VERBOSE,
)
_PYTHON_HOME = re.compile(r"(?m)^home *= *(/.*?) *$")
_MOST_PROJECT_ENTRIES = 200


def programs_of(command: Sequence[str], cwd: str, variables: Mapping[str, str]) -> list[str]:
    """Return the command's program, that program's interpreter, and a script that it is given."""
    found = shutil.which(command[0], path=os.pathsep.join(os.get_exec_path(variables)))
    program = os.path.join(cwd, found or command[0])
    programs = [program, *_interpreter(program)]
    if _INTERPRETER.fullmatch(os.path.basename(program)):
        programs += [os.path.join(cwd, word) for word in command[1:2]]
    return [path for path in programs if os.path.isfile(path)]


def own_files() -> list[str]:
    """Return what Writegate needs in order to run as a server or a hook inside the sandbox."""
    return [sys.executable, sys.prefix, sys.base_prefix, os.path.dirname(proxy.__path__[0])]


def project_interpreters(finder: PlaceFinder, project: str) -> Iterator[str]:
    """Yield the Python of each virtual environment that is active or at the project's top."""
    entries = islice(finder.listing(project).values(), _MOST_PROJECT_ENTRIES)
    for folder in (*finder.named_by(["VIRTUAL_ENV"]), *(entry.path for entry in entries)):
        if settings := _text_of(os.path.join(folder, "pyvenv.cfg")):
            named = [os.path.join(home, "python3") for home in _PYTHON_HOME.findall(settings)]
            # The project's files may be anyone's, so they cannot name just any file to be shown.
            for path in (os.path.join(folder, "bin", "python"), *named):
                is_python = os.path.basename(os.path.realpath(path)).startswith(("python", "pypy"))
                if is_python and os.path.isfile(path) and os.access(path, os.X_OK):
                    yield path


def git_files(configs: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return these git configs with all that they include, and the other paths that they name."""
    found, others = list(configs), []
    for config in found:
        for key, quoted, bare in _GIT_PATH.findall(_text_of(config)):
            named = os.path.expanduser(quoted or bare.strip())
            if key.lower() != "path":
                others += [named] if os.path.isabs(named) else []
                continue
            path = os.path.normpath(os.path.join(os.path.dirname(config), named))
            if path not in found and os.path.isfile(path):
                found.append(path)
    return found, others


def _interpreter(program: str) -> list[str]:
    with suppress(OSError):
        if os.path.isfile(program):
            with open(program, "rb") as file:
                if (line := file.readline(256)).startswith(b"#!"):
                    return [os.fsdecode(word) for word in line[2:].split()[:1]]
    return []


def _text_of(path: str) -> str:
    with suppress(*EXPECTED):
        return os.fsdecode(read_file(path, MB))
    return ""
