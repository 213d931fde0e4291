"""A median or a mean with its 95% interval."""

import math
import random
import statistics
from typing import NamedTuple

RESAMPLINGS = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def estimate(values: list[float]) -> Estimate:
    """The median, by the bootstrap."""
    medians = [statistics.median(random.choices(values, k=len(values))) for _ in range(RESAMPLINGS)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return Estimate(statistics.median(values), low, high)


def estimate_mean(values: list[float]) -> Estimate:
    """By Student's t, since the bootstrap is too sure of a few values. It takes five or more."""
    freedom = len(values) - 1
    t = 1.96 + 2.37 / freedom + 3.6 / freedom**2  # within 0.01 of the tables
    mean, error = statistics.fmean(values), statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(mean, mean - t * error, mean + t * error)
