"""The bias that a step would leave, foretold from a process's rates; and so the step to take."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from symgeo.runtime.chains import Pace

SCHEMES = ("second_order", "euler")
#: In standard deviations, of the mean and of the spread. The forecast is good to about a factor of
#: two, so this keeps the bias below 0.002, and below the Monte Carlo error of a default run.
AIM = 0.001
#: Steps are chosen from these, times a power of ten.
_ROUND_STEPS = np.array([1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8])


@dataclass(frozen=True)
class Rates:
    """Per unit of time, in the coordinates in which the measure has unit covariance."""

    #: Of the drift's linear part.
    fastest: float
    #: That less its slowest rate.
    unevenness: float = 0.0
    #: The size of the rest of the drift.
    bending: float = 0.0
    #: The largest variance of the noise, and how much sigma varies.
    spreading: float = 0.0
    volatility: float = 0.0
    #: The density at the walls, summed over them; and that times the forces there.
    crowding: float = 0.0
    pressure: float = 0.0
    #: The share of the measure that lies by a wall at which the noise vanishes.
    stillness: float = 0.0
    #: Whether the drift at such a wall is too weak to take a chain away again.
    is_sticky: bool = False
    #: The moves that the busiest chain of the pilot took.
    moving: float = 0.0


def pace_of(scheme: str, step: float, rate: float, finely: bool = False) -> Pace:
    """Reflection errs in proportion to a move, so moves at a wall go as the square of the step.

    They stop at a length whose error is far below any Monte Carlo error, unless asked `finely`.
    """
    if scheme == "euler":
        return Pace(scheme, step, step, np.inf)
    share = step * rate
    at_wall = min(step, max(share * step / 2, 0.0 if finely else min(step / 4, 5e-4 / rate)))
    return Pace(scheme, step, at_wall, min(1.0, max(4 * share, 0.05)))


def forecast(pace: Pace, rates: Rates) -> float:
    """The terms are those of the schemes' expansions. `tools/step_bias.py` checks their weights."""
    h, r = pace.step, rates
    at_walls = 0.12 * pace.wall_step * r.pressure
    at_walls += 5 * r.stillness * np.sqrt(pace.wall_step * r.fastest)
    at_walls += AIM * (pace.wall_step * r.spreading) ** 2  # a move must not span the domain
    if pace.scheme == "euler":
        return float(at_walls + h * (r.fastest / 4 + r.bending + r.volatility))
    crooked = r.bending + np.sqrt(r.volatility * r.fastest)
    return float(
        at_walls
        + h**2 * (0.13 * crooked**2 + 0.06 * r.unevenness * (crooked + r.fastest))
        + h**3 * r.fastest**2 * (0.02 * r.fastest + 0.3 * r.bending)
    )


def moves_per_step(pace: Pace, rates: Rates) -> float:
    """Roughly. Most of the extra ones are taken within a few short moves of a wall."""
    near_walls = 5 * rates.crowding * pace.step * np.sqrt(rates.spreading / pace.wall_step)
    return float(max(min(pace.step / pace.wall_step, 1 + near_walls), pace.step * rates.moving))


def fastest_pace(scheme: str, rates: Rates, rate: float, aim: float) -> Pace:
    """Take the longest round step whose forecast meets the aim, or the shortest worth taking."""
    top = int(np.floor(np.log10(1 / rates.fastest)))
    least = (1e-4 if scheme == "euler" else 1e-2) / max(rates.fastest, rates.spreading)
    steps = (float(f"{m:g}e{e}") for e in count(top, -1) for m in _ROUND_STEPS[::-1])
    paces = (pace_of(scheme, step, rate, finely=rates.stillness > 0) for step in steps)
    return next(pace for pace in paces if pace.step < least or forecast(pace, rates) <= aim)
