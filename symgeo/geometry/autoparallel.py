"""The geodesics of any connection: the curves whose velocity it keeps parallel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
lazy from scipy.integrate import solve_ivp

from symgeo.errors import ArgumentError
from symgeo.expectations.precise import precise
from symgeo.geometry.derivation import Derivation

_TOLERANCE = 1e-10
#: A path that needs more evaluations than this is running into an end of the model.
_MAX_EVALUATIONS = 5000


def along_geodesic(
    derivation: Derivation,
    connection: np.ndarray,
    known: Mapping[sp.Symbol, float],
    start: np.ndarray,
    velocity: Any,
    times: Any,
) -> np.ndarray:
    """The point at each time, with the coordinates last. `connection` has lowered indices."""
    family, size = derivation.family, len(start)
    velocity, times = np.asarray(velocity, dtype=float), np.asarray(times, dtype=float)
    if velocity.shape != start.shape or not np.isfinite([*velocity, *times.flat]).all():
        raise ArgumentError(f"Give a velocity of {size} finite numbers, and finite times.")
    margins = [c for c in family.constraints if c.free_symbols <= {*family.parameters, *known}]
    for symbol, allowed in zip(family.parameters, family.ranges):
        margins += [] if allowed.circular else allowed.margins(symbol)
    tensors = [*derivation.metric.flat, *connection.flat]
    evaluate = precise([*tensors, *margins, *derivation.conditions], (*family.parameters, *known))
    budget = iter(range(_MAX_EVALUATIONS))
    refusal = ArgumentError("This geodesic leaves the model before that time: take a shorter one.")

    def motion(_: float, state: np.ndarray) -> np.ndarray:
        if next(budget, None) is None:
            raise refusal
        point, speed = np.split(state, 2)
        values = np.array(evaluate([*point, *known.values()]), dtype=float)
        metric, lowered, inside = np.split(values, [size**2, len(tensors)])
        if not (inside > 0).all():  # The solver then tries a shorter step.
            return np.full(2 * size, np.nan)
        force = speed @ (speed @ lowered.reshape(size, size, size))
        return np.append(speed, -np.linalg.solve(metric.reshape(size, size), force))

    points = np.tile(start, (*times.shape, 1))
    scales = np.tile(_TOLERANCE * (np.abs(start) + np.abs(velocity)) + 1e-300, 2)
    for side in (times > 0, times < 0):
        if side.any():
            span = (0, times[side][np.abs(times[side]).argmax()])
            options = {"dense_output": True, "rtol": _TOLERANCE, "atol": scales}
            path = solve_ivp(motion, span, np.append(start, velocity), "DOP853", **options)
            if not path.success:
                raise refusal
            points[side] = path.sol(times[side])[:size].T
    return points
