"""A sum over a few outcomes, written out."""

from dataclasses import dataclass

import sympy as sp

from symgeo.specification.family import Family
from symgeo.specification.products import exponentiated

#: Beyond this, a sum that quadrature can take is shorter than its terms would be.
_FEW = 5


@dataclass(frozen=True, eq=False)
class FiniteSum:
    """Expectations over a small, fixed set of outcomes."""

    #: The variables' values, and their probability.
    outcomes: tuple[tuple[dict[sp.Symbol, sp.Expr], sp.Expr], ...]
    conditions = ()

    @classmethod
    def of(cls, family: Family) -> FiniteSum | None:
        """The rule for this family, if it applies."""
        outcomes = family.outcomes
        if not outcomes or not (len(outcomes) <= _FEW or is_listed(family)):
            return None
        log_density = family.log_density
        return cls(tuple((at, exponentiated(log_density.xreplace(at))) for at in outcomes))

    def expect(self, *factors: sp.Expr) -> sp.Expr | None:
        """The expectation of the product, or None if a term is undefined."""
        terms = (sp.Mul(p, *(f.xreplace(at) for f in factors)) for at, p in self.outcomes)
        total = sp.Add(*terms)
        return None if total.has(sp.nan, sp.zoo) else total


def is_listed(family: Family) -> bool:
    """Whether the law is a table of outcomes, rather than a formula in one or two counts."""
    return bool(family.outcomes) and (family.log_density.is_Piecewise or len(family.variables) > 2)
