"""Add Writegate's hooks to an agent's settings, or remove them, without writing to disk."""

from console.setup.config_file import ClientConfigFile, Data, make_table
from console.setup.installer import drop_if_empty
from console.setup.servers import custom_state_folder
from proxy.agents.spec import AgentSpec
from proxy.util.errors import Refusal


def with_hooks(agent: AgentSpec, document: ClientConfigFile, hold: float) -> ClientConfigFile:
    """Return the settings with Writegate's current hooks in place of any earlier ones."""
    existing, wanted = document.table(("hooks",)), agent.hook_groups(hold, custom_state_folder())
    if {event: group for event, group, _ in agent.installed_hooks(existing)} == wanted:
        return document
    data = document.data()
    hooks = make_table(data, ("hooks",))
    # Writegate's hooks keep their positions, because Codex identifies trusted hooks by position.
    positions = {
        event: hooks[event].index(group) for event, group, _ in agent.installed_hooks(hooks)
    }
    _drop_hooks(agent, document, hooks)
    for event, group in wanted.items():
        if not isinstance(groups := hooks.get(event) or [], list):
            raise Refusal(f'{document.path}: "{event}" should be a list, in [ ].')
        groups.insert(positions.get(event, len(groups)), group)
        hooks[event] = groups
    return document.with_data(data)


def without_hooks(agent: AgentSpec, document: ClientConfigFile) -> ClientConfigFile:
    if not any(agent.installed_hooks(document.table(("hooks",)))):
        return document
    data = document.data()
    _drop_hooks(agent, document, data["hooks"])
    drop_if_empty(document, data, ("hooks",))
    return document.with_data(data)


def _drop_hooks(agent: AgentSpec, document: ClientConfigFile, hooks: Data) -> None:
    for event, group, handler in list(agent.installed_hooks(hooks)):
        group["hooks"].remove(handler)
        if not group["hooks"]:
            hooks[event].remove(group)
        drop_if_empty(document, hooks, ("hooks", event))
