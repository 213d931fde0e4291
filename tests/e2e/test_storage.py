"""Where recordings go, how large they get and how long they stay."""

import gzip
import json

import pytest
from support.checks import assert_exact, assert_refused
from support.paths import CUDA_JOB, GPUTOP
from support.running import RunningJob
from support.sandbox import Sandbox
from support.waiting import wait_until

MIB = 1 << 20
STEP = 50_000  # few enough kernels for the collector to hold, however slow the hub
MOST_KERNELS = 60 * STEP
KEPT_RECORDINGS = 20


def step(job: RunningJob) -> None:
    assert job.launched < MOST_KERNELS, "the recording never reached its bound"
    job.launch(STEP)
    job.wait_for_kernels(job.launched)


def kernels_kept(sandbox: Sandbox, recording: str) -> int:
    done = sandbox.gputop("convert", recording, "-o", "kept.gputop")
    assert done.returncode == 0, done.stderr
    return int(done.stderr.split()[-4].replace(",", ""))


def test_named_recording_stops_at_its_bound(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, "-o", "run.gputop", "--max-size", "1M")
    while "Recording stopped" not in sandbox.output_of([GPUTOP, "report", job.id]):
        step(job)
    run = job.finish()
    assert run.stderr.count("--max-size)") == 1
    sandbox.wait_until_idle()
    assert (sandbox.work / "run.gputop").stat().st_size <= MIB
    assert_exact(sandbox, run)
    assert 0 < kernels_kept(sandbox, "run.gputop") < job.launched


def test_default_recording_drops_its_oldest_segments(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, "--max-size", "1M")
    (folder,) = sandbox.job_folders()
    step(job)
    while (folder / "000001.gputop").exists():
        step(job)
    step(job)
    run = job.finish()
    sandbox.wait_until_idle()
    segments = sorted(folder.glob("*.gputop"))
    numbers = [int(path.stem) for path in segments]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert sum(path.stat().st_size for path in segments) <= MIB
    assert_exact(sandbox, run)
    assert 0 < kernels_kept(sandbox, job.id) < job.launched
    assert (
        "no longer in the recording" in sandbox.gputop("convert", job.id, "-o", "x.gputop").stderr
    )


def test_summary_outlives_the_pruned_recording(sandbox: Sandbox) -> None:
    sandbox.gputop("record", "--", CUDA_JOB, "known", "3")
    first = sandbox.job_id()
    report = sandbox.report(first)
    for _ in range(KEPT_RECORDINGS + 2):
        sandbox.output_of([GPUTOP, "record", "--", "true"])
    sandbox.wait_until_idle()
    assert first not in [folder.name for folder in sandbox.job_folders()]
    assert sandbox.report(first) == report
    assert first not in sandbox.output_of([GPUTOP, "list"])
    assert first in sandbox.output_of([GPUTOP, "list", "--all"])
    assert_refused(sandbox.gputop("convert", first, "-o", "x.json"), 1, "only its summary")


def test_dir_moves_the_recording(sandbox: Sandbox) -> None:
    sandbox.gputop("record", "--dir", "deep/place", "--", CUDA_JOB, "exit", "0")
    job = sandbox.job_id()
    assert list((sandbox.work / "deep" / "place" / job).glob("*.gputop"))
    assert not list(sandbox.tmp.rglob("*.gputop"))
    assert kernels_kept(sandbox, job) == 100


@pytest.mark.parametrize("name", ["run.json", "run.json.gz"])
def test_record_can_export_directly(sandbox: Sandbox, name: str) -> None:
    assert name in sandbox.gputop("record", "-o", name, "--", CUDA_JOB, "exit", "0").stderr
    with (gzip.open if name.endswith(".gz") else open)(sandbox.work / name, "rb") as file:
        events = json.load(file)["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == 100


def test_earlier_output_is_kept_aside(sandbox: Sandbox) -> None:
    (sandbox.work / "run.gputop").write_text("precious")
    sandbox.output_of([GPUTOP, "record", "-o", "run.gputop", "--", "true"])
    assert (sandbox.work / "run.gputop.old").read_text() == "precious"


@pytest.mark.parametrize(
    "command",
    [
        "snapshot --last 1s -o run.gputop",
        "snapshot --next 99m -o ./run.gputop",
        "convert JOB -o run.gputop",
        "record -o run.gputop -- touch ran",
        "record --metrics run.gputop -- touch ran",
    ],
)
def test_recording_under_way_is_not_replaced(sandbox: Sandbox, command: str) -> None:
    job = RunningJob(sandbox, "-o", "run.gputop")
    job.launch(100)
    job.wait_for_recording()
    assert_refused(sandbox.gputop(*command.replace("JOB", job.id).split()), 1, "still recording")
    job.launch(100)
    job.finish()
    assert [path.name for path in sandbox.work.iterdir()] == ["run.gputop"]
    assert sandbox.report("run.gputop")["totals"]["kernels"] == 200
    sandbox.output_of([GPUTOP, "record", "-o", "run.gputop", "--", "true"])


def test_open_viewer_does_not_keep_the_name_of_an_ended_job(sandbox: Sandbox) -> None:
    terminal = sandbox.terminal([GPUTOP, "-o", "run.gputop", "--", CUDA_JOB, "exit", "3"])
    terminal.wait_for("exited 3")
    again = ["record", "-o", "run.gputop", "--", "true"]
    wait_until(lambda: sandbox.gputop(*again).returncode == 0, "the name to be free")
    assert sandbox.report("run.gputop.old")["totals"]["kernels"] == 100


def test_unwritable_output_stops_the_launch(sandbox: Sandbox) -> None:
    done = sandbox.gputop("record", "-o", "absent/run.gputop", "--", "touch", "ran")
    assert_refused(done, 1, "cannot write")
    assert not (sandbox.work / "ran").exists()
    assert not sandbox.job_folders()
