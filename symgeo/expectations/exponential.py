"""Rule A: a full exponential family, in any parametrisation. Nothing is integrated or summed.

With log p = c(theta) . T(x) + A(theta) + h(x), a score of mean zero fixes the means of T.
"""

import functools
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import gradient, inverse, tidy, tidy_all
from symgeo.expectations.finite import is_listed
from symgeo.expectations.separation import separate
from symgeo.expectations.trials import values_at
from symgeo.specification.family import Family
from symgeo.specification.functions import indicator

_MAX_DEGREE = 12
_MAX_COFACTORS = 5


@dataclass(frozen=True, eq=False)
class ExponentialFamily:
    """Expectations of polynomials in the sufficient statistics."""

    family: Family
    statistics: tuple[sp.Expr, ...]
    #: d_i c_a
    slopes: np.ndarray
    #: The derivative in c_a is the sum over i of natural[a, i] d_i.
    natural: np.ndarray
    means: np.ndarray
    conditions = ()

    @classmethod
    def of(cls, family: Family) -> ExponentialFamily | None:
        """The rule for this family, if it applies."""
        theta = family.parameters
        if (log_density := _with_indicators(family)) is None:
            return None
        terms = dict(separate(log_density, frozenset(family.variables)))
        offset = terms.pop(sp.S.One, sp.S.Zero)
        if any(statistic.has(*theta) for statistic in terms):
            return None
        terms = {statistic: c for statistic, c in terms.items() if c.has(*theta)}
        if not terms:
            return None
        statistics, slopes = _independent(list(terms), tidy_all(gradient([*terms.values()], theta)))
        rows = _invertible_rows(slopes, family)
        if rows is None:
            return None
        # Cofactors of a full matrix are long and cancel. A table of outcomes is better summed.
        is_diagonal = np.count_nonzero(slopes[rows]) == len(rows)
        if not is_diagonal and (len(rows) > _MAX_COFACTORS or is_listed(family)):
            return None
        natural = np.full(slopes.T.shape, sp.S.Zero, dtype=object)
        natural[:, rows] = inverse(slopes[rows])
        return cls(
            family, statistics, slopes, natural, tidy_all(-natural @ gradient(offset, theta))
        )

    def information(self) -> tuple[np.ndarray, np.ndarray]:
        """g and Gamma(1), which need only the means."""
        theta = self.family.parameters
        mean_slopes = tidy_all(gradient(self.means, theta)).T
        curvatures = tidy_all(gradient(self.slopes, theta))
        return tidy_all(self.slopes @ mean_slopes), tidy_all(curvatures @ mean_slopes)

    def expect(self, expression: sp.Expr) -> sp.Expr | None:
        """The expectation, or None unless the expression is a polynomial in the statistics."""
        terms = separate(expression, frozenset(self.family.variables))
        moments = [self._moment(f) for f in terms]
        if None in moments:
            return None
        return sp.Add(*(c * moment for c, moment in zip(terms.values(), moments)))

    @functools.cache  # noqa: B019
    def _moment(self, monomial: sp.Expr) -> sp.Expr | None:
        """E[f T_a] = E[f] E[T_a] + dE[f]/dc_a."""
        if monomial == 1:
            return sp.S.One
        for statistic, mean, natural in zip(self.statistics, self.means, self.natural):
            rest = monomial / statistic
            if not _degree(rest) < _degree(monomial) <= _MAX_DEGREE:
                continue
            if (lower := self._moment(rest)) is not None:
                return tidy(lower * mean + natural @ gradient(lower, self.family.parameters))
        return None


def _with_indicators(family: Family) -> sp.Expr | None:
    """The log density, with each count that is singled out as an indicator: a statistic."""
    if not family.log_density.has(sp.Piecewise):
        return family.log_density
    if not (family.log_density.is_Piecewise and family.supports[0].discrete):
        return None
    *special, (total, _) = family.log_density.args
    usual = total
    for value, holds in special:
        if not (isinstance(holds, sp.Eq) and holds.lhs in family.variables and holds.rhs.is_number):
            return None
        total += indicator(holds) * (value - usual).xreplace({holds.lhs: holds.rhs})
    return None if total.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else total


def _degree(monomial: sp.Expr) -> sp.Expr:
    exponents = [f.as_base_exp()[1] for f in sp.Mul.make_args(monomial) if f != 1]
    return sum(abs(exponent.as_coeff_Mul()[0]) for exponent in exponents)


def _independent(
    statistics: list[sp.Expr], slopes: np.ndarray
) -> tuple[tuple[sp.Expr, ...], np.ndarray]:
    """Merge statistics whose coefficients are linearly dependent over the rationals."""
    if len(statistics) <= len(slopes):
        return tuple(statistics), slopes
    columns = [
        {
            (row, term): number
            for row, slope in enumerate(column)
            for term, number in sp.expand_mul(slope).as_coefficients_dict().items()
            if slope != 0
        }
        for column in slopes.T
    ]
    keys = dict.fromkeys(key for column in columns for key in column)
    reduced, pivots = sp.Matrix([[column.get(key, 0) for column in columns] for key in keys]).rref()
    merged = reduced[: len(pivots), :] * sp.Matrix(statistics)
    return tuple(merged), slopes[:, list(pivots)]


def _invertible_rows(slopes: np.ndarray, family: Family) -> list[int] | None:
    """Parameters that the c_a determine. There are none if the family is curved."""
    values = values_at(slopes.flat, family).reshape(-1, *slopes.shape)
    for value in values[np.isfinite(values).all(axis=(1, 2))][:1]:
        rows: list[int] = []
        for row in range(len(slopes)):
            if len(rows) < slopes.shape[1] and np.linalg.cond(value[[*rows, row]]) < 1e10:
                rows.append(row)
        return rows if len(rows) == slopes.shape[1] else None
    return None
