"""Starting the benchmark's processes, and asking them to take a turn."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from plan import OFF, PEERS, PREPARING, PROCESSES, WORKLOADS, Turn
from sampling import Stack
from support import wire
from support.paths import GPUTOP
from support.sandbox import Sandbox
from support.waiting import wait_until

HERE = Path(__file__).resolve().parent
PYTHON = [sys.executable, "-X", "faulthandler"]
TIMEOUT_S = 90  # for starting, and for making a workload
TURN_TIMEOUT_S = 30
# The collector takes its orders every 20 ms, and needs three such ticks to stop.
SWITCHING_S = 0.15
LARGE_AT_ONCE = 3  # of 15 GB each


def build_library(folder: Path, name: str, source: str, *flags: str) -> Path:
    toolkit = Path(shutil.which("nvcc") or "").resolve().parents[1]
    common = ["nvcc", "-O2", "-shared", "-Xcompiler", "-fPIC", f"-I{toolkit}/extras/CUPTI/include"]
    subprocess.run([*common, "-o", name, str(HERE / source), *flags], cwd=folder, check=True)
    return folder / name


def build_floor(folder: Path) -> Path:
    """It is left unlinked, to bind to the CUPTI that PyTorch loads."""
    return build_library(folder, "libfloor.so", "floor.c")


def build_libraries(folder: Path) -> None:
    build_floor(folder)
    build_library(folder, "libsampler.so", "stack_sampler.c", "-D_GNU_SOURCE")
    build_library(folder, "libstorm.so", "storm.cu", "-arch=native")


def find_nsys() -> str | None:
    bundled = sorted(Path("/opt/nvidia").glob("nsight-*/*/host/target-linux-x64/nsys"))
    return shutil.which("nsys") or (str(bundled[-1]) if bundled else None)


class Process:
    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self.name, self._sandbox = name, sandbox
        self.is_left_out = False
        self._worker = 0  # its pid, once it has connected
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.settimeout(TIMEOUT_S)
        self._listener.bind(str(sandbox.root / f"{name}-{id(self):x}.sock"))
        self._listener.listen()
        self._start([*PYTHON, str(HERE / "worker.py"), self._listener.getsockname()])

    def _start(self, command: list[str]) -> None:
        if self.name == "nsys":
            tracing = [
                "--trace=cuda",
                "--cuda-graph-trace=node",
                "--sample=none",
                "--cpuctxsw=none",
            ]
            command = [find_nsys() or "nsys", "profile", *tracing, *command]
        elif self.name == "dormant":
            command = [str(GPUTOP), "record", "--dormant", "--", *command]
        self._sandbox.start(command, stdout=None, stderr=None)

    @contextlib.contextmanager
    def left_out_if_a_peer_fails(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if PROCESSES[self.name][0] not in PEERS:
                raise
            print(f"{self.name} is left out from here on: {error}")
            self.is_left_out = True
            if self._worker:  # one that hangs may go on using the GPU, and spoil every later turn
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self._worker, signal.SIGKILL)

    def connect(self) -> None:
        with self._listener:
            self._link, _ = self._listener.accept()
        self._worker = self._link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
        self._replies = self._link.makefile()

    def begin_turn(self, workload: str, contender: str, is_sampled: bool = False) -> None:
        self._link.settimeout(TIMEOUT_S if contender == PREPARING else TURN_TIMEOUT_S)
        self._link.sendall(f"{json.dumps([workload, contender, is_sampled])}\n".encode())

    def end_turn(self) -> Turn:
        return self.end_sampled_turn()[0]

    def end_sampled_turn(self) -> tuple[Turn, list[Stack]]:
        if not (reply := self._replies.readline()):
            raise ConnectionError(f"the {self.name} process ended early")
        times, stacks = json.loads(reply)
        return Turn(*times), stacks


class WatchedProcess(Process):
    """Runs under gputop, with the viewer open."""

    def _start(self, command: list[str]) -> None:
        self.recording = f"{self.name}.gputop"
        options = ["--exit", "-o", self.recording, *(["--no-cpu"] * (self.name == "unsampled"))]
        with_our_stderr = ["sh", "-c", 'exec "$@" 2>>"$0"', f"/proc/{os.getpid()}/fd/2", *command]
        others = set(self._sandbox.job_folders())
        self._terminal = self._sandbox.terminal([GPUTOP, *options, "--", *with_our_stderr])
        [self._folder] = wait_until(
            lambda: set(self._sandbox.job_folders()) - others, "the job's folder"
        )

    def connect(self) -> None:
        super().connect()
        self._hub = wire.Connection.to(self._folder / "socket")
        self._hub.greet(wire.READER)

    def begin_turn(self, workload: str, contender: str, is_sampled: bool = False) -> None:
        self._hub.wish(wire.Wish.STACKS_OFF if "no stacks" in contender else wire.Wish.STACKS_ON)
        self._hub.wish(wire.Wish.TRACING_OFF if contender == OFF else wire.Wish.TRACING_ON)
        time.sleep(SWITCHING_S)
        super().begin_turn(workload, contender, is_sampled)

    def finish(self) -> int:
        """Returns the job's exit status."""
        self._link.shutdown(socket.SHUT_WR)
        return int(self._terminal.exit_status())


def still_in(processes: list[Process]) -> list[Process]:
    return [process for process in processes if not process.is_left_out]


def take_turn_together(processes: list[Process], workload: str, contender: str | None) -> None:
    """Without a contender, each takes its own first one."""
    for process in still_in(processes):
        with process.left_out_if_a_peer_fails():
            process.begin_turn(workload, contender or PROCESSES[process.name][0])
    for process in still_in(processes):
        with process.left_out_if_a_peer_fails():
            process.end_turn()


def warm_up(processes: list[Process], workload: str) -> None:
    """Side by side, since it is slow."""
    take_turn_together(processes, workload, PREPARING)
    at_once = LARGE_AT_ONCE if WORKLOADS[workload].is_large else len(processes)
    for first in range(0, len(processes), at_once):
        take_turn_together(processes[first : first + at_once], workload, None)
