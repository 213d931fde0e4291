"""PC samples and hardware counters, on the double, with a real cubin."""

import contextlib
import csv
import gzip
import itertools
import re
import time
from pathlib import Path
from typing import Any

import pytest
from support import screen, wire
from support.checks import assert_refused
from support.paths import GPUTOP, PHASES, REPO
from support.phased import PhasedJob, tell
from support.sandbox import Sandbox
from support.waiting import wait_until

CUBIN = REPO / "tests" / "data" / "cubins" / "calls.cubin"
WALK = "_Z4walkPKjPj"
LONG_SCOREBOARD, WAIT = 1, 3
# The add that uses hop's load, and the kernel's own store.
STALLS = f"{WALK} {WALK} 110 {LONG_SCOREBOARD} 9 {WALK} {WALK} 80 {WAIT} 1"
SM, DRAM = "sm__throughput", "dram__throughput"
OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"


@pytest.fixture(autouse=True)
def code(sandbox: Sandbox) -> None:
    (sandbox.root / "nvdisasm").symlink_to(REPO / "tests" / "doubles" / "nvdisasm.sh")
    sandbox.env["PATH"] = f"{sandbox.root}:{sandbox.env['PATH']}"
    sandbox.env |= {"FAKE_CUBIN": str(CUBIN), "FAKE_STALLS": STALLS}


def inspected(job: PhasedJob) -> dict[str, Any]:
    return {row["name"].partition("(")[0]: row for row in job.report()["inspected"]}


def work_until_inspected(job: PhasedJob, words: str, kernels: int = 1) -> dict[str, Any]:
    def probe() -> dict[str, Any] | None:
        job.do(" ".join([f"{words} ~10"] * 10))
        return found if len(found := inspected(job)) >= kernels else None

    return wait_until(probe, "the results")


def is_inspecting(job: PhasedJob) -> bool:
    names = []
    for task in Path(f"/proc/{job.pid}/task").iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            names.append((task / "comm").read_text())
    return "gputop-inspect\n" in names


def be_sampled(job: PhasedJob, words: str = f"{WALK}*5") -> None:
    wait_until(lambda: job.do(f"{words} ~10") or is_inspecting(job), "sampling to begin")
    job.do(" ".join([f"{words} ~10"] * 100))


def sample(sandbox: Sandbox, *options: str) -> PhasedJob:
    """Ends the job in mid-sampling, once it is sure to have been sampled."""
    job = PhasedJob(sandbox, "--pc-sampling", "-o", "r.gputop", *options)
    be_sampled(job)
    return job


def test_samples_reach_lines_instructions_and_every_export(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_PC_PERIOD"] = "12"
    run = sample(sandbox, "--pc-interval", "4K").finish()
    assert run.status == 0, run.stderr
    (kernel,) = sandbox.report("r.gputop")["inspected"]
    total = kernel["samples"]
    assert [(row["reason"], row["samples"] * 10 / total) for row in kernel["stalls"]] == [
        ("long_scoreboard", 9),
        ("wait", 1),
    ]
    places = [(row["function"], row["file"], row["line"]) for row in kernel["lines"]]
    assert places == [("hop", "/src/calls.cu", 12), ("walk", "/src/calls.cu", 25)]
    assert re.search(r"90.0%  long_scoreboard +0110  IADD3 R0", run.stderr)

    for copy in ("r.gputop", "cut.gputop"):
        sandbox.output_of([GPUTOP, "convert", "r.gputop", "--anonymous", "-o", "cut.gputop"])
        sandbox.output_of([GPUTOP, "convert", copy, "--weight", "stalls", "-o", "s.folded"])
        folded = [
            line.rsplit(" ", 1) for line in (sandbox.work / "s.folded").read_text().splitlines()
        ]
        assert sum(int(weight) for _, weight in folded) == total
        inside = "walk (calls.cu:25);chase (calls.cu:19);hop (calls.cu:12);[long_scoreboard]"
        assert re.search(
            r";launch \(phases.c:\d+\);.*walk \[GPU\];" + re.escape(inside), folded[0][0]
        )
    for name in ("s.svg", "s.pb.gz"):
        sandbox.output_of([GPUTOP, "convert", "r.gputop", "--weight", "stalls", "-o", name])
    assert "hop (calls.cu:12)" in (sandbox.work / "s.svg").read_text()
    profile = gzip.decompress((sandbox.work / "s.pb.gz").read_bytes())
    assert (b"stalls" in profile, b"gpu_time" in profile) == (True, False)

    sandbox.output_of([GPUTOP, "convert", "r.gputop", "--cubins", "code", "-o", "d.csv"])
    assert [path.read_bytes() for path in (sandbox.work / "code").iterdir()] == [CUBIN.read_bytes()]
    row = next(csv.DictReader((sandbox.work / "d.csv").open()))
    assert (row["kernel_samples"], row["top_stall"]) == (str(total), "long_scoreboard")
    assert_refused(
        sandbox.gputop("convert", "cut.gputop", "--cubins", "code"), 1, "holds no cubins"
    )


def test_without_nvdisasm_lines_still_show(sandbox: Sandbox) -> None:
    (sandbox.root / "nvdisasm").unlink()
    run = sample(sandbox).finish()
    assert "hop (calls.cu:12), 100.0% long_scoreboard" in run.stderr


def test_a_job_killed_in_mid_sampling_keeps_its_lines(sandbox: Sandbox) -> None:
    job = sample(sandbox, "--duration", "1h")
    wait_until(
        lambda: sandbox.gputop("convert", "r.gputop", "--cubins", "code").returncode == 0,
        "the cubin",
    )
    job.send_line("signal=9")
    assert "hop (calls.cu:12), 100.0% long_scoreboard" in job.finish().stderr


def test_sampling_ends_with_tracing(sandbox: Sandbox) -> None:
    job = sample(sandbox, "--duration", "1h")
    with job.reader() as hub:
        hub.wish(wire.Wish.TRACING_OFF)
        assert wait_until(lambda: inspected(job), "the samples")["walk"]["samples"] > 0
    assert job.finish().status == 0


def test_samples_keep_to_the_capture_range(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_STALLS"] = f"{STALLS} inside inside 10 {WAIT} 1"
    job = PhasedJob(sandbox, "--pc-sampling", "--capture-range", "hot", "--duration", "1h")
    be_sampled(job, f"+hot inside*5 - {WALK}*5")
    assert list(wait_until(lambda: inspected(job), "the samples")) == ["inside"]
    assert list(job.finish_whole()) == ["inside"]


def test_samples_and_counters_share_a_duration(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--pc-sampling", "--counters=speed-of-light", "--duration", "20s")
    wait_until(
        lambda: work_until_inspected(job, f"{WALK}*5*100000")["walk"]["measurements"], "counters"
    )
    assert inspected(job)["walk"]["samples"] > 0
    assert job.finish().status == 0


def test_counters_are_read_amid_other_threads_and_captures(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_COUNTERS"] = f"copying/{DRAM}:88,copying/{SM}:9,threaded/{SM}:97"
    job = PhasedJob(sandbox, "--counters", "speed-of-light,no__absent.sum", "-o", "r.gputop")
    job.do("crowd=1")
    found = work_until_inspected(job, "copying*3*200000 capture=5", kernels=2)
    job.do("crowd=0")
    (copying,), (threaded,) = found["copying"]["measurements"], found["threaded"]["measurements"]
    assert (copying["bound"], copying["launches"], threaded["bound"]) == ("memory", 3, "compute")
    assert (copying["counters"][DRAM + OF_PEAK], copying["block"]) == (88, [32, 1, 1])
    assert copying["counters"][SM + OF_PEAK] == 9
    counts = job.finish_whole()
    assert "WaitNs" not in " ".join(counts)
    assert (counts["copying [measured]"], counts["threaded [measured]"]) == (3, 3)
    assert (counts["copying"] + 3) % 30 == 0

    text = sandbox.output_of([GPUTOP, "report", "r.gputop"])
    assert "Bound by memory: DRAM is at 88% of the peak" in text
    assert "This GPU has no counter no__absent.sum" in text
    assert re.search(r"SMs 100% \|.*-[AB]", text)
    sandbox.output_of([GPUTOP, "convert", "r.gputop", "-o", "d.csv"])
    rows = csv.DictReader((sandbox.work / "d.csv").open())
    assert {(row["name"], row[DRAM + OF_PEAK]) for row in rows} == {
        (name + mark, value)
        for name, value in (("copying", "88"), ("threaded", "1"))
        for mark in ("", " [measured]")
    }


def test_keys_measure_the_selected_kernel(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_COUNTERS"] = f"{WALK}/{SM}:12"
    feed = f'while echo "{WALK}*20*100000 other*1 ~10"; do :; done | "$0" >/dev/null'
    terminal = sandbox.terminal([GPUTOP, "--", "sh", "-c", feed, PHASES], (130, 60))
    terminal.wait_for(lambda shown: screen.kernel_count(shown) > 100)
    terminal.keys("c")
    assert "[8 Inside]" in terminal.wait_for("Bound by latency: the SMs are at 12%")
    terminal.wait_for(lambda shown: "Reading counters" not in shown)
    terminal.keys("i")
    terminal.wait_for("IADD3 R0")
    terminal.keys("Right")
    terminal.wait_for("Nothing is known of the inside of")
    terminal.keys("3", "g")
    wait_until(
        lambda: terminal.keys("m") or "PC samples, top down" in terminal.wait_for(", top down"),
        "the weight",
    )


@pytest.mark.parametrize(
    ("option", "knob", "remedy"),
    [
        ("--pc-sampling", "FAKE_FAIL=cuptiPCSamplingEnable:35", "NVreg_RestrictProfiling"),
        ("--pc-sampling", "FAKE_FAIL=cuptiPCSamplingSetConfigurationAttribute:1", "gputop doctor"),
        ("--pc-sampling", "FAKE_CUPTI_VERSION=24", "CUPTI 12.8"),
        ("--counters=memory", "FAKE_FAIL=cuptiProfilerInitialize:35", "NVreg_RestrictProfiling"),
        ("--counters=memory", "FAKE_FAIL=cuptiRangeProfilerStart:26", "DCGM"),
        ("--counters=memory", "FAKE_CUPTI_VERSION=22", "CUPTI 12.6"),
    ],
)
def test_a_refusal_names_its_remedy_and_tracing_goes_on(
    sandbox: Sandbox, option: str, knob: str, remedy: str
) -> None:
    sandbox.env |= dict([knob.split("=")])
    job, launched = PhasedJob(sandbox, option), []

    def is_refused() -> bool:
        launched.append(job.do("plain*10 ~50 plain*10 ~50 plain*10"))
        return remedy in sandbox.output_of([GPUTOP, "report", job.id])

    wait_until(is_refused, "the refusal")
    job.do("plain*30 sync")
    assert job.finish_whole() == {"plain": 30 * len(launched) + 30}


@pytest.mark.parametrize(
    "words", ["reset", tell("linked", "register on") + " theirs*4 sync"], ids=["reset", "profiler"]
)
def test_sampling_ends_before_the_context_does_or_a_profiler_starts(
    sandbox: Sandbox, words: str
) -> None:
    job = sample(sandbox)
    job.do(words)
    assert wait_until(lambda: inspected(job), "the samples")["walk"]["samples"] > 0
    assert job.finish().status == 0


def test_a_gpu_that_never_falls_idle_holds_the_job_only_briefly(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--counters=memory")
    job.do("first*20 sync endless*1*600000000000")

    def is_held() -> bool:
        began = time.monotonic()
        job.do("first*1")
        return time.monotonic() - began > 4

    wait_until(is_held, "a launch to be held and let go")
    job.do("first*100")
    wait_until(lambda: "never fell idle" in sandbox.output_of([GPUTOP, "report", job.id]), "why")
    job.send_line("_exit=0")
    assert job.finish().status == 0


def test_a_capture_from_before_tracing_is_waited_out(sandbox: Sandbox) -> None:
    """The double aborts if it is waited for, or switched, during a capture."""
    job = PhasedJob(sandbox, "--delay", "1s", "--pc-sampling", "-o", "r.gputop")
    job.do("crowd=1 capture=2500 crowd=0")
    job.do(" ".join([f"{WALK}*5 ~10"] * 200))
    run = job.finish()
    assert run.status == 0, run.stderr
    assert "No PC samples" not in run.stderr


def test_passes_go_to_the_longest_of_launches_that_differ(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--counters=speed-of-light")
    work_until_inspected(job, "layer*2*20000 layer*1*400000 layer*4*90000")
    job.finish_whole()
    (row,) = (row for row in job.report()["kernels"] if row["name"] == "layer [measured]")
    assert (row["count"], row["total_ns"]) == (3, pytest.approx(3 * 400_000, rel=0.01))


def test_passes_of_launches_that_never_repeat_are_refused(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--counters=speed-of-light")
    durations = (min(int(20_000 * 1.4**power), 10**9) for power in itertools.count())

    def is_refused() -> bool:
        job.do(f"layer*1*{next(durations)} ~600")
        return "do not fit together" in sandbox.output_of([GPUTOP, "report", job.id])

    wait_until(is_refused, "the refusal")
    assert not inspected(job)
    job.finish_whole()


def test_a_round_that_outlasts_the_first_second_is_found(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--counters=speed-of-light")
    job.send_line(" ".join(["layer*1*20000 ~300 layer*1*900000 ~300 layer*2*90000 ~300"] * 14))
    wait_until(lambda: inspected(job), "the results")
    job.finish_whole()
    (row,) = (row for row in job.report()["kernels"] if row["name"] == "layer [measured]")
    assert row["total_ns"] == pytest.approx(3 * 900_000, rel=0.01)


def test_serial_timing_that_cannot_be_ended_says_so(sandbox: Sandbox) -> None:
    sandbox.env |= {"FAKE_FAIL": "cuptiActivityEnable:999", "FAKE_FAIL_AFTER": "5"}
    job = PhasedJob(sandbox, "--counters=speed-of-light")

    def is_told() -> bool:
        job.do("layer*20*1000 ~50")
        return "would not switch back" in sandbox.output_of([GPUTOP, "report", job.id])

    wait_until(is_told, "the notice")
    assert job.finish().status == 0


def test_time_in_a_hold_is_charged_to_gputop(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--counters=speed-of-light")
    work_until_inspected(job, "layer*3*200000")
    job.finish_whole()
    # The double takes 2 ms to start each of three passes.
    assert job.report()["devices"][0]["time"]["idle"]["held"] >= 6_000_000


def test_counters_pass_over_a_kernel_whose_process_has_gone(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--counters=memory")
    job.do("spawn=5000")
    assert list(work_until_inspected(job, "light*1*10")) == ["light"]


def test_sampling_that_cannot_be_switched_off_says_so(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_FAIL"] = "cuptiPCSamplingDisable:999"
    run = sample(sandbox).finish()
    assert run.status == 0
    assert "could not be switched off" in run.stderr


def test_sets_from_the_users_file(sandbox: Sandbox) -> None:
    path = Path(sandbox.env["XDG_CONFIG_HOME"]) / "gputop" / "counters"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"\xef\xbb\xbf# mine\r\nmine = tensor, a__b.sum a__b.sum\r\n")
    sandbox.env["GPUTOP_CUPTI"] = sandbox.env["LD_LIBRARY_PATH"] + "/libcupti.so.13"
    listed = sandbox.output_of([GPUTOP, "counters"])
    assert re.search(r"\nmine\n    sm__pipe_tensor.*\n.*\n    a__b.sum\n\n", listed)
    assert sandbox.output_of([GPUTOP, "counters", "DRAM"]).splitlines()[1:] == [
        "dram__bytes.sum  what it counts"
    ]
    assert_refused(sandbox.gputop("counters", "nothing"), 1, "no counter has those words")
    for option, cause in [
        ("--counters=memry", "'memry' is no set or counter"),
        ("--counters=dram__bytes", "needs an ending"),
        ("--pc-interval=1000", "a power of two"),
    ]:
        assert_refused(sandbox.gputop("record", option, "--", "true"), 2, cause)
    path.write_text("fine = memory\nbroken\n")
    assert_refused(sandbox.gputop("record", "--counters=fine", "--", "true"), 2, "counters, line 2")
