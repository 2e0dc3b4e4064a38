"""Monotone formulas: their inverses, found a layer at a time, and the images of ranges."""

import sympy as sp

from symgeo.specification.logarithm import Bounds, logarithm, sign
from symgeo.specification.moment import Moment
from symgeo.specification.ranges import Range


def peeled(node: sp.Expr, x: sp.Symbol, value: sp.Expr, bounds: Bounds) -> dict[sp.Expr, sp.Expr]:
    """What each layer of `node` equals where `node` equals `value`, down to x itself.

    The result is empty unless every layer is one to one within the bounds.
    """
    if node.has(sp.Piecewise, Moment) or not node.has(x):
        return {}
    layers = {node: value}
    while node != x:
        if (inner := _inner_layer(node, x, value, bounds)) is None:
            return {}
        node, value = inner
        layers[node] = value
    return layers


def image(formula: sp.Expr, x: sp.Symbol, allowed: Range, rises: bool) -> Range:
    """The values that a monotone formula takes."""

    def moved(end: sp.Expr, side: str) -> sp.Expr:
        if isinstance(end, sp.Piecewise):
            return sp.Piecewise(*((moved(value, side), holds) for value, holds in end.args))
        if isinstance(end, sp.Max | sp.Min):
            kind = sp.Max if isinstance(end, sp.Max) == rises else sp.Min
            return kind(*(moved(value, side) for value in end.args))
        value = formula.xreplace({x: end})
        if value.has(sp.nan, sp.zoo) or (value.has(sp.oo, -sp.oo) and not value.is_Number):
            value = sp.limit(formula, x, end, side)
        if value.has(sp.oo, -sp.oo, sp.zoo) and value.is_infinite:
            return sp.oo if (side == "-") == rises else -sp.oo
        return value

    ends = moved(allowed.lower, "+"), moved(allowed.upper, "-")
    return Range(*(ends if rises else ends[::-1]), discrete=allowed.discrete)


def _inner_layer(
    node: sp.Expr, x: sp.Symbol, value: sp.Expr, bounds: Bounds
) -> tuple[sp.Expr, sp.Expr] | None:
    if node.is_Add or node.is_Mul:
        constant, rest = node.as_independent(x, as_Add=node.is_Add)
        if rest != node:
            return rest, value - constant if node.is_Add else value / constant
        return _inside_a_ratio(node, x, value)
    if isinstance(node, sp.log):
        return node.args[0], sp.exp(value)
    if isinstance(node, sp.atan):
        return node.args[0], sp.sin(value) / sp.cos(value)
    base, exponent = node.as_base_exp()
    if exponent.has(x):
        return None if base.has(x) else (exponent, logarithm(value, bounds) / sp.log(base))
    if not node.is_Pow:
        return None
    side = sign(base, bounds) if exponent.is_Integer and exponent != -1 else 1
    if not side:
        return None
    return base, side * (value * side**exponent) ** (1 / exponent)


def _inside_a_ratio(node: sp.Expr, x: sp.Symbol, value: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Undo (a t + b) / (c t + d), or its logarithm, where t is the only part that holds x."""
    if node.is_Add and isinstance(joined := sp.logcombine(node, force=True), sp.log):
        return joined.args[0], sp.exp(value)
    t = sp.Dummy()
    for inner in sp.preorder_traversal(node):
        if not isinstance(inner, sp.Expr) or inner.is_Add or inner.is_Mul or not inner.has(x):
            continue
        ratio = node.xreplace({inner: t})
        if ratio.has(x) or not ratio.is_rational_function(t):
            continue
        top, bottom = sp.together(ratio).as_numer_denom()
        (a, b), (c, d) = ((part.diff(t), part.xreplace({t: sp.S.Zero})) for part in (top, bottom))
        if not (a.has(t) or c.has(t)):
            return inner, (d * value - b) / (a - c * value)
    return None
