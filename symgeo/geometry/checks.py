"""Numerical tests of a model. Wrong input would otherwise give confident, wrong formulas."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symgeo.errors import ModelError
from symgeo.expectations.graph import is_closed
from symgeo.expectations.marginals import marginals
from symgeo.expectations.plane import is_rectangle, on_grid
from symgeo.expectations.precise import precise, vectorised, vectorised_all, working_digits
from symgeo.expectations.scores import derivatives
from symgeo.expectations.trials import (
    Point,
    describe,
    further_rows,
    inside,
    known_symbols,
    trial_points,
    where_positive,
)
from symgeo.specification.deadline import deadline
from symgeo.specification.family import Family, family_of
from symgeo.specification.limits import MAX_DERIVATION_SECONDS
from symgeo.specification.spec import Spec

TOLERANCE = 1e-6
#: How many conclusive points a test asks for, and how many it tries in order to get them.
_POINTS, _ATTEMPTS = 2, 12
_SINGULAR = 1e-11
_ZERO = 1e-9
_DIGITS = 120
#: The error that a kink in a density can leave in its quadrature.
_ROUGH = 1e-4


@functools.lru_cache(maxsize=256)
@deadline(MAX_DERIVATION_SECONDS, "Checking the density")
def check_density(spec: Spec) -> None:
    """Refuse a density that cannot be read, or whose mass is not one."""
    family = family_of(spec)
    if not trial_points(family):
        raise ModelError("No parameter values were found that satisfy the links and conditions.")
    _check_mass(family, "density")
    if spec.form in ("cdf", "survival") and family.log_tails:
        _check_tail(family, spec.form)
    if family.stationary:
        _check_mass(family.stationary, "stationary density")
        _check_equilibrium(family, family.stationary)


def integrals(
    family: Family, integrands: Iterable[sp.Expr], conditions: Iterable[sp.Expr] = ()
) -> Iterator[tuple[Point, np.ndarray]]:
    """Expectations by quadrature, at those trial points where it converges."""
    integrands = list(integrands)
    points = where_positive(conditions, family, _bounded_points(family))[:_ATTEMPTS]
    if is_rectangle(family):
        quick, unsettled = on_grid(family, integrands), []
        for point in points:
            if (values := quick(*point)) is None:
                unsettled.append(point)
            else:
                yield point, values
        points = unsettled
    adaptive = vectorised_all([family.integral(f) for f in integrands], known_symbols(family))
    for point in points:
        if np.isfinite(values := adaptive(*point)).all():
            yield point, values


def agrees(
    family: Family, expression: sp.Expr, mean: sp.Expr, conditions: Iterable[sp.Expr]
) -> bool:
    """Whether quadrature confirms a closed form for the mean of `expression`."""
    if _is_exact(family):
        return True
    claim = vectorised(mean, known_symbols(family))
    trials = itertools.islice(integrals(family, [expression], conditions), _POINTS)
    verdicts = [np.isclose(claim(*point), value, TOLERANCE, _ZERO) for point, (value,) in trials]
    return bool(verdicts) and all(verdicts)


class ScoreMoments:
    """Moments of the score by quadrature, along two directions that favour no entry.

    A wrong entry of a tensor shows in its contraction, so four integrals test all the entries.
    """

    def __init__(self, family: Family) -> None:
        self.family = family
        theta = family.parameters
        self.v = np.array([sp.Rational(7 + 2 * i, 7 + i * i) for i in range(len(theta))])
        self.w = np.array(
            [sp.Rational(5 + i * i, 5 + 3 * i) * (-1) ** i for i in range(len(theta))]
        )

    @functools.cached_property
    def integrands(self) -> list[sp.Expr]:
        """The score along v, its square, its slope along v, and that times the score along w."""
        scores, hessian = derivatives(self.family)
        s_v, s_w, l_vv = self.v @ scores, self.w @ scores, self.v @ hessian @ self.v
        return [s_v, s_v**2, l_vv, l_vv * s_w]

    def confirm(
        self, metric: np.ndarray, exponential: np.ndarray, conditions: Sequence[sp.Expr]
    ) -> bool:
        """Whether closed forms for g and Gamma(1) are right."""
        if _is_exact(self.family):
            return True
        claims = vectorised_all([*metric.flat, *exponential.flat], known_symbols(self.family))
        v, w = self.v.astype(float), self.w.astype(float)
        trials = integrals(self.family, self.integrands, conditions)
        regular = (trial for trial in trials if _obeys_bartlett(*trial[1][:3]))
        verdicts = []
        for point, (_, square, _, skew) in itertools.islice(regular, _POINTS):
            g, connection = np.split(claims(*point), [metric.size])
            size = abs(skew) + square**1.5
            verdicts += [
                abs(v @ g.reshape(metric.shape) @ v - square) <= TOLERANCE * square,
                abs(v @ (connection.reshape(exponential.shape) @ w) @ v - skew) <= TOLERANCE * size,
            ]
        return bool(verdicts) and all(verdicts)

    def check_regular(self) -> None:
        """Refuse unless, somewhere, the score has mean zero and variance -E[l'']."""
        found = "the variance of its score is not finite"
        for point, values in integrals(self.family, self.integrands[:3]):
            if _obeys_bartlett(*values):
                return
            found = (
                f"at {describe(self.family, point)} a score has mean {values[0]:.3g} and second "
                f"moment {values[1]:.3g}, where 0 and {-values[2]:.3g} are needed"
            )
        raise ModelError(
            f"The model is not regular: {found}. The density must be smooth in the parameters, "
            "and vanish at any end of the support that moves with them."
        )


def check_ends(family: Family) -> None:
    """Refuse a density that jumps at an end of its support that moves with a parameter."""
    support, points = family.supports[0], np.array(trial_points(family))
    for end, inward in ((support.lower, 1), (support.upper, -1)):
        if len(family.variables) > 1 or not end.has(*family.parameters):
            continue
        position = vectorised(end, known_symbols(family))
        moves = position(*points.T) != position(*(1.001 * points).T)
        falls = [
            not (support.discrete or rise > -0.1) for rise in _rises(family, end, inward)[moves]
        ]
        if falls and not any(falls):
            raise ModelError(
                f"The model is not regular: the end {end} of its support moves with the "
                "parameters, and the density does not vanish there. Hold that end fixed."
            )


def metric_values(
    family: Family, metric: np.ndarray, conditions: Iterable[sp.Expr]
) -> Iterator[np.ndarray]:
    """The metric at trial points, summed over unlike rows, and scaled to a unit diagonal."""
    p = len(family.parameters)
    evaluate = vectorised_all(metric.flat, known_symbols(family))
    points = where_positive(conditions, family, trial_points(family))[:_ATTEMPTS]
    noise = 0.0 if is_closed(metric.flat) else _SINGULAR
    # One row need not determine every parameter: a slope takes two values of its covariate.
    rows = np.array(_rows(family, points)).T
    for point in points:
        values = evaluate(*point[:p], *rows).reshape(metric.size, -1).T
        values = values[np.isfinite(values).all(axis=1)]
        if len(values):
            total = values.sum(axis=0).reshape(metric.shape)
            scales = np.sqrt(np.abs(total.diagonal()))
            scales[scales <= noise] = 1.0
            yield total / np.outer(scales, scales)


def _rows(family: Family, points: list[Point]) -> list[Point]:
    usual = [point[len(family.parameters) :] for point in points]
    return list(dict.fromkeys(usual + (further_rows(family, points[0]) if points else [])))


def _is_positive_exactly(family: Family, metric: np.ndarray, points: list[Point]) -> bool:
    """In high precision, since floats cannot tell the powers of one covariate apart."""
    evaluate = precise(metric.flat, known_symbols(family), _DIGITS)
    theta = points[0][: len(family.parameters)]
    with working_digits(_DIGITS):
        total = np.sum([evaluate((*theta, *row)) for row in _rows(family, points)], axis=0)
        total = total.reshape(metric.shape)
        for k, size in enumerate(total.diagonal().copy()):
            if not total[k, k] > size * 10.0 ** (-_DIGITS / 2):
                return False
            total = total - np.outer(total[k], total[k]) / total[k, k]
    return True


def is_positive(values: np.ndarray) -> bool:
    """Whether one of `metric_values` is positive definite."""
    return bool(np.linalg.eigvalsh(values)[0] > _SINGULAR)


def check_identified(
    family: Family, metric: np.ndarray, conditions: Iterable[sp.Expr], source: str
) -> None:
    """Refuse a metric that is singular everywhere, naming the parameters that are confounded."""
    singular = None
    for values in metric_values(family, metric, conditions):
        if is_positive(values):
            return
        singular = values
    if singular is not None:
        points = where_positive(conditions, family, trial_points(family))
        if is_closed(metric.flat) and _is_positive_exactly(family, metric, points):
            return
        sizes, directions = np.linalg.eigh(singular)
        flat = np.abs(directions[:, sizes <= _SINGULAR]).max(axis=1)
        names = ", ".join(str(s) for s, share in zip(family.parameters, flat) if share > 1e-4)
        raise ModelError(
            f"The metric is singular: {names} cannot be identified from the {source}. "
            "Remove a parameter, or hold one fixed."
        )


def check_unbiased(family: Family, equations: Iterable[sp.Expr], labels: Iterable[str]) -> None:
    """Refuse estimating functions whose mean is not zero."""
    for equation, label in zip(equations, labels):
        trials = list(itertools.islice(integrals(family, [equation, equation**2]), _POINTS))
        if not trials:
            raise ModelError(f"The variance of {label} is not finite: use a lighter-tailed one.")
        for point, (mean, square) in trials:
            if abs(mean) > TOLERANCE * np.sqrt(square):
                raise ModelError(
                    f"The estimating functions are not unbiased: {label} has mean {mean:.6g} at "
                    f"{describe(family, point)}. Subtract its expectation."
                )


def _rises(family: Family, end: sp.Expr, inward: int) -> np.ndarray:
    """How far the log density rises in the last stretch before an end, at each trial point."""
    symbols = known_symbols(family)
    columns = np.reshape(trial_points(family), (-1, len(symbols))).T
    nodes = vectorised(end, symbols)(*columns) + inward * np.array([[1e-5], [1e-9]])
    far, near = vectorised(family.log_density, family.variables + symbols)(nodes, *columns)
    with np.errstate(invalid="ignore"):
        return near - far


@functools.lru_cache(maxsize=256)
def _bounded_points(family: Family) -> list[Point]:
    """Trial points, avoiding a pole at an end other than 0, which floats cannot come close to."""
    support, points = family.supports[0], trial_points(family)
    poles = np.zeros(len(points), dtype=bool)
    if len(family.variables) == 1 and not support.discrete:
        for end, inward in ((support.lower, 1), (support.upper, -1)):
            if end != 0 and not end.is_infinite:
                poles |= _rises(family, end, inward) > 0.1
    return list(itertools.compress(points, ~poles) if not poles.all() else points)


def _obeys_bartlett(mean: float, square: float, curvature: float) -> bool:
    return (
        abs(mean) <= TOLERANCE * float(np.sqrt(square))
        and abs(square + curvature) <= TOLERANCE * square
    )


def _is_exact(family: Family) -> bool:
    """Whether several variables integrate out in closed form, so that no quadrature is needed."""
    ends = sp.Tuple(*(end for s in family.supports for end in (s.lower, s.upper)))
    is_fixed = len(family.variables) > 1 and not ends.has(*family.parameters)
    return is_fixed and marginals(family) is not None


def _exact_masses(family: Family) -> Iterator[tuple[Point, np.ndarray]]:
    found = marginals(family)
    assert found
    needs = [need for need in found.needs if not need.has(*family.variables)]
    log_mass = vectorised_all(found.log_densities[:1], known_symbols(family))
    for point in where_positive(needs, family, trial_points(family)):
        if np.isfinite(mass := np.exp(log_mass(*point))).all():
            yield point, mass


def _check_tail(family: Family, form: str) -> None:
    """A density does not show a constant that was added to its CDF."""
    assert family.log_tails
    (x,), (support,), known = family.variables, family.supports, known_symbols(family)
    ends = vectorised_all([support.lower, support.upper], known)
    below = family.restricted(-sp.oo, x).integral(sp.S.One)
    both = vectorised_all([below, sp.exp(family.log_tails[1])], (x, *known))
    for point in trial_points(family)[:_POINTS]:
        lower, upper = map(sp.Float, ends(*point))
        at = inside(replace(support, lower=lower, upper=upper), 1)
        true, stated = both(at, *point)
        if np.isfinite(true) and not abs(true - stated) < _ROUGH:
            raise ModelError(
                f"The {form} does not run between 0 and 1 on the support, at "
                f"{describe(family, point)}. Correct its constant, or the support."
            )


def _check_mass(family: Family, role: str) -> None:
    # Two variables make a double integral, which is slow; otherwise try unlike points too.
    wanted = _POINTS if len(family.variables) > 1 else 2 * _POINTS
    trials = _exact_masses(family) if _is_exact(family) else integrals(family, [sp.S.One])
    masses = [(point, mass) for point, (mass,) in itertools.islice(trials, wanted)]
    if not masses:
        raise ModelError(
            f"The {role} has no finite mass on its support: check the support, the parameters' "
            "ranges, and that the formula is positive there. A steep pole must lie at 0."
        )
    masses.sort(key=lambda trial: abs(trial[1] - 1))
    point, mass = masses[-1]
    if abs(masses[0][1] - 1) > TOLERANCE or abs(mass - 1) > _ROUGH:
        raise ModelError(
            f"The {role} has mass {mass:.8g}, not 1, at {describe(family, point)}. Correct its "
            "constant or its support, or pass normalize=True to divide by the mass numerically."
        )


def _check_equilibrium(family: Family, stationary: Family) -> None:
    """One step from the stationary law must give that law back."""
    x, previous = family.variables[0], stationary.variables[0]
    ratio = sp.exp(family.log_density - stationary.log_density.xreplace({previous: x}))
    ratio = ratio.xreplace({x: sp.Rational(inside(family.supports[0], 0))})
    for point, (value,) in itertools.islice(integrals(stationary, [ratio]), _POINTS):
        if abs(value - 1) > TOLERANCE:
            raise ModelError(
                f"The stationary density is not stationary: at {describe(stationary, point)} one "
                f"step changes it by a factor of {value:.6g}. Correct one of the two densities."
            )
