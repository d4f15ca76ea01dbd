"""Work out from the current config which paths of a root a scan must not read."""

import os
from collections.abc import Iterable
from dataclasses import replace

from proxy.change.records import Agent
from proxy.change.trees import absolute
from proxy.disk.scan.project_tree import Coverage
from proxy.disk.secret_files import UntrackedSecrets, is_in_packages
from proxy.queue.state import Gate
from proxy.rules.rules import MustAsk


def coverage(gate: Gate, root: str, agents: Iterable[str], *, hide_asked: bool) -> Coverage:
    """Return a coverage that hides Writegate's own files and the paths denied to any of `agents`.

    With `hide_asked`, a path that a rule asks about before it is read is hidden too.
    """
    rules = list(gate.config.current().rule)
    if not hide_asked:
        rules = [rule for rule in rules if rule.action == "deny"]
    denied, names = gate.config.current().deny_read, sorted(agents)
    scopes = [gate.scope_of(Agent(name=agent, roots=(root,))) for agent in names]
    read_rules = [scope.read_rule for scope in scopes if scope.read_rule and (rules or denied)]

    def is_hidden(path: str, _is_folder: bool) -> bool:
        real = absolute(root, path)
        if scopes[0].is_private(real):
            return True
        refusals = filter(None, (read_rule(real) for read_rule in read_rules))
        return any(hide_asked or not isinstance(refusal, MustAsk) for refusal in refusals)

    hides_any = read_rules or scopes[0].holds_private(root)
    key = repr((rules, names if read_rules else [], scopes[0].private, *denied))
    return Coverage(hidden=is_hidden if hides_any else None, filter_key=key)


def without_secrets(covered: Coverage, gate: Gate, root: str, opened: Iterable[str]) -> Coverage:
    """Return a coverage that also hides the project's untracked secret files.

    Those that are `opened` for this command, or for every command in the project, are not hidden.
    """
    secrets = UntrackedSecrets(root, (*opened, *opened_secrets(gate, root)))
    by_rule = covered.hidden

    def is_hidden(path: str, is_folder: bool) -> bool:
        return bool(by_rule and by_rule(path, is_folder)) or (not is_folder and path in secrets)

    return replace(
        covered,
        hidden=is_hidden,
        hides_nothing_in=covered.hides_nothing_in if by_rule else is_in_packages,
        filter_key=repr((covered.filter_key, secrets.opened)),
    )


def opened_secrets(gate: Gate, root: str) -> list[str]:
    """Return the paths that the config or an answer opens for every command in the project."""
    configured = gate.config.current().for_project(root).read
    paths = [os.path.abspath(os.path.expanduser(path)) for path in configured]
    return [*paths, *(gate.secret_answers.get(root) or ())]
