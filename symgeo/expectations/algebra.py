"""Tidy formulas without `simplify`: a polynomial in opaque atoms over a product of factors.

Sums go over the least common multiple of the factors and cancel by trial division, so no greatest
common divisor is ever taken. A formula that would grow too large is left as it was.
"""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.rings import PolyElement, PolyRing

from symgeo.expectations.atoms import Atoms, is_special
from symgeo.specification.stable import Stable

#: A numerator, and the powers of the factors of its denominator.
type Fraction = tuple[PolyElement, Counter[PolyElement]]

MAX_TERMS = 2000
_MAX_FACTORED_TERMS = 14
_MAX_FACTORED_DEGREE = 24
_SMOOTH = (sp.exp, sp.log, sp.sin, sp.cos, sp.atan, sp.gamma, sp.loggamma, sp.erf, sp.erfc, Stable)


class TooLarge(Exception):
    """A polynomial has more terms than were allowed."""


def tidy(expression: sp.Expr, max_terms: int = MAX_TERMS) -> sp.Expr:
    """The expression with like terms collected, common factors cancelled, and the rest factored."""
    return tidy_all(np.array([expression], dtype=object), max_terms)[0]


def tidy_all(array: np.ndarray, max_terms: int = MAX_TERMS) -> np.ndarray:
    """`tidy` for each entry, sharing the work."""
    entries = {entry: sp.sympify(entry) for entry in array.flat}
    field = Field(Atoms(entries.values()), max_terms)
    for key, entry in entries.items():
        with contextlib.suppress(TooLarge, ZeroDivisionError):
            entries[key] = field.expression(field.fraction(entry))
    return mapped(entries.__getitem__, array)


def mapped(function: Callable[[Any], Any], array: np.ndarray) -> np.ndarray:
    """The object array of `function` at each distinct entry."""
    values = {entry: function(entry) for entry in dict.fromkeys(array.flat)}
    return np.array([values[entry] for entry in array.flat], dtype=object).reshape(array.shape)


def gradient(array: Any, symbols: tuple[sp.Symbol, ...]) -> np.ndarray:
    """The derivatives of an expression or an array, along a new first axis."""
    array = np.asarray(array, dtype=object)
    array = mapped(sp.sympify, array)
    return np.array([mapped(derivative_in(symbol), array)[()] for symbol in symbols], dtype=object)


@functools.lru_cache(maxsize=32)
def derivative_in(symbol: sp.Symbol) -> Callable[[sp.Expr], sp.Expr]:
    """`diff`, once for each distinct node, and without asking whether each result is zero."""

    @functools.lru_cache(maxsize=8192)
    def slope(node: sp.Expr) -> sp.Expr:
        if node.is_Atom:
            return sp.S.One if node == symbol else sp.S.Zero
        if node.is_Piecewise:
            pieces = [(slope(value), holds) for value, holds in node.args]
            is_constant = all(value == pieces[0][0] for value, _ in pieces)
            return pieces[0][0] if is_constant else sp.Piecewise(*pieces, evaluate=False)
        if not (node.is_Add or node.is_Mul or node.is_Pow or isinstance(node, _SMOOTH)):
            return node.diff(symbol)
        parts = node.args
        slopes = {place: d for place, part in enumerate(parts) if (d := slope(part)) != 0}
        if node.is_Add or not slopes:
            return sp.Add(*slopes.values())
        if node.is_Mul:
            return sp.Add(*(math.prod([*parts[:i], d, *parts[i + 1 :]]) for i, d in slopes.items()))
        if node.is_Pow:
            by_exponent = slopes[1] * sp.log(node.base) if 1 in slopes else 0
            return node * (by_exponent + slopes.get(0, 0) * node.exp / node.base)
        return sp.Add(*(node.fdiff(place + 1) * d for place, d in slopes.items()))

    return slope


def adjugate(matrix: np.ndarray) -> tuple[np.ndarray, sp.Expr]:
    """The adjugate and the determinant, by cofactors, so that nothing is divided."""

    @functools.cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> sp.Expr:
        terms = [
            (-1) ** place * matrix[rows[0], column] * minor(rows[1:], _without(columns, place))
            for place, column in enumerate(columns)
            if matrix[rows[0], column] != 0
        ]
        return sp.Add(*terms) if rows else sp.S.One

    every = tuple(range(len(matrix)))
    cofactors = [
        [(-1) ** (i + j) * minor(_without(every, j), _without(every, i)) for j in every]
        for i in every
    ]
    return np.array(cofactors, dtype=object), minor(every, every)


def inverse(matrix: np.ndarray, max_terms: int = MAX_TERMS) -> np.ndarray:
    """The tidy inverse of a square array of expressions."""
    cofactors, determinant = adjugate(matrix)
    return tidy_all(cofactors / determinant, max_terms)


def _without(items: tuple[int, ...], place: int) -> tuple[int, ...]:
    return items[:place] + items[place + 1 :]


class Field:
    """Fractions of polynomials in the generators of some atoms."""

    def __init__(self, atoms: Atoms, max_terms: int) -> None:
        self.atoms = atoms
        self.max_terms = max_terms
        self.ring = PolyRing(sp.symbols(f"g:{len(atoms.generators) or 1}"), sp.QQ)
        self.generator = dict(zip(atoms.generators, self.ring.gens))
        self.fraction = functools.cache(self._fraction)
        self.factors = functools.cache(self._factors)
        self.relations = [
            self.ring.from_dict({}) + sum(c * self.generator[atom] ** n for c, atom, n in relation)
            for relation in atoms.relations
        ]

    def _fraction(self, node: sp.Expr) -> Fraction:
        if node.is_Rational:
            return self.ring(sp.QQ(node.p, node.q)), Counter()
        if node in self.atoms.rewritten:
            return self.fraction(self.atoms.rewritten[node])
        if node in self.atoms.powers:
            parts = self.atoms.powers[node]
            return self.product([self.power((self.generator[g], Counter()), n) for g, n in parts])
        if node.is_Pow:
            return self.power(self.fraction(node.base), int(node.exp))
        fractions = [self.fraction(argument) for argument in node.args]
        return self.sum(fractions) if node.is_Add else self.product(fractions)

    def times(self, left: PolyElement, right: PolyElement) -> PolyElement:
        if (
            len(left) * len(right) > 20 * self.max_terms
            or len(result := left * right) > self.max_terms
        ):
            raise TooLarge
        return result

    def product(self, fractions: list[Fraction]) -> Fraction:
        numerator = functools.reduce(self.times, (top for top, _ in fractions), self.ring.one)
        return numerator, sum((bottom for _, bottom in fractions), Counter())

    def sum(self, fractions: list[Fraction]) -> Fraction:
        common: Counter[PolyElement] = Counter()
        for _, bottom in fractions:
            common |= bottom
        tops = (functools.reduce(self.times, (common - b).elements(), t) for t, b in fractions)
        return self.cancelled((sum(tops, self.ring.zero), common))

    def power(self, fraction: Fraction, exponent: int) -> Fraction:
        if exponent < 0:
            top, bottom = self.cancelled(fraction)
            number, factors = self.factors(top)
            unit = self.ring(sp.QQ.one / number)
            fraction = functools.reduce(self.times, bottom.elements(), unit), factors
        return self.product([fraction] * abs(exponent))

    def reduced(self, polynomial: PolyElement) -> PolyElement:
        """Apply the relations between atoms, but only where that leaves fewer terms."""
        for relation in self.relations:
            polynomial = min(polynomial, polynomial.rem(relation), key=len)
        return polynomial

    def cancelled(self, fraction: Fraction) -> Fraction:
        top, bottom = self.reduced(fraction[0]), Counter(fraction[1])
        for factor in bottom:
            while bottom[factor] and (quotient := _exact_quotient(top, factor)) is not None:
                top, bottom[factor] = quotient, bottom[factor] - 1
        return top, +bottom

    def _factors(self, polynomial: PolyElement) -> tuple[Any, Counter[PolyElement]]:
        """A number and primitive factors. A long polynomial gives up its monomial only."""
        if not polynomial:
            return sp.QQ.zero, Counter()
        lowest = polynomial.tail_degrees()
        factors = +Counter(dict(zip(self.ring.gens, lowest)))
        rest = polynomial.quo_term((lowest, sp.QQ.one))
        for factor, power in _irreducible(rest):
            primitive = factor.primitive()[1]
            factors[primitive if primitive.LC > 0 else -primitive] += power
        return polynomial.LC / math.prod(f.LC**n for f, n in factors.items()), factors

    def expression(self, fraction: Fraction) -> sp.Expr:
        """The numerator grouped by its special functions, each with a factored coefficient."""
        top, bottom = self.cancelled(fraction)
        special = [is_special(generator) for generator in self.atoms.generators]
        if any(s and n > 0 for factor in bottom for s, n in zip(special, factor.degrees())):
            return self.factored((top, bottom))
        groups: dict[tuple[int, ...], PolyElement] = {}
        for monomial, number in top.items():
            key = tuple(n * s for n, s in zip(monomial, special))
            groups.setdefault(key, self.ring.zero.copy())[monomial] = number
        return sp.Add(*(self.factored(self.cancelled((part, bottom))) for part in groups.values()))

    def factored(self, fraction: Fraction) -> sp.Expr:
        number, factors = self.factors(fraction[0])
        coefficient, parts = sp.QQ.to_sympy(number), []
        for factor, power in [*factors.items(), *((f, -n) for f, n in fraction[1].items())]:
            base = self.plain(factor)
            if factor.coeff(1) < 0 and not any(map(is_special, base.atoms(sp.Function))):
                base, coefficient = -base, -coefficient if power % 2 else coefficient  # 1 - p
            parts.append(base**power)
        return sp.Mul(coefficient, *parts)

    def plain(self, polynomial: PolyElement) -> sp.Expr:
        return sp.Add(
            *(
                sp.Mul(
                    sp.QQ.to_sympy(number),
                    *(g**n for g, n in zip(self.atoms.generators, powers) if n),
                )
                for powers, number in polynomial.items()
            )
        )


def _exact_quotient(polynomial: PolyElement, factor: PolyElement) -> PolyElement | None:
    """Long division that gives up at the first term that would go to the remainder."""
    ring, lead = factor.ring, factor.LT
    if len(factor) == 1:
        divides = all(ring.monomial_div(monomial, lead[0]) is not None for monomial in polynomial)
        return polynomial.quo_term(lead) if divides else None
    quotient = ring.zero.copy()
    while polynomial:
        monomial = ring.monomial_div(polynomial.LM, lead[0])
        if monomial is None:
            return None
        quotient[monomial] = polynomial.LC / lead[1]
        polynomial = polynomial - factor.mul_term((monomial, quotient[monomial]))
    return quotient


def _irreducible(polynomial: PolyElement) -> list[tuple[PolyElement, int]]:
    degrees = polynomial.degrees()
    used = [symbol for symbol, degree in zip(polynomial.ring.symbols, degrees) if degree]
    is_linear = all(sum(monomial) <= 1 for monomial in polynomial)
    if is_linear or len(polynomial) > _MAX_FACTORED_TERMS or sum(degrees) > _MAX_FACTORED_DEGREE:
        return [(polynomial, 1)] if used else []
    # Factoring slows down with every generator of the ring, used or not.
    _, factors = polynomial.set_ring(PolyRing(used, sp.QQ)).factor_list()
    return [(factor.set_ring(polynomial.ring), power) for factor, power in factors]
