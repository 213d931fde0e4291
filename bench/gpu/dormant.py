"""Whether `--dormant` costs a job anything that can be told from noise.

It cannot be switched off inside a process, and two bare processes can differ for as long as they
live, by a tenth in a storm. So several of each kind take turns, and each counts once. Exits 1 if
the interval of dormant against bare lies wholly above 1.
"""

import argparse
import random
import statistics
import sys
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from estimates import Estimate, estimate_mean
from plan import OFF, WORKLOADS
from processes import Process, build_libraries, warm_up
from support import gpu
from support.sandbox import Sandbox
from support.usage import verdict

PAIRS, ROUNDS = 5, 5


def compare(pairs: list[tuple[Process, Process]], workload: str) -> Estimate:
    processes = [process for pair in pairs for process in pair]
    warm_up(processes, workload)
    times: dict[Process, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for process in random.sample(processes, len(processes)):
            process.begin_turn(workload, OFF)
            times[process].append(process.end_turn().seconds)
    usual = {process: statistics.median(own) for process, own in times.items()}
    return estimate_mean([usual[dormant] / usual[bare] for bare, dormant in pairs])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["resnet", "decode", "storm-1", "storm-8"]
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=usual)
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    met = True
    with Sandbox(doubles=False) as sandbox:
        build_libraries(sandbox.work)
        pairs = [(Process(sandbox, "bare"), Process(sandbox, "dormant")) for _ in range(PAIRS)]
        for pair in pairs:
            for process in pair:
                process.connect()
        for workload in options.workloads:
            cost = compare(pairs, workload)
            met &= verdict(f"{workload}: {cost}", cost.low <= 1)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
