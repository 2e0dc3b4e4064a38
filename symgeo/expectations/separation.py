"""An expression as a sum of c * f, where c is free of some symbols and f holds little else."""

import functools
from collections.abc import Iterable

import sympy as sp

from symgeo.specification.moment import symbols_in

#: The coefficient c of each f.
type Terms = dict[sp.Expr, sp.Expr]

_MAX_POWER = 8
_MAX_TERMS = 400


@functools.lru_cache(maxsize=4096)
def separate(expression: sp.Expr, inside: frozenset[sp.Symbol]) -> Terms:
    """Distribute products over sums. A factor that cannot be separated stays whole, in f."""
    if inside.isdisjoint(symbols_in(expression)):
        return {sp.S.One: expression}
    if expression.is_Add:
        return collect(t for term in expression.args for t in separate(term, inside).items())
    if expression.is_Mul:
        return multiply(separate(factor, inside) for factor in expression.args)
    if expression.is_Pow and expression.exp.is_Integer and 0 < expression.exp <= _MAX_POWER:
        return multiply([separate(expression.base, inside)] * int(expression.exp))
    if symbols_in(expression) <= inside:
        return {expression: sp.S.One}
    return _separate_call(expression, inside)


def collect(pairs: Iterable[tuple[sp.Expr, sp.Expr]]) -> Terms:
    """Add up the coefficients of equal f."""
    terms: Terms = {}
    for f, c in pairs:
        terms[f] = terms.get(f, sp.S.Zero) + c
    return {f: c for f, c in terms.items() if c != 0}


def multiply(factors: Iterable[Terms]) -> Terms:
    """The terms of a product."""
    result = {sp.S.One: sp.S.One}
    for terms in factors:
        if len(result) * len(terms) > _MAX_TERMS:
            terms = {joined(terms): sp.S.One}
        result = collect((f * g, c * d) for f, c in result.items() for g, d in terms.items())
    return result


def joined(terms: Terms) -> sp.Expr:
    """The expression that the terms add up to."""
    return sp.Add(*(c * f for f, c in terms.items()))


def _separate_call(call: sp.Expr, inside: frozenset[sp.Symbol]) -> Terms:
    def halves(argument: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The argument as a positive factor free of `inside`, and the rest."""
        product = sp.factor_terms(joined(separate(argument, inside)))
        outer = [f for f in sp.Mul.make_args(product) if f.is_positive and not f.has(*inside)]
        scale = sp.Mul(*(f for f in outer if not f.is_number))
        return scale, product / scale

    def summands(argument: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        terms = separate(argument, inside)
        return terms.get(sp.S.One, sp.S.Zero), joined({f: c for f, c in terms.items() if f != 1})

    if isinstance(call, sp.log):
        scale, rest = halves(call.args[0])
        return collect([(sp.S.One, sp.expand_log(sp.log(scale))), (sp.log(rest), sp.S.One)])
    if isinstance(call, sp.exp):
        outer, inner = summands(call.exp)
        return {sp.exp(inner): sp.exp(outer)}
    if isinstance(call, sp.sin | sp.cos):
        outer, inner = summands(call.args[0])
        # f(a + t) = f(a) cos t + f'(a) sin t
        slope = call.func(outer + sp.pi / 2)
        return collect([(sp.cos(inner), call.func(outer)), (sp.sin(inner), slope)])
    if call.is_Pow and not call.exp.has(*inside):
        scale, rest = halves(call.base)
        return {rest**call.exp: scale**call.exp}
    if (call.is_Function and not call.is_Piecewise) or call.is_Pow:
        call = call.func(*(joined(separate(argument, inside)) for argument in call.args))
    return {call: sp.S.One}
