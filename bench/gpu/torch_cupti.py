"""Loads PyTorch, and with it CUPTI, but does not start CUDA."""

import ctypes
from pathlib import Path

import torch  # noqa: F401


def share() -> None:
    """Lets the floor bind to PyTorch's copy."""
    mapped = Path("/proc/self/maps").read_text().split()
    ctypes.CDLL(next(word for word in mapped if "/libcupti.so" in word), ctypes.RTLD_GLOBAL)
