"""Name the install commands that a changed manifest or lockfile calls for.

The packages that a task installed stay in its workspace, so the project needs its own install.
"""

import os
import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from proxy.change.records import ChangeSummary
from proxy.util.paths import ancestors, within

_NODE = {
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "bun.lockb": "bun install",
    "npm-shrinkwrap.json": "npm install",
    "package-lock.json": "npm install",
}
_PYTHON = {"uv.lock": "uv sync", "poetry.lock": "poetry install", "pdm.lock": "pdm sync"}


class _Manifest(NamedTuple):
    command: str  # This command is for a manifest that has no lockfile.
    lockfiles: dict[str, str]  # Each lockfile has the command of the tool that writes it.


def _with_one_tool(command: str, *lockfiles: str) -> _Manifest:
    return _Manifest(command, dict.fromkeys(lockfiles, command))


_MANIFESTS = {
    "package.json": _Manifest("npm install", _NODE),
    "pyproject.toml": _Manifest("pip install -e .", _PYTHON),
    "setup.py": _Manifest("pip install -e .", _PYTHON),
    "Pipfile": _with_one_tool("pipenv install", "Pipfile.lock"),
    "pixi.toml": _with_one_tool("pixi install", "pixi.lock"),
    "environment.yml": _with_one_tool("conda env update -f environment.yml"),
    "deno.json": _with_one_tool("deno install", "deno.lock"),
    "Cargo.toml": _with_one_tool("cargo fetch", "Cargo.lock"),
    "go.mod": _with_one_tool("go mod download", "go.sum"),
    "Gemfile": _with_one_tool("bundle install", "Gemfile.lock"),
    "composer.json": _with_one_tool("composer install", "composer.lock"),
    "mix.exs": _with_one_tool("mix deps.get", "mix.lock"),
    "pubspec.yaml": _with_one_tool("dart pub get", "pubspec.lock"),
    "Podfile": _with_one_tool("pod install", "Podfile.lock"),
    "Package.swift": _with_one_tool("swift package resolve", "Package.resolved"),
}
LOCKFILES = {name: run for each in _MANIFESTS.values() for name, run in each.lockfiles.items()}
_REQUIREMENTS = re.compile(r"([\w.-]+[-_])?requirements([-_.][\w.-]+)?\.txt")
_INSTALLED = {"node_modules", "site-packages", "vendor"}


class Install(NamedTuple):
    folder: str
    command: str


def installs_after(changes: Iterable[ChangeSummary]) -> list[Install]:
    """Return each command to run now that these changes are on the disk. None is run here."""
    found = (_install_for(path, change.root) for change in changes for path in change.paths)
    return sorted(set(filter(None, found)))


def _install_for(path: str, root: str) -> Install | None:
    folder, name = os.path.split(path)
    is_known = name in LOCKFILES or name in _MANIFESTS or _REQUIREMENTS.fullmatch(name)
    if not is_known or not os.path.isfile(path) or _INSTALLED & {*path[len(root) :].split(os.sep)}:
        return None
    if name in LOCKFILES:
        return Install(folder, LOCKFILES[name])
    if name not in _MANIFESTS:
        return Install(folder, f"pip install -r {shlex.quote(name)}")
    # The packages of a monorepo share a lockfile at its top.
    for above in (each for each in ancestors(path) if within(each, root)):
        for lockfile, command in _MANIFESTS[name].lockfiles.items():
            if os.path.isfile(os.path.join(above, lockfile)):
                return Install(above, command)
    return Install(folder, _MANIFESTS[name].command)
