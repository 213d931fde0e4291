"""100 million kernels, with a new range name every step: memory stays flat and totals exact.

It uses the GPU if there is one, and otherwise the driver double. A viewer is open throughout.
Usage: soak.py [STEPS], of 1,000 kernels each. Exits 1 if a target is missed.
"""

import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import gpu
from support.paths import BUILD, GPUTOP
from support.running import RunningJob
from support.sandbox import Sandbox
from support.usage import memory_mib, verdict
from support.waiting import read_line

KERNELS_A_STEP = 1000
# Halfway, every history has filled. From then on, memory may not grow by more than both of these.
MOST_RATIO, MOST_MIB = 1.05, 2
HALFWAY, END = 4, 9
# Before those two readings, for the memory of a passing backlog to be freed.
REST_S = 5


def gpu_mib(pid: int) -> float:
    """Of all processes, where a container hides which is the job."""
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    used = dict(line.split(", ") for line in subprocess.check_output(query, text=True).splitlines())
    return float(used[str(pid)]) if str(pid) in used else sum(map(float, used.values()))


def build_for_gpu(folder: Path) -> Path:
    source, program = Path(__file__).with_name("soak_job.c"), folder / "soak_job"
    subprocess.run(["nvcc", "-O2", source, "-lcuda", "-ldl", "-o", program], check=True)
    return program


def main() -> int:
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    has_gpu = gpu.why_no_gpu() is None
    print("on the GPU" if has_gpu else "on the driver double")
    readings: dict[str, list[float]] = {}
    with Sandbox(doubles=not has_gpu) as sandbox:
        program = build_for_gpu(sandbox.work) if has_gpu else BUILD / "bench" / "soak_job"
        job = RunningJob(sandbox, command=[program, str(steps)])
        viewer = sandbox.terminal([GPUTOP, "attach"], (200, 50))
        assert job.gputop.stdout
        for tenth in range(10):
            print(read_line(job.gputop.stdout, 600).strip(), end="; ", flush=True)
            time.sleep(REST_S if tenth in (HALFWAY, END) else 0)
            for name, pid in (("job", job.pid), ("hub", job.hub), ("viewer", viewer.pid())):
                readings.setdefault(name, []).append(memory_mib(pid))
            if has_gpu:
                readings.setdefault("GPU", []).append(gpu_mib(job.pid))
            job.send_line()
        print()
        status, totals = job.finish().status, job.totals()
        report = sandbox.output_of([GPUTOP, "report", job.id]).splitlines()
        print(*(line for line in report if line.startswith("CUPTI")))

    lost = totals["dropped"] + totals["untimed"] + totals["unlinked"]
    is_exact = (status, totals["kernels"], lost) == (0, steps * KERNELS_A_STEP, 0)
    met = verdict(f"{totals['kernels']:,} kernels counted, {lost:,} lost or unlinked", is_exact)
    for name, mib in readings.items():
        settled = mib[HALFWAY]
        text = f"{name}, MiB after each tenth: {' '.join(f'{value:.0f}' for value in mib)}"
        met &= verdict(text, mib[END] <= max(settled * MOST_RATIO, settled + MOST_MIB))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
