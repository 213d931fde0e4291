"""The verdicts on cuts of examples/slow, which tests/gpu/test_findings.py recorded on an H200."""

import json
from pathlib import Path
from typing import Any

import pytest
from support.paths import GPUTOP, REPO
from support.sandbox import Sandbox

CUTS = REPO / "tests" / "data" / "findings"
# The line of each fault, and the milliseconds that mending it saved a step, by the job's own clock.
FAULTS = {
    "input-wait": (33, 14.86),
    "host-compute": (9, 24.33),
    "sync": (14, 10.15),
    "launch-bound": (15, 59.37),
    "pageable-copy": (23, 43.72),
    "allocation": (24, 16.91),
    "compile": (25, 4.27),
    "python-gc": (18, 19.46),
    "straggler": (29, 32.40),
}


def report(sandbox: Sandbox, name: str) -> dict[str, Any]:
    return sandbox.report(CUTS / f"{name}.gputop")


def verdicts(figures: dict[str, Any]) -> list[tuple[str, str, int]]:
    return [(row["kind"], Path(row["file"]).stem, row["line"]) for row in figures["findings"]]


@pytest.mark.parametrize("kind", FAULTS)
def test_top_finding_has_the_faults_kind_line_and_cost(sandbox: Sandbox, kind: str) -> None:
    figures, (line, saved_ms) = report(sandbox, kind), FAULTS[kind]
    top, *others = verdicts(figures)
    assert top == (kind, kind.replace("-", "_"), line)
    lost_ms = figures["findings"][0]["lost_ns"] / figures["steps"]["steady_count"] / 1e6
    assert lost_ms == pytest.approx(saved_ms, rel=0.25)
    # Each sleeps in backward(), which is no wait for input.
    assert "input-wait" not in [other for other, _, _ in others]


def test_healthy_job(sandbox: Sandbox) -> None:
    assert report(sandbox, "healthy")["findings"] == []


def test_a_hang_is_the_only_finding(sandbox: Sandbox) -> None:
    assert verdicts(report(sandbox, "hang")) == [("hang", "hang", 26)]


def test_lack_of_memory(sandbox: Sandbox) -> None:
    assert verdicts(report(sandbox, "out-of-memory"))[0] == ("out-of-memory", "out_of_memory", 18)


def test_server_has_its_spikes_and_not_its_hosts_jitter(sandbox: Sandbox) -> None:
    slow = report(sandbox, "serve")["steps"]["slow"]
    assert [(step["cause"], step["line"]) for step in slow] == [("python-gc", 57), ("compile", 60)]


def test_diff_shows_the_sync_gone(sandbox: Sandbox) -> None:
    command = [GPUTOP, "diff", CUTS / "sync-mended.gputop", CUTS / "sync.gputop"]
    slower = sandbox.run([*command, "--fail-above", "20"])
    assert slower.returncode != 0
    assert "after a sync" in slower.stdout


@pytest.mark.parametrize(
    ("name", "option"),
    [("healthy", "--kernel=Gelu"), ("hang", "--kernel=Gelu"), ("hang", "--device=1")],
)
def test_work_that_is_left_out_is_no_fault(sandbox: Sandbox, name: str, option: str) -> None:
    sandbox.output_of([GPUTOP, "convert", CUTS / f"{name}.gputop", option, "-o", "piece.gputop"])
    for source in ([CUTS / f"{name}.gputop", option], ["piece.gputop"]):
        text = sandbox.output_of([GPUTOP, "report", *source])
        assert [word for word in ("Idle", "Healthy", "Findings") if word in text] == []


def test_generated_code_is_not_the_users_in_any_folder(sandbox: Sandbox) -> None:
    text = sandbox.output_of([GPUTOP, "report", CUTS / "compile.gputop"])
    assert "Runner.call" not in text
    assert "main (compile.py:25)" in text


def test_diff_shows_a_few_long_stalls_as_new(sandbox: Sandbox) -> None:
    runs = [CUTS / "healthy.gputop", CUTS / "compile.gputop"]
    for order, change in ((runs, "new"), (runs[::-1], "gone")):
        causes = json.loads(sandbox.output_of([GPUTOP, "diff", *order, "--json"]))["causes"]
        changed = {row["key"]: row["change"] for row in causes if row["change"] != "same"}
        assert changed == {"compile": change}


@pytest.mark.parametrize(
    ("options", "length"), [(["--from", "1s", "--to", "2s"], "1.00 s"), (["--kernel=gemm"], "4.0")]
)
def test_a_piece_opens_on_its_own_time(sandbox: Sandbox, options: list[str], length: str) -> None:
    """Threads that sleep have samples that reach far beyond it."""
    training = REPO / "examples" / "training.gputop"
    assert f"all {length}" in sandbox.terminal([GPUTOP, "view", training, *options]).wait_for(
        "all "
    )
