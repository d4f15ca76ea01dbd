"""Write the config of a private repository, from what git says of the user's settings."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from proxy.change.secrets.text import holds_credential
from proxy.disk.git.config import GitConfig, GitSetting
from proxy.disk.git.repository import Repository

# These say how the real repository is laid out. Includes are replaced by what they include.
_NOT_COPIED = re.compile(
    r"include\.path|includeif\..*|core\.worktree|extensions\.(refstorage|worktreeconfig)", re.DOTALL
)
_IDENTITY = re.compile(r"(user|author|committer)\.(name|email)")
# Over HTTP, even a user's name alone may be a token. Over ssh it is needed, and is no secret.
_URL_LOGIN = re.compile(r"(?:(?<=https://)|(?<=http://))[^/\s]*@|(?<=://)[^/\s:@]*:[^/\s]*@")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


_ALWAYS = (
    GitSetting("core.bare", "false"),
    # The copied files have other inodes. Compared by those, all of them would look changed.
    GitSetting("core.checkstat", "minimal"),
    GitSetting("core.trustctime", "false"),
)


class RealSettings(GitConfig):
    """The settings of the user's repository, and what a private repository takes of them."""

    def __init__(self, real: Repository) -> None:
        super().__init__(real.top)

    def is_partial_clone(self) -> bool:
        marks = r"extensions\.partialclone|remote\..+\.promisor"
        return any(re.fullmatch(marks, setting.key) for _, _, setting in self.entries)

    def for_private_repository(self) -> list[GitSetting]:
        """Return the repository's own settings, after the global ones that depend on its place.

        A private repository is elsewhere, so `includeIf "gitdir:…"` would choose other files there.
        """
        placed = {*self._keys_that_depend_on_place()}
        copied = [
            setting
            for scope, _, setting in self.entries
            if scope in ("local", "worktree") or (scope != "command" and setting.key in placed)
            if not _NOT_COPIED.fullmatch(setting.key)
        ]
        if self.values.get("lfs.storage"):  # The real store is only lent.
            copied.append(GitSetting("lfs.storage", "lfs"))
        return [*filter(None, map(_without_token, copied)), *_ALWAYS]

    def _keys_that_depend_on_place(self) -> Iterator[str]:
        includer, has_condition = "", False
        for scope, origin, (key, _) in self.entries:
            if scope in ("local", "worktree"):
                break
            if origin == includer:
                includer = ""
            if includer:
                yield key
            elif key.startswith("includeif.gitdir"):
                includer, has_condition = origin, True
        if has_condition:  # A condition that fails here may hold where the private repository is.
            yield from (key for _, _, (key, _) in self.entries if _IDENTITY.fullmatch(key))


def config_text(settings: Iterable[GitSetting]) -> bytes:
    """Return a config file that git reads as exactly these settings, in this order."""
    lines, last_header = [], ""
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        header = f"[{section} {_quoted(subsection)}]" if has_subsection else f"[{section}]"
        if header != last_header:
            lines.append(last_header := header)
        if value is None:
            lines.append(f"\t{name}")
        else:  # Some tools read this file themselves, and expect no needless quotes.
            is_plain = re.fullmatch(r'[^\s"\\#;]+', value)
            lines.append(f"\t{name} = {value if is_plain else _quoted(value)}")
    return os.fsencode("".join(f"{line}\n" for line in lines))


def remove_logins_from_reflogs(git_dir: str) -> None:
    """Remove the login from each URL in the copied reflogs, where `git pull URL` puts it."""
    for folder, _, names in os.walk(os.path.join(git_dir, "logs")):
        for log in (Path(folder, name) for name in names):
            if b"://" in (content := log.read_bytes()):
                log.write_bytes(os.fsencode(_URL_LOGIN.sub("", os.fsdecode(content))))


def _without_token(setting: GitSetting) -> GitSetting | None:
    """Return a setting without the login in its URLs, or None if it holds any other credential."""
    key, value = (_URL_LOGIN.sub("", text or "") for text in setting)
    if key.endswith(".extraheader") or holds_credential(f"{key} = {value}", settings=True):
        return None
    return GitSetting(key, None if setting.value is None else value)


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
