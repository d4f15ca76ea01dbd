"""A row of the table, and how two things are timed side by side."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from proxy.util.units import MB


def milliseconds(seconds):
    value = seconds * 1000
    return f"{value:,.{3 if value < 1 else 1 if value < 100 else 0}f} ms"


def megabytes(size):
    return f"{size / MB:,.0f} MB"


def percent(share):
    return f"{share:.2%}"


@dataclass(frozen=True)
class Row:
    work: str
    against: str
    target: float
    unit: Callable
    measure: Callable  # takes a Rig, and returns Writegate's figure and the other one

    @property
    def name(self):
        return self.measure.__name__.replace("_", "-")

    def cells(self, ours, theirs):
        ratio = ours / theirs
        met = "yes" if ratio <= self.target else "**no**"
        return self._cells(self.unit(ours), self.unit(theirs), f"{ratio:.3g}×", met)

    def unmeasured(self):
        return self._cells("", "", "", "**not measured**")

    def _cells(self, ours, theirs, ratio, met):
        return (
            f"`{self.name}`",
            self.work,
            ours,
            self.against,
            theirs,
            ratio,
            f"{self.target}×",
            met,
        )


class Rows(list):
    def add(self, work, against, target, unit=milliseconds):
        return lambda measure: self.append(Row(work, against, target, unit, measure))


def for_two_rows(measure):
    """Measure once for each set of arguments after the rig, because the result serves two rows."""
    results = {}

    def once(rig, *arguments):
        if arguments not in results:
            results[arguments] = measure(rig, *arguments)
        return results[arguments]

    return once


def interleaved(*samplers, rounds, each=1, warm_up=1):
    """The median of each side's samples. The sides take turns, and swap who goes first, so that
    a machine that speeds up or slows down meanwhile favours neither."""
    sides = [(sample, []) for sample in samplers]
    for sample, _ in sides:
        for _ in range(warm_up):
            sample()
    for number in range(rounds):
        for sample, samples in sides[:: -1 if number % 2 else 1]:
            samples += [sample() for _ in range(each)]
    return [statistics.median(samples) for _, samples in sides]


def added_by(longer, shorter, *, rounds):
    """The median difference between two sides' neighbouring samples. A difference that is small
    beside the samples would otherwise be lost in the changes of the machine's speed."""
    pairs = (interleaved(longer, shorter, rounds=2, warm_up=not n) for n in range(rounds // 2))
    return statistics.median(long - short for long, short in pairs)
