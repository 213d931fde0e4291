"""A private place to run gputop, so that a test sees no other job and leaves nothing behind."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import processes
from .chrome import ChromeTrace
from .paths import COLLECTOR, DOUBLES, GPUTOP
from .tmux import Terminal
from .waiting import wait_until

Command = Sequence[str | Path]

_MARKER = "TEST_SANDBOX"
_SANITIZER_LOG = "sanitizer"
_KNOWN_LEAKS = Path(__file__).with_name("leaks.supp")
_FALSE_RACES = Path(__file__).with_name("races.supp")
_NOT_INHERITED = (
    "GPUTOP_",
    "FAKE_",
    "CUDA_INJECTION",
    "NVTX_",
    "TMUX",
    "NO_COLOR",
    "COLUMNS",
    "LINES",
)


@dataclass(frozen=True)
class Recorded:
    path: Path
    status: int
    stdout: str
    stderr: str

    def expected(self) -> dict[str, Any]:
        """The counts that a test job printed as its last line."""
        assert self.stdout, f"the job printed nothing; status {self.status}:\n{self.stderr}"
        counts: dict[str, Any] = json.loads(self.stdout.splitlines()[-1])
        return counts


class Sandbox:
    """Commands run in `work`, with `env`, which a test may change first."""

    def __init__(self, doubles: bool) -> None:
        # Not under TMPDIR or pytest's folder: a socket's whole path must fit in 108 bytes.
        self.root = Path(tempfile.mkdtemp(prefix="gt-", dir="/tmp")).resolve()
        self.work, self.tmp, self.state = (self.root / name for name in ("work", "tmp", "state"))
        for folder in (self.work, self.tmp, self.state):
            folder.mkdir()
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        self.env |= {
            _MARKER: str(self.root),
            "TMPDIR": str(self.tmp),
            "XDG_STATE_HOME": str(self.state),
            "XDG_CONFIG_HOME": str(self.root / "config"),
            "LC_ALL": "C.UTF-8",
        }
        if doubles:
            self.env["LD_LIBRARY_PATH"] = str(DOUBLES)
        # The hub and the keeper have no stderr. Beside ASan, gcc's UBSan ignores log_path, so it
        # aborts instead, and ASan logs that.
        log = f"log_path={self.root}/{_SANITIZER_LOG}"
        # ASan's guess at where a loaded library's thread-locals lie can crash the leak check.
        self.env["ASAN_OPTIONS"] = f"{log}:handle_abort=1:intercept_tls_get_addr=0"
        self.env["UBSAN_OPTIONS"] = f"{log}:abort_on_error=1"
        self.env["TSAN_OPTIONS"] = f"{log}:exitcode=0:atexit_sleep_ms=0:report_thread_leaks=0"
        self.env["TSAN_OPTIONS"] += f":suppressions={_FALSE_RACES}"
        self.env["LSAN_OPTIONS"] = f"suppressions={_KNOWN_LEAKS}:print_suppressions=0"
        self._children: list[subprocess.Popen[str]] = []
        self._recordings = 0

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        wait_until(lambda: not self._kill_processes(), "the sandbox's processes to end")
        for child in self._children:
            with contextlib.suppress(BrokenPipeError), child:
                child.kill()
        logs = [log.read_text(errors="replace") for log in self.root.glob(f"{_SANITIZER_LOG}.*")]
        shutil.rmtree(self.root)
        # A process killed during its leak check leaves a log with no finding in it.
        reports = [log for log in logs if re.search("ERROR: |runtime error|WARNING: Thr", log)]
        assert not reports, "a sanitizer reported:\n" + "\n".join(reports)

    def allow_aborts(self) -> None:
        """For a test in which a process is meant to die of SIGABRT."""
        self.env["ASAN_OPTIONS"] += ":handle_abort=0"

    def allow_hang_ups(self) -> None:
        """The leak check waits for ever if SIGCONT comes as it begins, and a hang-up sends one."""
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"

    def preloading(self, library: Path | str = "") -> list[str]:
        """A prefix for a program that is not ours: a sanitized collector needs its runtime."""
        runtimes = re.findall(r"/\S*libasan\S*", self.output_of(["ldd", COLLECTOR]))
        options = f"ASAN_OPTIONS={self.env['ASAN_OPTIONS']}:detect_leaks=0"
        return ["env", f"LD_PRELOAD={' '.join([*runtimes, str(library)])}", options]

    def start(self, command: Command, **options: Any) -> subprocess.Popen[str]:
        """Starts a command in a new session, with its output piped. Options go to Popen."""
        defaults: dict[str, Any] = {
            "cwd": self.work,
            "env": self.env,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "start_new_session": True,
        }
        child = subprocess.Popen(
            command, encoding="utf-8", errors="replace", **(defaults | options)
        )
        self._children.append(child)
        return child

    def run(
        self, command: Command, stdin: str = "", timeout_s: float = 120
    ) -> subprocess.CompletedProcess[str]:
        child = self.start(command, stdin=subprocess.PIPE)
        stdout, stderr = child.communicate(stdin, timeout_s)
        return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)

    def output_of(self, command: Command) -> str:
        """Runs a command that must succeed."""
        done = self.run(command)
        assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stderr}"
        return done.stdout

    def gputop(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return self.run([GPUTOP, *arguments])

    def record(self, *command: str | Path) -> Recorded:
        self._recordings += 1
        path = self.work / f"run-{self._recordings}.gputop"
        done = self.gputop("record", "-o", path, "--", *command)
        return Recorded(path, done.returncode, done.stdout, done.stderr)

    def report(self, recording: str | Path) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self.output_of([GPUTOP, "report", recording, "--json"]))
        return report

    def measured(self, *arguments: str | Path) -> dict[str, Any]:
        """The report without its verdict, which a hub and a later reader may reach differently."""
        report = json.loads(self.output_of([GPUTOP, "report", "--json", *arguments]))
        for device in report["devices"]:
            del device["time"], device["steady_time"]
        return {key: report[key] for key in ("totals", "kernels", "devices", "untraced")}

    def convert(self, recording: Path) -> ChromeTrace:
        exported = Path(tempfile.mkdtemp(dir=self.root)) / "trace.json"
        self.output_of([GPUTOP, "convert", recording, "-o", exported])
        return ChromeTrace(exported)

    def terminal(self, command: Command, size: tuple[int, int] = (120, 40)) -> Terminal:
        """Starts a command in a terminal of so many columns and rows."""
        return Terminal(command, Path(tempfile.mkdtemp(dir=self.root)), self.work, self.env, size)

    def job_folders(self) -> list[Path]:
        found = self.tmp.glob(f"gputop-{os.getuid()}/*")
        return sorted(path for path in found if path.is_dir() and not path.is_symlink())

    def job_id(self) -> str:
        """That of the only job, once commands can reach it by that name."""
        (folder,) = wait_until(self.job_folders, "a job's folder")
        # The folder comes first, then the card, then the socket. These fields follow them all.
        card = folder / "card"
        wait_until(
            lambda: card.exists() and re.search(b"\0(pid|end)=", card.read_bytes()),
            "the job's card",
        )
        return folder.name

    def job_pid(self) -> int:
        """That of the only job, once it has started."""

        def listed_pid() -> int:
            rows = self.output_of([GPUTOP, "list"]).splitlines()[1:]
            found = rows and re.search(r":\d\d +(\d+)  ", rows[0])
            return int(found[1]) if found else 0

        return wait_until(listed_pid, "the job to start")

    def wait_until_idle(self) -> None:
        wait_until(lambda: not self.pids(), "every process to end by itself")

    def job_output(self) -> str:
        """The log of the only interactive job, with its CRLFs read as newlines."""
        pattern = f"gputop-{os.getuid()}/*/output.log"
        (log,) = wait_until(lambda: list(self.tmp.glob(pattern)), "the job's log")
        return log.read_text(encoding="utf-8", errors="replace")

    def pids(self) -> list[int]:
        """Every running process that came from this sandbox."""
        return processes.started_with(_MARKER, str(self.root))

    def _kill_processes(self) -> list[int]:
        pids = self.pids()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return pids
