"""The memory and start-up time that gputop adds to a job's process, beyond CUPTI's own.

The same job runs under gputop and under the floor, a CUPTI client that discards its records. With a
GPU it is GPT-2 decoding. Without one it launches from 1,000 Python stacks on the driver double.
Exits 1 if a target is missed.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).with_name("gpu")))

from estimates import Estimate, estimate
from processes import build_floor
from support import gpu
from support.paths import BUILD, GPUTOP
from support.sandbox import Sandbox
from support.usage import verdict

JOB = Path(__file__).with_name("footprint_job.py")
STARTS, PEAKS = 15, 3
MOST_MIB, MOST_MS = 32, 50


def added_ms(sandbox: Sandbox, job: list[str], floor: Path) -> Estimate:
    output = sandbox.output_of([GPUTOP, "record", "--", *job, "starts", floor, str(STARTS)])
    pairs = [[float(ms) for ms in line.split()] for line in output.splitlines()]
    print(f"starting CUDA under the floor: {estimate([base for base, _ in pairs])} ms")
    return estimate([own - base for base, own in pairs])


def added_mib(sandbox: Sandbox, job: list[str], floor: Path) -> float:
    """The most of any pair. They all run at once, which their memory does not depend on."""
    ways = [["env", f"CUDA_INJECTION64_PATH={floor}"], [str(GPUTOP), "record", "--"]]
    with ThreadPoolExecutor(2 * PEAKS) as pool:
        peaks = list(
            pool.map(lambda way: float(sandbox.output_of([*way, *job, "peak"])), ways * PEAKS)
        )
    return max(own - base for base, own in zip(peaks[::2], peaks[1::2], strict=True))


def main() -> int:
    has_gpu = gpu.why_no_gpu() is None
    job = [sys.executable, str(JOB), "decode" if has_gpu else "double"]
    print("on the GPU" if has_gpu else "on the driver double")
    with Sandbox(doubles=not has_gpu) as sandbox:
        floor = build_floor(sandbox.work) if has_gpu else BUILD / "bench" / "libfloor.so"
        ms = added_ms(sandbox, job, floor)
        met = verdict(f"start-up: {ms} ms more, of {MOST_MS}", ms.value <= MOST_MS)
        mib = added_mib(sandbox, job, floor)
        met &= verdict(f"peak memory: {mib:+.1f} MiB, of {MOST_MIB}", mib <= MOST_MIB)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
