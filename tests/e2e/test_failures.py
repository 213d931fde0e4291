"""When the hub, the disk, CUPTI or the driver fails, the job goes on and the loss is reported."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import processes
from support.checks import assert_exact
from support.paths import CUDA_JOB, DOUBLES, GPUTOP
from support.phased import PhasedJob
from support.running import RunningJob
from support.sandbox import Recorded, Sandbox
from support.usage import memory_mib
from support.waiting import wait_until


def assert_one_line(
    run: Recorded | subprocess.CompletedProcess[str], cause: str, remedy: str
) -> None:
    (line,) = [line for line in run.stderr.splitlines() if cause in line]
    assert remedy in line


def after_mounting(sandbox: Sandbox, mounts: str) -> list[str]:
    """A prefix for a command that alone is to see those mounts."""
    script = f'{mounts} && exec "$@"'
    prefix = ["env", "unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if sandbox.run([*prefix, "true"]).returncode != 0:
        pytest.skip("cannot mount in a user namespace")
    return prefix


def stop(pid: int) -> None:
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: processes.is_stopped(pid), "the hub to stop")


@pytest.mark.usefixtures("either_loop")
def test_killed_hub(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, "-o", "run.gputop")
    job.launch(100)
    wait_until(
        lambda: '"kernels": 100,' in sandbox.gputop("report", "--json", "run.gputop").stdout,
        "the kernels to reach the disk",
    )
    os.kill(job.hub, signal.SIGKILL)
    job.launch(50_000)
    run = job.finish()
    assert (run.status, run.expected()["totals"]["kernels"]) == (0, 50_100)
    assert_one_line(run, "The recording ends early", "not affected")
    assert "100 kernels" in run.stderr
    assert len(sandbox.convert(sandbox.work / "run.gputop").spans("kernel")) == 100
    assert "exited 0" in sandbox.output_of([GPUTOP, "list"])
    sandbox.wait_until_idle()


@pytest.mark.usefixtures("either_loop")
def test_briefly_stopped_hub_loses_nothing(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox)
    job.launch(1)
    stop(job.hub)
    job.launch(20_000)
    os.kill(job.hub, signal.SIGCONT)
    job.wait_for_kernels(20_001)
    assert_exact(sandbox, job.finish())


def test_overflow_behind_a_stopped_hub_is_counted(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox)
    job.launch(1)
    stop(job.hub)
    job.launch(600_000)
    peak_mib = memory_mib(job.pid)
    os.kill(job.hub, signal.SIGCONT)
    wait_until(lambda: job.totals()["dropped"], "the loss to be reported", 60)
    wait_until(lambda: memory_mib(job.pid) < peak_mib - 14, "the backlog's memory")
    job.launch(20_000)
    run = job.finish()
    assert run.status == 0
    assert "events dropped" in run.stderr
    totals = job.totals()
    other_calls = 4  # a module load and three syncs
    accounted = totals["kernels"] + totals["host_tasks"] + totals["dropped"]
    assert accounted == 2 * job.launched + other_calls


def test_hub_that_stays_stopped_holds_up_neither_job_nor_status(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, command=["sh", "-c", '"$0" on-demand; exit 3', CUDA_JOB])
    job.launch(100)
    job.wait_for_kernels(100)
    stop(job.hub)
    job.launch(100)
    run = job.finish()
    assert run.status == 3
    assert "hub does not answer" in run.stderr
    os.kill(job.hub, signal.SIGCONT)
    sandbox.wait_until_idle()
    assert job.totals()["kernels"] == 200


def test_record_waits_for_a_hub_that_is_behind_when_the_job_ends(sandbox: Sandbox) -> None:
    ranges = [CUDA_JOB.parent / "programs" / "nvtx_job", "busy_meanwhile", "60000"]
    job = RunningJob(sandbox, command=["sh", "-c", 'read cue; exec "$@" <&-', "sh", *ranges])
    stop(job.hub)
    job.send_line()
    assert job.read_line() == "passed"
    wait_until(lambda: not processes.is_running(job.pid), "the job to end")
    deadline = time.monotonic() + 3
    with contextlib.suppress(ProcessLookupError):
        while time.monotonic() < deadline:
            os.kill(job.hub, signal.SIGCONT)
            time.sleep(0.002)
            os.kill(job.hub, signal.SIGSTOP)
            time.sleep(0.2)
        os.kill(job.hub, signal.SIGCONT)
    assert "not closed yet" not in job.finish().stderr


def test_killed_gputop_leaves_job_and_recording_whole(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox)
    job.launch(10)
    job.gputop.kill()
    job.launch(10)
    run = job.finish()
    sandbox.wait_until_idle()
    assert_exact(sandbox, run, -signal.SIGKILL)


def test_file_size_limit(sandbox: Sandbox) -> None:
    command = [GPUTOP, "record", "-o", "run.gputop", "--", CUDA_JOB, "uneven", "40000"]
    done = sandbox.run(["sh", "-c", 'ulimit -f 64; exec "$@"', "sh", *command])
    run = Recorded(sandbox.work / "run.gputop", done.returncode, done.stdout, done.stderr)
    assert_one_line(run, "Recording stopped", "File too large")
    assert_exact(sandbox, run)
    assert len(sandbox.convert(run.path).spans("kernel")) < 40_000


def test_recording_stops_before_the_disk_is_full(sandbox: Sandbox) -> None:
    launcher = after_mounting(sandbox, "mkdir -p disk && mount -t tmpfs -o size=128k none disk")
    script = '"$@" && cp disk/run.gputop . && echo room >disk/checkpoint'
    command = [GPUTOP, "record", "-o", "disk/run.gputop", "--", CUDA_JOB, "uneven", "80000"]
    done = sandbox.run([*launcher, "sh", "-c", script, "sh", *command])
    run = Recorded(sandbox.work / "run.gputop", done.returncode, done.stdout, done.stderr)
    assert_one_line(run, "Recording stopped", "nearly full")
    assert_exact(sandbox, run)


def test_unwritable_state_folder_costs_only_the_summary(sandbox: Sandbox) -> None:
    (sandbox.state / "gputop").touch()
    run = sandbox.record(CUDA_JOB, "exit", "0")
    assert_exact(sandbox, run)
    assert_one_line(run, "No summary was kept", str(sandbox.state))


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        ("FAKE_FAIL", "cuptiSubscribe:39", "another profiler"),
        ("FAKE_FAIL", "cuptiSubscribe:15", "GPUTOP_CUPTI"),
        ("FAKE_FAIL", "cuptiActivityRegisterCallbacks:15", "GPUTOP_CUPTI"),
        ("FAKE_FAIL", "cuptiActivityEnable:35", "GPUTOP_CUPTI"),
        ("GPUTOP_CUPTI", "/no/such/libcupti.so", "Set GPUTOP_CUPTI"),
        ("GPUTOP_CUPTI", "libm.so.6", "CUDA 12.1 or later"),
        ("CUDA_INJECTION64_PATH", "/no/such/profiler.so", "Unset it"),
    ],
)
def test_job_runs_untraced(sandbox: Sandbox, variable: str, value: str, remedy: str) -> None:
    sandbox.env[variable] = value
    run = sandbox.record("sh", "-c", '"$0" exit 0; "$0" exit 4', CUDA_JOB)
    assert (run.status, run.expected()["totals"]["kernels"]) == (4, 100)
    assert_one_line(run, "Not traced", remedy)
    assert sandbox.report(run.path)["totals"]["kernels"] == 0


def shadow_libraries(sandbox: Sandbox, *names: str) -> None:
    """An empty file ends the loader's search before it finds one that this machine has."""
    for name in names:
        (sandbox.work / name).touch()
    sandbox.env["LD_LIBRARY_PATH"] = f"{sandbox.work}:{DOUBLES}"


def test_missing_cupti(sandbox: Sandbox) -> None:
    shadow_libraries(sandbox, "libcupti.so.12", "libcupti.so.13")
    sandbox.env |= {"CUDA_HOME": "", "CUDA_PATH": "", "CONDA_PREFIX": ""}
    toolkits = [path for path in ("/usr/local/cuda", "/opt/cuda") if Path(path).exists()]
    hide = " && ".join(f"mount -t tmpfs none {path}" for path in toolkits)
    launcher = after_mounting(sandbox, hide) if toolkits else []
    done = sandbox.run([*launcher, GPUTOP, "record", "--", CUDA_JOB, "exit", "4"])
    assert done.returncode == 4
    assert_one_line(done, "CUPTI was not found", "pip install")


def test_missing_driver(sandbox: Sandbox) -> None:
    shadow_libraries(sandbox, "libcuda.so.1", "libnvidia-ml.so.1")
    run = sandbox.record("sh", "-c", "exit 4")
    assert run.status == 4
    assert_one_line(run, "No NVIDIA driver", "Install")

    run = sandbox.record("env", f"LD_LIBRARY_PATH={DOUBLES}", CUDA_JOB, "exit", "0")
    assert_exact(sandbox, run)
    assert "No NVIDIA driver" not in run.stderr


def test_failing_nvml_costs_no_events(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_FAIL"] = "nvmlInit_v2:9"
    report = assert_exact(sandbox, sandbox.record(CUDA_JOB, "known", "1"))
    assert [device["name"] for device in report["devices"]] == ["Fake H100"]


def test_fatal_cupti_error_keeps_the_work_before_it(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_FATAL_AFTER"] = "150"
    job = RunningJob(sandbox)
    job.launch(100)
    job.wait_for_kernels(100)
    job.launch(100)
    run = job.finish()
    assert run.status == 0
    assert run.stderr.count("CUPTI shut itself down") == 1
    assert 100 <= job.totals()["kernels"] <= 150


def test_the_gap_begins_at_a_fatal_cupti_error_though_the_job_ends_at_once(
    sandbox: Sandbox,
) -> None:
    sandbox.env["FAKE_FATAL_AFTER"] = "10"
    job = PhasedJob(sandbox)
    job.send_line("plain*20 +later - exit=0")
    assert job.finish().status == 0
    trace = job.trace()
    (gap,) = [span for span in trace.spans("gap") if span.name == "not traced: CUPTI failed"]
    (later,) = trace.spans("user_annotation")
    assert gap.start_ns <= later.start_ns <= gap.end_ns
