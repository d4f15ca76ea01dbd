"""Put Writegate's hook into an agent's private home, so that it gets comments with no `install`.

Only the hook that follows a tool call is added. It decides nothing, so the agent's own permission
prompts stay as the person set them.
"""

import json
import os
import tomllib
from collections.abc import MutableMapping
from typing import Any

from proxy.agents.client_config import InstallLocation, Json, RequiredSetting
from proxy.agents.spec import DEFAULT_HOLD, AgentSpec
from proxy.sandbox.home.view import HomeView
from proxy.util import jsonc
from proxy.util.bounded_read import LARGEST_CLIENT_CONFIG, read_file
from proxy.util.errors import EXPECTED, Refusal


def files_for(agent: AgentSpec, view: HomeView) -> dict[str, bytes]:
    """Return the agent's settings with the hook added, by the paths that they replace.

    Nothing is returned if the person has installed the hooks, has turned all hooks off, or has
    settings that cannot be read. In the last two cases, comments wait for the end of the run.
    """
    try:
        files = _with_hook(agent, view)
    except (*EXPECTED, ValueError):
        return {}
    # A file that is a link is replaced itself, so that the link's target need not be writable.
    return {_in_real_folder(path): text.encode() for path, text in files.items()}


def _with_hook(agent: AgentSpec, view: HomeView) -> dict[str, str]:
    config = agent.client().config()
    path = agent.hooks_file(config, project=False)
    if (settings := jsonc.load(_as_shown(view, path))) == {}:
        settings = agent.empty_settings()
    hooks = _table_at(settings, ("hooks",))
    if agent.hooks_are_off(settings) or any(agent.installed_hooks(dict(hooks))):
        return {}
    hooks.setdefault(agent.before_event, [])  # OpenCode's plugin looks up both events.
    wanted = agent.hook_groups(DEFAULT_HOLD, None)
    for event in agent.after_events:
        if not isinstance(groups := hooks.setdefault(event, []), list):
            raise Refusal(f"{event} is not a list.")
        groups.append(wanted[event])  # Codex trusts the person's own hooks by their positions.
    files = {path: json.dumps(settings, indent=2) + "\n"}

    def read(wanted_path: str) -> Json:
        return settings if wanted_path == path else {}

    for need in agent.hook_needs(InstallLocation(config, path, False, read)):
        if need.vital:
            before = files.get(need.path) or _as_shown(view, need.path)
            files[need.path] = _toml_with(before, need) if need.keys else need.value
    return files


def _as_shown(view: HomeView, path: str) -> str:
    """Return a file's text as the command would see it, which is without the hidden tokens."""
    real = os.path.realpath(path)
    if not (view.shows(real) and os.path.exists(real)):
        return ""
    content = view.contents.get(real)
    return (read_file(real, LARGEST_CLIENT_CONFIG) if content is None else content).decode(
        "utf-8-sig"
    )


def _toml_with(text: str, need: RequiredSetting) -> str:
    import tomlkit  # This is slow to import, and only Codex needs it.

    document = tomlkit.parse(text)
    _table_at(document, need.keys[:-1])[need.keys[-1]] = need.value
    text = tomlkit.dumps(document)
    tomllib.loads(text)  # The agent would not start with a broken config.
    return text


def _table_at(table: Any, keys: tuple[str, ...]) -> MutableMapping[str, Any]:
    """Return the nested table at `keys`, and make it if it is missing."""
    if not isinstance(table, MutableMapping):
        raise Refusal("The settings have another value in place of a table.")
    if not keys:
        return table
    if keys[0] not in table:
        table[keys[0]] = {}
    return _table_at(table[keys[0]], keys[1:])


def _in_real_folder(path: str) -> str:
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
