"""Integrals over a part of the support, for a continuous law whose tail is closed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp

from symgeo.expectations.algebra import derivative_in
from symgeo.expectations.integrals import Quadrature
from symgeo.expectations.standards import standards_of
from symgeo.expectations.tails import closed_tails, is_inside
from symgeo.specification.family import Family
from symgeo.specification.moment import Moment
from symgeo.specification.ranges import Range

#: A tail whose logarithm is below this is zero, and so are its derivatives.
_VANISHED = -600


@dataclass(frozen=True, eq=False)
class Cumulative:
    """A law with the logarithm of one of its tails: the upper if `is_upper`, else the lower."""

    family: Family
    log_tail: sp.Expr
    is_upper: bool

    @classmethod
    def of(cls, family: Family) -> Cumulative | None:
        """None unless the law is smooth, and has a tail in one formula."""
        if family.supports[0].discrete or family.atom or family.latent or family.pieces[1:]:
            return None
        for side, tail in sorted(closed_tails(family).items()):
            if not (tail.has(Moment, sp.Piecewise) or family.log_density.has(Moment)):
                return cls(family, tail, side == 0)
        return None

    def mass(self, lower: sp.Expr, upper: sp.Expr, *symbols: sp.Symbol) -> sp.Expr:
        """The probability of (lower, upper], differentiated in each of `symbols`."""
        formula = sp.exp(self.log_tail)
        for symbol in symbols:
            formula = derivative_in(symbol)(formula)

        def at(end: sp.Expr) -> sp.Expr:
            begun, unfinished = self._sides(end)
            here = {self.family.variables[0]: end}
            return sp.Piecewise(
                (0 if symbols else 1, ~begun if self.is_upper else ~unfinished),
                (
                    formula.xreplace(here),
                    begun & unfinished & (self.log_tail > _VANISHED).xreplace(here),
                ),
                (0, True),
                evaluate=False,
            )

        return at(lower) - at(upper) if self.is_upper else at(upper) - at(lower)

    def below(self, upper: sp.Expr, is_unread: sp.Basic) -> Callable[..., sp.Expr]:
        """The integral of a product up to `upper`. Where `is_unread` holds, it is merely cheap.

        If a change of variable takes out every parameter, it depends on one limit alone.
        """
        family, (standard, *_) = self.family, standards_of(self.family.pieces[0].family)
        if standard.shapes:
            end = sp.Piecewise((-sp.oo, is_unread), (upper, True))
            return Quadrature.of_cell(family, -sp.oo, end).expect
        (whole,), (begun, unfinished) = standard.law.supports, self._sides(upper)
        first, last = (whole.lower, whole.upper)[:: 1 if standard.rises else -1]
        limit = sp.Piecewise(
            (_within(whole), is_unread),
            (first, ~begun),
            (last, ~unfinished),
            (standard.value.xreplace({family.variables[0]: upper}), True),
            evaluate=False,
        )
        ends = (first, limit) if standard.rises else (limit, first)
        integrals = replace(Quadrature.of(family), whole=False)

        def cut(moment: Moment) -> Moment:
            return Moment(moment.integrand, moment.log_weight, moment.variable, *ends, False)

        return lambda *factors: integrals.expect(*factors).replace(lambda x: type(x) is Moment, cut)

    def _sides(self, end: sp.Expr) -> tuple[sp.Basic, sp.Basic]:
        """Whether a value is above the support's lower end, and whether it is below the upper."""
        (support,) = self.family.supports
        return is_inside(end, support.lower, sp.Gt), is_inside(end, support.upper, sp.Lt)


def _within(allowed: Range) -> sp.Expr:
    """Some point well inside a range."""
    ends = [end for end in (allowed.lower + 1, allowed.upper - 1) if end.is_finite]
    return sp.Add(*ends) / max(len(ends), 1)
