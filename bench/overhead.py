"""ResNet-50 training step time under gputop's viewer, against bare.

Needs a GPU, PyTorch, torchvision and tmux. Three long-lived workers take turns on the GPU, in
changing order, so that drift in its clocks affects all alike: a bare one, a second bare one whose
ratio to the first shows the noise, and one under the viewer. Last, the bare worker runs with
gputop gone, in case an idle gputop had slowed it. Exits 1 if the median ratio misses the target.
"""

import argparse
import itertools
import socket
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import gpu, screen
from support.paths import GPUTOP
from support.sandbox import Sandbox

TARGET_RATIO = 1.02
WORKER_TIMEOUT_S = 90
WARM_UP_STEPS = 10
TURNS_ALONE = 4


class Worker:
    """This end of the link to one overhead_worker.py, which `command` starts."""

    def __init__(self, address: Path, batch: int) -> None:
        script = Path(__file__).resolve().with_name("overhead_worker.py")
        self.command = [sys.executable, str(script), str(address), str(batch)]
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.settimeout(WORKER_TIMEOUT_S)
        self._listener.bind(str(address))
        self._listener.listen()

    def connect(self) -> None:
        with self._listener:
            self._link, _ = self._listener.accept()
        self._link.settimeout(WORKER_TIMEOUT_S)
        self._replies = self._link.makefile()

    def step_ms(self, steps: int) -> float:
        self._link.sendall(f"{steps}\n".encode())
        reply = self._replies.readline()
        if not reply:
            raise ConnectionError("a worker ended early")
        return float(reply) * 1000

    def stop(self) -> None:
        self._link.shutdown(socket.SHUT_WR)


def take_turns(workers: dict[str, Worker], steps: int, seconds: float) -> dict[str, list[float]]:
    times_ms: dict[str, list[float]] = {name: [] for name in workers}
    deadline = time.monotonic() + seconds
    for order in itertools.cycle(itertools.permutations(workers)):
        for name in order:
            times_ms[name].append(workers[name].step_ms(steps))
        if time.monotonic() > deadline:
            break
    return times_ms


def print_comparison(name: str, times_ms: list[float], bare_ms: list[float]) -> float:
    """Returns the median ratio between turns of the same round."""
    ratios = [own / bare for own, bare in zip(times_ms, bare_ms, strict=True)]
    median = statistics.median(ratios)
    overall = sum(times_ms) / sum(bare_ms)
    print(
        f"{name:<12}{statistics.median(times_ms):7.2f} ms a step   {median:.4f}x bare "
        f"(rounds {min(ratios):.4f} to {max(ratios):.4f}; overall {overall:.4f})"
    )
    return median


def measure(sandbox: Sandbox, batch: int, steps: int, seconds: float) -> bool:
    workers = {
        name: Worker(sandbox.root / f"{name}.sock", batch) for name in ("bare", "control", "gputop")
    }
    for name in ("bare", "control"):
        sandbox.start(workers[name].command, stdout=None, stderr=None)
    terminal = sandbox.terminal(
        [GPUTOP, "--exit", "-o", "job.gputop", "--", *workers["gputop"].command]
    )
    try:
        for worker in workers.values():
            worker.connect()
            worker.step_ms(WARM_UP_STEPS)
        terminal.wait_for(lambda shown: screen.is_live(shown) and screen.kernel_count(shown))
        times_ms = take_turns(workers, steps, seconds)
    except OSError:
        print(terminal.capture(), file=sys.stderr)
        raise

    print(f"ResNet-50, batch {batch}: {len(times_ms['bare'])} rounds of {steps} steps")
    print(f"{'bare':<12}{statistics.median(times_ms['bare']):7.2f} ms a step")
    print_comparison("control", times_ms["control"], times_ms["bare"])
    ratio = print_comparison("gputop", times_ms["gputop"], times_ms["bare"])

    workers["gputop"].stop()
    status = terminal.exit_status()
    alone_ms = statistics.median(workers["bare"].step_ms(steps) for _ in range(TURNS_ALONE))
    print(f"{'bare, alone':<12}{alone_ms:7.2f} ms a step")

    # A profiler that had stopped tracing would look cheap.
    totals = sandbox.report("job.gputop")["totals"]
    size_mb = (sandbox.work / "job.gputop").stat().st_size / 1e6
    print(f"recorded {size_mb:.1f} MB: {totals}")
    complete = status == 0 and totals["dropped"] == totals["untimed"] == 0
    met = complete and ratio <= TARGET_RATIO
    print(f"at most {TARGET_RATIO}x, with nothing lost: {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=256, help="images in a step")
    parser.add_argument("--steps", type=int, default=20, help="timed steps in a turn")
    parser.add_argument("--seconds", type=float, default=45, help="how long to take turns for")
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    with Sandbox(doubles=False) as sandbox:
        return 0 if measure(sandbox, options.batch, options.steps, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
