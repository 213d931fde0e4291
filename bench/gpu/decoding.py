"""Greedy decoding, which the host's pace of launching bounds."""

from collections.abc import Iterator
from typing import Any

import torch


def decode(model: Any, prompt: Any, answer_tokens: int) -> Iterator[int]:
    """Answers the prompt over and over, a token at a time."""
    while True:
        tokens, cache = prompt, None
        for _ in range(answer_tokens):
            with torch.inference_mode():
                output = model(tokens, past_key_values=cache, use_cache=True)
                tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
            yield tokens.item()
