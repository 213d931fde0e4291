"""One process of the benchmark. Usage: worker.py SOCKET

Each line received is JSON: a workload, a contender, and whether to sample. It is answered with the
turn's times under that contender, and the samples.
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
import torch_cupti
import workloads
import yardstick
from plan import PREPARING, WORKLOADS, Turn
from sampling import Stack, sampled


@contextlib.contextmanager
def floor(with_callbacks: bool, with_flushes: bool) -> Iterator[None]:
    torch_cupti.share()
    library = ctypes.CDLL("./libfloor.so")
    if library.floor_start(with_callbacks, with_flushes) != 0:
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
        return floor("callbacks" in contender, "flushes" in contender)
    return proton() if contender == "Proton" else contextlib.nullcontext()


def time_work(work: workloads.Work, units: int) -> float:
    started = time.perf_counter()
    work(units)
    torch.cuda.synchronize()
    return time.perf_counter() - started


def take_turn(work: workloads.Work, name: str, is_sampled: bool) -> tuple[Turn, list[Stack]]:
    plan = WORKLOADS[name]
    stacks: list[Stack] = []
    time_work(work, plan.untimed)
    if is_sampled:
        with sampled(stacks):
            return Turn(time_work(work, plan.timed) / plan.timed, 0), stacks
    seconds = paces = 0.0
    for _ in range(plan.slices):
        seconds += time_work(work, plan.timed // plan.slices)
        paces += yardstick.seconds()
    return Turn(seconds / plan.timed, paces / plan.slices), stacks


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
            result: tuple[Turn, list[Stack]] = Turn(0, 0), []
            if contender != PREPARING:
                with switched_on(contender):
                    result = take_turn(made[name], name, is_sampled)
            if WORKLOADS[name].is_large:
                torch.cuda.empty_cache()
            link.sendall(f"{json.dumps(result)}\n".encode())


if __name__ == "__main__":
    main()
