"""A sum over a few outcomes, written out."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import sympy as sp

from symgeo.specification.family import Family

_MAX_OUTCOMES = 12


@dataclass(frozen=True, eq=False)
class FiniteSum:
    """Expectations over a small, fixed set of outcomes."""

    #: The variables' values, and their probability.
    outcomes: tuple[tuple[dict[sp.Symbol, sp.Expr], sp.Expr], ...]
    conditions = ()

    @classmethod
    def of(cls, family: Family) -> FiniteSum | None:
        """The rule for this family, if it applies."""
        if not all(
            s.discrete and s.lower.is_Integer and s.upper.is_Integer for s in family.supports
        ):
            return None
        if math.prod(s.upper - s.lower + 1 for s in family.supports) > _MAX_OUTCOMES:
            return None
        grids = [sp.Range(s.lower, s.upper + 1) for s in family.supports]
        outcomes = [dict(zip(family.variables, values)) for values in itertools.product(*grids)]
        log_density = family.log_density.replace(sp.loggamma, lambda z: sp.log(sp.gamma(z)))
        return cls(tuple((at, _exponential(log_density.xreplace(at))) for at in outcomes))

    def expect(self, expression: sp.Expr) -> sp.Expr | None:
        """The expectation, or None if a term is undefined."""
        total = sp.Add(*(expression.xreplace(at) * weight for at, weight in self.outcomes))
        return None if total.has(sp.nan, sp.zoo) else total


def _exponential(logarithm: sp.Expr) -> sp.Expr:
    return sp.Mul(*map(sp.exp, sp.Add.make_args(sp.expand_mul(logarithm, deep=False))))
