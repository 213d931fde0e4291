"""Watches examples/train.sh on a real GPU, and keeps each view as text with colour codes.

Usage: capture.py FOLDER. It also leaves the job's recording there, as job.gputop.
"""

import shutil
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support import gpu, screen
from support.paths import GPUTOP, REPO
from support.sandbox import Sandbox

SIZE = (120, 32)
WARM_KERNELS = 120_000
# Each picture, and the keys that lead to it from the one before.
TOUR = {
    "live": [],
    "timeline": ["Space", "+", "+", "+", "+"],
    "zoomed": ["+"] * 6,
    "kernels": ["Space", "2"],
    "stacks": ["3"],
    "tree": ["g"],
    "flame": ["g", "g"],
    "output": ["4"],
}


def main() -> None:
    if reason := gpu.why_no_gpu():
        sys.exit(f"Screenshots need a real GPU: {reason}.")
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with Sandbox(doubles=False) as sandbox:
        for name in ("train.sh", "train.py"):
            shutil.copy(REPO / "examples" / name, sandbox.work)
        job = ["./train.sh", "--seconds", "14"]
        terminal = sandbox.terminal([GPUTOP, "-o", folder / "job.gputop", "--", *job], SIZE)
        terminal.wait_for(lambda text: screen.kernel_count(text) > WARM_KERNELS, timeout_s=180)
        for name, keys in TOUR.items():
            if keys:
                terminal.keys(*keys)
            time.sleep(0.7)
            (folder / f"{name}.ansi").write_text(terminal.capture(colours=True), encoding="utf-8")
        terminal.wait_for(screen.has_exited, timeout_s=60)
        terminal.keys("q")
        sys.exit(terminal.exit_status())


if __name__ == "__main__":
    main()
