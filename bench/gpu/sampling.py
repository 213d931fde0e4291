"""Where a worker's main thread spends a turn, as native stacks."""

import bisect
import contextlib
import ctypes
from collections.abc import Iterator
from pathlib import Path

WORDS = 64  # see stack_sampler.c
DEPTH = 6
# Innermost first, each as a library's name and an offset in its file. The first is exact, and the
# rest are whatever words near the top of the stack point into code.
Stack = list[tuple[str, int]]


def read_code_mappings() -> list[tuple[int, int, int, str]]:
    """Each one's start, end, offset in its file, and that file's name."""
    mappings = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access, offset, _, _, *path = line.split()
        start, end = (int(address, 16) for address in span.split("-"))
        if "x" in access:
            mappings.append((start, end, int(offset, 16), Path(" ".join(path)).name))
    return mappings


@contextlib.contextmanager
def sampled(stacks: list[Stack]) -> Iterator[None]:
    library = ctypes.CDLL("./libsampler.so")
    if library.sampler_start() != 0:
        raise RuntimeError("the sampler's timer was refused")
    yield
    count, mappings = library.sampler_stop(), read_code_mappings()
    starts = [start for start, *_ in mappings]
    for words in (ctypes.c_size_t * WORDS * count).in_dll(library, "sampler_words"):
        stack: Stack = []
        stacks.append(stack)
        for word in words:
            start, end, offset, name = mappings[bisect.bisect(starts, word) - 1]
            if start <= word < end and len(stack) < DEPTH:
                stack.append((name, word - start + offset))
