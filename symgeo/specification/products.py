"""A density from its logarithm, as the product of powers that a reader expects."""

from collections import defaultdict
from collections.abc import Iterator

import sympy as sp

from symgeo.specification.stable import LogSum


def exponentiated(logarithm: sp.Expr) -> sp.Expr:
    """exp(logarithm), with c log(f) written as f**c."""
    if logarithm.is_Piecewise:
        return sp.Piecewise(*((exponentiated(value), holds) for value, holds in logarithm.args))
    powers: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for base, exponent in _powers(logarithm, sp.S.One):
        powers[base] += exponent
    return sp.Mul(*(base ** _shortest(exponent) for base, exponent in powers.items()))


def _powers(term: sp.Expr, weight: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    linear = [factor for factor in sp.Mul.make_args(term) if _has_logarithm_term(factor)]
    if isinstance(term, sp.log):
        yield term.args[0], weight
    elif isinstance(term, sp.loggamma):
        yield sp.gamma(term.args[0]), weight
    elif isinstance(term, LogSum):
        yield sp.Add(*map(exponentiated, term.args)), weight
    elif len(linear) != 1:
        yield sp.E, weight * term
    elif term.is_Add:
        for summand in term.args:
            yield from _powers(summand, weight)
    else:
        yield from _powers(linear[0], weight * term / linear[0])


def _has_logarithm_term(node: sp.Expr) -> bool:
    if node.is_Add or node.is_Mul:
        return any(map(_has_logarithm_term, node.args))
    return isinstance(node, sp.log | sp.loggamma | LogSum)


def _shortest(exponent: sp.Expr) -> sp.Expr:
    return min(exponent, sp.expand_mul(exponent, deep=False), key=sp.count_ops)
