"""Add, check and remove the client settings that Writegate's server and hooks depend on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from console.setup.config_file import ClientConfigFile, Data, make_table
from console.setup.findings import Finding, failure, warning
from console.setup.servers import ConfiguredServer, servers_in
from proxy.agents.client_config import ClientSpec, InstallLocation, RequiredSetting
from proxy.agents.spec import AgentSpec
from proxy.util.errors import Refusal


@dataclass(frozen=True)
class Installation:
    """Writegate's set-up in a client that has hooks, as found in the files that `open` returns."""

    agent: AgentSpec
    client: ClientSpec
    config: str
    project: bool
    open: Callable[[str], ClientConfigFile]

    @property
    def place(self) -> InstallLocation:
        settings = self.agent.hooks_file(self.config, self.project)
        return InstallLocation(
            self.config, settings, self.project, lambda path: self.open(path).data()
        )

    @property
    def is_hooked(self) -> bool:
        return any(self.agent.installed_hooks(self.open(self.place.settings).table(("hooks",))))

    def servers(self) -> list[ConfiguredServer]:
        """Return the configured servers that Writegate runs."""
        return [one for one in servers_in(self.client, self.open(self.config)) if one.is_ours]

    def server_requirements(self, server: ConfiguredServer) -> list[RequiredSetting]:
        """Return the settings that `server` requires.

        A wrapped server gets only the vital ones, and so keeps the client's permission prompt:
        Writegate cannot verify that server's claim that a tool only reads.
        """
        needs = self.agent.server_needs(self.place, server.name)
        return [need for need in needs if need.vital or not server.wrapped]

    def hook_requirements(self) -> list[RequiredSetting]:
        """Return the settings that the hooks require, or none if no hook is installed."""
        return [*self.agent.hook_needs(self.place)] if self.is_hooked else []

    def hook_settings_to_remove(self) -> list[RequiredSetting]:
        """Return the settings that were added for the hooks, for `uninstall` to remove.

        A file that Writegate wrote shows that hooks were installed, even if the user has removed
        the hooks by hand.
        """
        needs = [*self.agent.hook_needs(self.place)]
        has_file = any(self.open(need.path).content for need in needs if not need.keys)
        return needs if has_file or self.is_hooked else []

    def findings(self, folders: Sequence[str], install: str) -> Iterator[Finding]:
        """Yield the problems that an agent would have if it were started in one of `folders`."""
        servers = [need for server in self.servers() for need in self.server_requirements(server)]
        for needs, words in ((servers, "DIR..."), (self.hook_requirements(), "--hooks")):
            for need in needs:
                if lacks(need, self.open(need.path)):
                    fix = f"Run `{install} {words}`, which sets that in {need.path}."
                    yield (failure if need.vital else warning)(need.lack, fix)
        for text, fix, vital in self.agent.obstacles(self.place, folders, self.is_hooked):
            yield (failure if vital else warning)(text, fix)


def lacks(need: RequiredSetting, document: ClientConfigFile) -> bool:
    """Return True if the file lacks the setting.

    Unless the setting is vital, a different value is the user's choice and counts as present.
    """
    if not need.keys:
        return bool(document.content != need.value.encode())
    found = document.table(need.keys[:-1]).get(need.keys[-1])
    if need.listed:
        if not isinstance(found, list | None):
            raise Refusal(f'{document.path}: "{need.keys[-1]}" should be a list, in [ ].')
        return need.value not in (found or [])
    return found != need.value if need.vital else found is None


def with_setting(need: RequiredSetting, document: ClientConfigFile) -> ClientConfigFile:
    """Return the file with the required setting added, if the file lacks it."""
    if not lacks(need, document):
        return document
    if not need.keys:
        return ClientConfigFile(document.path, need.value.encode())
    data, name = document.data(), need.keys[-1]
    table = make_table(data, need.keys[:-1])
    table[name] = [*(table.get(name) or []), need.value] if need.listed else need.value
    return document.with_data(data)


def without_setting(need: RequiredSetting, document: ClientConfigFile) -> ClientConfigFile:
    """Return the file without the setting, unless the user has changed the setting's value."""
    if not need.keys:
        return ClientConfigFile(document.path)
    found = document.table(need.keys[:-1]).get(name := need.keys[-1])
    if need.value not in (found if need.listed and isinstance(found, list) else [found]):
        return document
    data = document.data()
    if need.listed:
        make_table(data, need.keys[:-1])[name].remove(need.value)
    _drop_empty(document, data, need)
    return document.with_data(data)


def _drop_empty(document: ClientConfigFile, data: Data, need: RequiredSetting) -> None:
    """Delete the setting from `data`, and then each parent that is empty and has no comment."""
    for depth in range(len(need.keys), 0, -1):
        *above, name = keys = need.keys[:depth]
        table, is_value = make_table(data, tuple(above)), keys == need.keys and not need.listed
        if not is_value and (table[name] or document.is_annotated(keys)):
            return
        del table[name]
