"""What happens in a week: names pile up, clocks step, and temporary folders are cleaned."""

import os
import shutil
import signal

import pytest
from support import wire
from support.paths import GPUTOP
from support.phased import PhasedJob
from support.sandbox import Sandbox
from support.waiting import wait_until


def test_too_many_shapes_and_names_are_still_counted(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--no-cpu")
    # In batches that the collector can hold, however slowly the hub takes them.
    batches = [("shapes", 30_000, "")] * 10 + [("names", 20_000, "known*5")] * 2
    launched = 0
    with job.reader() as hub:
        for word, count, more in batches:
            job.do(f"{word}={count} {more} sync")
            launched += count + 5 * bool(more)
            wait_until(lambda n=launched: hub.count_kernels() == n, "the hub to catch up")
    job.do("threads=3")
    counts = job.finish_whole()
    assert (counts["shaped"], counts["known"], counts["name_0"]) == (300_000, 10, 1)
    assert counts["(other)"] > 30
    assert sum(counts.values()) == 340_040
    assert "too many distinct" in sandbox.output_of([GPUTOP, "report", job.id])


def test_too_many_streams_share_a_lane(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    job.do("streams=2500")
    assert job.finish_whole() == {"streamed": 2500}
    assert job.report()["devices"][0]["streams"] <= 2049
    assert any("later streams" in name for name in job.trace().track_names().values())


@pytest.mark.parametrize("step_ms", [3_600_000, 3000, -3000, -3_600_000])
def test_stepping_the_wall_clock_moves_nothing(sandbox: Sandbox, step_ms: int) -> None:
    """The first kernel is reported only after the step, and the second runs across it."""
    job = PhasedJob(sandbox)
    job.do(f"before*1 across*1*300000000 ~100 clock={step_ms} sync after*1 sync")
    assert job.finish_whole() == {"before": 1, "across": 1, "after": 1}
    trace = job.trace()
    calls = [span for span in trace.spans("cuda_driver") if span.name == "cuLaunchKernel"]
    for call, kernel in zip(calls, trace.spans("kernel"), strict=True):
        assert call.start_ns - 1e6 < kernel.start_ns < call.end_ns + 1e6
    across = trace.spans("kernel")[1]
    assert across.end_ns - across.start_ns == pytest.approx(3e8, abs=1e6)


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize("removed", ["socket", "folder"])
def test_removed_socket_is_made_again(sandbox: Sandbox, removed: str) -> None:
    job = PhasedJob(sandbox, "-o", "run.gputop")
    (folder,) = sandbox.job_folders()
    if removed == "socket":
        (folder / "socket").unlink()
    else:
        shutil.rmtree(folder.parent)
    job.do("meanwhile*5")
    wait_until(lambda: wire.is_listening(folder / "socket"), "the socket")
    job.do("spawn=7")
    assert "socket was removed" in job.finish().stderr
    assert sandbox.report("run.gputop")["totals"]["kernels"] == 12


@pytest.mark.parametrize("ending", ["killed", "signal=11", "_exit=1"])
def test_sudden_end_keeps_the_calls_and_counts_the_unfinished(
    sandbox: Sandbox, ending: str
) -> None:
    job = PhasedJob(sandbox)
    job.do("finished*30 sync")
    job.wait_for_kernels(30)
    job.do("endless*4*600000000000")
    wait_until(lambda: job.totals()["host_tasks"] == 36, "the launches")
    if ending == "killed":
        os.kill(job.pid, signal.SIGKILL)
    else:
        job.send_line(ending)
    job.finish()
    assert (job.totals()["kernels"], job.totals()["untimed"]) == (30, 4)


def test_exec_begins_another_process(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    job.do("before*5 sync")
    wait_until(lambda: job.counts().get("before") == 5, "the first program's kernels")
    job.do("exec")
    job.do("after*6 spawn=7 fork=3")
    assert job.finish_whole() == {"before": 5, "after": 6, "spawned": 7, "threaded": 2000}
    assert len({span.pid for span in job.trace().spans("cuda_driver")}) == 3


def test_flame_graph_names_what_it_lacks(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_BAD_TIMES"] = "zero:2"
    job = PhasedJob(sandbox)
    job.do("some*10 sync")
    job.finish()
    assert "valid times (5)" in sandbox.gputop("convert", job.id, "-o", "f.folded").stderr
    sandbox.output_of([GPUTOP, "convert", job.id, "-o", "f.svg"])
    assert "valid times (5)" in (sandbox.work / "f.svg").read_text()


@pytest.mark.parametrize(
    ("version", "graph", "is_told"),
    [("130001", "capture=0", True), ("130001", "", False), ("130500", "capture=0", False)],
)
def test_cuptis_leak_is_told_of_once_it_matters(
    sandbox: Sandbox, version: str, graph: str, is_told: bool
) -> None:
    sandbox.env["FAKE_CUPTI_VERSION"] = version
    job = PhasedJob(sandbox, "--no-cpu")
    job.do(f"{graph} plain*1000 sync")
    job.wait_for_kernels(1000)
    assert "leaked" not in sandbox.output_of([GPUTOP, "report", job.id])
    job.do(f"plain*{1 << 20} sync")
    assert ("leaked 32 MiB" in job.finish().stderr) is is_told


def test_a_budget_tells_of_cuptis_leak_at_its_first_rest(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--no-cpu", "--budget", "0.5")
    job.do("capture=0 plain*12000 sync")

    def is_told() -> bool:
        job.do("plain*1")
        return "between bursts too" in sandbox.output_of([GPUTOP, "report", job.id])

    wait_until(is_told, "the notice")
    assert job.finish().status == 0
