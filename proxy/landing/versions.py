"""Decide which paths may show the versions that the agent committed on the way to its result."""

from collections.abc import Callable, Collection, Mapping, Sequence

from proxy.change.secrets.text import find_credentials
from proxy.change.text.encoding import has_utf16_mark
from proxy.disk.git.entries import SUBMODULE, id_in, mode_in
from proxy.landing.blobs import read_objects
from proxy.landing.contents import ApprovedContents
from proxy.landing.task_commits import TaskHistory
from proxy.util.units import MB

LARGEST_SEARCHED = 16 * MB  # A larger version is never shown, since it is not searched.
_SETTINGS_FILES = (
    ".cfg",
    ".conf",
    ".env",
    ".ini",
    ".properties",
    ".tfvars",
    ".toml",
    ".yaml",
    ".yml",
)
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"

Versions = Mapping[str, Sequence[tuple[str, str]]]


def safe_to_show(
    history: TaskHistory,
    contents: ApprovedContents,
    versions: Versions,
    final: Mapping[str, str],
    names: Collection[str],
    has_commit: Callable[[str, str], bool],
) -> set[str]:
    """Return those of the names whose earlier versions may be committed, and load those versions.

    Such a version holds no credential that the result lacks, and has been through its clean filter.
    A submodule's version is a commit for which `has_commit` is true.
    """
    earlier = {
        name: {new for _, new in versions[name] if new and id_in(new) != id_in(final[name])}
        for name in names
    }
    ids = {id_in(e) for found in earlier.values() for e in found if mode_in(e) != SUBMODULE}
    texts = read_objects(history.objects.git, ids, LARGEST_SEARCHED)

    def found_in(name: str, text: bytes) -> set[str]:
        if text.startswith(_LFS_POINTER):
            text = history.objects.lfs_content(text, LARGEST_SEARCHED)
        return credentials_in(text, name)

    credentials = {
        (name, entry): found_in(name, texts.get(id_in(entry), b""))
        for name in names
        for entry in earlier[name]
    }
    suspects = {name for (name, _), found in credentials.items() if found}
    contents.blobs.fetch(id_in(final[name]) for name in suspects if final[name])

    def is_safe(name: str, entry: str) -> bool:
        if mode_in(entry) == SUBMODULE:
            return has_commit(name, id_in(entry))
        if (text := texts.get(id_in(entry))) is None:
            return False
        # The filter may not have worked in the sandbox, and it may be one that encrypts.
        if name in contents.filtered and not text.startswith(_LFS_POINTER):
            return False
        if not (found := credentials[name, entry]):
            return True
        result = contents.blobs.read(id_in(final[name])) if final[name] else b""
        return found <= found_in(name, result)

    safe = {name for name in names if all(is_safe(name, entry) for entry in earlier[name])}
    for entry in (entry for name in safe for entry in earlier[name] if id_in(entry) in texts):
        contents.blobs.add(texts[id_in(entry)])
    return safe


def credentials_in(data: bytes, name: str = "") -> set[str]:
    """Return the credentials in a text. In a file of settings, even a weak password counts."""
    is_settings = name.rpartition("/")[2].startswith(".") or name.lower().endswith(_SETTINGS_FILES)
    text = data.decode("utf-16", "replace") if has_utf16_mark(data) else data.decode("latin-1")
    return {text[found.start : found.end] for found in find_credentials(text, settings=is_settings)}
