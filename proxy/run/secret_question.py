"""Work out which secret files to ask the person about before a run, and keep the answer."""

from collections.abc import Iterable

from proxy.change.access import Access
from proxy.change.trees import absolute
from proxy.disk.secret_files import UntrackedSecrets
from proxy.queue.coverage import coverage, opened_secrets
from proxy.queue.state import Gate


def to_ask_about(gate: Gate, root: str, given: Access) -> list[str]:
    """Return the hidden secret files that an answer could open, unless the person has answered."""
    if gate.secret_answers.get(root) is not None:
        return []
    secrets = UntrackedSecrets(root, (*given.read, *opened_secrets(gate, root)))
    by_rule = coverage(gate, root, ["run"], hide_asked=True).hidden
    found = [path for path in secrets.survey() if not (by_rule and by_rule(path, False))]
    return sorted(found, key=lambda path: (path.count("/"), path))


def remember(gate: Gate, root: str, opened: Iterable[str]) -> str:
    """Keep the answer for all later commands in the project, and return where it is kept."""
    gate.secret_answers.put(root, tuple(absolute(root, path) for path in opened))
    return str(gate.secret_answers.path(root))
