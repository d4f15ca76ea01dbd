"""Translate what a client's own settings deny reading into globs for `serve --deny-read`.

Those settings bind only the client's own tools, so Writegate's would be a way around them. An
exception to a denial is not carried over, which errs on the side of denying.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from console.setup.config_file import ClientConfigFile, Data
from proxy.agents.client_config import list_at
from proxy.agents.registry import AGENTS, clients
from proxy.config.rule_globs import why_never_matches
from proxy.util.paths import home

_IGNORE_FILES = {
    "cursor": (".cursorignore",),
    "gemini-cli": (".geminiignore",),
    "qwen-code": (".qwenignore", ".agentignore", ".aiignore"),
}
_PROJECT_SETTINGS = {
    "claude-code": (".claude/settings.json", ".claude/settings.local.json"),
    "codex": (".codex/config.toml",),
    "cursor": (".cursor/cli.json",),
    "opencode": ("opencode.json", "opencode.jsonc"),
    "qwen-code": (".qwen/settings.json",),
    "zed": (".zed/settings.json",),
}
_READ_RULE = re.compile(r"(?:Read|ReadFile|read_file)\((.+)\)")
_EVERYTHING = re.compile(r"[./*]*")


def read_denials(name: str, config: str, folders: Sequence[str]) -> list[str]:
    """Return the globs that the client `name` denies reading, for the user and in the `folders`.

    `config` is the file that is being set up. A denial of everything only turns the client's own
    tool off, and is left out.
    """
    globs: list[str] = []
    for path in _user_settings(name, config):
        globs += _globs(_patterns(path), "", os.path.dirname(path))
    for folder in folders:
        for settings in _PROJECT_SETTINGS.get(name, ()):
            globs += _globs(_patterns(os.path.join(folder, settings)), folder, folder)
        for ignore_file in _IGNORE_FILES.get(name, ()):
            globs += _globs(_ignored(Path(folder, ignore_file)), folder, folder)
    return [glob for glob in dict.fromkeys(globs) if not why_never_matches(glob)]


def _user_settings(name: str, config: str) -> Iterable[str]:
    client = clients()[name]
    is_for_project = bool(client.project_config) and config == client.config(project=True)
    own = client.config() if is_for_project else config
    if name == "cursor":
        moved = os.environ.get("XDG_CONFIG_HOME")
        folders = home(".cursor"), os.environ.get("CURSOR_CONFIG_DIR"), moved and f"{moved}/cursor"
        return [os.path.join(folder, "cli-config.json") for folder in folders if folder]
    return dict.fromkeys([own, AGENTS[name].hooks_file(own, False)] if name in AGENTS else [own])


def _patterns(path: str) -> Iterator[str]:
    """Yield the denials in a settings file of any client, spelled as Claude Code spells them.

    That is like `.gitignore`, except that `//` starts an absolute path and `~/` starts at home.
    """
    settings = ClientConfigFile.read(path).data()
    for rule in list_at(settings, "permissions", "deny"):
        if found := _READ_RULE.fullmatch(str(rule).strip()):
            yield found[1].strip()
    private = settings.get("private_files")  # This is Zed's.
    yield from map(str, private) if isinstance(private, list) else ()
    for pattern, action in _table(settings, "permission", "read").items():  # This is OpenCode's.
        if action == "deny":  # Its `*` also matches a slash.
            yield f"**/{pattern}" if re.match(r"\*(?!\*)", pattern) else re.sub("^/", "//", pattern)
    for place, access in _codex_places(settings):
        start = (
            "." if place in (":project_roots", ":workspace_roots") else re.sub("^/", "//", place)
        )
        for inner, mode in access.items() if isinstance(access, dict) else [("", access)]:
            if mode in ("none", "deny") and not start.startswith(":"):
                yield f"{start}/{inner}".rstrip("/")


def _codex_places(settings: Data) -> Iterator[tuple[str, object]]:
    """Yield each place and its access in Codex's default profile, and in those that it extends."""
    profiles, name = {**_table(settings, "permissions")}, settings.get("default_permissions")
    while isinstance(profile := profiles.pop(str(name), None), dict):
        yield from _table(profile, "filesystem").items()
        name = profile.get("extends")


def _table(settings: Data, *keys: str) -> Data:
    for key in keys:
        settings = inner if isinstance(inner := settings.get(key), dict) else {}
    return settings


def _ignored(path: Path) -> Iterator[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        lines = map(str.strip, path.read_text("utf-8-sig", "replace").splitlines())
        yield from (line for line in lines if not line.startswith("#"))


def _globs(patterns: Iterable[str], folder: str, top: str) -> Iterator[str]:
    """Yield the globs for patterns that apply in `folder`, or in every root if that is "".

    One leading slash stands for `top`, the place of the settings.
    """
    for pattern in patterns:
        if _EVERYTHING.fullmatch(pattern) or pattern.startswith("!"):
            continue
        pattern = pattern.rstrip("/")
        if pattern.startswith(("//", "~/")):
            yield pattern.removeprefix("/")
        elif pattern.startswith("/"):
            yield _escaped(top) + pattern
            if not folder:  # Users often mean the project's top, or the disk's.
                yield pattern
        else:
            inner = pattern.removeprefix("./") if "/" in pattern else f"**/{pattern}"
            yield f"{_escaped(folder)}/{inner}" if folder else inner


def _escaped(folder: str) -> str:
    return re.sub(r"[][*?{}()!]", r"\\\g<0>", folder.replace(os.sep, "/").rstrip("/"))
