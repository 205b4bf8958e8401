"""A JAX training loop, inside the memory that JAX takes at its start. With "keep" it stores each step's activations."""

import os
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp

HISTORY: list[object] = []


def forward(weights: Any, batch: Any) -> tuple[Any, Any]:
    hidden = jnp.tanh(batch @ weights)
    return jnp.mean(hidden**2), hidden


def update(weights: Any, batch: Any) -> tuple[Any, Any]:
    gradient, hidden = jax.grad(forward, has_aux=True)(weights, batch)
    return weights - 0.01 * gradient, hidden


def main(words: list[str]) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.05")  # other cases share the GPU
    train, weights, batch = jax.jit(update), jnp.eye(1024), jnp.ones((512, 1024))
    steps = next((int(word[7:]) for word in reversed(words) if word.startswith("rounds=")), 100)
    began = 0.0
    for step in range(steps + 5):
        if step == 5:
            began = time.perf_counter()
        weights, hidden = train(weights, batch)  # LEAK
        if "keep" in words:
            HISTORY.append(hidden)
    weights.block_until_ready()
    print(f"seconds: {time.perf_counter() - began:f}")


if __name__ == "__main__":
    main(sys.argv[1:])
