"""Draws from any model, by inverting its compiled density: one uniform number for each value."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from symgeo.build.modules import module_of
from symgeo.law.inversion import Continuous, LogDensity, Quantiles, discrete_quantiles
from symgeo.law.law import Law
from symgeo.numerics.arrays import Array
from symgeo.runtime.kernel import Kernel
from symgeo.specification.spec import Spec
lazy from symgeo.expectations.precise import vectorised
lazy from symgeo.specification.family import family_of

_LAWS = 1024  # tabulated at once
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


class Sampler:
    """`given` has a column for each observation: the module's parameters, then the covariates.

    With `is_reused`, more time goes into setting up, and less into each draw. `kernel` is
    any module of the same law, if one is at hand.
    """

    def __init__(
        self, spec: Spec, given: Array, is_reused: bool = False, kernel: Kernel | None = None
    ) -> None:
        self.spec, self.given, self.is_reused = spec, given, is_reused
        self.kernel = kernel or module_of(spec).kernel
        self.size = len(spec.free)

    def draw(self, u: Array) -> Array:
        """From uniform numbers by (variable, sample, observation), to values in that shape."""
        if self.spec.previous:
            return self._chains(u[0])[None]
        if "quantile" in self.kernel.description.routines:
            given = self.given[:, :1] if (self.given == self.given[:, :1]).all() else self.given
            return Law(self.kernel, list(given)).quantile(u[0], 1 - u[0])[None]
        parts = [quantiles(u[0][:, columns]) for columns, quantiles in self._laws]
        drawn = [parts[0] if len(parts) == 1 else np.hstack(parts)]
        for k in range(1, len(u)):
            given = np.vstack([np.tile(self.given, u.shape[1]), *(x.ravel() for x in drawn)])
            drawn.append(self._each(k, given, u[k].ravel()).reshape(u[k].shape))
        return drawn[0][None] if len(drawn) == 1 else np.array(drawn)

    @cached_property
    def _laws(self) -> list[tuple[slice, Quantiles]]:
        """For the first variable: some observations, and their quantiles by sample."""
        if (self.given == self.given[:, :1]).all():
            shared = self.inverse(0, self.given[:, :1], self.is_reused)
            return [(slice(None), lambda u: shared(u.reshape(1, -1)).reshape(u.shape))]
        parts = [slice(k, k + _LAWS) for k in range(0, self.given.shape[1], _LAWS)]
        return [(part, _transposed(self.inverse(0, self.given[:, part]))) for part in parts]

    def _chains(self, u: Array) -> Array:
        values = np.empty(u.shape)
        values[:, 0] = self._stationary(u[None, :, 0])[0]
        for t in range(1, u.shape[1]):
            given = np.repeat(self.given[:, t, None], len(u), axis=1)
            values[:, t] = self._each(0, np.vstack([given, values[:, t - 1]]), u[:, t])
        return values

    @cached_property
    def _stationary(self) -> Quantiles:
        law = family_of(self.spec).stationary
        assert law is not None
        given, (support,) = self.given[:, 0], law.supports
        symbols = law.parameters + law.covariates
        log_density = vectorised(law.log_density, symbols + law.variables)
        ends = [vectorised(end, symbols)(*given) for end in (support.lower, support.upper)]
        kind = self.kernel.description.kinds[0]
        return _inverse(kind, partial(log_density, *given), *np.reshape(ends, (2, 1)))

    def _each(self, variable: int, given: Array, u: Array) -> Array:
        """One value from the law of each column."""
        parts = [slice(k, k + _LAWS) for k in range(0, len(u), _LAWS)]
        return np.vstack([self.inverse(variable, given[:, k])(u[k, None]) for k in parts])[:, 0]

    def inverse(self, variable: int, given: Array, is_fast: bool = False) -> Quantiles:
        """Of a variable's law given those before it, whose values end `given`."""
        model = self.kernel.description
        kind = model.kinds[variable]
        if len(model.variables) > 1:
            routine, columns = f"marginal_{variable}", given[:, :, None]
            lower, upper = self.kernel(routine, *given, np.nan)[1:]
            before = self.kernel(f"marginal_{variable - 1}", *columns)[0] if variable else 0.0
            return _inverse(
                kind, lambda y: self.kernel(routine, *columns, y)[0] - before, lower, upper
            )
        if kind == "continuous" and self._is_inverted_by_law:
            return lambda u: Law(self.kernel, list(given[:, :, None])).quantile(u, 1 - u)
        theta, known = given[: self.size, :, None], given[self.size :, :, None]
        lower, upper = self.kernel("support", *given)
        return _inverse(
            kind, lambda x: self.kernel("density", *theta, x, *known)[0], lower, upper, is_fast
        )

    @property
    def _is_inverted_by_law(self) -> bool:
        """A table of the density needs one peak and no atom, and ignores what else was stated."""
        is_closed = "quantile" in self.kernel.description.routines
        has_parts = self.spec.form in ("atom", "mixture", "competing")
        return has_parts or (is_closed and self.spec.form != "density")


def _transposed(quantiles: Quantiles) -> Quantiles:
    return lambda u: quantiles(u.T).T


def _inverse(
    kind: str,
    log_density: LogDensity,
    lower: Array,
    upper: Array,
    is_fast: bool = False,
) -> Callable[[Array], Array]:
    if kind == "discrete":
        return partial(discrete_quantiles, log_density, lower, upper)
    law = _continuous(kind, log_density, lower, upper).refined()
    quantiles = law.interpolated() if is_fast else law.quantiles
    return (lambda u: quantiles(u) % (2 * np.pi)) if kind == "circular" else quantiles


def _continuous(kind: str, log_density: LogDensity, lower: Array, upper: Array) -> Continuous:
    if kind == "circular":  # cut opposite the peak
        peak = _ANGLES[log_density(np.tile(_ANGLES, (len(lower), 1))).argmax(axis=1)]
        lower, upper = peak - np.pi, peak + np.pi
    return Continuous(log_density, lower, upper)
