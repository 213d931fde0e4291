"""The bytes that a recording of ResNet-50 training takes for each kernel.

The same steps are recorded three times: with launches and stacks alone, then with ranges too, and
then with CPU samples as well. Exits 1 if the first misses its target.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support import gpu
from support.paths import GPUTOP, REPO
from support.sandbox import Sandbox
from support.usage import verdict

JOB = [sys.executable, str(REPO / "examples" / "train.py"), "--steps", "100"]
MOST_BYTES = 12


def bytes_a_kernel(*options: str) -> float:
    with Sandbox(doubles=False) as sandbox:
        sandbox.output_of([GPUTOP, "record", *options, "-o", "job.gputop", "--", *JOB])
        kernels: int = sandbox.report("job.gputop")["totals"]["kernels"]
        return (sandbox.work / "job.gputop").stat().st_size / kernels


def main() -> int:
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    plain = bytes_a_kernel("--no-cpu", "--no-nvtx")
    with_ranges, whole = bytes_a_kernel("--no-cpu"), bytes_a_kernel()
    print(f"ranges add {with_ranges - plain:.1f} bytes, and CPU samples {whole - with_ranges:.1f}")
    text = f"launches and stacks: {plain:.1f} bytes a kernel, of {MOST_BYTES}"
    return 0 if verdict(text, plain <= MOST_BYTES) else 1


if __name__ == "__main__":
    sys.exit(main())
