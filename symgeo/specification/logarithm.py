"""The logarithm of a density, taken factor by factor so that nothing overflows or cancels."""

from collections.abc import Mapping

import sympy as sp

from symgeo.specification.functions import with_complements
from symgeo.specification.moment import Crossing, Moment

#: The limits of each symbol that has any.
type Bounds = Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]

_POSITIVE = (sp.exp, sp.gamma, sp.erfc, sp.besseli, sp.besselk, sp.Abs, Moment)
_MAX_OPERATIONS = 40


def sign(expression: sp.Expr, bounds: Bounds) -> int:
    """1 or -1 if the expression provably has that sign within the bounds, and otherwise 0."""
    is_positive = isinstance(expression, _POSITIVE) and not isinstance(expression, Crossing)
    if is_positive or expression.is_nonnegative:
        return 1
    if expression.is_nonpositive:
        return -1
    if sp.count_ops(expression) > _MAX_OPERATIONS:
        return 0
    # A fractional power is positive wherever it is real.
    powers = (p for p in expression.atoms(sp.Pow) if not (p.exp.is_integer or p.is_positive))
    expression = expression.xreplace({power: sp.Dummy(positive=True) for power in powers})
    # SymPy knows only signs, so each interval is written as the image of a positive symbol.
    for symbol, (lower, upper) in reversed(list(bounds.items())):
        if expression.has(symbol) and not (lower.has(sp.Piecewise) or upper.has(sp.Piecewise)):
            t = sp.Dummy(positive=True)
            if upper is sp.oo:
                image = symbol if lower is -sp.oo else lower + t
            else:
                image = upper - t if lower is -sp.oo else (lower + upper * t) / (1 + t)
            expression = expression.xreplace({symbol: image})
    numerator, denominator = sp.fraction(sp.together(expression))
    ratio = sp.factor_terms(sp.expand_mul(numerator)) / denominator
    return 1 if ratio.is_positive else -1 if ratio.is_negative else 0


def logarithm(positive: sp.Expr, bounds: Bounds) -> sp.Expr:
    """log(positive) as a sum. Factors whose signs are not known stay under one logarithm."""
    terms, unsigned, flip = [], [], 1
    for factor in sp.Mul.make_args(_as_product(positive)):
        base, exponent = (factor, sp.S.One) if isinstance(factor, sp.exp) else factor.as_base_exp()
        if not exponent.is_Integer:
            terms.append(exponent * logarithm(base, bounds))
        elif (known := sign(base, bounds)) == 0:
            unsigned.append((base, exponent))
        else:
            terms.append(exponent * _log_of_factor(known * base))
            flip *= known ** abs(int(exponent))
    if len(unsigned) == 1 and unsigned[0][1].is_odd:
        base, exponent = unsigned[0]
        terms.append(exponent * _log_of_factor(flip * base))
    elif unsigned or flip < 0:
        terms.append(sp.log(flip * sp.Mul(*(base**exponent for base, exponent in unsigned))))
    return sp.Add(*terms)


def with_split_logarithms(expression: sp.Expr, bounds: Bounds) -> sp.Expr:
    """Apply `logarithm` to every log in the expression."""
    return with_complements(expression).replace(sp.log, lambda inner: logarithm(inner, bounds))


def _log_of_factor(factor: sp.Expr) -> sp.Expr:
    if isinstance(factor, sp.exp):
        return factor.exp
    if isinstance(factor, sp.gamma):
        return sp.loggamma(*factor.args)
    if isinstance(factor, sp.Abs):  # As in a Jacobian: it has no kink where the density exists.
        return sp.log(factor.args[0] ** 2) / 2
    return sp.log(factor)


def _as_product(expression: sp.Expr) -> sp.Expr:
    """Put the likes of 1 - 1/(1 + t) over one denominator, but leave 1 + t/s for log1p."""
    factors = []
    for factor in sp.Mul.make_args(expression):
        base, exponent = factor.as_base_exp()
        if base.is_Add and exponent.is_Integer and any(map(_divides_by_sum, base.args)):
            numerator, denominator = sp.fraction(sp.together(base))
            shortest = min(numerator, sp.expand_mul(numerator), key=sp.count_ops)
            if sp.count_ops(shortest) < sp.count_ops(denominator) or not shortest.is_Add:
                factor = (shortest / denominator) ** exponent
        factors.append(factor)
    return sp.Mul(*factors)


def _divides_by_sum(term: sp.Expr) -> bool:
    return any(f.is_Pow and f.base.is_Add and f.exp == -1 for f in sp.Mul.make_args(term))
