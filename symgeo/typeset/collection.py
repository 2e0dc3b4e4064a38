"""A formula collected as a person would: by its special functions, with factored coefficients."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import sympy as sp
from sympy.polys.rings import PolyElement

from symgeo.expectations.algebra import Field, Fraction, TooLarge
from symgeo.expectations.atoms import Atoms, is_special
from symgeo.expectations.graph import subexpressions
from symgeo.expectations.precise import vectorised
from symgeo.specification.moment import Moment

_MAX_TERMS = 600
#: The most terms of a rational coefficient for which partial fractions are tried.
_MAX_PARTIAL = 12
#: The constant in each of psi(1), psi'(1) and psi''(1).
_AT_ONE = (sp.EulerGamma, sp.pi, sp.zeta(3))


class Difference(sp.Function):
    """A difference that is kept whole, like psi(a) - psi(1). Its arguments are the two terms."""

    def _eval_is_real(self) -> bool:
        return True


class AtOne(sp.Function):
    """The polygamma function of this order at 1, which SymPy would write in other constants."""

    def _eval_evalf(self, precision: int) -> sp.Expr:
        return sp.polygamma(self.args[0], 1)._eval_evalf(precision)


def opened(formula: sp.Expr) -> sp.Expr:
    """The formula in SymPy's own functions again."""
    return formula.replace(Difference, lambda a, b: a - b).replace(AtOne, _polygamma_at_one)


class Taste(NamedTuple):
    """What a model's formulas are collected by."""

    #: Each factor is written with the sign that makes it positive here.
    typical: Mapping[sp.Symbol, float]
    #: Sums of parameters, like c + theta, in whose powers a polynomial may be shorter.
    sums: tuple[sp.Expr, ...] = ()

    @classmethod
    def of(cls, typical: Mapping[sp.Symbol, float], formulas: Iterable[sp.Expr]) -> Taste:
        """With the linear sums of several symbols by which the formulas divide."""
        bases = (n.base for n in subexpressions(formulas) if n.is_Pow and n.exp.is_negative)
        sums = (b for b in bases if b.is_Add and all(t.as_coeff_Mul()[1].is_Atom for t in b.args))
        return cls(typical, tuple(dict.fromkeys(s for s in sums if len(s.free_symbols) > 1)))


def collected(formula: sp.Expr, taste: Taste, most: int = _MAX_TERMS) -> sp.Expr | None:
    """The shortest form that is found, or None if it has more than `most` terms multiplied out."""
    try:
        best = _Collector(formula, taste)
        for change in _differences(best.atoms.generators):
            other = _Collector(best.written().xreplace(change), taste)
            best = other if other.terms <= best.terms else best
        return best.shortest() if best.terms <= most else None
    except TooLarge, ZeroDivisionError:
        return None


def size(formula: sp.Expr) -> int:
    """How many symbols, numbers and calls a reader meets. A named integral counts as one."""
    if formula.is_Atom or isinstance(formula, Moment):
        return 1 + (formula.is_Rational and formula.q != 1)
    if formula.is_Mul and formula.args[0] == -1:
        return size(-formula)
    if isinstance(formula, Difference | AtOne | sp.polygamma):
        return 2
    return sum(map(size, formula.args)) - (formula.is_Pow and formula.exp == -1)


def _polygamma_at_one(order: sp.Integer) -> sp.Expr:
    return sp.polygamma(order, 1)


def _differences(generators: list[sp.Expr]) -> Iterator[dict[sp.Expr, sp.Expr]]:
    """Substitutions that each keep some differences of one order of polygamma whole."""
    for order, constant in enumerate(_AT_ONE):
        calls = [g for g in generators if isinstance(g, sp.polygamma) and g.args[0] == order]
        calls = [call for call in calls if call.free_symbols]
        if constant in generators:
            yield _whole(calls, sp.polygamma(order, 1), AtOne(order))
        for base in calls if len(calls) > 1 else ():
            yield _whole([call for call in calls if call != base], base, base)
    logarithms = [g for g in generators if isinstance(g, sp.log) and g.free_symbols]
    if sp.EulerGamma in generators:
        yield _whole(logarithms[:1], -sp.EulerGamma, -sp.EulerGamma)


def _whole(calls: list[sp.Expr], base: sp.Expr, shown: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    return _Outside({call: base + Difference(call, shown) for call in calls})


class _Outside(dict):
    """A substitution that leaves the inside of a difference, or of an integral, as it is."""

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Difference | Moment) or super().__contains__(node)

    def __missing__(self, node: sp.Expr) -> sp.Expr:
        return node


class _Collector(Field):
    def __init__(self, formula: sp.Expr, taste: Taste) -> None:
        super().__init__(Atoms([formula]), _MAX_TERMS)
        self.taste, self.whole = taste, self.cancelled(self.fraction(formula))
        self.terms = len(self.whole[0]) + sum(map(len, self.whole[1]))
        self.special = [
            is_special(g) or (g.is_Function and not g.is_number) for g in self.atoms.generators
        ]
        self.constant = [g.is_number and not isinstance(g, Moment) for g in self.atoms.generators]
        self.sum_form = functools.cache(self._sum_form)

    def written(self) -> sp.Expr:
        top, bottom = self.whole
        return self.plain(top) / sp.Mul(*(self.plain(f) ** power for f, power in bottom.items()))

    def shortest(self) -> sp.Expr:
        top, bottom = self.whole
        if not top or not self.atoms.generators:
            return self.plain(top)
        forms = [self.product_form((top, bottom))]
        if not any(self.holds(factor, self.special) for factor in bottom):
            parts = self.groups(top, self.special)
            forms.append(sp.Add(*(self.term_form(self.cancelled((p, bottom))) for p in parts)))
        return min(forms, key=size)

    def holds(self, polynomial: PolyElement, flags: Iterable[bool]) -> bool:
        return any(flag and degree > 0 for flag, degree in zip(flags, polynomial.degrees()))

    def groups(self, polynomial: PolyElement, flags: list[bool]) -> list[PolyElement]:
        """The polynomial's terms, gathered by their monomials in the flagged generators."""
        found: dict[tuple[int, ...], PolyElement] = {}
        for monomial, number in polynomial.items():
            key = tuple(itertools.compress(monomial, flags))
            found.setdefault(key, self.ring.zero.copy())[monomial] = number
        return list(found.values())

    def term_form(self, fraction: Fraction) -> sp.Expr:
        """One group: a product, or partial fractions where those are shorter."""
        product = self.product_form(fraction)
        divides_by_sum = any(total in map(self.plain, fraction[1]) for total in self.taste.sums)
        if not (divides_by_sum and 2 <= len(fraction[0]) <= _MAX_PARTIAL):
            return product
        rational = [f for f in sp.Mul.make_args(product) if f.is_rational_function() is True]
        rational = sp.Mul(*(f for f in rational if not f.atoms(sp.Function, sp.NumberSymbol)))
        forms = [product]
        for symbol in sorted(sp.denom(rational).free_symbols, key=str)[:2]:
            terms = sp.Add.make_args(sp.apart(rational, symbol))
            parts = (_Collector(term, self.taste) for term in terms)
            total = sp.Add(*(part.product_form(part.whole) for part in parts))
            forms.append(total * (product / rational))
        return min(forms, key=size)

    def product_form(self, fraction: Fraction) -> sp.Expr:
        top, bottom = self.cancelled(fraction)
        number, factors = self.all_factors(top)
        factors.subtract(bottom)
        coefficient, parts = sp.QQ.to_sympy(number), []
        for factor, power in self.rejoined(factors).items():
            base = self.sum_form(factor)
            if len(factor) > 1 and self.is_negative(base):
                base, coefficient = self.sum_form(-factor), coefficient * (-1) ** (power % 2)
            parts.append(base**power)
        product = sp.Mul(*parts)
        # SymPy would multiply a number into a lone sum.
        is_lone = product.is_Add and abs(coefficient) != 1
        return sp.Mul(coefficient, product, evaluate=False) if is_lone else coefficient * product

    def all_factors(self, polynomial: PolyElement) -> tuple[object, Counter[PolyElement]]:
        """The factors, with what the groups of a long polynomial have in common taken out."""
        parts = self.groups(polynomial, self.special)
        shared = functools.reduce(Counter.__and__, (self.factors(part)[1] for part in parts))
        common = math.prod(shared.elements(), start=self.ring.one)
        number, rest = self.factors(polynomial.exquo(common))
        return number, shared + rest

    def rejoined(self, factors: Counter[PolyElement]) -> dict[PolyElement, int]:
        """(pi - 2)(pi + 2) is better known as pi**2 - 4."""
        result: dict[PolyElement, int] = {}
        constants: dict[int, PolyElement] = {}
        for factor, power in factors.items():
            if len(factor) > 1 and not self.holds(factor, (not flag for flag in self.constant)):
                constants[power] = constants.get(power, self.ring.one) * factor
            else:
                result[factor] = power
        return result | {factor: power for power, factor in constants.items()}

    def _sum_form(self, polynomial: PolyElement) -> sp.Expr:
        """An irreducible factor, gathered by its special functions, or else by its constants."""
        forms = [self.plain(polynomial)]
        if len(polynomial) < 3:
            return forms[0]
        for flags in (self.special, self.constant, [not flag for flag in self.constant]):
            if 1 < len(parts := self.groups(polynomial, flags)) < len(polynomial):
                forms.append(sp.Add(*(self.product_form((part, Counter())) for part in parts)))
                if flags is self.special:
                    return forms[-1]
        usable = (s for s in self.taste.sums if s.free_symbols <= self.generator.keys())
        for total in usable if not self.holds(polynomial, self.special) else ():
            forms.append(self.in_powers(polynomial, total))
        return min(forms, key=size)

    def in_powers(self, polynomial: PolyElement, total: sp.Expr) -> sp.Expr:
        """The polynomial as one in a sum, by repeated division."""
        pairs = (term.as_coeff_Mul() for term in total.args)
        divisor = sum(self.generator.get(g, 1) * sp.QQ(c.p, c.q) for c, g in pairs)
        terms: list[sp.Expr] = []
        while polynomial:
            polynomial, rest = polynomial.div(divisor)
            terms.append(sp.factor(self.plain(rest)) * total ** len(terms))
        return sp.Add(*terms)

    def is_negative(self, base: sp.Expr) -> bool:
        signs = {term.could_extract_minus_sign() for term in sp.Add.make_args(base)}
        if len(signs) == 1 and base.is_Add:
            return signs.pop()
        if not base.free_symbols <= self.taste.typical.keys():
            return False
        typical = self.taste.typical
        return bool(vectorised(opened(base), list(typical))(*typical.values()) < 0)
