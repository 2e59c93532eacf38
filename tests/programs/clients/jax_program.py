"""JAX on the GPU against JAX on the CPU."""

import jax
import jax.numpy as jnp
import numpy

assert jax.default_backend() == "gpu"


def loss(weights, x):
    return jax.nn.logsumexp(jnp.tanh(x @ weights), axis=1).mean() + jnp.sort(x[0])[1]


def step(device):
    with jax.default_device(device), jax.default_matmul_precision("highest"):
        weights, x = jax.random.normal(jax.random.key(0), (64, 48)), jax.random.normal(jax.random.key(1), (40, 64))
        return jax.jit(jax.value_and_grad(loss))(weights, x)


for got, want in zip(step(jax.devices()[0]), step(jax.devices("cpu")[0]), strict=True):
    numpy.testing.assert_allclose(got, want, 1e-4, 1e-5)
print("PASS")
