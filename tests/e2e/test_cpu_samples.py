"""CPU samples: their shares, stacks and processes, and what is left when the system refuses."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import processes
from support.checks import assert_refused
from support.cpu import C_JOB, PYTHON_JOB, REFUSING, Profile, profile, time_in, time_through
from support.folded import line_of
from support.paths import BUILD, CUDA_JOB, GPUTOP, REPO
from support.running import RunningJob
from support.sandbox import Command, Sandbox
from support.waiting import wait_until

C_SOURCE = REPO / "tests" / "jobs" / "programs" / "cpu_work.c"
NO_PERF = "perf events are refused"
# The kernel's allowance for perf rings is per user, so test runs side by side must not share one.
NORMAL_USER = str(60000 + os.getpid() % 5000)


def at(function: str, marker: str) -> str:
    return f"{function} ({PYTHON_JOB.name}:{line_of(PYTHON_JOB, marker)})"


def need_native_stacks(found: Profile) -> None:
    if NO_PERF in found.stderr:
        pytest.skip("this machine refuses perf events")


def assert_shares(found: Profile) -> None:
    stacks = found.stacks()
    larger, smaller = time_in(stacks, "three_quarters"), time_in(stacks, "one_quarter")
    assert 100 * larger / (larger + smaller) == pytest.approx(75, abs=5), stacks
    assert_total(found)


def assert_total(found: Profile, share: float = 0.05) -> None:
    """The job's own figure lacks its exit; ours, the moments after the last sample."""
    said = found.said["cpu_us"]
    assert sum(found.stacks().values()) == pytest.approx(said, abs=said * share + 60_000)


def as_normal_user(sandbox: Sandbox) -> Command:
    """A command for gputop. Under root, it and the jobs are copied to where another user can go."""
    shutil.copy(C_JOB, sandbox.work)
    shutil.copy(PYTHON_JOB, sandbox.work)
    if os.getuid() != 0:
        return [GPUTOP]
    if not shutil.which("setpriv"):
        pytest.skip("setpriv is not installed")
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, sandbox.root / folder)
    subprocess.run(["chown", "-R", NORMAL_USER, sandbox.root], check=True)
    become = ["setpriv", "--reuid", NORMAL_USER, "--regid", NORMAL_USER, "--clear-groups"]
    return [*become, sandbox.root / "bin" / "gputop"]


@pytest.fixture
def system_python() -> str:
    """One that any user can run."""
    if not Path("/usr/bin/python3").exists():
        pytest.skip("the system has no Python of its own")
    return "/usr/bin/python3"


def test_c_program_has_its_shares_and_counters(sandbox: Sandbox) -> None:
    del sandbox.env["LD_LIBRARY_PATH"]
    found = profile(sandbox, [C_JOB, "shares", "5"], "--cpu-only")
    assert "driver" not in found.stderr
    readings = [event for event in found.trace().document["traceEvents"] if event["ph"] == "C"]
    loads = [event for event in readings if event["name"].startswith("CPU load")]
    used_us = sum(
        (later["ts"] - earlier["ts"]) * later["args"]["value"] / 10_000
        for earlier, later in itertools.pairwise(loads)
    )
    assert 0.4 * found.said["cpu_us"] < used_us < found.said["cpu_us"]
    sizes = [event["args"]["value"] for event in readings if event["name"].startswith("resident")]
    assert len(sizes) == len(loads)
    assert 100_000 < max(sizes) < 1 << 30
    need_native_stacks(found)
    assert_shares(found)


def test_python_program_has_its_shares_and_stacks(sandbox: Sandbox, python: str) -> None:
    found = profile(sandbox, [python, PYTHON_JOB, "everything"], "--cpu-only", "--cpu-rate", "400")
    assert_shares(found)
    waits: Counter[str] = Counter()
    for span in found.trace().spans("cpu_waiting"):
        waits[span.args["caller"]] += span.end_ns - span.start_ns
    assert waits[at("sleeper", "the thread's wait")] > 400_000_000

    need_native_stacks(found)
    stacks = found.stacks("--frames", "all")
    for frames in stacks:
        for before, frame in itertools.pairwise(frames):
            if "(cpu_job.py:" in frame and ".py:" not in before:
                assert before.startswith("_PyEval_EvalFrameDefault"), frames
    in_order = time_through(stacks, at("mixed", "the call of qsort"), "qsort", "compare (cpu_job")
    assert in_order > 0.8 * time_in(stacks, "compare (") > 0
    long_call = at("mixed", "the long call")
    assert time_in(stacks, "deflate") > 0.5 * time_in(stacks, long_call) > 0


def assert_collections_are_labelled(found: Profile) -> None:
    stacks = found.stacks()

    def share(frame: str) -> float:
        return time_through(stacks, frame, "[garbage collection]") / time_in(stacks, frame)

    # About 0.95 on a quiet machine, and down to 0.6 where the sampler is short of a core.
    assert share(at("garbage", "the explicit collections")) > 0.3, stacks
    assert share(at("garbage", "the automatic collections")) > 0.2, stacks
    assert share(at("garbage", "with no collections")) == 0, stacks
    assert share("compress_until (") == 0, stacks
    assert share("let_in (") < 0.5, stacks


def test_garbage_collection_is_labelled_on_its_own_thread(sandbox: Sandbox, python: str) -> None:
    command = [python, PYTHON_JOB, "garbage"]
    assert_collections_are_labelled(profile(sandbox, command, "--cpu-only", "--cpu-rate", "1000"))


def test_garbage_collection_needs_no_symbols_or_perf(sandbox: Sandbox, system_python: str) -> None:
    command, gputop = [system_python, PYTHON_JOB, "garbage"], [REFUSING, "perf", GPUTOP]
    found = profile(sandbox, command, "--cpu-only", "--cpu-rate", "1000", gputop=gputop)
    assert_collections_are_labelled(found)


def test_frames_that_keep_changing_stay_a_true_stack(sandbox: Sandbox) -> None:
    command = [sys.executable, PYTHON_JOB, "restless"]
    found = profile(sandbox, command, "--cpu-only", "--cpu-rate", "1000")
    calls = {
        ("restless", "left"), ("restless", "right"), ("restless", "<module>"),
        ("left", "left_leaf"), ("left", "numbers"), ("numbers", "left_leaf"),
        ("right", "right_leaf"), ("<module>", "restless"),
    }  # fmt: skip
    functions = {callee for _, callee in calls} - {"<module>"}
    stacks, wrong = found.stacks(), 0
    for frames, us in stacks.items():
        names = [frame.split()[0] for frame in frames if re.search(r"cpu_job\.py|<made>", frame)]
        if functions.isdisjoint(names):
            continue
        assert names[:2] == ["<module>", "restless"], frames
        is_crossed = (at("right", "# the checksum") in frames and "adler" in frames[-1]) or (
            at("right", "the other checksum") in frames and "crc" in frames[-1]
        )
        wrong += us if is_crossed or not calls.issuperset(itertools.pairwise(names)) else 0
    assert time_in(stacks, "right (") > 0.5 * time_in(stacks, "restless (") > 250_000
    assert wrong < 0.02 * time_in(stacks, "restless (")


def test_native_stacks_cross_large_frames_and_signals_and_show_waits(sandbox: Sandbox) -> None:
    found = profile(sandbox, [C_JOB, "awkward"], "--cpu-only")
    naps = [s for s in found.trace().spans("cpu_waiting") if "sleep_ns" in s.args["caller"]]
    assert sum(nap.end_ns - nap.start_ns for nap in naps) > 150_000_000
    assert len(naps) < 6, "equal samples are merged"
    need_native_stacks(found)
    paths: Counter[tuple[str, ...]] = Counter()
    for frames, us in found.stacks().items():
        paths[tuple(frame.split()[0] for frame in frames if C_SOURCE.name in frame)] += us
    assert paths["main", "large_frame", "burn"] > 140_000
    assert paths["main", "raise_signal", "in_handler", "burn"] > 140_000


def test_backward_pass_counts_under_the_line_that_asked_for_it(sandbox: Sandbox) -> None:
    stacks = profile(sandbox, [sys.executable, PYTHON_JOB, "backward"], "--cpu-only").stacks()
    order = (at("backward", "the backward pass"), "[autograd]", "autograd_engine (")
    assert time_through(stacks, *order) > 0.7 * time_in(stacks, "autograd_engine (") > 0


def test_workers_and_orphans_are_sampled_each_as_one_process(sandbox: Sandbox) -> None:
    command = ["sh", "-c", 'sleep 0.15; exec "$@"', "sh", sys.executable, PYTHON_JOB, "family"]
    found = profile(sandbox, command, "--cpu-only")
    assert time_in(found.stacks(), "orphan (") > 170_000
    trace = found.trace()
    for worker in found.said["workers"]:
        spans = [span for span in trace.spans("cpu_running") if span.pid == worker]
        burnt = (s.end_ns - s.start_ns for s in spans if "burn" in s.args.get("caller", ""))
        assert sum(burnt) > 170_000_000
    names = process_names(found)
    assert f"{Path(sys.executable).name[:15]} {found.said['pid']}" in names
    assert len({name.split()[-1] for name in names}) == len(names)
    assert not any("keeper" in name or "gputop" in name for name in names)
    for _, spans in itertools.groupby(
        sorted(trace.spans("cpu_running", "cpu_waiting"), key=lambda span: (span.pid, span.tid)),
        key=lambda span: (span.pid, span.tid),
    ):
        assert all(a.end_ns <= b.start_ns for a, b in itertools.pairwise(spans))


def metadata(found: Profile, kind: str) -> list[str]:
    events = found.trace().document["traceEvents"]
    return [event["args"]["name"] for event in events if event["name"] == kind]


def process_names(found: Profile) -> list[str]:
    return metadata(found, "process_name")


def test_an_orphan_keeps_neither_the_hub_nor_a_zombie(sandbox: Sandbox) -> None:
    script = "(sleep 600 >&- 2>&- & echo $!); (true & echo $!); read line"
    job = RunningJob(sandbox, "--cpu-only", command=["sh", "-c", script])
    lasting, brief = int(job.read_line()), int(job.read_line())
    wait_until(lambda: processes.parent_of(lasting) == job.hub, "the hub to adopt the orphan")
    wait_until(lambda: not Path(f"/proc/{brief}").exists(), "the other to be reaped")
    job.send_line()
    assert job.finish().status == 0
    wait_until(lambda: sandbox.pids() == [lasting], "all but the orphan to end")
    os.kill(lasting, signal.SIGKILL)


@pytest.mark.parametrize("delay", ["0", "0.3"])
def test_cuda_process_is_one_whoever_hears_of_it_first(sandbox: Sandbox, delay: str) -> None:
    sandbox.env["RANK"] = "3"
    command = ["sh", "-c", f'sleep {delay}; exec "$@"', "sh", CUDA_JOB, "on-demand"]
    job = RunningJob(sandbox, "-o", "cpu.gputop", command=command)
    job.launch(5)
    job.wait_for_recording()
    recording = sandbox.work / "cpu.gputop"
    wait_until(lambda: "CPU samples" in str(sandbox.convert(job.id).document), "samples")
    job.finish()
    found = Profile(sandbox, recording, "", {})
    assert [name for name in process_names(found) if str(job.pid) in name] == [
        f"cuda_job {job.pid} (rank 3)"
    ]
    assert not any("sender" in name for name in metadata(found, "thread_name"))


def test_short_processes_share_a_lane_and_still_count(sandbox: Sandbox) -> None:
    found = profile(sandbox, [C_JOB, "children", "600"], "--cpu-only")
    assert 2 < len(process_names(found)) < 80
    assert_total(found, share=0.25)


def test_the_job_is_never_interrupted(sandbox: Sandbox) -> None:
    found = profile(sandbox, [C_JOB, "undisturbed"], "--cpu-only", "--cpu-rate", "1000")
    assert found.said["disturbances"] == 0
    assert len(found.trace().spans("cpu_waiting")) > 5


@pytest.mark.parametrize("refused", ["perf", "perf+readv"])
def test_python_time_is_right_without_perf_events(sandbox: Sandbox, refused: str) -> None:
    command = [sys.executable, PYTHON_JOB, "shares", "10"]
    gputop = [REFUSING, refused, GPUTOP]
    found = profile(sandbox, command, "--cpu-only", "--cpu-rate", "250", gputop=gputop)
    assert found.stderr.count(NO_PERF) == 1
    assert_shares(found)


def test_normal_user_with_few_descriptors_and_no_locked_memory(sandbox: Sandbox) -> None:
    gputop = ["sh", "-c", 'ulimit -n 64; ulimit -l 0; exec "$@"', "sh", *as_normal_user(sandbox)]
    # Long enough for the few rings to change hands, and for a hub that the crowd starves.
    found = profile(sandbox, ["./cpu_work", "threads", "40", "300"], "--cpu-only", gputop=gputop)
    assert_total(found, share=0.25)
    need_native_stacks(found)
    assert found.stderr.count("Some CPU samples lack native frames") == 1
    # Its threads only compute, so samples that the crowd costs must not pass for kernel time.
    stacks = found.stacks()
    assert time_in(stacks, "in_thread") > 2 * time_in(stacks, "[kernel]"), found.stderr


def test_normal_user_sees_kernel_time_under_its_line(sandbox: Sandbox, system_python: str) -> None:
    command = [system_python, PYTHON_JOB.name, "kernel_and_user"]
    gputop = as_normal_user(sandbox)
    found = profile(sandbox, command, "--cpu-only", "--cpu-rate", "500", gputop=gputop)
    stacks = found.stacks()
    for part in ("in_kernel", "in_user"):
        assert time_in(stacks, part) == pytest.approx(found.said[part] * 1e6, rel=0.3)


def test_unreadable_process_is_named_and_still_timed(sandbox: Sandbox, system_python: str) -> None:
    command = [system_python, PYTHON_JOB.name, "private"]
    found = profile(sandbox, command, "--cpu-only", gputop=as_normal_user(sandbox))
    assert found.stderr.count("reading its memory is refused") == 1
    assert_total(found)


def test_worker_forked_after_an_upgrade_has_python_frames(
    sandbox: Sandbox, system_python: str
) -> None:
    copy = shutil.copy(system_python, sandbox.work)
    found = profile(sandbox, [copy, PYTHON_JOB, "upgraded"], "--cpu-only")
    assert time_in(found.stacks(), "load_batch (") > 150_000


def test_cpu_only_loads_nothing_and_no_cpu_samples_nothing(sandbox: Sandbox) -> None:
    environment = sandbox.output_of([GPUTOP, "record", "--cpu-only", "--", "env"])
    assert not re.search("INJECTION|GPUTOP_", environment)
    found = profile(sandbox, [C_JOB, "shares", "1"], "--no-cpu")
    assert {event["ph"] for event in found.trace().document["traceEvents"]} <= {"M"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *((["--cpu-rate", rate], "from 1 to 1000") for rate in ("0", "-5", "1001", "9.5", "fast")),
        (["--no-cpu", "--cpu-only"], "contradict"),
        (["--cpu-rate", "50", "--no-cpu"], "contradict"),
    ],
)
def test_bad_options_are_refused(sandbox: Sandbox, options: list[str], cause: str) -> None:
    assert_refused(sandbox.gputop("record", *options, "--", "true"), 2, cause)
