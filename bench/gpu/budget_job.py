"""Decodes for so many seconds, then prints the time at which each token was done."""

import sys
import time

import workloads

ANSWER_TOKENS = 64
times: list[int] = []
decode = workloads.gpt2_decoding(ANSWER_TOKENS)
deadline = time.monotonic() + float(sys.argv[1])
while time.monotonic() < deadline:
    decode(1)
    times.append(time.time_ns())
print(*times)
