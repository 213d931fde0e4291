"""The job of footprint.py. Usage: footprint_job.py decode|double peak|starts FLOOR COUNT

`peak` prints its peak memory in MiB. `starts` runs under gputop, and prints pairs of the ms that
starting CUDA took in a child: with the floor in gputop's place, and as it is.
"""

import ctypes
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).with_name("gpu")))

from support.usage import memory_mib

PLACES, DEPTH, STEPS = 1000, 25, 200
ANSWERS, ANSWER_TOKENS = 16, 24
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()


def start_cuda() -> float:
    began = time.perf_counter()
    if cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
        sys.exit("CUDA did not start")
    cuda.cuCtxSetCurrent(context)
    cuda.cuCtxSynchronize()  # the first call that takes a stack
    return 1000 * (time.perf_counter() - began)


def launch_on_double() -> None:
    module, function, duration_ns = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64(1000)
    cuda.cuModuleLoadData(ctypes.byref(module), b"image")
    cuda.cuModuleGetFunction(ctypes.byref(function), module, b"kernel")
    values = (ctypes.c_void_p * 1)(ctypes.addressof(duration_ns))

    def launch(depth: int) -> None:
        if depth > 0:
            launch(depth - 1)
        elif cuda.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, None, values, None):
            sys.exit("a launch failed")

    step = compile(f"launch({DEPTH})\n" * PLACES, "step.py", "exec")
    for _ in range(STEPS):
        exec(step, {"launch": launch})
        time.sleep(0.01)


def start_with(library: str) -> float:
    os.environ["CUDA_INJECTION64_PATH"] = library
    return start_cuda()


def start_in_child(library: str) -> float:
    """A fork has the job's libraries loaded, and spares the wait for that."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(start_with, library).result()


def run_to_peak() -> None:
    start_cuda()
    if not has_gpu:
        launch_on_double()
        return
    import workloads

    decode = workloads.make("decode")
    for _ in range(ANSWERS):
        decode(ANSWER_TOKENS)


has_gpu = sys.argv[1] == "decode"
if has_gpu:
    import torch_cupti  # first, so that gputop finds PyTorch's CUPTI, as in any job

    torch_cupti.share()
if sys.argv[2] == "starts":
    for _ in range(int(sys.argv[4])):
        print(*map(start_in_child, (sys.argv[3], os.environ["CUDA_INJECTION64_PATH"])), flush=True)
else:
    run_to_peak()
    print(memory_mib(os.getpid(), "VmHWM"))
