"""The fallback: expectations left as sums of c(theta) * Moment, over one measure for each piece."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from symgeo.expectations.algebra import tidy
from symgeo.expectations.separation import Terms, collect, joined, multiply, separate
from symgeo.expectations.standards import Standard, standards_of
from symgeo.specification.family import Family
from symgeo.specification.stable import LogSum


@dataclass(frozen=True, eq=False)
class Quadrature:
    """Integrals against a family's density, with each of its pieces in a standard form."""

    family: Family
    #: For each piece: what takes an integrand to it, and its standard form.
    parts: tuple[tuple[Callable[[sp.Expr], sp.Expr], Standard], ...]
    #: Whether the mass is known to be one.
    whole: bool = True

    @staticmethod
    def of(family: Family) -> Quadrature:
        """Change the variable, so that moments depend on few parameters."""
        # In a mixture, each part's share of the density holds all the parameters anyway.
        is_mixed = family.log_density.has(LogSum)
        parts = (
            (local, Standard(law) if is_mixed else standards_of(law)[0])
            for law, local in family.pieces
        )
        return Quadrature(family, tuple(parts))

    @staticmethod
    def of_cell(family: Family, lower: sp.Expr, upper: sp.Expr) -> Quadrature:
        """Integrals over (lower, upper] only, which add up over cells to the expectation."""
        cell = family.restricted(lower, upper)
        return Quadrature(cell, tuple((local, Standard(law)) for law, local in cell.pieces), False)

    def expect(self, *factors: sp.Expr) -> sp.Expr:
        """The integral of the product of the factors."""
        total = [self.family.at_atom(sp.Mul(*factors))]
        is_one = self.whole and len(self.parts) == 1 and not self.family.atom
        for local, standard in self.parts:
            for f, c in multiply(_terms(standard, local(factor)) for factor in factors).items():
                known = is_one and f == 1
                total.append(c if known else c * standard.weight * standard.law.smooth_integral(f))
        return sp.Add(*total)


@functools.lru_cache(maxsize=1024)
def _terms(standard: Standard, factor: sp.Expr) -> Terms:
    """The factor as few terms. Each f stays whole, as its parts may cancel to many digits."""
    inside, shapes = frozenset(standard.law.variables), standard.shapes
    constant, rest = standard.law.split_constant(standard.moved(factor))
    if not standard.steps:
        if rest.free_symbols.isdisjoint(inside):
            return collect([(sp.S.One, factor)])
        return collect([(sp.S.One, constant), (rest, sp.S.One)])
    pairs = []
    terms = separate(rest, inside)
    shapes |= sp.Tuple(*terms).free_symbols - inside
    for f, coefficient in terms.items():
        for c in sp.Add.make_args(joined(separate(tidy(coefficient), shapes))):
            number, c = (
                c.as_independent(*c.free_symbols, as_Add=False) if c.free_symbols else (c, sp.S.One)
            )
            outer, inner = c.as_independent(*shapes, *inside, as_Add=False)
            pairs.append((outer, number * inner * f))
    result = [(sp.S.One, constant)]
    for outer, f in collect(pairs).items():
        common, f = sp.factor_terms(f).as_independent(*inside, as_Add=False)
        result.append((f, outer * common))
    return collect(result)
