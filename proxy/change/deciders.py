"""Who or what decided a change."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self


class Authority(StrEnum):
    """The values are stored."""

    NOBODY = "nobody"
    PERSON = "person"
    RULES = "rules"
    GRANT = "grant"  # rules may have covered some of the paths
    FLAG = "flag"


class Decider(str):
    """Who decided. It reads as the history names them: `ana (console)`, `rule 2` or `grant`."""

    authority: Authority
    rules: tuple[int, ...]

    def __new__(
        cls, name: str, authority: Authority = Authority.PERSON, rules: tuple[int, ...] = ()
    ) -> Self:
        decider = super().__new__(cls, name)
        decider.authority, decider.rules = authority if name else Authority.NOBODY, rules
        return decider

    @classmethod
    def of(cls, by: str) -> "Decider":
        """A plain name is a person's."""
        return by if isinstance(by, Decider) else cls(by)

    @classmethod
    def standing(cls, rules: Iterable[int], *, granted: bool = False) -> Self:
        """The config's rules with these numbers, and perhaps a grant."""
        numbers = tuple(sorted(set(rules)))
        names = sorted(["grant"] * granted + [f"rule {number}" for number in numbers])
        return cls(", ".join(names), Authority.GRANT if granted else Authority.RULES, numbers)


NOBODY = Decider("")
