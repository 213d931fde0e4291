"""What the collector adds to a launch of a real PyTorch model, on the doubles. It has no target.

stack_cost.py repeats one stack, with everything in the caches. Here there are hundreds, and the job
runs between them. Usage: cost.py PYTHON, which must have PyTorch and transformers.
"""

import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from estimates import estimate
from support import wire
from support.paths import BUILD, GPUTOP
from support.sandbox import Sandbox
from support.waiting import read_line

JOB = Path(__file__).with_name("job.py")
ROUNDS = 40
SWITCHING_S = 0.15
MODES = {
    "with stacks": (wire.Wish.TRACING_ON, wire.Wish.STACKS_ON),
    "without stacks": (wire.Wish.TRACING_ON, wire.Wish.STACKS_OFF),
    "off": (wire.Wish.TRACING_OFF,),
}


def take_turn(job: subprocess.Popen[str]) -> list[float]:
    """See job.py."""
    assert job.stdin and job.stdout
    print(file=job.stdin, flush=True)
    return [float(word) for word in read_line(job.stdout).split()]


def main() -> None:
    turns: dict[str, list[list[float]]] = {mode: [] for mode in MODES}
    with Sandbox(doubles=True) as sandbox:
        preloading = sandbox.preloading(BUILD / "bench" / "liblaunches.so")
        command = [str(GPUTOP), "record", "--", *preloading, sys.argv[1], str(JOB)]
        job = sandbox.start(command, stdin=subprocess.PIPE)
        take_turn(job)
        with wire.Connection.to(sandbox.job_folders()[0] / "socket") as hub:
            hub.greet(wire.READER)
            for _ in range(ROUNDS):
                for mode in random.sample(list(MODES), len(MODES)):
                    for wish in MODES[mode]:
                        hub.wish(wish)
                    time.sleep(SWITCHING_S)
                    turns[mode].append(take_turn(job))
        job.communicate()
        totals = sandbox.report(sandbox.job_id())["totals"]
    if totals["dropped"] or not totals["kernels"]:
        sys.exit(f"It did not trace everything: {totals}")
    off = turns.pop("off")
    token_ns, _, launches = map(statistics.median, zip(*off, strict=True))
    print(f"A token takes {token_ns / 1e6:.2f} ms, and makes {launches:.0f} launches.")
    for mode, own in turns.items():
        cost = estimate([turn[1] / base[1] for turn, base in zip(own, off, strict=True)])
        print(f"Traced {mode}: {cost}, or {(cost.value - 1) * token_ns / launches:.0f} ns a launch")


if __name__ == "__main__":
    main()
