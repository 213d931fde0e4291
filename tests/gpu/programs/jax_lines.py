"""Two jitted functions, called from lines that the test knows."""

import jax
import jax.numpy as jnp
import numpy as np

multiply = jax.jit(lambda x: jnp.tanh(x @ x))
normalise = jax.jit(lambda x: x / jnp.abs(x).sum(axis=0))

state = jnp.asarray(np.ones((4096, 4096), np.float32))
for _ in range(2000):
    state = multiply(state)  # line: multiply
    state = normalise(state)  # line: normalise
state.block_until_ready()
