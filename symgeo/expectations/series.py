"""Finite sums of c u**r v**q log(u)**j log(v)**k exp(-e u), where v = 1 - u.

The c, r, q and e may hold parameters. A gamma or a beta law has all these moments in closed form.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import tidy_all

_MAX_PRODUCTS = 5000
_MAX_DEGREE = 12


class Unsupported(Exception):
    """The result is not a series."""


class Term(NamedTuple):
    """The exponents of one term."""

    r: sp.Expr = sp.S.Zero
    q: sp.Expr = sp.S.Zero
    j: int = 0
    k: int = 0
    e: sp.Expr = sp.S.Zero


type Series = dict[Term, sp.Expr]

ONE, U, LOG_U, LOG_V = Term(), Term(r=sp.S.One), Term(j=1), Term(k=1)


def add(parts: Iterable[Iterable[tuple[Term, sp.Expr]]]) -> Series:
    """The sum of some runs of terms."""
    coefficients: dict[Term, list[sp.Expr]] = {}
    for part in parts:
        for term, c in part:
            coefficients.setdefault(term, []).append(c)
    return {term: total for term, cs in coefficients.items() if (total := sp.Add(*cs)) != 0}


def multiply(left: Series, right: Series) -> Series:
    """The product."""
    if len(left) * len(right) > _MAX_PRODUCTS:
        raise Unsupported
    return add(
        [(Term(*(m + n for m, n in zip(s, t))), c * d) for t, d in right.items()]
        for s, c in left.items()
    )


def cleaned(series: Series) -> Series:
    """The series with tidy coefficients, and without those that are zero."""
    coefficients = tidy_all(np.array(list(series.values()), dtype=object))
    return {term: c for term, c in zip(series, coefficients) if c != 0}


def monomial(series: Series) -> tuple[Term, sp.Expr]:
    """The series as one term without logarithms: 1 + v/u is 1/u."""
    if len(series) > 1:
        series = cleaned(series)
    if not series or any(term.j or term.k for term in series):
        raise Unsupported
    first = next(iter(series))
    if len(series) == 1:
        return first, series[first]
    offsets = [(term.r - first.r, term.q - first.q) for term in series]
    steps = [step for pair in offsets for step in pair]
    if len({t.e for t in series}) > 1 or not all(
        s.is_Integer and abs(s) < _MAX_DEGREE for s in steps
    ):
        raise Unsupported
    low_r, low_q = (min(column) for column in zip(*offsets))
    # The rest is a polynomial in u, which must be c u**m (1 - u)**n.
    polynomial = cleaned(
        add(
            [
                (Term(r=r - low_r + i), c * _signed_binomial(q - low_q, i))
                for i in range(q - low_q + 1)
            ]
            for (r, q), c in zip(offsets, series.values())
        )
    )
    if not polynomial:
        raise Unsupported
    m = min(term.r for term in polynomial)
    n, c = max(term.r for term in polynomial) - m, polynomial[Term(r=m)]
    wanted = [(Term(r=m + i), -c * _signed_binomial(n, i)) for i in range(n + 1)]
    if cleaned(add([polynomial.items(), wanted])):
        raise Unsupported
    return Term(first.r + low_r + m, first.q + low_q + n, e=first.e), c


def power(series: Series, exponent: sp.Expr) -> Series:
    """A natural power of any series, or any power of a monomial."""
    if exponent.is_Integer and 0 < exponent <= _MAX_DEGREE:
        return functools.reduce(multiply, [series] * int(exponent))
    term, c = monomial(series)
    r, q, e = (sp.expand(exponent * part) for part in (term.r, term.q, term.e))
    return {Term(r, q, e=e): c**exponent}


def log(series: Series) -> Series:
    """The logarithm of a monomial."""
    term, c = monomial(series)
    parts = [(ONE, sp.expand_log(sp.log(c))), (LOG_U, term.r), (LOG_V, term.q), (U, -term.e)]
    return add([parts])


def exp(series: Series) -> Series:
    """The exponential of a combination of 1, log u, log v and u."""
    series = cleaned(series)
    if series.keys() - {ONE, LOG_U, LOG_V, U}:
        raise Unsupported
    c, r, q, slope = (sp.expand(series.get(term, sp.S.Zero)) for term in (ONE, LOG_U, LOG_V, U))
    return {Term(r, q, e=-slope): sp.exp(c)}


class Substitution:
    """Rewrites expressions in a variable as series, given the variable as a series."""

    def __init__(self, variable: sp.Symbol, value: Series) -> None:
        self.variable = variable
        self.known = {variable: value}

    def __call__(self, node: sp.Expr) -> Series:
        if node not in self.known:
            self.known[node] = self._convert(node)
        return self.known[node]

    def _convert(self, node: sp.Expr) -> Series:
        if self.variable not in node.free_symbols:
            return add([[(ONE, node)]])
        if node.is_Add:
            return add(self(term).items() for term in node.args)
        if node.is_Mul:
            return functools.reduce(multiply, map(self, node.args))
        if isinstance(node, sp.log):
            return log(self(node.args[0]))
        if isinstance(node, sp.exp):
            return exp(self(node.exp))
        if not node.is_Pow:
            raise Unsupported
        if self.variable in node.exp.free_symbols:
            return exp(multiply(self(node.exp), log(self(node.base))))
        if not (node.exp.is_Integer and node.exp > 0):
            self.known[node.base] = dict([monomial(self(node.base))])
        return power(self(node.base), node.exp)


def _signed_binomial(n: sp.Expr, i: int) -> sp.Expr:
    """The coefficient of u**i in (1 - u)**n."""
    return (-1) ** i * sp.binomial(n, i)
