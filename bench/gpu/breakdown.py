"""Where gputop's cost comes from, in two ways.

The first adds one part at a time to the floor, and times each as overhead.py does, at equal host
speed. That counts what a part does to the job's caches too.

The second samples the launching thread. A host's speed drifts by more than the costs being
compared, so each library's time is given in percent of the job's own time in the same samples, that
is, of the time outside CUDA and gputop.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from overhead import Times, against_off, levelled_ratio, take_turns
from plan import OFF, PROCESSES, WORKLOADS
from processes import Process, WatchedProcess, build_libraries
from sampling import Stack
from support import gpu
from support.sandbox import Sandbox

# Each contender, and what it adds to the one before.
STEPS = {
    "floor": "GPU records",
    "floor, callbacks": "a callback on each launch",
    "floor, callbacks, flushes": "records delivered as they come",
    "gputop --no-cpu, no stacks": "gputop's record of each call",
    "gputop --no-cpu": "stacks",
    "gputop": "CPU samples",
}
SAMPLED = ["control", "floor", "gputop, no stacks", "gputop"]
SAMPLED_SHARE = 0.2  # of the time that the steps get
PARTS = {"libcuda.so": "driver", "libcupti": "CUPTI", "libgputop": "gputop"}
# Their time is their caller's.
SHARED = ("libc.so", "libstdc++", "ld-linux", "[vdso]", "libgcc")


def part_of(stack: Stack) -> str:
    library = next((name for name, _ in stack if not name.startswith(SHARED)), "")
    return next((part for start, part in PARTS.items() if library.startswith(start)), "job")


def print_steps(workload: str, times: Times) -> None:
    costs, before = against_off(times, levelled_ratio), 1.0
    print(f"\n{workload}, {len(times['gputop', OFF])} rounds")
    for contender, part in STEPS.items():
        cost = costs[contender]
        print(f"{part:32}{100 * (cost.value - before):+5.1f} points, to {cost}")
        before = cost.value


def print_libraries(workload: str, samples: dict[str, Counter[str]]) -> None:
    print(f"\n{workload:24}{''.join(f'{part:>8}' for part in PARTS.values())}  samples")
    for name, parts in sorted(samples.items()):
        shares = "".join(f"{100 * parts[part] / parts['job']:8.1f}" for part in PARTS.values())
        print(f"{name:24}{shares}  {parts.total():,}", flush=True)


def take_samples(
    processes: list[Process], workload: str, seconds: float, log: Path
) -> dict[str, Counter[str]]:
    turns = [(own, name) for own in processes for name in PROCESSES[own.name] if name in SAMPLED]
    samples: dict[str, Counter[str]] = defaultdict(Counter)
    deadline = time.monotonic() + seconds * WORKLOADS[workload].patience
    while time.monotonic() < deadline:
        for process, name in random.sample(turns, len(turns)):
            process.begin_turn(workload, name, is_sampled=True)
            turn, stacks = process.end_sampled_turn()
            samples[name].update(map(part_of, stacks))
            with log.open("a") as lines:
                print(json.dumps([workload, name, turn.seconds, stacks]), file=lines)
    return samples


def measure(sandbox: Sandbox, options: argparse.Namespace) -> None:
    build_libraries(sandbox.work)
    watched = [WatchedProcess(sandbox, name) for name in ("gputop", "unsampled")]
    processes = [*watched, Process(sandbox, "bare"), Process(sandbox, "floor")]
    for process in processes:
        process.connect()
    log = sandbox.work / "stacks.jsonl"
    for workload in options.workloads:
        print_steps(workload, take_turns(processes, workload, options.seconds))
        seconds = options.seconds * SAMPLED_SHARE
        print_libraries(workload, take_samples(processes, workload, seconds, log))
    for process in watched:
        process.finish()
    gpu.keep_files(sandbox.work, "breakdown")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["decode", "storm-1"])
    parser.add_argument("--seconds", type=float, default=60, help="as for overhead.py")
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    with Sandbox(doubles=False) as sandbox:
        measure(sandbox, options)


if __name__ == "__main__":
    main()
