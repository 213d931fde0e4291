"""Trains when overhead.py says so. Usage: overhead_worker.py SOCKET BATCH

Each line received is a number of steps, and is answered with their mean time in seconds.
"""

import socket
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))

import torch
from train import Trainer

# The GPU has just been running another process, and its caches are that one's.
UNTIMED_STEPS = 2


def run_steps(trainer: Trainer, steps: int) -> float:
    started = time.perf_counter()
    for _ in range(steps):
        trainer.step()
    torch.cuda.synchronize()
    return time.perf_counter() - started


def main() -> None:
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(sys.argv[1])
        trainer = Trainer(int(sys.argv[2]))
        for line in link.makefile():
            steps = int(line)
            run_steps(trainer, UNTIMED_STEPS)
            link.sendall(f"{run_steps(trainer, steps) / steps}\n".encode())


if __name__ == "__main__":
    main()
