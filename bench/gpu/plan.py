"""The workloads and contenders by name, for both ends of the benchmark."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Workload:
    unit: str
    untimed: int  # units before each turn, since the GPU has just run another process
    timed: int
    patience: float  # its share of time, by how noisy it is
    slices: int = 1  # of a turn, where the host sets the pace; the yardstick runs between them
    is_large: bool = False  # a GPU cannot hold every process's working memory at once


class Turn(NamedTuple):
    seconds: float  # for one unit of the work
    yardstick: float  # its seconds meanwhile

    def levelled(self) -> float:
        """The work's time, in a unit that drifts with the host's speed."""
        return self.seconds / self.yardstick


WORKLOADS = {
    "resnet": Workload("step", 2, 4, 0.4, is_large=True),
    "gpt2-train": Workload("step", 2, 4, 0.6, is_large=True),
    "decode": Workload("token", 4, 24, 1.5, slices=24),
    "storm-1": Workload("launch", 4000, 24_000, 1, slices=12),
    "storm-8": Workload("launch", 4000, 24_000, 0.4),
    "graph": Workload("replay", 10, 100, 0.2),  # last, since a peer can hang on it
}

OFF = "off"
PREPARING = "preparing"  # in place of a contender: make the workload, and run nothing
# Each process, and what it is measured as besides being off.
PROCESSES = {
    "bare": ["control"],
    "floor": ["floor", "floor, callbacks", "floor, callbacks, flushes"],
    "gputop": ["gputop", "gputop, no stacks"],
    "unsampled": ["gputop --no-cpu", "gputop --no-cpu, no stacks"],
    "dormant": ["gputop --dormant"],
    "torch": ["torch.profiler", "torch.profiler, stacks"],
    "proton": ["Proton"],
    "nsys": ["Nsight Systems"],
}
NEVER_SWITCHED = ["nsys"]
# These cost so much that fewer rounds show it, and are slow to start and stop.
SLOW = ["torch", "proton"]
PEERS = [name for process in ("torch", "proton", "nsys") for name in PROCESSES[process]]
