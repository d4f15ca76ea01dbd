"""Recognise ignored folders and files that a tool can generate again, such as `node_modules`.

Any other ignored path may be someone's only copy.
"""

from collections.abc import Container

_NAMES = frozenset(
    {
        *("build", "_build", "dist", "target", "coverage", ".cache"),
        *("node_modules", "bower_components", ".pnpm-store", ".parcel-cache", ".turbo"),
        *(".angular", ".astro", ".docusaurus", ".next", ".nuxt", ".svelte-kit", ".vite"),
        *("__pycache__", ".venv", ".eggs", ".nox", ".tox", ".hypothesis", "htmlcov"),
        *(".mypy_cache", ".pytest_cache", ".ruff_cache"),
        *(".dart_tool", ".gradle", ".stack-work", ".zig-cache", "dist-newstyle", "DerivedData"),
    }
)
_ENDINGS = (".egg-info",)
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")
_FILE_NAMES = frozenset({".coverage", ".eslintcache", ".DS_Store", "Thumbs.db"})
_FILE_ENDINGS = (".pyc", ".o", ".class", ".tsbuildinfo")


def is_generated(name: str, contents: Container[str]) -> bool:
    """Return True if an ignored folder is generated, given its name and the names in it.

    The caller has to check that git ignores the folder. The top of a repository never counts as
    generated, since it may hold commits that exist nowhere else.
    """
    if ".git" in contents:
        return False
    return name in _NAMES or name.endswith(_ENDINGS) or any(m in contents for m in _MARKERS)


def is_generated_file(name: str) -> bool:
    """Return True if an ignored file is generated. The caller has to check that git ignores it."""
    return name in _FILE_NAMES or name.endswith(_FILE_ENDINGS)
