"""Define click parameter types: case-insensitive names, bounded numbers and hold times."""

import math
from collections.abc import Iterable
from typing import Any

import click

from proxy.util.units import LARGEST_NUMBER, LONGEST_HOLD


class NameChoice(click.Choice[str]):
    """A choice of names that ignores upper and lower case."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(list(names), case_sensitive=False)


class WholeNumber(click.ParamType[int]):
    name = "N"

    def __init__(self, least: int, most: int = LARGEST_NUMBER) -> None:
        self.least, self.most = least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            number = int(value)
        except ValueError:
            number = None
        if number is None or not self.least <= number <= self.most:
            self.fail(f"should be a whole number from {self.least} to {self.most:,}", param, ctx)
        return number


class HoldSeconds(click.ParamType[float]):
    name = "SECONDS"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            seconds = float(value)
        except ValueError:
            seconds = math.nan
        if not 0 <= seconds <= LONGEST_HOLD:
            self.fail(f"should be a number of seconds from 0 to {LONGEST_HOLD:,}", param, ctx)
        return seconds
