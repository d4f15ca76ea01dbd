"""Suggest the command that a person meant by a word that is no command."""

from collections.abc import Iterable

from proxy.agents.registry import AGENTS

# Other tools have these words for what Writegate does.
_OTHER_WORDS = {
    **dict.fromkeys(("status", "list", "ls", "ps"), "tasks"),
    **dict.fromkeys(("accept", "apply"), "approve"),
    **dict.fromkeys(("deny", "discard"), "reject"),
    **dict.fromkeys(("commit", "merge"), "land"),
    **dict.fromkeys(("revert", "rollback"), "undo"),
    **dict.fromkeys(("kill", "cancel"), "stop"),
    "review": "console",
    "queue": "pending",
    "history": "log",
    "send-back": "request-changes",
    "resume": "run --resume",
    "help": "--help",
    "version": "--version",
}
_MOST_SUGGESTED = 3


def did_you_mean(word: str, commands: Iterable[str]) -> str:
    """Return a question such as "Did you mean `writegate approve`?", or "" if nothing is near."""
    meant = [f"`writegate {name}`" for name in _meant(word.lower(), list(commands))]
    return f"Did you mean {' or '.join(meant[:_MOST_SUGGESTED])}?" if meant else ""


def _meant(word: str, commands: list[str]) -> list[str]:
    if word in _OTHER_WORDS:
        return [_OTHER_WORDS[word]]
    for agent in AGENTS.values():
        if word in (agent.name, program := agent.client().program):
            return [f"run -- {program}"]
    if len(word) > 1 and (begun := [name for name in commands if name.startswith(word)]):
        return begun
    most = 1 if len(word) < 6 else 2
    slips = {name: _slips(word, name) for name in commands if abs(len(name) - len(word)) <= most}
    fewest = min([most, *slips.values()])
    return [name for name, number in slips.items() if number == fewest]


def _slips(typed: str, name: str) -> int:
    """Count the letters that are missing, extra, wrong, or swapped with their neighbour."""
    rows = [list(range(len(name) + 1))]
    for i, letter in enumerate(typed, 1):
        row = [i]
        for j, wanted in enumerate(name, 1):
            ways = [rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != wanted)]
            if i > 1 and j > 1 and (typed[i - 2], letter) == (wanted, name[j - 2]):
                ways.append(rows[-2][j - 2] + 1)
            row.append(min(ways))
        rows.append(row)
    return rows[-1][-1]
