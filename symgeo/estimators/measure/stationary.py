"""The methods at tau > 0: weighted sums over the invariant measure of one data set."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symgeo.errors import BoxTestFailed
from symgeo.estimators.functionals import Functional, kept_in_range
from symgeo.estimators.measure import invariant
from symgeo.estimators.measure.cubature import Frame, grid, scatter
from symgeo.estimators.measure.decisions import Decision, decide
from symgeo.estimators.measure.invariant import BOX_LIMIT, DROP, Dynamics, Extent, Invariant
from symgeo.estimators.measure.nodes import Measure
from symgeo.estimators.potential import Potential
from symgeo.estimators.setting import Setting
from symgeo.numerics.arrays import Array
from symgeo.runtime.interpolation import interpolated
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.methods import METHODS, Method
from symgeo.runtime.problem import Problem
from symgeo.runtime.provider import OneForm
from symgeo.runtime.search import Roots, search, starts

#: The limit of work: a finer rule is tried only while it has at most this many nodes, and is
#: expected to take at most this many nanoseconds. No clock is read, so results repeat.
MAX_NODES, MAX_WORK = 2**17, 1e9
_LEVELS = 6
_QUANTILE_NODES = 2**14
#: A mean so many standard errors from the decision is set by a far tail, and (5.3) cannot hold.
#: Half as many are too many if the quantity's spread is also _HEAVY standard errors.
_LONGEST_CORRECTION, _HEAVY = 1.0, 2.5
#: In a small sample, tails are searched this far along a stretched rule, and this far down.
_SMALL_SAMPLE, _FAR_REACH, _FAR_DROP = 30, 20.0, 60.0
_FIRST = np.arange(1)


class Value(NamedTuple):
    """Of one functional, or of each parameter."""

    value: Array
    mc_error: Array
    #: The change if the box were cut at a drop of 12 in the log density, not 20.
    box_change: Array


@dataclass(frozen=True, eq=False)
class Stationary:
    """An invariant measure on the nodes of a rule, and the decision under it."""

    setting: Setting
    method: Method
    process: Dynamics
    extent: Extent
    level: int
    found: Invariant
    decision: Decision

    @property
    def measure(self) -> Measure:
        return self.found.measure

    @cached_property
    def params(self) -> Value:
        domain, centres = self.setting.domain, self.decision.centres
        result = self._combined(self.measure.points, centres, self.process.se)
        return self._in_range(result, centres[:, 0], domain.lower, domain.upper)

    def value(self, functional: Functional, se: float) -> Value:
        """The estimate of a functional. It is refused if its mean does not exist."""
        if functional.decided is None:
            at_decisions = functional(self.decision.centres, _FIRST)
        else:
            at_decisions = functional.decided(self.decision.values)
        at_nodes, weights = functional(self.measure.points, _FIRST), self.measure.weights
        result = self._combined(at_nodes, at_decisions, se)
        is_sound = result.box_change <= BOX_LIMIT * se * max(1.0, 1e3 * self._floor)
        if self.method.corrects and self.process.strict:
            spread = np.sqrt(np.square(at_nodes - at_nodes @ weights) @ np.abs(weights))
            is_heavy = spread > _HEAVY * se * np.sqrt(self.method.tau)
            is_sound &= abs(result.value - at_decisions[0]) <= _LONGEST_CORRECTION * se / (
                1 + is_heavy
            )
        if is_sound and self.method.corrects and self.process.strict:
            points, densities = self._outskirts
            far = np.abs(functional(points, _FIRST) - at_decisions[0]) * densities
            is_sound &= ~(far > se).any()
        if not is_sound:
            raise BoxTestFailed(
                f"The mean of {functional.label} under the measure does not exist: it depends on "
                "where the measure's tails are cut. Leave `method` out, or give a box."
            )
        return self._in_range(result, at_decisions[0], *functional.limits(_FIRST)[:, 0])

    @cached_property
    def _outskirts(self) -> tuple[Array, Array]:
        """Points far beyond the box, and the density there over that at the centre.

        A quantity may be tame in the box, and yet outgrow the density out here.
        """
        problem, frame, size = self.setting.problem, self.extent.frame, len(self.process.names)
        if not self.process.on_grid or problem.sizes[0] > _SMALL_SAMPLE:
            return self.decision.centres[:, :1], np.zeros(1)
        rule = grid(0.5 * size, ((_FAR_REACH, _FAR_REACH),) * size)
        y = frame.place(np.column_stack([np.zeros(size), rule.points]))[0]
        plain = replace(self.process.potential, form=problem.one_form())
        heights = problem.information[0] * plain.evaluate(plain.chart.points(y)[0], "score")[0]
        y = y[:, heights[0] - heights < _FAR_DROP * self.method.tau]  # this needs no geometry
        points, heights, _ = plain.log_density(y, self.method.tau)
        drops = heights[0] - heights
        return points, np.where(drops > DROP, np.exp(-drops), 0.0)

    @cached_property
    def cloud(self) -> Measure:
        """The measure on nodes in no regular pattern, as quantiles need."""
        if not self.process.on_grid:
            return self.measure
        nodes, cost = _QUANTILE_NODES, _node_cost(self.setting.problem, self.method, self.process)
        while nodes > 1024 and nodes * cost > MAX_WORK:
            nodes //= 2
        rule = scatter(len(self.process.names), nodes, self.setting.request.seed)
        # A one-form serves one thread, so this call makes its own.
        potential = replace(
            self.process.potential, form=self.setting.problem.form(self.method, self.own)
        )
        process = replace(self.process, potential=potential, strict=False)
        with np.errstate(all="ignore"):
            return invariant.measure_on(process, self.extent, rule, min(self.level, 1)).measure

    @property
    def own(self) -> Kernel | None:
        return self.setting.request.own_field(self.setting.problem, self.method)

    @property
    def _floor(self) -> float:
        """The error that no variant of the weights shows, in standard errors."""
        unseen = np.hypot(self.found.neglected, self.decision.error)
        return float(unseen) + self.setting.request.tol / 10

    def _combined(self, at_nodes: Array, at_decisions: Array, se: Array | float) -> Value:
        """mu(gamma), or (5.3), under each variant of the weights. Their spread is the error."""
        origin = at_decisions[..., :1]  # sums of small differences lose no digits
        values = (at_nodes - origin) @ self.measure.variants.T
        if self.method.corrects:
            plain = at_decisions - origin
            values = plain + (plain - values) / self.method.tau
        changes = values[..., 1:] - values[..., :1]
        error = np.sqrt(np.square(changes[..., 1:]).sum(axis=-1) + np.square(self._floor * se))
        return Value(values[..., 0] + origin[..., 0], error, np.abs(changes[..., 0]))

    def _in_range(self, result: Value, plain: Array, lower: Array, upper: Array) -> Value:
        if not self.method.corrects:
            return result
        return result._replace(value=kept_in_range(plain, result.value, lower, upper))


def stationary_of(setting: Setting, method: Method, own: Kernel | None, mle: Roots) -> Stationary:
    """Find the measure of a setting that has one data set, refining it until `tol` is met."""
    problem = setting.problem
    try:
        theta, covariance = _anchor(setting, mle)
        form = interpolated(
            problem.form(method, own), problem.chart, theta, problem.costs[1], thrifty=True
        )
        process, frame = _process(setting, method, form, theta, covariance)
        result = _refined(setting, method, form, process, *invariant.locate(process, frame))
    except np.linalg.LinAlgError:
        raise BoxTestFailed(
            "The measure is too far from any normal law to be integrated. Give a box, or leave "
            "`method` out."
        ) from None
    if not np.isfinite(result.params.value).all():
        raise BoxTestFailed("The measure has no finite mean. Give a box, or leave `method` out.")
    return result


def _process(
    setting: Setting, method: Method, form: OneForm, theta: Array, covariance: Array
) -> tuple[Dynamics, Frame]:
    problem, tau, request = setting.problem, method.tau, setting.request
    chart, walls = problem.chart, np.array([setting.domain.lower, setting.domain.upper]).T
    open_sides = walls == np.array([chart.lower, chart.upper]).T
    lower, upper = np.where(open_sides, [-np.inf, np.inf], chart.coordinates(walls)).T
    centre = chart.coordinates(theta)
    if problem.circular.any():  # unwrapped about the root
        whole = problem.circular & open_sides.all(axis=1)
        lower, upper = np.where(whole, [centre - np.pi, centre + np.pi], [lower, upper])
        open_sides[whole] = False
    stretch = chart.points(centre)[1]
    spread = tau * covariance / stretch / stretch[:, None]
    # Near an edge, or in a narrow box, the information says little of the measure's width.
    widest = np.minimum(np.where(chart.is_bounded, 2.0, np.inf), upper - lower)
    shrink = np.minimum(1, widest / np.sqrt(spread.diagonal()))
    factor = np.linalg.cholesky(spread * shrink * shrink[:, None])
    potential = Potential(form, chart, problem.information[0], centre)
    se = np.sqrt(covariance.diagonal())
    is_open = chart.is_bounded & open_sides.any(axis=1)
    horizon = np.where(is_open, 25 + 5 * np.sqrt(spread.diagonal()), np.inf)
    strict = bool(open_sides.any())
    is_tethered = strict and method.field == "star" and not potential.is_exact
    options = (setting.region, request.tol, request.seed)
    process = Dynamics(
        potential, tau, problem.names, se, horizon, open_sides, is_tethered, strict, *options
    )
    return process, Frame(centre, factor, lower, upper)


def _refined(
    setting: Setting,
    method: Method,
    form: OneForm,
    process: Dynamics,
    extent: Extent,
    sample: invariant.Evaluation | None,
) -> Stationary:
    """Take finer rules until `tol` is met or the work runs out, and keep the best."""
    tol, cost = setting.request.tol, _node_cost(setting.problem, method, process)
    tried: list[tuple[float, int, Invariant, Stationary | None]] = []

    def decided(level: int, found: Invariant) -> Stationary:
        decision = decide(setting, method, form, found, level)
        return Stationary(setting, method, process, extent, level, found, decision)

    for level in range(_LEVELS):
        rule = invariant.rule_for(process, extent, level)
        if level and len(rule.log_weights) > min(MAX_NODES, MAX_WORK / cost):
            break
        found, sample = invariant.measure_on(process, extent, rule, level, sample), None
        error, result = (found.measure.doubt() / process.se).max(), None
        if error <= 2 * tol:  # a decision costs far more than its measure
            result = decided(level, found)
            if (error := (result.params.mc_error / process.se).max()) <= tol:
                return result
        tried.append((error if error < np.inf else np.inf, level, found, result))
        if level > 1 and not error < 0.8 * tried[-3][0]:
            break
        # Where the geodesics are what is in doubt, and stay so, more nodes only cost time.
        if result and level and tried[-2][3] and not error < 0.6 * tried[-2][0]:
            break
    # A scattered rule's error is itself noisy, and the least of several would flatter it.
    _, level, found, result = min(tried if process.on_grid else tried[-1:], key=lambda x: x[0])
    return result or decided(level, found)


def _node_cost(problem: Problem, method: Method, process: Dynamics) -> float:
    """Roughly, in nanoseconds. Rays and geodesics evaluate the geometry many times."""
    score, geometry = problem.costs
    rays = 0 if process.potential.is_exact else 8 * (len(problem.names) + 2)
    scores = 1 if problem.model.has_potential else rays
    return score * scores + geometry * (1 + 3 * rays + 24 * (method.loss != "squared"))


def _anchor(setting: Setting, mle: Roots) -> tuple[Array, Array]:
    """A point of the measure's bulk, with its covariance: the root, else Firth's, else a start."""
    problem, root = setting.problem, mle
    if not root.is_interior[0] and not problem.model.given_metric:
        firth = search(problem, problem.form(METHODS["firth"]), setting.domain, _FIRST)
        root = firth if firth.is_interior[0] else root
    limit = root.limit(setting.domain)[:, 0]
    is_inside = ((problem.lower < limit) & (limit < problem.upper)).all()
    theta = root.theta if is_inside else starts(problem, setting.domain, _FIRST)[:, :, 0]
    return theta[:, 0], setting.covariance(theta, _FIRST)[:, :, 0]
