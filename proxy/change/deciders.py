"""Record who or what approved or rejected a change: a person, rules, a grant or a flag."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Authority(StrEnum):
    """The kind of decider. The values are stored."""

    NOBODY = "nobody"
    PERSON = "person"
    RULES = "rules"
    GRANT = "grant"  # Rules may have covered some of the paths.
    FLAG = "flag"


@dataclass(frozen=True)
class Decider:
    """Who decided a change. A decider is false if nobody did."""

    name: str  # The history shows this name: `ana (console)`, `rule 2` or `grant`.
    authority: Authority = Authority.PERSON
    rules: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        return self.authority is not Authority.NOBODY

    @staticmethod
    def from_rules(rules: Iterable[int], *, granted: bool = False) -> "Decider":
        """Return the decider that stands for the rules with these numbers, and perhaps a grant."""
        numbers = tuple(sorted(set(rules)))
        names = sorted(f"rule {number}" for number in numbers)
        if granted:
            return Decider(", ".join(["grant", *names]), Authority.GRANT, numbers)
        return Decider(", ".join(names), Authority.RULES, numbers) if numbers else NOBODY


NOBODY = Decider("", Authority.NOBODY)
