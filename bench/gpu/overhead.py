"""What gputop and its peers cost a job.

Needs a GPU, nvcc, tmux, PyTorch, torchvision and transformers.

Each profiler has a long-lived process, and they take turns on the GPU in random order. In a round,
each process does the same work with its profiler off and on. A cost is the median over rounds of on
against off, which two processes' differing speeds cannot affect; and beside it, of on against the
bare process, which shows what being off still costs. Exits 1 if a target is missed.
"""

import argparse
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from plan import NEVER_SWITCHED, OFF, PEERS, PROCESSES, SLOW, WORKLOADS
from processes import RECORDING, Process, WatchedProcess, build_libraries, find_nsys, warm_up
from support import gpu
from support.sandbox import Sandbox

# Seconds for one unit of work, by process and contender, and then by round.
Rounds = dict[int, float]
Times = dict[tuple[str, str], Rounds]
FEWEST_ROUNDS = 5
ROUNDS_FOR_ONE_SLOW = 6  # after the fewest
RESAMPLINGS = 2000


def take_round(process: Process, workload: str, number: int, times: Times) -> None:
    contenders = PROCESSES[process.name] + ([] if process.name in NEVER_SWITCHED else [OFF])
    for contender in random.sample(contenders, len(contenders)):
        process.begin_turn(workload, contender)
        times[process.name, contender][number] = process.end_turn()


def take_turns(processes: list[Process], workload: str, seconds: float) -> Times:
    warm_up(processes, workload)
    times: Times = defaultdict(dict)
    deadline, rounds = time.monotonic() + seconds * WORKLOADS[workload].patience, 0
    while (rounds := rounds + 1) <= FEWEST_ROUNDS or time.monotonic() < deadline:
        for process in random.sample(processes, len(processes)):
            if process.name in SLOW and rounds > FEWEST_ROUNDS and rounds % ROUNDS_FOR_ONE_SLOW:
                continue
            try:
                take_round(process, workload, rounds, times)
            except ConnectionError as error:
                if PROCESSES[process.name][0] not in PEERS:
                    raise
                print(f"{error}, and is left out from here on")
                processes.remove(process)
                times = defaultdict(dict, {k: v for k, v in times.items() if k[0] != process.name})
    return times


def median_interval(times: Rounds, base: Rounds) -> tuple[float, float, float]:
    """The median ratio, and its 95% interval by the bootstrap."""
    ratios = [own / base[number] for number, own in times.items()]
    medians = [statistics.median(random.choices(ratios, k=len(ratios))) for _ in range(RESAMPLINGS)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return statistics.median(ratios), low, high


def median_ratio(times: Rounds, base: Rounds) -> tuple[float, str]:
    median, low, high = median_interval(times, base)
    return median, f"{median:.3f} ({low:.3f} to {high:.3f})"


def dormant_is_unseen(times: Times) -> bool:
    """Its interval must reach down to the control's."""
    bare = times["bare", OFF]
    control_high = median_interval(times["bare", "control"], bare)[2]
    return median_interval(times["dormant", "gputop --dormant"], bare)[1] <= max(control_high, 1)


def print_table(workload: str, times: Times) -> dict[str, float]:
    """Returns each contender's cost as a ratio."""
    bare = times["bare", OFF]
    unit_us = statistics.median(bare.values()) * 1e6
    print(f"\n{workload}: {unit_us:,.2f} us a {WORKLOADS[workload].unit} bare; {len(bare)} rounds")
    print(f"{'':24}{'against itself off':27}{'against the bare process':27}")
    costs = {}
    for (process, contender), own in sorted(times.items()):
        if (process, contender) == ("bare", OFF):
            continue
        cost, inside = median_ratio(own, times.get((process, OFF), bare))
        if contender == OFF or (process, OFF) not in times:
            inside = ""
        name = f"{process}, off" if contender == OFF else contender
        print(f"{name:24}{inside:27}{median_ratio(own, bare)[1]:27}", flush=True)
        costs[name] = cost
    return costs


def targets(workload: str, costs: dict[str, float], times: Times) -> dict[str, bool]:
    ours, floor, bare = costs["gputop"], costs["floor"], times["bare", OFF]
    bare_us = statistics.median(bare.values()) * 1e6
    if workload in ("resnet", "gpt2-train"):
        return {
            "at most 1.01x, or the floor plus half a point": ours <= max(1.01, floor + 0.005),
            "the control within 0.5%": abs(costs["control"] - 1) <= 0.005,
        }
    if workload == "decode":
        # Against the bare process, since not every peer can be switched off.
        whole = {name: median_interval(own, bare)[0] for (_, name), own in times.items()}
        peers = {f"below {peer}": whole["gputop"] < whole[peer] for peer in PEERS if peer in whole}
        return {"within 3 points of the floor": ours <= floor + 0.03} | peers
    if workload.startswith("storm"):
        extra_us = (ours - floor) * bare_us
        return {f"at most the floor plus 0.5 us a launch ({extra_us:+.2f})": extra_us <= 0.5}
    return {}


def lost_nothing(sandbox: Sandbox, results: dict[str, Times]) -> bool:
    """A profiler that had stopped tracing would look cheap."""
    report = sandbox.report(RECORDING)
    launched = sum(
        (WORKLOADS[workload].untimed + WORKLOADS[workload].timed)
        * (1 + sum(len(times["gputop", contender]) for contender in PROCESSES["gputop"]))
        for workload, times in results.items()
        if workload.startswith("storm")
    )
    seen = sum(row["count"] for row in report["kernels"] if row["short_name"] == "storm_kernel")
    print(f"\nrecorded {report['totals']}; {seen:,} of the storms' {launched:,} kernels")
    return bool(
        seen == launched and report["totals"]["dropped"] == report["totals"]["untimed"] == 0
    )


def measure(sandbox: Sandbox, options: argparse.Namespace) -> bool:
    build_libraries(sandbox.work)
    watched = WatchedProcess(sandbox, "gputop")
    processes = [
        watched,
        *(Process(sandbox, name) for name in ("bare", "floor", "dormant", *options.peers)),
    ]
    for process in processes:
        process.connect()
    results, met = {}, True
    for workload in options.workloads:
        times = results[workload] = take_turns(processes, workload, options.seconds)
        goals = targets(workload, print_table(workload, times), times)
        goals["dormant within the noise"] = dormant_is_unseen(times)
        for target, is_met in goals.items():
            print(f"{'met' if is_met else 'MISSED'}: {target}")
            met &= is_met
        if options.times:
            rows = [[name, *key, own] for name in results for key, own in results[name].items()]
            options.times.write_text(json.dumps(rows))
    status = watched.finish()
    gpu.keep_files(sandbox.work, "overhead")
    return lost_nothing(sandbox, results) and status == 0 and met


def main() -> int:
    peers = ["torch", "proton", *(["nsys"] if find_nsys() else [])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument(
        "--seconds", type=float, default=120, help="of turns, for a workload of usual noise"
    )
    parser.add_argument("--times", type=Path, help="write every turn's time to this JSON file")
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    with Sandbox(doubles=False) as sandbox:
        return 0 if measure(sandbox, options) else 1


if __name__ == "__main__":
    sys.exit(main())
