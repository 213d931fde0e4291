"""One process of the benchmark. Usage: worker.py SOCKET

Each line received is JSON: a workload, a contender, and whether to sample. It is answered with the
seconds that one unit of the work took under that contender, and the samples.
"""

import contextlib
import ctypes
import gc
import json
import socket
import sys
import time
from collections.abc import Iterator
from typing import Any

import torch
import workloads
from plan import WORKLOADS
from sampling import Stack, sampled


@contextlib.contextmanager
def floor(with_callbacks: bool) -> Iterator[None]:
    workloads.share_cupti()
    library = ctypes.CDLL("./libfloor.so")
    if library.floor_start(with_callbacks) != 0:
        raise RuntimeError("CUPTI refused the floor")
    yield
    if library.floor_stop() == 0:
        raise RuntimeError("the floor got no records")


@contextlib.contextmanager
def proton() -> Iterator[None]:
    from triton import profiler

    profiler.start("proton", context="python")
    yield
    profiler.finalize()


def switched_on(contender: str) -> Any:
    """Those that are not named here are switched from outside, or never."""
    kinds = torch.profiler.ProfilerActivity
    if contender == "torch.profiler":
        return torch.profiler.profile(activities=[kinds.CUDA])
    if contender == "torch.profiler, stacks":
        return torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA], with_stack=True)
    if contender.startswith("floor"):
        return floor(contender != "floor")
    return proton() if contender == "Proton" else contextlib.nullcontext()


def take_turn(work: workloads.Work, name: str, is_sampled: bool) -> tuple[float, list[Stack]]:
    stacks: list[Stack] = []
    work(WORKLOADS[name].untimed)
    torch.cuda.synchronize()
    with sampled(stacks) if is_sampled else contextlib.nullcontext():
        started = time.perf_counter()
        work(WORKLOADS[name].timed)
        torch.cuda.synchronize()
        ended = time.perf_counter()
    return (ended - started) / WORKLOADS[name].timed, stacks


def main() -> None:
    torch.cuda.init()
    made: dict[str, workloads.Work] = {}
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(sys.argv[1])
        for line in link.makefile():
            name, contender, is_sampled = json.loads(line)
            if name not in made:
                made.clear()
                gc.collect()
                torch.cuda.empty_cache()
                made[name] = workloads.make(name)
            with switched_on(contender):
                result = take_turn(made[name], name, is_sampled)
            link.sendall(f"{json.dumps(result)}\n".encode())


if __name__ == "__main__":
    main()
