"""A median with its 95% interval, by the bootstrap."""

import random
import statistics
from typing import NamedTuple

RESAMPLINGS = 2000


class Estimate(NamedTuple):
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.low:.3f} to {self.high:.3f})"


def estimate(values: list[float]) -> Estimate:
    medians = [statistics.median(random.choices(values, k=len(values))) for _ in range(RESAMPLINGS)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return Estimate(statistics.median(values), low, high)
