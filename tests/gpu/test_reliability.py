"""Jobs that profile themselves, fork, or are killed, on the real CUPTI."""

import json
import sys

import pytest
from support import gpu
from support.paths import GPU_PROGRAMS, GPUTOP
from support.sandbox import Sandbox


@pytest.mark.parametrize("profiler", ["torch", "jax", "proton"])
def test_own_profiler_sees_what_it_would_alone(sandbox: Sandbox, profiler: str) -> None:
    job = [sys.executable, GPU_PROGRAMS / "own_profiler.py", profiler]
    alone = sandbox.output_of(job)
    assert all(sum(json.loads(line).values()) >= 20 for line in alone.splitlines())
    run = sandbox.record(*job)
    print(f"\n{sandbox.output_of([GPUTOP, 'report', run.path])}")
    assert (run.status, run.stdout) == (0, alone), run.stderr
    assert "another profiler had CUPTI" in run.stderr
    report = sandbox.report(run.path)
    most = max(kernel["count"] for kernel in report["kernels"])
    has_returned = "Not traced since" not in run.stderr
    assert has_returned or profiler != "torch"
    assert (most, report["totals"]["untimed"]) == (60 if has_returned else 20, 0)


def test_profiler_with_another_copy_of_cupti(sandbox: Sandbox) -> None:
    job = [sys.executable, GPU_PROGRAMS / "second_cupti.py"]
    run = sandbox.record(*job)
    assert (run.status, run.stdout) == (0, "subscribed: 0; launches: 20\n"), run.stderr
    assert "another profiler had CUPTI" in run.stderr


@pytest.mark.parametrize(("ending", "status"), [("exit", 0), ("_exit", 3), ("kill", 137)])
def test_unruly_job(sandbox: Sandbox, nvcc: None, ending: str, status: int) -> None:
    run = sandbox.record(gpu.compile_program("unruly", sandbox.work / "unruly"), ending)
    assert run.status == status, run.stderr
    report = sandbox.report(run.path)
    counts = {kernel["short_name"]: kernel["count"] for kernel in report["kernels"]}
    assert counts == {"brief": 4100} | ({"lasting": 3} if ending == "exit" else {})
    assert report["totals"]["untimed"] == (0 if ending == "exit" else 3)
