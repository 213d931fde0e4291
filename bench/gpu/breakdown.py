"""Where the launching thread's time goes, by library: bare, under the floor and under gputop.

A host's speed drifts by more than the costs being compared. So each library's time is given in
percent of the job's own time in the same samples, that is, of the time outside CUDA and gputop.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from plan import OFF, PROCESSES, WORKLOADS
from processes import Process, WatchedProcess, build_libraries, warm_up
from sampling import Stack
from support import gpu
from support.sandbox import Sandbox

PARTS = {"libcuda.so": "driver", "libcupti": "CUPTI", "libgputop": "gputop"}
# Their time is their caller's.
SHARED = ("libc.so", "libstdc++", "ld-linux", "[vdso]", "libgcc")


def part_of(stack: Stack) -> str:
    library = next((name for name, _ in stack if not name.startswith(SHARED)), "")
    return next((part for start, part in PARTS.items() if library.startswith(start)), "job")


def print_table(workload: str, samples: dict[str, Counter[str]]) -> None:
    print(f"\n{workload:24}{''.join(f'{part:>8}' for part in PARTS.values())}  samples")
    for name, parts in sorted(samples.items()):
        shares = "".join(f"{100 * parts[part] / parts['job']:8.1f}" for part in PARTS.values())
        print(f"{name:24}{shares}  {parts.total():,}", flush=True)


def measure(sandbox: Sandbox, options: argparse.Namespace) -> None:
    build_libraries(sandbox.work)
    watched = WatchedProcess(sandbox, "gputop")
    processes = [watched, Process(sandbox, "bare"), Process(sandbox, "floor")]
    for process in processes:
        process.connect()
    turns = [(process, name) for process in processes for name in PROCESSES[process.name]]
    turns.append((watched, OFF))
    for workload in options.workloads:
        warm_up(processes, workload)
        samples: dict[str, Counter[str]] = defaultdict(Counter)
        deadline = time.monotonic() + options.seconds * WORKLOADS[workload].patience
        while time.monotonic() < deadline:
            for process, name in random.sample(turns, len(turns)):
                process.begin_turn(workload, name, is_sampled=True)
                turn, stacks = process.end_sampled_turn()
                samples[name].update(map(part_of, stacks))
                with (sandbox.work / "stacks.jsonl").open("a") as log:
                    print(json.dumps([workload, name, turn.seconds, stacks]), file=log)
        print_table(workload, samples)
    watched.finish()
    gpu.keep_files(sandbox.work, "breakdown")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["decode", "storm-1"])
    parser.add_argument("--seconds", type=float, default=20, help="as for overhead.py")
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    with Sandbox(doubles=False) as sandbox:
        measure(sandbox, options)


if __name__ == "__main__":
    main()
