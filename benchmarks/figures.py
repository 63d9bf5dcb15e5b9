"""Takes samples in interleaved rounds, and compares them with their targets."""

import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

Key = TypeVar("Key")
Sample = TypeVar("Sample")


class InvalidMeasurement(Exception):
    """The work that was being measured was not done, so the result would mean nothing."""


def interleaved(trials: Mapping[Key, Callable[[], Sample]], rounds: int) -> dict[Key, list[Sample]]:
    """Run every trial once in each round, in a new order, so that changes in the machine's speed affect all alike.

    An extra first round opens connections and fills caches. Its samples are thrown away.
    """
    samples: dict[Key, list[Sample]] = {key: [] for key in trials}
    for _ in range(1 + rounds):
        for key in random.sample(list(trials), len(trials)):
            samples[key].append(trials[key]())
    return {key: taken[1:] for key, taken in samples.items()}


def p99(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


@dataclass(frozen=True, slots=True)
class Figure:
    samples: Sequence[float]  # One for each round.
    unit: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def over(self, other: "Figure") -> "Figure":
        """Divide round by round, because the machine's speed varies less within a round than between rounds."""
        return Figure([mine / theirs for mine, theirs in zip(self.samples, other.samples, strict=True)])

    def __str__(self) -> str:
        shown = f"{_number(self.median)} {self.unit}".rstrip()
        if len(self.samples) == 1:
            return shown
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return f"{shown} ({_number(low)} to {_number(high)})"


@dataclass(frozen=True, slots=True)
class Target:
    limit: float
    strict: bool = False

    def allows(self, value: float) -> bool:
        return value < self.limit if self.strict else value <= self.limit

    def __str__(self) -> str:
        return f"{'<' if self.strict else '≤'} {self.limit:g}"


def at_most(limit: float) -> Target:
    return Target(limit)


def below(limit: float) -> Target:
    return Target(limit, strict=True)


@dataclass(frozen=True, slots=True)
class Row:
    """A row of the table. The target applies to the ratio if `against` is set, and to `ours` otherwise."""

    what: str
    ours: Figure
    target: Target | None = None
    against: str = ""
    theirs: Figure | None = None  # None if that peer could not be run.
    to_scale: bool = True  # False if the load was smaller than the target assumes.

    @property
    def ratio(self) -> Figure | None:
        return self.ours.over(self.theirs) if self.theirs else None

    @property
    def holds(self) -> bool | None:
        judged = self.ratio if self.against else self.ours
        return self.target.allows(judged.median) if self.target and judged and self.to_scale else None


def _number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:#.3g}".rstrip(".")
