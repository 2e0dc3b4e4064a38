"""Rewrite formulas in the functions that kernels have, in forms that float64 does not ruin."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symgeo.errors import ModelError
from symgeo.expectations.atoms import lower_orders
from symgeo.expectations.graph import subexpressions
from symgeo.expectations.polygamma import polygamma
from symgeo.expectations.precise import precise, vectorised_all, working_digits
from symgeo.specification.moment import Moment, symbols_in
from symgeo.specification.stable import Stable


@dataclass(frozen=True)
class Primitive:
    """A function of one argument: where it is defined, and what it costs."""

    module: str
    #: Roughly, in operations. It is 0 for a few, and for those of the divider.
    cost: int
    #: The same function of an array, rounded as a kernel would round it.
    twin: Callable[..., Any]


def _rounded(function: Callable[[Any], Any], least: float = 0.0) -> Callable[..., Any]:
    """A function of mpmath, for arguments above `least`. SciPy's would take longer to import."""

    @cache
    def at(z: float) -> float:
        with working_digits(17):
            return float(function(mpmath.mpf(z))) if least < z < np.inf else np.nan

    return np.vectorize(at, [float])


def _polygamma(order: int) -> Callable[..., Any]:
    return _rounded(partial(polygamma, order))


def _besseli(order: int) -> Callable[..., Any]:
    return _rounded(lambda z: mpmath.besseli(order, z) * mpmath.exp(-abs(z)), -np.inf)


def _besselk(order: int) -> Callable[..., Any]:
    return _rounded(lambda z: mpmath.besselk(order, z) * mpmath.exp(z))


_ELEMENTARY, _SPECIAL = "symgeo.numerics.elementary", "symgeo.numerics.special"
HIGHEST_POLYGAMMA = 6
PRIMITIVES = {
    "inverse": Primitive(_ELEMENTARY, 0, lambda z: 1 / z),
    "sqrt": Primitive("libc.math", 0, np.sqrt),
    "fabs": Primitive("libc.math", 0, np.abs),
    "guard": Primitive(_ELEMENTARY, 0, lambda z: np.where(z > 0, 0.0, np.nan)),
    "off_zero": Primitive(_ELEMENTARY, 0, lambda z: z),
    "exp": Primitive(_ELEMENTARY, 20, np.exp),
    "finite_exp": Primitive(_ELEMENTARY, 20, lambda z: np.exp(np.clip(z, -700, 700))),
    "expm1": Primitive(_ELEMENTARY, 20, np.expm1),
    "finite_expm1": Primitive(_ELEMENTARY, 20, lambda z: np.expm1(np.minimum(z, 700))),
    "log": Primitive(_ELEMENTARY, 28, np.log),
    "log1p": Primitive(_ELEMENTARY, 28, np.log1p),
    "positive_part": Primitive(_ELEMENTARY, 0, lambda z: np.maximum(z, 0)),
    "softplus_excess": Primitive(_ELEMENTARY, 45, lambda z: np.logaddexp(0, -np.abs(z))),
    "sin": Primitive(_ELEMENTARY, 20, np.sin),
    "cos": Primitive(_ELEMENTARY, 20, np.cos),
    "atan": Primitive(_ELEMENTARY, 30, np.arctan),
    "loggamma": Primitive(_SPECIAL, 70, _rounded(mpmath.loggamma)),
    "digamma_less_log": Primitive(_SPECIAL, 20, lambda z: _polygamma(0)(z) - np.log(z + SHIFT)),
    "trigamma": Primitive(_SPECIAL, 20, _polygamma(1)),
    **{
        f"polygamma_{order}": Primitive(_SPECIAL, 60, _polygamma(order))
        for order in range(2, HIGHEST_POLYGAMMA + 1)
    },
    "erf": Primitive(_SPECIAL, 60, _rounded(mpmath.erf, -np.inf)),
    "erfc": Primitive(_SPECIAL, 60, _rounded(mpmath.erfc, -np.inf)),
    "scaled_besseli0": Primitive(_SPECIAL, 50, _besseli(0)),
    "scaled_besseli1": Primitive(_SPECIAL, 50, _besseli(1)),
    "scaled_besselk0": Primitive(_SPECIAL, 200, _besselk(0)),
    "scaled_besselk1": Primitive(_SPECIAL, 200, _besselk(1)),
    # Not a function of one argument, but imported like one, and only where it is used.
    "crossing": Primitive("symgeo.numerics.crossing", 0, np.asarray),
}
_BESSELS = (sp.besseli, sp.besselk)
SHIFT = 3.5  # digamma(x) = digamma_less_log(x) + log(x + SHIFT)


def call(name: str, argument: sp.Expr) -> sp.Expr:
    """A primitive, which SymPy will not rewrite."""
    return sp.Function(name, real=True)(argument)


def primitive_name(expression: sp.Basic) -> str | None:
    is_call = isinstance(expression, sp.core.function.AppliedUndef)
    return expression.func.__name__ if is_call and expression.func.__name__ in PRIMITIVES else None


def in_float64(expressions: list[sp.Expr], symbol: sp.Symbol) -> Callable[..., Any]:
    """What a kernel would compute, through NumPy."""
    twins = {sp.Function(name, real=True): entry.twin for name, entry in PRIMITIVES.items()}
    return vectorised_all(map(lower, expressions), [symbol], twins)


def as_exponentials(expression: sp.Expr) -> sp.Expr:
    """Write general powers through exp and log, so that they share logarithms and separate."""

    def is_general(node: sp.Basic) -> bool:
        return bool(node.is_Pow and not node.exp.is_number)

    powers = expression.replace(is_general, lambda power: sp.exp(power.exp * sp.log(power.base)))
    return powers.replace(sp.log, lambda argument: sp.expand_log(sp.log(argument), deep=False))


def lower(expression: sp.Expr) -> sp.Expr:
    """Leave only sums, products, natural powers, choices, primitives and calls to the runtime."""
    expression = sp.sympify(expression)
    # exp(u) / (1 + exp(u)) must not become inf / inf.
    saturating = frozenset(
        term
        for power in subexpressions([expression])
        if power.is_Pow
        and power.exp.is_negative
        and power.base.is_Add
        and len(power.base.args) == 2
        for summand in power.base.args
        for term in sp.Mul.make_args(summand)
        if isinstance(term, sp.exp)
    )
    return _lower(expression, saturating)


@cache
def _lower(node: sp.Expr, saturating: frozenset[sp.Expr]) -> sp.Expr:
    def inner(part: sp.Expr) -> sp.Expr:
        return _lower(part, saturating)

    if (node.is_Atom and not node.is_NumberSymbol) or getattr(node, "is_runtime_call", False):
        return node
    if isinstance(node, sp.Expr) and not symbols_in(node):
        return sp.Float(precise([node], [])([])[0] if node.has(Moment) else node.evalf(30), 17)
    if isinstance(node, Moment):
        return node
    if isinstance(node, Stable):
        return lower(node.in_floats())
    if node.is_Mul and any(f.as_base_exp()[0].func in (sp.gamma, *_BESSELS) for f in node.args):
        return _lower_product(node, inner)
    if node.is_Add and (shifted := _less_one(node)) is not None:
        name = "finite_expm1" if sp.exp(shifted[1]) in saturating else "expm1"
        return shifted[0] * call(name, inner(shifted[1]))
    if node.is_Pow:
        return _lower_power(node, inner)
    if isinstance(node, sp.exp):
        multiple, rest = node.args[0].as_coeff_Mul()
        if multiple.is_Integer and 1 < abs(multiple) <= 8:
            return inner(sp.exp(sp.sign(multiple) * rest, evaluate=False)) ** abs(multiple)
        return call("finite_exp" if node in saturating else "exp", inner(node.args[0]))
    if isinstance(node, sp.log):
        return _lower_logarithm(node.args[0])
    if isinstance(node, (sp.gamma, *_BESSELS)):
        return _lower_product(node, inner)
    if isinstance(node, sp.polygamma):
        return _lower_polygamma(int(node.args[0]), inner(node.args[1]))
    name = "fabs" if isinstance(node, sp.Abs) else type(node).__name__
    if name in PRIMITIVES:
        return call(name, inner(node.args[0]))
    if isinstance(node, sp.Function) and not isinstance(node, sp.Piecewise | sp.Min | sp.Max):
        raise ModelError(f"Kernels cannot compute the function {name}.")
    return node.func(*map(inner, node.args))


def _less_one(total: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Recognise c (exp(u) - 1), as (c, u)."""
    constant, rest = total.as_coeff_Add()
    factor, term = rest.as_coeff_Mul()
    return (factor, term.args[0]) if isinstance(term, sp.exp) and factor == -constant else None


def _lower_power(power: sp.Expr, inner: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    base, exponent = power.args
    if not (2 * exponent).is_Integer:
        return call("exp", inner(exponent) * inner(sp.expand_log(sp.log(base))))
    base = inner(base) if exponent > 0 else call("inverse", inner(base))
    whole, half = divmod(abs(int(2 * exponent)), 2)
    return base**whole * call("sqrt", base) ** half


def _lower_product(product: sp.Expr, inner: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """Gather the exponential growth of gamma and Bessel functions, which mostly cancels."""
    growth, rest = sp.S.Zero, sp.S.One
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if isinstance(base, sp.gamma) and base.free_symbols:
            growth += exponent * sp.loggamma(base.args[0])
        elif isinstance(base, _BESSELS) and base.free_symbols:
            growth += exponent * _bessel_growth(base)
            rest *= inner(_scaled_bessel(type(base), *base.args) ** exponent)
        else:
            rest *= inner(factor)
    return rest * inner(sp.exp(growth, evaluate=False))


def _bessel_growth(bessel: sp.Expr) -> sp.Expr:
    return sp.Abs(bessel.args[1]) if isinstance(bessel, sp.besseli) else -bessel.args[1]


def _scaled_bessel(kind: type, order: int, z: sp.Expr) -> sp.Expr:
    if order < 2:
        return call(f"scaled_{kind.__name__}{order}", z)
    return lower_orders(partial(_scaled_bessel, kind), order, z, kind is sp.besselk)


def _lower_logarithm(argument: sp.Expr) -> sp.Expr:
    constant, rest = argument.as_coeff_Add()
    if isinstance(argument, _BESSELS):
        scaled = _scaled_bessel(type(argument), *argument.args)
        return lower(_bessel_growth(argument)) + call("log", lower(scaled))
    if argument.is_Add and (shifted := _less_one(argument)) is not None:
        factor, u = shifted
        if factor > 0:
            return lower(u) + call("log", -factor * call("expm1", lower(-u)))
    elif constant == 1 and isinstance(rest, sp.exp):
        u = lower(rest.args[0])  # the costly part is the same for -u
        even = call("softplus_excess", -u if u.could_extract_minus_sign() else u)
        return call("positive_part", u) + even
    elif constant == 1:
        return call("log1p", lower(rest))
    return call("log", lower(argument))


def _lower_polygamma(order: int, z: sp.Expr) -> sp.Expr:
    if order > HIGHEST_POLYGAMMA:
        raise ModelError(f"Kernels have polygamma up to order {HIGHEST_POLYGAMMA}, not {order}.")
    if order == 0:
        return call("digamma_less_log", z) + call("log", z + SHIFT)
    return call("trigamma" if order == 1 else f"polygamma_{order}", z)
