"""Assertions that several test files make."""

import subprocess
from typing import Any

from .sandbox import Recorded, Sandbox


def assert_exact(sandbox: Sandbox, run: Recorded, status: int = 0) -> dict[str, Any]:
    """The report has just the work that the job says it did, and no loss. Returns the report."""
    assert run.status == status, run.stderr
    assert "ends early" not in run.stderr
    report, expected = sandbox.report(run.path), run.expected()
    wanted = expected["totals"] | {"dropped": 0, "untimed": 0, "unlinked": 0}
    assert {key: report["totals"][key] for key in wanted} == wanted
    assert _tallies(report) == _tallies(expected)
    return report


def _tallies(report: dict[str, Any]) -> list[tuple[int, int]]:
    return sorted((kernel["count"], kernel["total_ns"]) for kernel in report["kernels"])


def assert_refused(done: subprocess.CompletedProcess[str], status: int, cause: str) -> None:
    """gputop printed one line, which names the cause, and nothing else."""
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("gputop: ")
    assert cause in line
