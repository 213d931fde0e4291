"""PC samples and hardware counters of real kernels. Nothing else may use the GPU meanwhile."""

import csv
import shutil
import statistics
import sys
import time
from pathlib import Path
from subprocess import PIPE
from typing import Any

import pytest
from support import gpu
from support.paths import GPU_PROGRAMS, GPUTOP
from support.sandbox import Sandbox
from support.waiting import read_line, wait_until

OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
COMPARED = ["sm__throughput" + OF_PEAK, "dram__throughput" + OF_PEAK]
VERDICTS = {
    "by_memory": "memory",
    "by_compute": "compute",
    "by_latency": "latency",
    "by_grid": "small-grid",
}


@pytest.fixture(scope="module")
def bounds(nvcc: None, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return gpu.compile_program("bounds", tmp_path_factory.mktemp("bin") / "bounds", "-lineinfo")


def assert_no_refusal(text: str) -> None:
    assert "No PC samples" not in text, text
    assert "No counters" not in text, text


def inspect(sandbox: Sandbox, options: list[str], command: list[Any], kernels: int) -> Any:
    """Lets the job run until so many kernels have results, and returns those by name."""
    job = sandbox.start([GPUTOP, "record", *options, "-o", "r.gputop", "--", *command], stdin=PIPE)
    assert read_line(job.stdout, 60).startswith("ready")

    def has_results() -> bool:
        assert_no_refusal(sandbox.output_of([GPUTOP, "report", sandbox.job_id()]))
        return len(sandbox.report(sandbox.job_id())["inspected"]) >= kernels

    wait_until(has_results, "the results", 30)
    job.communicate(timeout=30)
    assert job.returncode == 0
    print(sandbox.output_of([GPUTOP, "report", "r.gputop"]))
    return {row["name"]: row for row in sandbox.report("r.gputop")["inspected"]}


def line_marked(source: Path, mark: str) -> int:
    lines = source.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if mark in text)


def test_verdicts_agree_with_nsight_compute(sandbox: Sandbox, bounds: Path) -> None:
    found = inspect(sandbox, ["--counters", "speed-of-light"], [bounds], len(VERDICTS))
    ours = {name: row["measurements"][0] for name, row in found.items()}
    assert {name: row["bound"] for name, row in ours.items()} == VERDICTS
    if not shutil.which("ncu"):
        pytest.skip("the verdicts are right, but there is no ncu to compare figures with")
    ncu = ["ncu", "--clock-control", "none", "--csv", "--metrics", ",".join(COMPARED)]
    lines = sandbox.output_of([*ncu, bounds, "once"]).splitlines()
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    theirs = {(row["Kernel Name"], row["Metric Name"]): float(row["Metric Value"]) for row in rows}
    read = {(name, key): ours[name]["counters"][key] for name in VERDICTS for key in COMPARED}
    for key, value in read.items():
        print(*key, f"{value:.2f}, and by ncu {theirs[key]:.2f}")
    assert read == pytest.approx(theirs, abs=5)


@pytest.mark.parametrize(
    ("source", "kernel"), [("bounds.cu", "by_latency"), ("triton_stall.py", "gather")]
)
def test_a_planted_stall_comes_out_on_top(
    sandbox: Sandbox, bounds: Path, source: str, kernel: str
) -> None:
    path = GPU_PROGRAMS / source
    command = [bounds] if path.suffix == ".cu" else [sys.executable, path]
    inspect(sandbox, ["--pc-sampling"], command, 1)
    sandbox.output_of([GPUTOP, "convert", "r.gputop", "--weight", "stalls", "-o", "s.folded"])
    rows = [line.rsplit(" ", 1) for line in (sandbox.work / "s.folded").read_text().splitlines()]
    top = max((int(count), stack) for stack, count in rows if f";{kernel} [GPU]" in stack)[1]
    print(top)
    host, inside = top.split(" [GPU]")
    assert f"{source}:{line_marked(path, 'the launch')})" in host
    assert inside.endswith(f"{source}:{line_marked(path, 'the stall')});[long_scoreboard]")


def test_twenty_switches_leave_the_job_as_it_was(sandbox: Sandbox) -> None:
    program, log = [sys.executable, GPU_PROGRAMS / "torch_repeats.py"], sandbox.work / "log"

    def rounds(since: float = 0, until: float = float("inf")) -> list[tuple[float, str]]:
        rows = [line.split() for line in log.read_text().split("\n")[:-1]] if log.exists() else []
        return [(float(s), bits) for end, s, bits in rows if since <= float(end) - float(s) < until]

    def usual_round() -> float:
        since = time.monotonic()
        wait_until(lambda: len(rounds(since)) >= 50, "some rounds")
        return statistics.median(length for length, _ in rounds(since))

    def switch_twenty_times(key: str, progress: str) -> None:
        before, began = usual_round(), time.monotonic()
        for _ in range(20):
            terminal.keys(key)
            terminal.wait_for(progress)
            shown = terminal.wait_for(
                lambda text: progress not in text and "Looking up" not in text
            )
            assert_no_refusal(shown)
        ended = time.monotonic()
        after, meanwhile = usual_round(), [length for length, _ in rounds(began, ended)]
        print(
            f"\nA round: {before * 1e3:.2f} ms before {key} and {after * 1e3:.2f} ms after. "
            f"Meanwhile {statistics.median(meanwhile) * 1e3:.2f} ms, and each switch cost "
            f"{(sum(meanwhile) - before * len(meanwhile)) / 20:.2f} s."
        )
        assert {bits for _, bits in rounds()} == {bare_log.read_text().split()[2]}

    bare_log = sandbox.work / "bare"
    job = sandbox.start([GPUTOP, "record", "-o", "r.gputop", "--", *program, log], stdin=PIPE)
    sandbox.output_of([*program, bare_log])
    wait_until(rounds, "the first round", 90)
    terminal = sandbox.terminal([GPUTOP, "attach", sandbox.job_id()], (130, 60))
    terminal.wait_for("gemm")
    switch_twenty_times("c", "Reading counters")
    switch_twenty_times("i", "Sampling…")
    job.communicate(timeout=30)
    assert job.returncode == 0
    assert any(row["measurements"] for row in sandbox.report("r.gputop")["inspected"])
