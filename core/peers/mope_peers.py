"""MoPE with four experts in JAX or Keras. Prints samples/s for each batch size, as JSON.

Both get their features ready-made, and neither is timed while it compiles.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

STAGES, EXPERTS, WIDTH, SPARSE_BELOW = 64, 4, 32, 1e-4
SAMPLES = 1 << 18
BATCHES = (256, 1024, 4096, 16384)

rng = np.random.default_rng(1)
FEATURES = rng.choice(np.array([-1, 1], np.float32), (SAMPLES, STAGES))
LABELS = rng.integers(2, size=SAMPLES).astype(np.float32)


def jax_epoch(batch: int) -> Callable[[], object]:
    import jax
    import jax.numpy as jnp
    import optax

    def layer(*shape: int) -> Any:
        bias = jnp.zeros((*shape[:-2], 1, shape[-1]))
        return jnp.asarray(rng.normal(0, 0.1, shape), jnp.float32), bias

    def dense(inputs: Any, weights: Any) -> Any:
        return inputs @ weights[0] + weights[1]

    def loss(weights: Any, x: Any, y: Any) -> Any:
        gate = jax.nn.softmax(dense(x, weights["gate"]))
        gate = jnp.where(gate < SPARSE_BELOW, 0, gate)
        mixed = sum(
            gate[:, index, None] * jax.nn.relu(dense(jax.nn.relu(dense(x, first)), second))
            for index, (first, second) in enumerate(weights["experts"])
        )
        logits = dense(jax.nn.relu(dense(mixed, weights["tower"])), weights["out"])
        return optax.sigmoid_binary_cross_entropy(logits[:, 0], y).mean()

    weights = {
        "experts": [(layer(STAGES, WIDTH), layer(WIDTH, WIDTH)) for _ in range(EXPERTS)],
        "gate": layer(STAGES, EXPERTS),
        "tower": layer(WIDTH, WIDTH),
        "out": layer(WIDTH, 1),
    }
    adam = optax.adam(1e-3)

    def step(carry: Any, data: Any) -> Any:
        updates, state = adam.update(jax.grad(loss)(carry[0], *data), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    epoch = jax.jit(lambda data: jax.lax.scan(step, (weights, adam.init(weights)), data)[0])
    data = jnp.reshape(FEATURES, (-1, batch, STAGES)), jnp.reshape(LABELS, (-1, batch))
    return lambda: jax.block_until_ready(epoch(data))


def keras_epoch(batch: int) -> Callable[[], object]:
    import keras
    from keras.layers import Dense

    x = keras.Input((STAGES,))
    gate = Dense(EXPERTS, "softmax")(x)
    gate = keras.ops.where(gate < SPARSE_BELOW, 0.0, gate)
    mixed = sum(
        gate[:, index, None] * Dense(WIDTH, "relu")(Dense(WIDTH, "relu")(x))
        for index in range(EXPERTS)
    )
    model = keras.Model(x, Dense(1, "sigmoid")(Dense(WIDTH, "relu")(mixed)))
    model.compile("adam", "binary_crossentropy", steps_per_execution=16)
    return lambda: model.fit(FEATURES, LABELS, batch_size=batch, shuffle=False, verbose=0)


def samples_per_second(epoch: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - started)
    return SAMPLES / min(times)


if __name__ == "__main__":
    make = {"jax": jax_epoch, "keras": keras_epoch}[sys.argv[1]]
    print(json.dumps({batch: samples_per_second(make(batch)) for batch in BATCHES}))
