"""Usage: jax_steps.py STATUS. Small whole numbers keep results exact, whatever XLA picks."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def advance(state: jax.Array, weights: jax.Array) -> jax.Array:
    return (state @ weights + 1) % 7


generator = np.random.default_rng(0)
state, weights = (
    jnp.asarray(generator.integers(0, 7, (512, 512)).astype(np.float32)) for _ in range(2)
)
for step in range(30):
    state = advance(state, weights)
    print(f"step {step} sum {np.asarray(state).sum()}", flush=True)
    time.sleep(0.05)
sys.exit(int(sys.argv[1]))
