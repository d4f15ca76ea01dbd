"""Work out which secret files to ask the person about before a run, and keep the answer."""

from collections.abc import Callable, Iterable
from itertools import filterfalse

from proxy.change.access import Access
from proxy.change.trees import absolute
from proxy.disk.secret_files import UntrackedSecrets
from proxy.queue.coverage import coverage, opened_secrets
from proxy.queue.state import Gate


def secret_files(gate: Gate, root: str) -> dict[str, bool]:
    """Return the untracked secret files, nearest first, and whether each is open to all runs."""
    hidden, denied = UntrackedSecrets(root, opened_secrets(gate, root)), _denied(gate, root)
    return {path: not (path in hidden or denied(path)) for path in _sorted(UntrackedSecrets(root))}


def to_ask_about(gate: Gate, root: str, given: Access) -> list[str]:
    """Return the hidden secret files that an answer could open, unless the person has answered."""
    if gate.secret_answers.get(root) is not None:
        return []
    secrets = UntrackedSecrets(root, (*given.read, *opened_secrets(gate, root)))
    return [*filterfalse(_denied(gate, root), _sorted(secrets))]


def remember(gate: Gate, root: str, opened: Iterable[str]) -> None:
    """Keep the answer for all later commands in the project."""
    gate.secret_answers.put(root, tuple(absolute(root, path) for path in opened))


def forget(gate: Gate, root: str) -> bool:
    """Take the answer back, so that the next run asks again. Return whether there was one."""
    return gate.secret_answers.forget(root)


def _denied(gate: Gate, root: str) -> Callable[[str], bool]:
    """Return a function that says whether a rule hides a file, which no answer overrides."""
    by_rule = coverage(gate, root, ["run"], hide_asked=True).hidden
    return lambda path: bool(by_rule and by_rule(path, False))


def _sorted(secrets: UntrackedSecrets) -> list[str]:
    return sorted(secrets.survey(), key=lambda path: (path.count("/"), path))
