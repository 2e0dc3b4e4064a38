"""The Jeffreys posterior of a gamma law by BlackJAX. As a script: time to a first result."""

from collections.abc import Callable

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, polygamma

jax.config.update("jax_enable_x64", True)


def sampler(x: np.ndarray, draws: int) -> Callable[[], np.ndarray]:
    """Adapt the step, and return a compiled function that draws (shape, scale)."""
    n, total, total_log = len(x), x.sum(), np.log(x).sum()

    def log_density(y: jax.Array) -> jax.Array:
        a, b = jnp.exp(y)
        volume = jnp.log(a * polygamma(1, a) - 1) / 2 + y[0]
        return (a - 1) * total_log - total / b - n * (gammaln(a) + a * y[1]) + volume

    adaptation = blackjax.window_adaptation(
        blackjax.nuts, log_density, is_mass_matrix_diagonal=False
    )
    (start, tuned), _ = adaptation.run(jax.random.key(0), jnp.zeros(2), num_steps=1000)
    step = blackjax.nuts(log_density, **tuned).step

    def advance(state: object, key: jax.Array) -> tuple[object, jax.Array]:
        state, _ = step(key, state)
        return state, state.position

    run = jax.jit(lambda key: jax.lax.scan(advance, start, jax.random.split(key, draws))[1])
    return lambda: np.exp(run(jax.random.key(1)))


def effective_size(draws: np.ndarray) -> np.ndarray:
    return np.asarray(blackjax.diagnostics.effective_sample_size(draws[None]))


if __name__ == "__main__":
    print(*sampler(np.random.default_rng(0).gamma(2, 1, 50), 4000)().mean(axis=0))
