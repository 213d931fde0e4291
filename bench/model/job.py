"""Decodes with a GPT-2 so narrow that, as on a GPU, the time goes to Python and to dispatching.

For each line of input it prints the nanoseconds of a token without launches, how many times as long
one takes with them, and their number. The two kinds alternate, so the host's drift cancels.
"""

import ctypes
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

import torch
import transformers
from decoding import decode

PAIRS = 25
# Odd, so that both kinds get the prompt in turn.
ANSWER_TOKENS = PAIRS

torch.set_num_threads(1)
config = transformers.GPT2Config(
    n_embd=16, n_head=2, vocab_size=256, bos_token_id=0, eos_token_id=0
)
model = transformers.GPT2LMHeadModel(config).eval()
tokens = decode(model, torch.randint(config.vocab_size, (1, 4)), ANSWER_TOKENS)
switch = ctypes.CDLL(None).launches_switch
for _ in sys.stdin:
    times_ns, before = [0, 0], switch(False)
    for has_launches in [False, True] * PAIRS:
        switch(has_launches)
        started = time.perf_counter_ns()
        next(tokens)
        times_ns[has_launches] += time.perf_counter_ns() - started
    launches = (switch(False) - before) / PAIRS
    print(times_ns[0] / PAIRS, times_ns[1] / times_ns[0], launches, flush=True)
