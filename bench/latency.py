"""How soon a kernel is on screen after it ends, in a job that never synchronises.

Needs a GPU, nvcc and tmux. The viewer's screen is read about every 10 ms. The Nth kernel to end
is on screen once the header counts N. Each reading is dated when it returns, so the figures
include the polling and err on the slow side. Exits 1 if a p99 misses the target.
"""

import argparse
import bisect
import itertools
import math
import sys
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import gpu, screen
from support.chrome import ChromeTrace
from support.paths import GPUTOP
from support.sandbox import Sandbox

TARGET_MS = 200
POLL_S = 0.01
JOB_TIMEOUT_S = 60
KERNEL_LENGTHS_US = (50, 1000, 10_000)
# Short kernels on both sides of a 0.6 s one: CUPTI holds back even those that have finished.
PENDING_ROUND = ("10x50", "1x600000", "10x50")
PENDING_ROUNDS = 6


@dataclass(frozen=True)
class Reading:
    time_ns: int
    kernels: int
    pending: int


def watch(label: str, job: list[str]) -> tuple[list[Reading], ChromeTrace]:
    """Runs a job under the viewer. Returns what the screen said, and what really happened."""
    with Sandbox(doubles=False) as sandbox:
        terminal = sandbox.terminal([GPUTOP, "-o", "job.gputop", "--", *job])
        readings = []
        deadline = time.monotonic() + JOB_TIMEOUT_S
        while (polled := time.monotonic()) < deadline:
            shown = terminal.capture()
            readings.append(
                Reading(time.time_ns(), screen.kernel_count(shown), screen.pending_count(shown))
            )
            if screen.has_exited(shown):
                break
            time.sleep(max(0, polled + POLL_S - time.monotonic()))
        terminal.keys("q")
        if terminal.exit_status() != 0:
            sys.exit(f"the job failed:\n{sandbox.job_output()}")
        gpu.keep_files(sandbox.work, f"latency-{label}")
        return readings, sandbox.convert(sandbox.work / "job.gputop")


def delays_ms(event_times_ns: list[int], readings: list[Reading], counts: list[int]) -> list[float]:
    """For the Nth event, the time until a reading first counted N; infinite if none did."""
    highest = list(itertools.accumulate(counts, max))
    delays = []
    for number, event_ns in enumerate(sorted(event_times_ns), start=1):
        index = bisect.bisect_left(highest, number)
        delays.append(
            (readings[index].time_ns - event_ns) / 1e6 if index < len(readings) else math.inf
        )
    return delays


def print_row(label: str, delays: list[float], expected: int, readings: list[Reading]) -> bool:
    """Returns whether the target was met."""
    if len(delays) != expected:
        print(f"{label:<24} the recording holds {len(delays)} of {expected} events")
        return False
    ordered = sorted(delays)
    p50, p99 = (ordered[math.ceil(share * len(ordered)) - 1] for share in (0.5, 0.99))
    poll_ms = (readings[-1].time_ns - readings[0].time_ns) / 1e6 / (len(readings) - 1)
    figures = "".join(f"{value:8.0f}" for value in (ordered[0], p50, p99, ordered[-1], poll_ms))
    print(f"{label:<24}{len(ordered):8}{figures}", flush=True)
    return p99 <= TARGET_MS


def measure_kernels(program: Path, length_us: int, seconds: float) -> bool:
    count = round(seconds * 1e6 / length_us)
    readings, trace = watch(f"{length_us}us", [str(program), "1", f"{count}x{length_us}"])
    ends_ns = [kernel.end_ns for kernel in trace.spans("kernel")]
    delays = delays_ms(ends_ns, readings, [reading.kernels for reading in readings])
    return print_row(f"{length_us / 1000:g} ms kernel to screen", delays, count, readings)


def measure_pending(program: Path) -> bool:
    """The time from a launch until it counts as either pending or finished."""
    readings, trace = watch("pending", [str(program), str(PENDING_ROUNDS), *PENDING_ROUND])
    launches_ns = [
        call.start_ns for call in trace.spans("cuda_driver") if "LaunchKernel" in call.name
    ]
    delays = delays_ms(
        launches_ns, readings, [reading.kernels + reading.pending for reading in readings]
    )
    expected = PENDING_ROUNDS * sum(int(group.partition("x")[0]) for group in PENDING_ROUND)
    return print_row("launch to pending", delays, expected, readings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=4, help="GPU time for each kernel length")
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")

    with Sandbox(doubles=False) as sandbox:
        program = gpu.compile_program("unsynced", sandbox.root / "unsynced")
        headings = "".join(f"{name:>8}" for name in ("events", "min", "p50", "p99", "max", "poll"))
        print(f"{'milliseconds':<24}{headings}")
        met = [measure_kernels(program, length, options.seconds) for length in KERNEL_LENGTHS_US]
        met.append(measure_pending(program))
    print(f"p99 within {TARGET_MS} ms: {'met' if all(met) else 'MISSED'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
