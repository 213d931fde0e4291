"""A median or a mean with its 95% interval, by the bootstrap."""

import random
import statistics
from collections.abc import Callable
from typing import NamedTuple

RESAMPLINGS = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def estimate(
    values: list[float], average: Callable[[list[float]], float] = statistics.median
) -> Estimate:
    averages = [average(random.choices(values, k=len(values))) for _ in range(RESAMPLINGS)]
    low, *_, high = statistics.quantiles(averages, n=40)
    return Estimate(average(values), low, high)
