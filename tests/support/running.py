"""A job under `gputop record` that a test steers through its standard input."""

import subprocess
from pathlib import Path
from typing import Any

from . import processes
from .paths import CUDA_JOB, GPUTOP
from .sandbox import Command, Recorded, Sandbox
from .waiting import read_line, wait_until

ON_DEMAND = (CUDA_JOB, "on-demand")


class RunningJob:
    """Must be its sandbox's only job."""

    def __init__(self, sandbox: Sandbox, *options: str, command: Command = ON_DEMAND) -> None:
        self._sandbox = sandbox
        self.gputop = sandbox.start(
            [GPUTOP, "record", *options, "--", *command], stdin=subprocess.PIPE
        )
        self.pid = sandbox.job_pid()
        self.id = sandbox.job_id()
        self.keeper = processes.parent_of(self.pid)
        self.hub = processes.parent_of(self.keeper)
        self.launched = 0

    def send_line(self, line: object = "") -> None:
        print(line, file=self.gputop.stdin, flush=True)

    def read_line(self) -> str:
        assert self.gputop.stdout
        return read_line(self.gputop.stdout)

    def launch(self, kernels: int) -> None:
        """Returns once an on-demand job has run them."""
        self.send_line(kernels)
        assert self.read_line() == "done"
        self.launched += kernels

    def totals(self) -> dict[str, Any]:
        totals: dict[str, Any] = self._sandbox.report(self.id)["totals"]
        return totals

    def wait_for_recording(self) -> None:
        """`convert` reads the disk, which the hub writes a moment after it starts."""
        out = self._sandbox.root / "first.gputop"
        wait_until(
            lambda: self._sandbox.gputop("convert", self.id, "-o", out).returncode == 0,
            "the recording to begin",
        )

    def wait_for_kernels(self, count: int) -> None:
        wait_until(lambda: self.totals()["kernels"] == count, f"the hub to have {count} kernels")

    def finish(self) -> Recorded:
        """Closes the job's input and waits for gputop. The path is the job's id."""
        stdout, stderr = self.gputop.communicate(timeout=60)
        return Recorded(Path(self.id), self.gputop.returncode, stdout, stderr)
