"""Work out from the current config which paths of a root a scan must not read."""

from collections.abc import Iterable

from proxy.change.records import Agent
from proxy.change.trees import absolute
from proxy.disk.scan.project_tree import Coverage
from proxy.queue.state import Gate
from proxy.rules.rules import MustAsk


def coverage(gate: Gate, root: str, agents: Iterable[str], *, hide_asked: bool) -> Coverage:
    """Return a coverage that hides Writegate's own files and the paths denied to any of `agents`.

    With `hide_asked`, a path that a rule asks about before it is read is hidden too.
    """
    rules = list(gate.config.current().rule)
    if not hide_asked:
        rules = [rule for rule in rules if rule.action == "deny"]
    scopes = [gate.scope_of(Agent(name=agent, roots=(root,))) for agent in agents]
    read_rules = [scope.read_rule for scope in scopes if scope.read_rule and rules]

    def is_hidden(path: str, _is_folder: bool) -> bool:
        real = absolute(root, path)
        if scopes[0].is_private(real):
            return True
        refusals = filter(None, (read_rule(real) for read_rule in read_rules))
        return any(hide_asked or not isinstance(refusal, MustAsk) for refusal in refusals)

    hides_any = read_rules or scopes[0].holds_private(root)
    return Coverage(
        hidden=is_hidden if hides_any else None, filter_key=repr((rules, scopes[0].private))
    )
