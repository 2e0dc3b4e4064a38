"""How much of a correction to make, from 0 to 1. It fades where its expansion cannot hold."""

import numpy as np

from symgeo.estimators.correction import spread_and_skew
from symgeo.estimators.setting import Setting
from symgeo.estimators.summit import Summit
from symgeo.numerics.arrays import Array
from symgeo.runtime.provider import OneForm

#: The greatest skew of a parameter that is fully believed: at the MLE, and a standard error away.
_STEADY, _STEADY_NEARBY = 0.5, 1.0
#: Beyond this standard error, the range of a probability shapes its law more than its skew does.
_VAGUE_PROBABILITY = 0.15


def trust_in_fit(
    setting: Setting, form: OneForm, summit: Summit, covariance: Array, se: Array, skews: Array
) -> Array:
    """It is low near a limiting model, and near a law whose information is singular."""
    model, (size, count) = setting.problem.model, se.shape
    trust = summit.clearance * _steadiness(setting, summit.theta, se, skews, _STEADY)
    # A singular law needs a third parameter, and can be sought only in an expected geometry.
    if size < 3 or model.by_rows or model.conditions:
        return trust
    y = setting.ranges.coordinates(summit.theta)
    steps = covariance / se / setting.ranges.points(y)[1][:, None]
    nearby = y[:, None] + np.concatenate([steps, -steps], 1)
    points, sets = (
        setting.ranges.points(nearby.reshape(size, -1))[0],
        np.tile(summit.sets, 2 * size),
    )
    found = spread_and_skew(setting.problem, form, points, setting.covariance(points, sets), sets)
    steadiness = _steadiness(setting, points, *found, _STEADY_NEARBY)
    return np.minimum(trust, steadiness.reshape(-1, count).min(axis=0))


def trust_in_probability(se: Array) -> Array:
    return np.maximum(se / _VAGUE_PROBABILITY, 1) ** -2


def _steadiness(setting: Setting, theta: Array, se: Array, skews: Array, limit: float) -> Array:
    """A skew that vanishes in the log or logit of its parameter is harmless."""
    if np.abs(skews).max() < limit:
        return np.ones(skews.shape[1])
    lower, upper = setting.ranges.lower[:, None], setting.ranges.upper[:, None]
    in_chart = skews - se * (1 / (theta - lower) - 1 / (upper - theta)) / 2
    worst = np.fmax.reduce(np.minimum(np.abs(skews), np.abs(in_chart)), initial=limit)
    return np.square(limit / worst)
