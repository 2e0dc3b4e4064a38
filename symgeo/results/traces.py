"""The chains of a fit, for ArviZ and for plots."""

from typing import Any

from symgeo.errors import ArgumentError
from symgeo.estimators.measure.stationary import Stationary
from symgeo.results.fitted import Fitted
from symgeo.runtime.chains import Run

#: At a usual step of 0.2, draws 10 steps apart have a correlation of 0.4.
SETTINGS = {"chains": 4, "steps": 10_000, "thin": 10}


def stationary_of_fit(fit: Fitted) -> Stationary:
    """The fit's measure, which must have a spread."""
    if (stationary := fit.spread.stationary) is None:
        raise ArgumentError(
            f"The measure of {fit.method!r} is a single point. Fit by 'jeffreys', 'diffusion' or "
            "'frechet' to see a spread."
        )
    return stationary


def chains_of(fit: Fitted, **settings: Any) -> Run:
    stationary_of_fit(fit)
    return fit.simulate(**SETTINGS | {"seed": fit.request.seed, "draws": True} | settings)
