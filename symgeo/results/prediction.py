"""A linked parameter at many rows, with intervals from the scale of its link."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from symgeo.data.place import Place
from symgeo.errors import ArgumentError
from symgeo.inference.intervals import checked_level
from symgeo.inference.reading import inverse_link, own_predictor
from symgeo.numerics.arrays import Array
from symgeo.runtime.problem import Problem
from symgeo.specification.spec import Spec


def predict(
    spec: Spec,
    problem: Problem,
    place: Place,
    theta: Array,
    covariance: Array,
    level: float,
    parameter: str | None,
) -> pd.DataFrame:
    links, own = dict(spec.links), problem.kernel.description.parameters
    name = parameter or next(iter(links), None)
    if name not in links:
        raise ArgumentError("Predictions are for a parameter that `regress` has linked.")
    local = dict(zip(own, (x[:, 0] for x in problem.local(theta[:, None], place.predictors))))
    eta, slopes = own_predictor(links, name, local)
    matrices = {p: place.predictors[p].matrix if p in links else np.ones((1, 1)) for p in own}
    rates = [np.broadcast_to(slopes.get(p, 0.0), eta.shape)[:, None] * matrices[p] for p in own]
    matrix = np.hstack(rates)
    se = np.sqrt(np.einsum("ij,ij->i", matrix @ covariance, matrix))
    reach, inverse = (
        NormalDist().inv_cdf((1 + checked_level(level)) / 2) * se,
        inverse_link(links[name]),
    )
    value, ends = inverse(eta), np.array([inverse(eta - reach), inverse(eta + reach)])
    # An end that has passed a pole of the link, as the inverse link has, is unbounded.
    rising = np.sign(inverse(eta + 1e-6 * reach) - value)
    directions = np.array([[-1.0], [1.0]]) * rising
    ends = np.where((ends - value) * directions < 0, np.copysign(np.inf, directions), ends)
    return pd.DataFrame(
        {
            "value": value,
            "lower": ends.min(axis=0),
            "upper": ends.max(axis=0),
            "eta": eta,
            "eta_se": se,
        }
    )
