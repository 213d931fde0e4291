"""Starting and stopping the real CUPTI while a job runs."""

import sys

import pytest
from support import gpu
from support.chrome import ChromeTrace
from support.paths import GPU_PROGRAMS, GPUTOP
from support.sandbox import Sandbox
from support.waiting import read_line

GPT2 = [sys.executable, GPU_PROGRAMS / "gpt2_steps.py"]


def assert_nothing_lost(sandbox: Sandbox, recording: str) -> None:
    totals = sandbox.report(recording)["totals"]
    assert (totals["dropped"], totals["untimed"]) == (0, 0)
    assert totals["unlinked"] <= totals["kernels"] / 1000


@pytest.mark.parametrize("name", ["cudaProfilerApi", "hot"])
def test_capture_range(sandbox: Sandbox, nvcc: None, name: str) -> None:
    program = gpu.compile_program("captured", sandbox.work / "captured")
    sandbox.output_of([GPUTOP, "record", "--capture-range", name, "-o", "r.gputop", "--", program])
    (kernel,) = sandbox.report("r.gputop")["kernels"]
    assert (kernel["short_name"], kernel["count"]) == ("inside", 300)
    assert kernel["max_ns"] == pytest.approx(2e9, rel=0.001)
    assert_nothing_lost(sandbox, "r.gputop")


def test_snapshots_of_a_dormant_job(sandbox: Sandbox) -> None:
    job = sandbox.start([GPUTOP, "record", "--dormant", "--", *GPT2, "train", "100000"])
    assert read_line(job.stdout, 120).startswith("step 10")
    for _ in range(3):
        sandbox.output_of([GPUTOP, "snapshot", "--next", "1s", "-o", "s.json"])
        kernels = ChromeTrace(sandbox.work / "s.json").spans("kernel")
        assert sum("gpt2_steps.py" in span.args.get("caller", "") for span in kernels) > 1000
        for _ in range(3):
            read_line(job.stdout)
    assert_nothing_lost(sandbox, sandbox.job_id())


def test_stopping_while_the_job_waits_in_a_call(sandbox: Sandbox, nvcc: None) -> None:
    program = gpu.compile_program("full_queue", sandbox.work / "full_queue")
    sandbox.output_of([GPUTOP, "record", "--capture-range", "hot", "-o", "r.gputop", "--", program])
    (kernel,) = sandbox.report("r.gputop")["kernels"]
    assert (kernel["short_name"], kernel["count"]) == ("inside", 500)
    assert_nothing_lost(sandbox, "r.gputop")


def test_budget_on_training(sandbox: Sandbox) -> None:
    record = [GPUTOP, "record", "--budget", "5", "-o", "r.gputop", "--"]
    sandbox.output_of([*record, *GPT2, "train", "200"])
    report = sandbox.report("r.gputop")
    counted, estimated = report["totals"]["kernels"], report["untraced"]["estimated_kernels"]
    print(f"\n{counted:,} kernels traced, and {estimated:,} more estimated")
    (steps,) = (row["count"] for row in report["kernels"] if "nll_loss_forward" in row["name"])
    assert steps < 180
    assert counted + estimated == pytest.approx(200 * counted / steps, rel=0.1)
    assert_nothing_lost(sandbox, "r.gputop")
