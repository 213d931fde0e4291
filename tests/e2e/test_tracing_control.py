"""When a job is traced: budgets, dormancy, delays, capture ranges, and switching by hand."""

import itertools
import re

import pytest
from support import screen
from support.checks import assert_refused
from support.chrome import ChromeTrace
from support.paths import CUDA_JOB, GPUTOP, PHASES
from support.phased import PhasedJob
from support.sandbox import Sandbox
from support.waiting import wait_until
from support.wire import Wish

STEP_KERNELS = ["embed", "attend", "project", "differentiate", "update"]


def test_dormant_job_is_left_alone(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--dormant")
    job.do("+unseen steps=20 -")
    assert job.finish_whole() == {}
    assert not job.has_started_cupti()
    assert [span.name for span in job.trace().spans("gap")] == ["not traced"]
    assert not job.trace().spans("user_annotation", "cpu_running", "cpu_waiting", "cuda_driver")
    assert "traced: when asked for" in sandbox.output_of([GPUTOP, "report", job.id])


def test_dormant_job_is_traced_while_a_viewer_is_attached(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--dormant")
    job.do("before*10 sync")
    terminals = [sandbox.terminal([GPUTOP, "attach"]) for _ in range(2)]
    for terminal in terminals:
        terminal.wait_for(screen.is_live)
    job.wait_until_traced()
    terminals[0].keys("q")
    assert terminals[0].exit_status() == 0
    job.do("watched*20 ~200 watched*5 sync")
    terminals[1].keys("q")
    job.wait_until_untraced()
    job.do("after*40")
    assert job.finish_whole() == {"watched": 25}
    assert job.has_started_cupti()


def test_keys_switch_tracing_and_stacks(sandbox: Sandbox) -> None:
    terminal = sandbox.terminal([GPUTOP, "--dormant", "--", CUDA_JOB, "until", "stop"])
    terminal.wait_for_all("dormant", "R trace", "Nothing has been traced yet")
    terminal.keys("R")
    terminal.wait_for(lambda shown: screen.is_live(shown) and "steady_step" in shown)
    terminal.keys("B")
    terminal.wait_for(", no stacks")
    wait_until(
        lambda: "[no line of yours]" in sandbox.output_of([GPUTOP, "report", sandbox.job_id()]),
        "kernels without stacks",
    )
    terminal.keys("B", "R")
    shown = terminal.wait_for(re.compile(r"dormant [\d:]+ .*GPU\d.*not traced.*····", re.DOTALL))
    assert "no stacks" not in shown
    (sandbox.work / "stop").touch()
    terminal.wait_for("exited 0")
    terminal.keys("R")
    terminal.wait_for("Only a running job can be switched.")


@pytest.mark.parametrize("cupti", ["130001", "130000"])
def test_work_in_flight_when_tracing_stops_keeps_its_times(sandbox: Sandbox, cupti: str) -> None:
    """One of these versions cannot stop recording kernels."""
    sandbox.env["FAKE_CUPTI_VERSION"] = cupti
    job = PhasedJob(sandbox)
    with job.reader() as reader:
        job.do("long*1*1000000000 behind*5")
        reader.wish(Wish.TRACING_OFF)
        job.wait_until_untraced()
        job.do("meanwhile*50 sync ~400 later*50 sync")
        reader.wish(Wish.TRACING_ON)
        job.wait_until_traced()
        job.do("again*7")
    assert job.finish_whole() == {"long": 1, "behind": 5, "again": 7}


def test_switching_at_full_speed_loses_nothing(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    job.send_line("steps=300")
    with job.reader() as reader:
        for _ in range(8):
            reader.wish(Wish.TRACING_OFF)
            job.wait_until_untraced()
            reader.wish(Wish.TRACING_ON)
            job.report()
    assert job.read_line() == "done"
    assert 0 < job.finish_whole(under_way=8)["update"] < 30_000


def test_delay_leaves_out_the_beginning(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--delay", "1h")
    job.do("early*10 sync")
    assert job.finish_whole() == {}
    assert not job.has_started_cupti()


def test_delay_and_duration_bound_the_recording(sandbox: Sandbox) -> None:
    options = ["--delay", "1s", "--duration", "1s", "-o", "run.gputop"]
    done = sandbox.gputop("record", *options, "--", CUDA_JOB, "steady", "4")
    assert done.returncode == 0, done.stderr
    trace = sandbox.convert(sandbox.work / "run.gputop")
    start_ns, end_ns = trace.window_ns()
    assert end_ns - start_ns >= 4e9
    for category in ("kernel", "cpu_waiting"):
        spans = trace.spans(category)
        assert spans[0].start_ns - start_ns >= 1e9
        assert max(span.end_ns for span in spans) - start_ns < 3.5e9
    readings = [event["ts"] for event in trace.document["traceEvents"] if event["ph"] == "C"]
    assert 0.5e6 < min(readings) < max(readings) < 3.5e6
    report = sandbox.report("run.gputop")
    assert report["totals"]["untimed"] == report["totals"]["unlinked"] == 0
    assert report["untraced"]["ns"] > 1.5e9
    assert report["untraced"]["estimated_kernels"] == 0


def test_process_that_starts_after_the_duration_is_not_traced(sandbox: Sandbox) -> None:
    script = 'sleep 1; "$0" exit 0'
    done = sandbox.gputop("record", "--duration", "1ms", "--", "sh", "-c", script, CUDA_JOB)
    assert done.returncode == 0
    assert sandbox.report(sandbox.job_id())["totals"]["host_tasks"] == 0


@pytest.mark.parametrize(
    ("name", "enter", "leave"),
    [("cudaProfilerApi", "start start", "stop"), ("hot", "+hot", "-"), ("h?t", "(hot", ")")],
)
def test_capture_range_is_exact(sandbox: Sandbox, name: str, enter: str, leave: str) -> None:
    """The second time CUPTI is still on, and the third time it has been stopped."""
    job = PhasedJob(sandbox, "--capture-range", name)
    visit = f"outside*30 {enter} inside*100 +inner inside*11 - {leave} outside*30"
    job.do(f"+cold outside*5 - +around {visit} {visit} - ~1600 {visit}")
    assert job.finish_whole() == {"inside": 333}
    ranges = [span.name for span in job.trace().spans("user_annotation")]
    assert ranges == (["inner"] if name == "cudaProfilerApi" else ["hot", "inner"]) * 3


def test_capture_range_lasts_to_the_end_of_the_outermost(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--capture-range", "step*")
    job.do("+stop outside*1 - +step1 inside*1 +step2 inside*1 - inside*1 - outside*1")
    assert job.finish_whole() == {"inside": 3}
    assert "did not enter" not in sandbox.output_of([GPUTOP, "report", job.id])


def test_capture_range_that_never_comes_is_named(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--capture-range", "typo")
    job.do("+hot outside*1 -")
    sandbox.terminal([GPUTOP, "attach"]).wait_for("awaiting range")
    assert "did not enter the capture range 'typo'" in job.finish().stderr


def test_capture_range_that_came_while_all_was_traced_is_not_missed(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--capture-range", "hot")
    with job.reader() as reader:
        reader.wish(Wish.TRACING_ON)
        job.wait_until_traced()
        job.do("+hot inside*3 sync -")
    assert "did not enter" not in job.finish().stderr


def test_each_short_range_has_its_own_gaps(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--capture-range", "hot")
    job.do("+hot inside*2 - outside*2 ~2 " * 30)
    assert job.finish_whole() == {"inside": 60}
    trace = job.trace()
    for call in trace.spans("cuda_driver"):
        over = [gap for gap in trace.spans("gap") if gap.start_ns < call.start_ns < gap.end_ns]
        assert [gap.name for gap in over] in ([], ["partly traced"])


@pytest.mark.parametrize(
    ("words", "least", "most"),
    [
        ("+hot a*1*300000000 sync - unseen*1*1500000000 +hot a*1*300000000 sync -", 60, 100),
        ("+hot a*1*500000000 - ~600 +hot ~500 a*1 sync -", 20, 51),
    ],
    ids=["behind untraced work", "running on into the gap"],
)
def test_busy_share_is_of_the_gpus_traced_time(
    sandbox: Sandbox, words: str, least: int, most: int
) -> None:
    job = PhasedJob(sandbox, "--capture-range", "hot")
    job.do(words)
    found = re.search(r"busy ([\d.]+)% of the .* that were traced", job.finish().stderr)
    assert found and least <= float(found[1]) <= most


def test_snapshot_waits_for_work_that_outlasts_its_range(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--capture-range", "hot")
    job.do("+hot slow*4*300000000 - ~100")
    done = sandbox.gputop("snapshot", "--last", "1m", "-o", "last.json")
    assert "without those" in done.stderr or "slow" in (sandbox.work / "last.json").read_text()
    job.do("sync")
    assert job.finish_whole() == {"slow": 4}
    assert [span.name for span in job.trace().spans("gpu_user_annotation")] == ["hot"]


def test_snapshot_does_not_start_the_duration_of_a_capture_range(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--capture-range", "hot", "--duration", "1s")
    assert sandbox.gputop("snapshot", "--next", "200ms").returncode == 0
    job.do("~1500 +hot inside*3 -")
    assert job.finish_whole() == {"inside": 3}


def test_range_in_an_exit_handler_waits_for_nothing(sandbox: Sandbox) -> None:
    """At two seconds each, these would outlast the wait for the job."""
    job = PhasedJob(sandbox, "--capture-range", "hot", before_cuda=["atexit=100"])
    assert job.finish_whole() == {}


def test_budget_estimates_nothing_without_a_step(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--budget", "0.5")
    job.do("names=12000 sync")
    job.wait_until_untraced()
    job.do("~300")
    job.finish_whole()
    assert job.report()["untraced"]["estimated_kernels"] == 0


def rest_starts(trace: ChromeTrace) -> list[int]:
    """A launch that was under way as CUPTI started leaves a gap too, in the middle of a burst."""
    return [span.start_ns for span in trace.spans("gap") if span.name == "not traced"]


def test_budget_traces_whole_steps_and_estimates_the_rest(sandbox: Sandbox) -> None:
    steps = 0
    job = PhasedJob(sandbox, "--budget", "10%", "--no-cpu")
    while steps == 0 or len(rest_starts(job.trace())) < 4:
        assert steps < 10_000, "it does not rest"
        job.do("steps=350")
        steps += 350
    counts = job.finish_whole(under_way=4)
    trace, report = job.trace(), job.report()
    calls = [span for span in trace.spans("cuda_driver") if span.name == "cuLaunchKernel"]
    launches = [sum(call.start_ns < rest for call in calls) for rest in rest_starts(trace)]
    # A burst may end before a starved hub has found its step, as the first often does.
    left_over = [(b - a) % (100 * len(STEP_KERNELS)) for a, b in itertools.pairwise(launches)]
    assert left_over.count(0) > len(left_over) / 2, left_over
    assert sum(counts.values()) < 500 * steps
    assert report["untraced"]["estimated_kernels"] > 0
    text = sandbox.output_of([GPUTOP, "report", job.id])
    assert re.search(r"Gap: not traced \(for .*\)\. An estimated .* more kernels ran then", text)
    assert "that were traced" in text


def test_budget_never_interrupts_a_job_that_costs_less(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--budget", "0.5")
    job.do("few*100 ~300 few*100")
    assert job.finish_whole() == {"few": 200}
    assert job.report()["untraced"]["ns"] == 0


def test_viewer_holds_the_last_burst(sandbox: Sandbox) -> None:
    script = 'echo steps=3000 | "$0"'
    terminal = sandbox.terminal([GPUTOP, "--budget", "0.01", "--", "sh", "-c", script, PHASES])
    waited = re.compile(r"between bursts 00:00:0[4-9].*busy.*An estimated", re.DOTALL)
    text = terminal.wait_for(waited)
    assert "differentiate" in text
    assert re.findall(r"─ (held|now)\b", text) == ["held"]


def test_time_before_the_first_work_is_not_idle(sandbox: Sandbox) -> None:
    """The burst is one long kernel, and then enough short ones to spend the budget."""
    script = '(sleep 1; echo "long*1*500000000 short*12000*1000 sync ~60000") | "$0"'
    terminal = sandbox.terminal([GPUTOP, "--budget", "0.01", "--", "sh", "-c", script, PHASES])
    terminal.wait_for(re.compile(r"between bursts.*busy +\S+ +([7-9]\d|100)%", re.DOTALL))


def test_snapshot_in_a_rest_says_that_it_has_the_last_burst(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--budget", "0.01")
    job.do("burst*12000 sync")
    job.wait_until_untraced()
    said = sandbox.gputop("snapshot", "--last", "1s", "-o", "last.json").stderr
    assert "it ends with the last work seen" in said
    assert ChromeTrace(sandbox.work / "last.json").spans("kernel")
    said = sandbox.gputop("snapshot", "--next", "200ms", "-o", "next.json").stderr
    assert "with 0 kernels" in said
    assert "--last has its latest burst" in said


def test_snapshot_of_the_last_seconds(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    job.do("recent*12 sync")
    done = sandbox.gputop("snapshot", str(job.pid), "--last", "1m", "-o", "last.json")
    assert (done.returncode, done.stderr) == (0, "gputop: Saved last.json with 12 kernels.\n")
    assert len(ChromeTrace(sandbox.work / "last.json").spans("kernel")) == 12
    job.finish()
    assert_refused(sandbox.gputop("snapshot", "--next", "1s"), 1, "the job has ended")


def test_snapshot_refuses_a_wrong_path_before_it_waits(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--dormant")
    done = sandbox.gputop("snapshot", "--next", "1h", "-o", "absent/next.json")
    assert_refused(done, 1, "cannot write absent/next.json")
    (sandbox.work / "folder.json").mkdir()
    assert_refused(sandbox.gputop("snapshot", "--next", "1h", "-o", "folder.json"), 1, "a folder")
    assert not job.has_started_cupti()


def test_snapshot_says_when_stacks_were_left_off(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    with job.reader() as hub:
        hub.wish(Wish.STACKS_OFF)
    job.do("bare*3 sync")
    snapshot = ["snapshot", "--last", "1m", "-o", "last.json"]
    wait_until(lambda: "stacks are off" in sandbox.gputop(*snapshot).stderr, "the remark")


@pytest.mark.parametrize("size", ["1M", "2M"])
def test_figures_keep_to_a_history_that_is_shorter_than_their_period(
    sandbox: Sandbox, size: str
) -> None:
    script = 'yes "full*20000*40000 sync" | "$0" >/dev/null'
    terminal = sandbox.terminal([GPUTOP, "--buffer", size, "--", "sh", "-c", script, PHASES])
    terminal.wait_for("kept")
    terminal.wait_for(re.compile(r"busy +\S+ +([7-9]\d|100)%.*kept \d.*last (?!10 s)", re.DOTALL))


def test_snapshot_wakes_a_dormant_job_for_its_window(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--dormant")
    snapshot = sandbox.start([GPUTOP, "snapshot", "--next", "3s"])
    job.wait_until_traced()
    job.do("~300 wanted*9 sync")
    _, said = snapshot.communicate(timeout=60)
    assert snapshot.returncode == 0, said
    (path,) = sandbox.work.glob("gputop-*.json")
    assert [span.name for span in ChromeTrace(path).spans("kernel")].count("wanted") == 9
    job.wait_until_untraced()
    job.do("after*5")
    assert job.finish_whole() == {"wanted": 9}


def test_discard_keeps_the_oldest_history_and_counts_all(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--buffer", "1M", "--policy", "discard")
    job.do("first*100 sync ~200 middle*30000 sync last*100 sync")
    wait_until(lambda: job.counts().get("last") == 100, "the hub to catch up")
    done = sandbox.gputop("snapshot", "--last", "1h", "-o", "kept.json")
    assert "part of the window was not kept" in done.stderr
    assert_refused(sandbox.gputop("snapshot", "--next", "1h"), 1, "keeps nothing newer")
    kept = [span.name for span in ChromeTrace(sandbox.work / "kept.json").spans("kernel")]
    assert (kept.count("first"), kept.count("last")) == (100, 0)
    sandbox.terminal([GPUTOP, "attach"]).wait_for_all("history full", "only in the recording")
    assert job.finish_whole() == {"first": 100, "middle": 30_000, "last": 100}
    assert len(job.trace().spans("kernel")) == 30_200


@pytest.mark.parametrize("name", ["cut.gputop", "cut.json", "cut.pftrace"])
@pytest.mark.parametrize("policy", ["ring", "discard"])
def test_snapshot_that_the_history_cut_short_says_so_itself(
    sandbox: Sandbox, policy: str, name: str
) -> None:
    job = PhasedJob(sandbox, "--buffer", "1M", "--policy", policy)
    job.do("many*30000 sync")
    wait_until(lambda: job.counts().get("many") == 30_000, "the hub to catch up")
    said = sandbox.gputop("snapshot", "--last", "1h", "-o", name).stderr
    assert (
        f"part of the window was {'no longer at hand' if policy == 'ring' else 'not kept'}" in said
    )
    notice = "Part of this trace's time is missing"
    if name.endswith(".pftrace"):
        assert notice.encode() in (sandbox.work / name).read_bytes()
    else:
        assert sandbox.output_of([GPUTOP, "report", name]).count(notice) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--budget 0", "from 0.01 to 100"),
        ("--budget 101", "from 0.01 to 100"),
        ("--budget lots", "not 'lots'"),
        ("--delay soon", "--delay takes a time"),
        ("--duration 0", "--duration takes a time"),
        ("--policy lru", "ring or discard"),
        ("--dormant --delay 1", "contradict"),
        ("--cpu-only --budget 1", "contradict"),
        ("--no-nvtx --capture-range step", "contradict"),
    ],
)
def test_wrong_options_run_nothing(sandbox: Sandbox, options: str, cause: str) -> None:
    assert_refused(sandbox.gputop("record", *options.split(), "--", "touch", "ran"), 2, cause)
    assert not (sandbox.work / "ran").exists()
