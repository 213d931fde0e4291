"""Launches a Triton kernel 30 times. Usage: triton_steps.py STATUS"""

import sys
import time

import torch
import triton
import triton.language as tl

SIZE = 1 << 20


# Triton reads annotations as kernel types, so the pointer has none.
@triton.jit
def triton_advance(values, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(values + offsets, (tl.load(values + offsets) * 3 + 1) % 1009)


state = torch.arange(SIZE, dtype=torch.int32, device="cuda")
for step in range(30):
    triton_advance[(SIZE // 1024,)](state, BLOCK=1024)
    print(f"step {step} sum {state.sum().item()}", flush=True)
    time.sleep(0.05)
sys.exit(int(sys.argv[1]))
