"""Chains for ArviZ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from symgeo.errors import ArgumentError, FitError
from symgeo.results.extras import require
from symgeo.runtime.chains import Run

if TYPE_CHECKING:
    from symgeo.results.fit import Fit

#: A step of 0.01 adds 0.25% to the variance. Draws 100 steps apart have a correlation of 0.6.
SETTINGS = {"chains": 4, "steps": 100_000, "step": 0.01, "burn_in": 2000, "thin": 100}


def require_spread(fit: Fit) -> None:
    if not fit.tau:
        raise ArgumentError(
            f"The measure of {fit.method!r} is a single point. Fit by 'jeffreys', 'diffusion' or "
            "'frechet' to see a spread."
        )


def chains_of(fit: Fit, **settings: Any) -> Run:
    require_spread(fit)
    return fit.simulate(**SETTINGS | {"seed": fit.request.seed, "draws": True} | settings)


def to_arviz(run: Run) -> Any:
    arviz = require("arviz", "arviz")
    if run.failed.any():
        raise FitError(f"{run.failed.sum()} chains failed. Use a smaller step, or a box.")
    posterior = {name: run.draws[:, :, k] for k, name in enumerate(run.names)}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=posterior)
    return arviz.from_dict({"posterior": posterior})
