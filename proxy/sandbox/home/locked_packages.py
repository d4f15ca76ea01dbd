"""Find a project's locked packages in the caches of Cargo and Go.

Without overlays those caches start empty, so that a command can add to them. Lending it the
packages that the project already uses saves their download, and is quick however large a cache is.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from proxy.sandbox.home.finder import PlaceFinder
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED
from proxy.util.units import MB

_CRATE = r'(?m)^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"'
_MODULE = r"(?m)^([\w.~/-]+) (v[\w.+-]+)(/go\.mod)? "
_MOST_FOLDERS, _LARGEST_LOCK_FILE = 100, 4 * MB


def locked_packages(finder: PlaceFinder, project: str, cache: str) -> list[str]:
    """Return the paths in the real folder `cache`, relative to it, that the project needs."""
    if cache in finder.folders_matching([".cargo/registry"]):
        names = _of_cargo(finder, cache, _lock_files(finder, project, "Cargo.lock"))
    elif cache in finder.folders_matching(["go/pkg/mod"]):
        names = _of_go(finder, cache, _lock_files(finder, project, "go.sum"))
    else:
        return []
    # A lock file may be anyone's text, so it must not lead out of the cache.
    inside = (name for name in dict.fromkeys(names) if not {"", ".", ".."} & {*name.split("/")})
    return [name for name in inside if os.path.exists(f"{cache}/{name}")]


def _lock_files(finder: PlaceFinder, project: str, name: str) -> str:
    """Return the text of the lock files at the top of the project and of its folders."""
    inner = (entry.path for entry in finder.listing(project).values() if entry.is_dir())
    texts = []
    for folder in (project, *islice(inner, _MOST_FOLDERS)):
        with suppress(*EXPECTED):
            texts.append(read_file(f"{folder}/{name}", _LARGEST_LOCK_FILE).decode("latin-1"))
    return "\n".join(texts)


def _of_cargo(finder: PlaceFinder, cache: str, locked: str) -> Iterator[str]:
    crates = re.findall(_CRATE, locked)
    for registry in finder.listing(f"{cache}/index") if crates else ():
        yield f"index/{registry}/config.json"
        for name, version in crates:
            yield f"index/{registry}/.cache/{_index_path(name.lower())}"
            yield f"cache/{registry}/{name}-{version}.crate"
            yield f"src/{registry}/{name}-{version}"


def _index_path(crate: str) -> str:
    if len(crate) <= 2:
        return f"{len(crate)}/{crate}"
    return f"3/{crate[0]}/{crate}" if len(crate) == 3 else f"{crate[:2]}/{crate[2:4]}/{crate}"


def _of_go(finder: PlaceFinder, cache: str, locked: str) -> Iterator[str]:
    modules = re.findall(_MODULE, locked)
    # Go keeps the newer releases of itself that projects ask for as modules too.
    for name in finder.listing(f"{cache}/golang.org") if modules else ():
        if name.startswith("toolchain@"):
            modules.append((*f"golang.org/{name}".split("@", 1), ""))
    for module, version, is_manifest_only in modules:
        module, version = _escaped(module), _escaped(version)
        endings = ("mod",) if is_manifest_only else ("info", "zip", "ziphash")
        yield from (f"cache/download/{module}/@v/{version}.{ending}" for ending in endings)
        if not is_manifest_only:
            yield f"{module}@{version}"


def _escaped(name: str) -> str:
    """Spell a name as Go does in its cache, where `!a` stands for `A`."""
    return re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", name)
