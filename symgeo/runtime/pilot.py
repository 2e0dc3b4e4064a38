"""A short run that finds where a process settles, how fast it moves there, and how crookedly."""

from dataclasses import dataclass, replace

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.runtime.chains import Pace, Settings, run_blocks
from symgeo.runtime.pacing import SCHEMES, Rates
from symgeo.runtime.process import Course
from symgeo.runtime.stepper import BLOCK

_DRAWS = 128  # of each chain in a round
_ROUNDS = 7  # each is twice as long as the last, unless that one settled
#: The limits of work in all rounds: moves of each chain, and roughly the nanoseconds.
_MOST_MOVES, _MOST_WORK = 50_000, 2e9
_STEP = 0.2  # times the time in which the process moves by its own spread
#: A round has settled if the chains' averages hold less than this share of the variance, and its
#: two ends differ by less than this many standard deviations.
_SHARE, _SHIFT = 0.25, 0.4
#: Times the time in which a chain forgets. Its start then counts for e^-10.
_MARGIN = 10.0
_RUNAWAY = 1000  # times a model's own rate: only chains far from the data show a faster drift
_REMOTE = 30.0  # times the usual variance of the noise
_LAYER = 0.25  # standard deviations from a wall, within which the density is counted


@dataclass(frozen=True)
class Pilot:
    rates: Rates
    #: The time after which the start is forgotten; None if the chains never settled.
    settling: float | None
    #: The time in which a chain yields one independent draw.
    memory: float
    #: How many times more draws the spread needs than the mean, for the same accuracy.
    tail_weight: float = 1.0


def rate_at(course: Course, start: Array) -> float:
    """How fast the process forgets, as far as can be told without running it."""
    if course.process.rate:
        return course.process.rate
    point, provider = np.median(start, axis=0)[:, None], course.provider()
    with np.errstate(all="ignore"):
        drift, sigma = (x[..., 0] for x in provider.at(point))
        variance = np.square(sigma).sum(axis=1)
        nudges = 1e-6 * (np.abs(point[:, 0]) + np.sqrt(variance) + 1e-6)
        slopes = (provider.at(point + np.diag(nudges))[0] - drift[:, None]) / nudges
        pulled = np.abs(np.linalg.eigvals(_finite(slopes))).max()
        # Without a pull: Brownian motion between two walls, or pushed against one.
        between = np.pi**2 * variance / (course.upper - course.lower) ** 2
        against = np.isfinite(np.where(drift < 0, course.lower, course.upper)) * drift**2 / variance
    return float(pulled or _finite(np.fmax(between, against)).max() / 2 or 1.0)


def run_pilot(course: Course, start: Array, rate: float) -> Pilot:
    """The pilot has its own seed, so what it chooses depends on the process and the start alone."""
    points = start[np.linspace(0, len(start) - 1, BLOCK).astype(int)]
    rates, elapsed, thin = Rates(rate), 0.0, 1
    if not course.provider().temperature:
        return Pilot(rates, 4 * _MARGIN / rate, 0.0)
    moves_left = min(_MOST_MOVES, _MOST_WORK / (3 * BLOCK * course.process.cost))
    for attempt in range(_ROUNDS):
        spreading = rates.spreading or rate
        step = min(_STEP / rates.fastest, 50 / spreading)
        pace = Pace(SCHEMES[0], step, min(step / 4, 0.5 / spreading), 1.0)
        settings = Settings(points, pace, len(points), _DRAWS * thin, 0, thin, attempt, draws=True)
        run, duration = run_blocks(course, settings), step * settings.steps
        if run.failed.mean() > 0.5:
            return _hopeless(rate if course.process.rate else rates.fastest)
        # The start lingers in the first quarter, so that is left out.
        draws = run.draws[~run.failed, _DRAWS // 4 :]
        points, y = draws[:, -1], course.coordinates(draws.reshape(-1, start.shape[1]))
        with np.errstate(all="ignore"):
            share, shift = _unsettledness(y.reshape(draws.shape))
            found = replace(rates_on(course, y.T, rate), moving=run.moves / duration)
        is_resolved = step * found.fastest < 4 * _STEP and pace.wall_step * found.spreading < 2
        if share < _SHARE and shift < _SHIFT and is_resolved:
            memory = 0.75 * duration * share / (1 - share)
            settling = elapsed + duration / 4 + _MARGIN * max(memory / 2, 1 / found.fastest)
            return Pilot(found, settling, memory, _tail_weight(draws))
        if course.process.rate and found.fastest > _RUNAWAY * rate:
            return _hopeless(rate)
        # Chains that spread out without end would ask for ever longer steps.
        rates = replace(found, fastest=max(found.fastest, rate))
        elapsed, thin = elapsed + duration, thin * (2 if is_resolved else 1)
        if attempt and (moves_left := moves_left - run.moves) < 2 * run.moves:
            break
    return Pilot(rates, None, np.inf)


def _hopeless(rate: float) -> Pilot:
    """Chains that fail or run off say nothing of the rates. Short steps may yet help."""
    return Pilot(Rates(10 * rate), None, np.inf)


def _finite(values: Array) -> Array:
    return np.nan_to_num(values, posinf=0, neginf=0)


def _unsettledness(y: Array) -> tuple[float, float]:
    """Of (chain, draw, coordinate). Ranks keep a few far draws from hiding a trend."""
    ranks = [np.searchsorted(np.sort(x, axis=None), x) for x in y.transpose(2, 0, 1)]
    z = np.stack([(x - x.mean()) / x.std() for x in ranks], axis=-1)
    early, _, late = np.split(z, 3, axis=1)
    shift = early.mean(axis=(0, 1)) - late.mean(axis=(0, 1))
    return _finite(z.mean(axis=1).var(axis=0)).max(), _finite(np.abs(shift)).max()


def _tail_weight(draws: Array) -> float:
    with np.errstate(all="ignore"):
        z = (draws - draws.mean(axis=(0, 1))) / draws.std(axis=(0, 1))
        return max(1.0, float(_finite((z**4).mean(axis=(0, 1)) - 1).max()) / 4)


def rates_on(course: Course, y: Array, rate: float) -> Rates:
    """Fit a linear drift and a constant sigma to the columns of `y`, and measure what is left."""
    provider = course.provider()
    drift, sigma = provider.at(y)
    variance = np.square(sigma).sum(axis=1)
    variance /= np.median(variance, axis=1, keepdims=True)
    # Near a limiting model these figures grow without end, and the stepper cuts its steps itself.
    is_usual = ~(variance > _REMOTE).any(axis=0) | (course.process.rate is None)
    y, drift, sigma, variance = (x[..., is_usual] for x in (y, drift, sigma, variance))
    count = y.shape[1]
    centred, unit = y - y.mean(axis=1, keepdims=True), _finite(1 / y.std(axis=1))
    covariance = _finite(centred @ centred.T / count)
    correlation: Array = covariance * np.outer(unit, unit)
    variances, axes = np.linalg.eigh(correlation)
    whiten = (axes * np.where(variances > 1e-12, variances, np.inf) ** -0.5).T * unit
    z, push = whiten @ centred, _finite(whiten @ drift)
    noise = _finite(np.tensordot(whiten, sigma, 1)) * np.sqrt(provider.temperature)
    slopes = push @ z.T / count
    speeds = np.linalg.eigvals(slopes)
    spreading, volatility = map(_largest_square, (noise, noise - noise.mean(axis=2, keepdims=True)))
    at_walls = (_gaps(course, y, covariance) < _LAYER).sum(axis=0)
    is_still = (variance < 0.01).any(axis=0)
    force = np.linalg.norm(push, axis=0) + np.sqrt(volatility * spreading) + rate / 2
    curved: Array = push - push.mean(axis=1, keepdims=True) - slopes @ z
    return Rates(
        fastest=max(np.abs(speeds).max(), min(spreading / 2, rate)) or rate,
        unevenness=np.abs(speeds - speeds[:, None]).max(),
        bending=_largest_square(curved) ** 0.5,
        spreading=spreading,
        volatility=volatility,
        crowding=at_walls.mean() / _LAYER,
        pressure=(at_walls * force).mean() / _LAYER,
        stillness=(is_still & (at_walls > 0)).mean(),
        is_sticky=_is_sticky(course, y, drift, sigma, provider.temperature, variance < 0.01),
    )


def _is_sticky(
    course: Course, y: Array, drift: Array, sigma: Array, temperature: float, is_still: Array
) -> bool:
    """By a wall where the noise vanishes, the distance is a squared Bessel process.

    Its dimension is 1 for the Jeffreys posterior of no successes, and at 0 the wall absorbs.
    """
    below, above = y - course.lower[:, None], course.upper[:, None] - y
    outward = np.where(below < above, below, -above)
    dimension = 4 * drift * outward / (temperature * np.square(sigma).sum(axis=1))
    is_near = is_still & (np.abs(outward) < _LAYER * y.std(axis=1, keepdims=True))
    return any(near.sum() > 10 and np.median(d[near]) < 0.5 for d, near in zip(dimension, is_near))


def _largest_square(vectors: Array) -> float:
    """The mean over the last axis of the summed squares, in the direction where that is largest."""
    rows = vectors.reshape(len(vectors), -1)
    return max(0.0, float(np.linalg.eigvalsh(_finite(rows @ rows.T))[-1])) / vectors.shape[-1]


def _gaps(course: Course, y: Array, covariance: Array) -> Array:
    """From each wall to each point, in standard deviations."""
    process, scales = course.process, np.sqrt(covariance.diagonal())
    sides = (y.T - course.lower, course.upper - y.T)
    gaps = [(side / scales).T[~process.circular] for side in sides]
    if process.region:
        level, *gradient = process.region("region", *y)
        gaps.append([level / np.sqrt(np.einsum("jn,jk,kn->n", gradient, covariance, gradient))])
    return np.concatenate(gaps)
