"""The process of a gamma law's Jeffreys posterior, in logarithms, by Diffrax's Heun solver."""

from collections.abc import Callable

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from peers import _polygamma

jax.config.update("jax_enable_x64", True)


def sampler(x: np.ndarray, chains: int, steps: int) -> Callable[[np.ndarray, float], np.ndarray]:
    """A compiled function from a start and a step to draws: (chain, step, parameter)."""
    n, mean, mean_log = len(x), x.mean(), np.log(x).mean()

    def sigma(y: jax.Array) -> jax.Array:
        a = jnp.exp(y[0])
        w = 1 / jnp.sqrt(a * (a * _polygamma(a)[1] - 1))
        return jnp.array([[w, 0.0], [-w, 1 / jnp.sqrt(a)]]) / np.sqrt(n)

    def drift(y: jax.Array) -> jax.Array:
        """In Stratonovich's form, which is the one that Heun's solver converges to."""
        (a, b), s = jnp.exp(y), sigma(y)
        digamma = _polygamma(a)[0] + jnp.log(a + 6)
        score = n * jnp.array([a * (mean_log - digamma - y[1]), mean / b - a])
        volume = jax.jacfwd(lambda y: -jnp.log(sigma(y)[0, 0] * sigma(y)[1, 1]))(y)
        divergence = jnp.einsum("jkj->k", jax.jacfwd(sigma)(y))
        return s @ (s.T @ (score + volume) + divergence) / 2

    def chain(key: jax.Array, start: jax.Array, step: float) -> jax.Array:
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, y, _: drift(y)),
            diffrax.ControlTerm(lambda t, y, _: sigma(y), diffrax.UnsafeBrownianPath((2,), key)),
        )
        solver = diffrax.Heun()

        # Stepping by hand spares the bookkeeping of `diffeqsolve`, which fixed steps do not need.
        def advance(y: jax.Array, t: jax.Array) -> tuple[jax.Array, jax.Array]:
            state = solver.init(terms, t, t + step, y, None)
            y = solver.step(terms, t, t + step, y, None, state, False)[0]
            return y, y

        return jnp.exp(jax.lax.scan(advance, jnp.log(start), step * jnp.arange(steps))[1])

    run = jax.jit(jax.vmap(chain, in_axes=(0, None, None)))
    keys = jax.random.split(jax.random.key(0), chains)
    return lambda start, step: np.asarray(run(keys, start, step))
