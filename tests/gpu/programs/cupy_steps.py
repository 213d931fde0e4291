"""Launches a CuPy kernel 30 times. Usage: cupy_steps.py STATUS"""

import sys
import time

import cupy
import numpy as np

SIZE = 1 << 20
SOURCE = """
extern "C" __global__ void cupy_advance(int *values)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = (values[i] * 3 + 1) % 1009;
}
"""

advance = cupy.RawKernel(SOURCE, "cupy_advance")
state = cupy.arange(SIZE, dtype=np.int32)
for step in range(30):
    advance((SIZE // 256,), (256,), (state,))
    print(f"step {step} sum {state.get().sum()}", flush=True)
    time.sleep(0.05)
sys.exit(int(sys.argv[1]))
