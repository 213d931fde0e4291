"""How fast the host is just now.

A shared host's speed drifts by a third within seconds, which hides a cost of a few percent. This
work calls no CUDA, but is like a job's in other ways, so it drifts alike. Time it between slices of
the job's work, and divide.
"""

import time

import torch

WARMING_CALLS = 3
TIMED_CALLS = 20

_layers = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8), torch.nn.ReLU())
_input = torch.ones(1, 8)


def seconds() -> float:
    with torch.inference_mode():
        for _ in range(WARMING_CALLS):
            _layers(_input)
        started = time.perf_counter()
        for _ in range(TIMED_CALLS):
            _layers(_input)
        return time.perf_counter() - started
