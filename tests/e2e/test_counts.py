"""What the job did is exactly what is recorded."""

import json
import re
import signal
from collections import Counter

import pytest
from support.checks import assert_exact
from support.paths import CUDA_JOB, GPUTOP
from support.running import RunningJob
from support.sandbox import Recorded, Sandbox
from support.waiting import wait_until


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize(
    "scenario",
    [
        "known 0",
        "known 200",
        "steady 0.1",
        "long 200 600",
        "storm 10000 4",
        "fork-after",
        "fork-before",
        "names",
        "two-devices",
    ],
)
def test_scenario_is_counted_exactly(sandbox: Sandbox, scenario: str) -> None:
    run = sandbox.record(CUDA_JOB, *scenario.split())
    totals = assert_exact(sandbox, run)["totals"]
    assert "Gap" not in run.stderr
    trace = sandbox.convert(run.path)
    kernels = trace.spans("kernel")
    assert len(kernels) == totals["kernels"]
    assert sum(span.end_ns - span.start_ns for span in kernels) == totals["kernel_ns"]
    assert len(trace.spans("cuda_driver")) == totals["host_tasks"]
    assert all("caller" in span.args for span in trace.spans("cuda_driver"))


def test_poll_loop_can_be_forced(sandbox: Sandbox) -> None:
    sandbox.env["GPUTOP_IO_URING"] = "0"
    assert "hub loop: poll" in sandbox.output_of([GPUTOP, "report", sandbox.record("true").path])


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize("first_correlation", [1, 2**32 - 40])
def test_work_is_tied_to_the_function_that_launched_it(
    sandbox: Sandbox, first_correlation: int
) -> None:
    sandbox.env["FAKE_FIRST_CORRELATION"] = str(first_correlation)
    run = sandbox.record(CUDA_JOB, "known", "3")
    short = {row["name"]: row["short_name"] for row in assert_exact(sandbox, run)["kernels"]}
    trace = sandbox.convert(run.path)
    calls = {span.args["correlation"]: span for span in trace.spans("cuda_driver")}
    found: Counter[tuple[str, str, str]] = Counter()
    for work in trace.spans("kernel", "gpu_memcpy", "gpu_memset"):
        call = calls[work.args["correlation"]]
        assert call.start_ns <= work.start_ns
        function = call.args["caller"].partition(" (")[0]
        found[short.get(work.name, work.name), call.name, function] += 1
    assert found == {
        ("gemm<128, float>", "cuLaunchKernel", "kernel_try_launch"): 20,
        ("relu", "cuLaunchKernel", "kernel_try_launch"): 10,
        ("evaluate", "cuLaunchKernel", "kernel_try_launch"): 1,
        ("gradient", "cuLaunchKernelEx", "backward_pass"): 10,
        ("adam_step", "cuLaunchKernel", "optimizer_step"): 10,
        ("replayed", "cuGraphLaunch", "replay_graph"): 6,
        ("Memset (Device)", "cuGraphLaunch", "replay_graph"): 3,
        ("Memset (Device)", "cuMemsetD8Async", "backward_pass"): 10,
        ("Memcpy DtoD (Device -> Device)", "cuGraphLaunch", "replay_graph"): 3,
        ("Memcpy HtoD (Pinned -> Device)", "cuMemcpyHtoDAsync", "load_batch"): 10,
        ("Memcpy HtoD (Pageable -> Device)", "cuMemcpyHtoD", "run_known_work"): 1,
        ("Memcpy DtoH (Device -> Pageable)", "cuMemcpyDtoH", "read_loss"): 10,
        ("Memcpy DtoH (Device -> Pinned)", "cuMemcpyDtoHAsync", "run_known_work"): 1,
    }


def test_launch_shapes_and_flags(sandbox: Sandbox, known: Recorded) -> None:
    trace = sandbox.convert(known.path)
    gemm = trace.spans("kernel")[0].args
    assert (gemm["grid"], gemm["block"]) == ([4, 2, 1], [128, 1, 1])
    assert (gemm["registers per thread"], gemm["shared memory"]) == (32, 3072)
    assert {k.name for k in trace.spans("kernel") if k.args["graph id"]} == {"replayed()"}
    calls = [span.args for span in trace.spans("cuda_driver")]
    (failed,) = (call["caller"] for call in calls if "failed" in call)
    assert re.fullmatch(r"fail_to_launch \(known_work\.c:\d+\)", failed)
    assert sum("captured" in call for call in calls) == 4


@pytest.mark.usefixtures("either_loop")
def test_every_process_of_a_script_is_traced(sandbox: Sandbox) -> None:
    script = 'for rank in 0 1 2 3; do RANK=$rank "$0" known $rank & done; wait; "$0" exit 9'
    run = sandbox.record("sh", "-c", script, CUDA_JOB)
    assert run.status == 9
    wanted: Counter[str] = Counter(dropped=0, untimed=0, unlinked=0)
    for line in run.stdout.splitlines():
        wanted.update(json.loads(line)["totals"])
    report = sandbox.report(run.path)
    assert {key: report["totals"][key] for key in wanted} == dict(wanted)
    assert len(report["devices"]) == 1
    assert len({span.pid for span in sandbox.convert(run.path).spans("cuda_driver")}) == 5


def test_devices_are_numbered_as_nvml_does(sandbox: Sandbox) -> None:
    """The doubles' NVML counts in the opposite order to their driver."""
    trace = sandbox.convert(sandbox.record(CUDA_JOB, "two-devices").path)
    placed = {(span.name, span.args["device"]) for span in trace.spans("kernel")}
    assert placed == {("tick()", 1), ("on_second_device", 0)}


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize(("scenario", "status"), [("_exit 6", 6), ("abort", 128 + signal.SIGABRT)])
def test_sudden_end_keeps_what_was_sent(sandbox: Sandbox, scenario: str, status: int) -> None:
    sandbox.allow_aborts()
    job = RunningJob(sandbox, command=[CUDA_JOB, *scenario.split()])
    job.wait_for_kernels(100)
    run = job.finish()
    assert_exact(sandbox, run, status)
    assert "ended before sending its last events" in run.stderr


@pytest.mark.usefixtures("either_loop")
def test_job_that_closes_every_descriptor_is_still_traced(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, command=[CUDA_JOB, "close-fds"])
    job.wait_for_kernels(100)
    job.send_line()
    wait_until(lambda: job.totals()["kernels"] > 100 or job.totals()["dropped"], "a reconnection")
    run = job.finish()
    assert run.status == 0, run.stderr
    totals = job.totals()
    # What was on its way out when the socket went is lost, and has to be counted.
    assert totals["kernels"] <= 200 <= totals["kernels"] + totals["dropped"]
    assert len({span.pid for span in sandbox.convert(run.path).spans("cuda_driver")}) == 1


def test_kernels_queued_at_exit_are_untimed(sandbox: Sandbox) -> None:
    run = sandbox.record(CUDA_JOB, "unfinished", "5")
    totals = sandbox.report(run.path)["totals"]
    assert (run.status, totals["kernels"], totals["untimed"]) == (0, 100, 5)


@pytest.mark.parametrize("kind", ["zero", "reversed", "wild"])
def test_bad_times_are_counted_and_left_out(sandbox: Sandbox, kind: str) -> None:
    sandbox.env["FAKE_BAD_TIMES"] = f"{kind}:10"
    run = sandbox.record(CUDA_JOB, "exit", "0")
    totals = sandbox.report(run.path)["totals"]
    assert (totals["kernels"], totals["kernel_ns"], totals["untimed"]) == (90, 9_000_000, 10)
    assert "without valid times (10)" in run.stderr
