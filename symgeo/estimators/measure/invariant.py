"""The invariant measure of the process (1.7) at a positive temperature.

A path average converges like the root of its length. The stationary equation can be solved far
faster: cubature gives the measure of the reversible part, and `galerkin` corrects it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symgeo.errors import BoxTestFailed, FitError
from symgeo.estimators.measure.cubature import Cubature, Frame, grid, scatter
from symgeo.estimators.measure.galerkin import corrections
from symgeo.estimators.measure.nodes import Measure
from symgeo.estimators.potential import Potential
from symgeo.numerics.arrays import Array
from symgeo.runtime.kernel import Kernel

GRID_DIMENSIONS = 3
DROP, SMALLER_DROP = 20.0, 12.0
#: In standard errors: a larger change between the two boxes fails the box test.
BOX_LIMIT = 0.1
_REACH, _MAX_REACH = 7.0, 16.0
_MAX_GROWTH = 4.0  # a measure so much wider than its information says is mostly tail
_PILOT = 4096
_TETHER = 30.0


@dataclass(frozen=True)
class Dynamics:
    potential: Potential
    tau: float
    names: list[str]
    se: Array
    #: In the chart, how far from the centre a peak can be.
    horizon: Array
    #: The sides, by (coordinate, side), that the user did not wall.
    open_sides: Array
    #: Whether the box follows the likelihood. A bias-reducing field is meant as a small push, and
    #: far from the data it can drive the process off to infinity.
    is_tethered: bool
    #: Whether a failed box test is refused.
    strict: bool
    region: Kernel | None
    tol: float
    seed: int

    @property
    def on_grid(self) -> bool:
        return len(self.names) <= GRID_DIMENSIONS and self.region is None


@dataclass(frozen=True)
class Extent:
    """Where the measure lies."""

    frame: Frame
    reach: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Evaluation:
    """The reversible part at the nodes of a rule."""

    rule: Cubature
    y: Array
    theta: Array
    #: How far the log density is below its peak, and the normalised weights.
    drop: Array
    weights: Array


@dataclass(frozen=True)
class Invariant:
    measure: Measure
    #: The nodes in the chart.
    y: Array
    #: (coordinate, side)
    box: Array
    #: In standard errors, of what the measure's own doubts leave out.
    neglected: float


def _sample(process: Dynamics, frame: Frame, rule: Cubature) -> Evaluation:
    y, log_jacobian = frame.place(rule.points)
    theta, base, tilt = process.potential.log_density(y, process.tau)
    base += log_jacobian
    log_density = base + tilt
    possible = log_density < np.inf
    if process.region is not None:
        possible &= process.region("region", *theta)[0] > 0
    if not possible.any():
        raise FitError("The likelihood is zero wherever it was tried. Check the box or region.")
    least = 0.0
    if process.is_tethered:
        least = base[possible].max() - base
        possible &= least < _TETHER
    drop = np.where(possible, log_density[possible].max() - log_density, np.inf)
    # Followed further, a heavy tail ends in rounding noise, which would pass for a second peak.
    far = np.abs(y - process.potential.centre[:, None]) > process.horizon[:, None]
    if (guilty := (far & (drop < 1)).any(axis=1)).any():
        _fail(process, guilty)
    exponent = rule.log_weights - drop
    drop = np.fmax(drop, least)
    weights = np.exp(exponent - exponent.max())
    return Evaluation(rule, y, theta, drop, weights / weights.sum())


def rule_for(process: Dynamics, layout: Extent, level: int) -> Cubature:
    dimension = len(process.names)
    if process.on_grid:
        return grid((0.3, 0.55, 0.75)[dimension - 1] / 1.4**level, layout.reach)
    return scatter(dimension, _PILOT << 2 * level, process.seed)


def locate(process: Dynamics, frame: Frame) -> tuple[Extent, Evaluation]:
    """Move, scale and widen the rule until it holds the measure."""
    layout = Extent(frame, ((_REACH, _REACH),) * len(process.names))
    for attempt in range(12):
        sample = _sample(process, layout.frame, rule_for(process, layout, 0))
        better = _matched(layout.frame, sample, process.on_grid) if attempt < 8 else None
        if better is not None:
            growth = np.linalg.norm(better.factor, axis=1) / np.linalg.norm(frame.factor, axis=1)
            if (is_wide := (growth > _MAX_GROWTH) & process.open_sides.any(axis=1)).any():
                _fail(process, is_wide)
            layout = replace(layout, frame=better)
            continue
        if sample.rule.faces is None:
            _test_rays(process, layout.frame)
            break
        short: Any = (sample.rule.faces & (sample.drop < DROP)).any(axis=2)
        if not short.any():
            break
        _boxes(process, sample)  # a hopeless tail is refused before it is followed into noise
        reach = np.array(layout.reach) + 3.0 * short
        if reach.max() > _MAX_REACH:
            _fail(process, short.any(axis=1))
            break
        layout = replace(layout, reach=tuple(map(tuple, reach.tolist())))
    else:
        sample = _sample(process, layout.frame, rule_for(process, layout, 0))
    return layout, sample


def _moments(y: Array, weights: Array) -> tuple[Array, Array]:
    mean = y @ weights
    deviations = y - mean[:, None]
    return mean, (deviations * weights) @ deviations.T


def _matched(frame: Frame, sample: Evaluation, is_grid: bool) -> Frame | None:
    """A frame with the sample's mean and covariance, unless this one is near enough."""
    whiten = np.linalg.inv(frame.factor)
    shift, spread = _moments(whiten @ (sample.y - frame.centre[:, None]), sample.weights)
    slack = 1.0 if is_grid else 0.3
    variances = np.diag(spread).tolist()
    if (
        np.abs(shift).max() < slack
        and 1 / (1 + 2 * slack) < min(variances) <= max(variances) < 1 + 2 * slack
    ):
        return None
    # If a few nodes have all the weight, their covariance says little.
    trust = max(0.0, 1 - 2 * len(shift) * np.square(sample.weights).sum())
    spread += (0.3 * (1 - trust) + 1e-3) * np.eye(len(shift))
    factor = frame.factor @ np.linalg.cholesky(spread)
    return replace(frame, centre=frame.centre + frame.factor @ shift, factor=factor)


def _fail(process: Dynamics, guilty: Array) -> None:
    if process.strict:
        names = ", ".join(np.array(process.names)[guilty])
        raise BoxTestFailed(
            f"The measure has so heavy a tail in {names} that its mean depends on where the tail "
            "is cut, as when the family has a limiting model. Give a box, or use 'firth'."
        )


def _boxes(process: Dynamics, sample: Evaluation) -> tuple[Array, Array, Array]:
    """The box at a drop of DROP, the nodes in it, and the change of weights in the smaller box."""
    theta, open_sides = sample.theta, process.open_sides
    boxes, masks = [], []
    for drop in (DROP, SMALLER_DROP):
        held = theta.compress(sample.drop < max(drop, sample.drop.min() + 1), axis=1)
        boxes.append(np.array([held.min(axis=1), held.max(axis=1)]).T)
        lower, upper = np.where(open_sides, boxes[-1], [-np.inf, np.inf]).T[:, :, None]
        masks.append(((theta >= lower) & (theta <= upper)).all(axis=0))
    kept = masks[0] & (sample.weights > 1e-12 / len(sample.weights) ** 0.5)
    larger, smaller = sample.weights[kept], (sample.weights * masks[1])[kept]
    change = smaller / smaller.sum() - larger / larger.sum()
    held = theta.compress(kept, axis=1)
    dependence = np.abs((held - held[:, :1]) @ change) / process.se
    if not dependence.max() < BOX_LIMIT:
        _fail(process, ~(dependence < BOX_LIMIT))
    return boxes[0], kept, change


def _test_rays(process: Dynamics, frame: Frame) -> None:
    """Scattered nodes miss far tails, so the box test is made along each coordinate's ridge."""
    line = grid(0.3, ((_MAX_REACH, _MAX_REACH),))
    for k, ridge in enumerate(frame.factor):
        direction = ridge[:, None] / np.linalg.norm(ridge)
        sample = _sample(process, frame, replace(line, points=direction * line.points))
        # Past the first drop there is only rounding noise to be found.
        gone, middle = sample.drop >= DROP, len(sample.drop) // 2
        beyond = (
            np.concatenate([np.cumsum(gone[:middle][::-1])[::-1], np.cumsum(gone[middle:])]) > 0
        )
        if not (beyond[0] and beyond[-1]):
            _fail(process, np.arange(len(ridge)) == k)
        elif not beyond.all():
            drop = np.where(beyond, np.inf, sample.drop)
            _boxes(process, replace(sample, drop=drop, weights=np.exp(line.log_weights - drop)))


def measure_on(
    process: Dynamics, layout: Extent, rule: Cubature, level: int, sample: Evaluation | None = None
) -> Invariant:
    """The invariant measure on the nodes of `rule`. A higher `level` is more accurate."""
    process = (
        replace(process, potential=replace(process.potential, ray_nodes=6 + 2 * level))
        if level
        else process
    )
    sample = sample or _sample(process, layout.frame, rule)
    box, kept, smaller_box = _boxes(process, sample)
    y, theta, weights = (x.compress(kept, -1) for x in (sample.y, sample.theta, sample.weights))
    weights /= weights.sum()
    doubts, neglected = [], 0.0
    if not process.potential.is_exact:
        fine, coarse, neglected = _stationary(process, y, weights, 6 + 2 * level)
        doubts.append((coarse - fine)[None])
        weights, smaller_box = fine, smaller_box * fine / weights
        smaller_box -= weights * smaller_box.sum()
    cruder = rule.subsets.compress(kept, axis=1) * weights
    doubts.append(rule.caution * (cruder / cruder.sum(axis=1, keepdims=True) - weights))
    variants = weights + np.concatenate([[0 * weights, smaller_box], *doubts])
    return Invariant(Measure(theta, variants), y, box, neglected)


def _stationary(
    process: Dynamics, y: Array, weights: Array, degree: int
) -> tuple[Array, Array, float]:
    """The weights with the circulation taken in, at two degrees; or its size, if negligible."""
    potential, size = process.potential, len(y)
    mean, covariance = _moments(y, weights)
    axes = np.linalg.cholesky(covariance)
    circulation = (
        np.nan_to_num(potential.circulation(y, axes), nan=0, posinf=0, neginf=0) / process.tau
    )
    strength = float(np.sqrt(np.square(circulation).sum(axis=0) @ weights))
    if strength < process.tol / 4 or size == 1:
        return weights, weights, strength
    theta, stretch = potential.chart.points(y)
    inverse = potential.evaluate(theta, "inverse").reshape(size, size, -1)
    whiten = np.linalg.inv(axes)
    inverse = whiten @ (inverse / stretch / stretch[:, None])
    diffusion = whiten @ inverse.swapaxes(0, 1)
    fine, coarse = corrections(
        whiten @ (y - mean[:, None]), weights, diffusion, circulation, degree
    )
    return weights * fine, weights * coarse, 0.0
