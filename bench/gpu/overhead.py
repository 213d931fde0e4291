"""What gputop and its peers cost a job.

Needs a GPU, nvcc, tmux, PyTorch, torchvision and transformers.

Each profiler has a long-lived process, and they take turns on the GPU in random order. In a round,
each process does the same work with its profiler off and on. A cost is the median over rounds of on
against off, which two processes' differing speeds cannot affect; and beside it, of on against the
bare process, which shows what being off still costs.

Where the host sets the pace, the first is also given at equal host speed, by yardstick.py. That is
far steadier, but blind to whatever slows the yardstick too, so a target must be met both ways.
Exits 1 if one is missed.
"""

import argparse
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from estimates import Estimate, estimate
from plan import NEVER_SWITCHED, OFF, PEERS, PROCESSES, SLOW, WORKLOADS, Turn
from processes import (
    Process,
    WatchedProcess,
    build_libraries,
    find_nsys,
    still_in,
    warm_up,
)
from support import gpu
from support.sandbox import Sandbox

# By process and contender, and then by round.
Rounds = dict[int, Turn]
Times = dict[tuple[str, str], Rounds]
FEWEST_ROUNDS = 5
ROUNDS_FOR_ONE_SLOW = 6  # after the fewest


def take_round(process: Process, workload: str, number: int, times: Times) -> None:
    contenders = PROCESSES[process.name] + ([] if process.name in NEVER_SWITCHED else [OFF])
    for contender in random.sample(contenders, len(contenders)):
        process.begin_turn(workload, contender)
        times[process.name, contender][number] = process.end_turn()


def take_turns(processes: list[Process], workload: str, seconds: float) -> Times:
    warm_up(processes, workload)
    times: Times = defaultdict(dict)
    deadline, rounds = 0.0, 0
    while (rounds := rounds + 1) <= FEWEST_ROUNDS or time.monotonic() < deadline:
        for process in still_in(random.sample(processes, len(processes))):
            if process.name in SLOW and rounds > FEWEST_ROUNDS and rounds % ROUNDS_FOR_ONE_SLOW:
                continue
            with process.left_out_if_a_peer_fails():
                take_round(process, workload, rounds, times)
        if rounds == FEWEST_ROUNDS:
            deadline = time.monotonic() + seconds * WORKLOADS[workload].patience
    names = {process.name for process in still_in(processes)}
    return {key: own for key, own in times.items() if key[0] in names}


def ratio(own: Rounds, base: Rounds) -> Estimate:
    return estimate([turn.seconds / base[number].seconds for number, turn in own.items()])


def levelled_ratio(own: Rounds, base: Rounds) -> Estimate:
    return estimate([turn.levelled() / base[number].levelled() for number, turn in own.items()])


def against_off(times: Times, compare: Callable[[Rounds, Rounds], Estimate]) -> dict[str, Estimate]:
    return {
        contender: compare(own, times[process, OFF])
        for (process, contender), own in times.items()
        if contender != OFF and (process, OFF) in times
    }


def bare_us(times: Times) -> float:
    return statistics.median(turn.seconds for turn in times["bare", OFF].values()) * 1e6


def print_table(workload: str, times: Times, costs: dict[str, dict[str, Estimate]]) -> None:
    bare, unit = times["bare", OFF], WORKLOADS[workload].unit
    print(f"\n{workload}: {bare_us(times):,.2f} us a {unit} bare; {len(bare)} rounds")
    print(f"{'':28}{''.join(f'{way:27}' for way in costs)}against the bare process")
    for (process, contender), own in sorted(times.items()):
        if (process, contender) != ("bare", OFF):
            name = f"{process}, off" if contender == OFF else contender
            cells = "".join(f"{column.get(contender, '')!s:27}" for column in costs.values())
            print(f"{name:28}{cells}{ratio(own, bare)}", flush=True)


def targets(workload: str, costs: dict[str, Estimate], times: Times) -> dict[str, bool]:
    ours, floor = costs["gputop"].value, costs["floor"].value
    if workload in ("resnet", "gpt2-train"):
        return {
            "at most 1.01x, or the floor plus half a point": ours <= max(1.01, floor + 0.005),
            "the control within 0.5%": abs(costs["control"].value - 1) <= 0.005,
        }
    if workload == "decode":
        return {"within 3 points of the floor": ours <= floor + 0.03}
    if workload.startswith("storm"):
        extra_us = (ours - floor) * bare_us(times)
        return {f"at most the floor plus 0.5 us a launch ({extra_us:+.2f})": extra_us <= 0.5}
    return {}


def is_below_peers(times: Times) -> dict[str, bool]:
    """Against the bare process, since not every peer can be switched off."""
    whole = {name: ratio(own, times["bare", OFF]).value for (_, name), own in times.items()}
    return {f"below {peer}": whole["gputop"] < whole[peer] for peer in PEERS if peer in whole}


def judge(workload: str, times: Times) -> bool:
    costs = {"against itself off": against_off(times, ratio)}
    if WORKLOADS[workload].slices > 1:
        # A peer may profile the yardstick too.
        levelled = against_off(times, levelled_ratio)
        costs["at equal host speed"] = {k: v for k, v in levelled.items() if k not in PEERS}
    print_table(workload, times, costs)
    goals = {
        f"{target}, {way}": is_met
        for way, column in costs.items()
        for target, is_met in targets(workload, column, times).items()
    }
    goals |= is_below_peers(times) if workload == "decode" else {}
    for target, is_met in goals.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")
    return all(goals.values())


def lost_nothing(report: dict[str, Any], results: dict[str, Times]) -> bool:
    """A profiler that had stopped tracing would look cheap."""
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
        *(Process(sandbox, name) for name in ("bare", "floor", *options.peers)),
    ]
    for process in processes:
        with process.left_out_if_a_peer_fails():
            process.connect()
    results, met = {}, True
    for workload in options.workloads:
        times = results[workload] = take_turns(processes, workload, options.seconds)
        met &= judge(workload, times)
        if options.times:
            rows = [[name, *key, own] for name in results for key, own in results[name].items()]
            options.times.write_text(json.dumps(rows))
    status = watched.finish()
    gpu.keep_files(sandbox.work, "overhead")
    return lost_nothing(sandbox.report(watched.recording), results) and status == 0 and met


def main() -> int:
    peers = ["torch", "proton", *(["nsys"] if find_nsys() else [])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument(
        "--seconds", type=float, default=60, help="of further rounds, for a workload of usual noise"
    )
    parser.add_argument("--times", type=Path, help="write every turn's time to this JSON file")
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    with Sandbox(doubles=False) as sandbox:
        return 0 if measure(sandbox, options) else 1


if __name__ == "__main__":
    sys.exit(main())
