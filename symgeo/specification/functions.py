"""The functions that a formula may call, each written in the few that kernels can print."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.moment import Crossing, Moment, bound_variable
from symgeo.specification.stable import LogRemainder, StirlingRemainder, Zeta

MAX_ORDER = 20


class erfc(sp.erfc):
    """SymPy's erfc, but erfc(-z) stays as it is: 2 - erfc(z) has no digits left in the tail."""

    @classmethod
    def eval(cls, argument: sp.Expr) -> Any:
        return sp.S.One if argument.is_zero else None


def with_complements(expression: sp.Expr) -> sp.Expr:
    """Write each multiple of 1 + erf(z), 1 - erf(z) or 2 - erfc(z) as one erfc."""

    def complement(total: sp.Expr) -> sp.Expr:
        constant, rest = total.as_coeff_Add()
        factor, call = rest.as_coeff_Mul()
        if isinstance(call, sp.erf) and abs(factor) == abs(constant):
            return constant * erfc(-factor / constant * call.args[0])
        if isinstance(call, sp.erfc) and constant == -2 * factor:
            return -factor * erfc(-call.args[0])
        return total

    if not expression.has(sp.erf, sp.erfc):
        return expression
    return expression.replace(lambda node: node.is_Add, complement)


def _lower_gamma(a: sp.Expr, z: sp.Expr) -> sp.Expr:
    t = bound_variable("t", a, z, positive=True)
    return z**a * Moment(1, (a - 1) * sp.log(t) - z * t, t, 0, 1, False)


def _upper_gamma(a: sp.Expr, z: sp.Expr) -> sp.Expr:
    t = bound_variable("t", a, z, positive=True)
    return sp.exp(-z) * Moment(1, (a - 1) * sp.log(z + t) - t, t, 0, sp.oo, False)


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)


def _lower_beta(a: sp.Expr, b: sp.Expr, z: sp.Expr) -> sp.Expr:
    if z == 0:
        return sp.S.Zero
    t = bound_variable("t", a, b, z, positive=True)
    return z**a * Moment(1, (a - 1) * sp.log(t) + (b - 1) * sp.log(1 - z * t), t, 0, 1, False)


def _incomplete_beta(a: sp.Expr, b: sp.Expr, start: sp.Expr, end: Any = None) -> sp.Expr:
    """SciPy's three arguments, or SymPy's four."""
    below_start = _lower_beta(a, b, start)
    return below_start if end is None else _lower_beta(a, b, end) - below_start


def _bessel(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    if order.is_Integer and abs(order) <= MAX_ORDER:
        return sp.besseli(abs(order), z)
    k = bound_variable("t", order, z, nonnegative=True)
    term = (2 * k + order) * sp.log(z / 2) - sp.loggamma(k + 1) - sp.loggamma(k + order + 1)
    return Moment(1, term, k, 0, sp.oo, True)


def _bessel_k(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    if order.is_Integer and abs(order) <= MAX_ORDER:
        return sp.besselk(abs(order), z)
    if (2 * order).is_Integer and abs(order) <= MAX_ORDER:  # DLMF 10.49.12
        n = int(abs(order))
        terms = (sp.rf(n - k + 1, 2 * k) / (sp.factorial(k) * (2 * z) ** k) for k in range(n + 1))
        return sp.sqrt(sp.pi / (2 * z)) * sp.exp(-z) * sp.Add(*terms)
    t = bound_variable("t", order, z, real=True)
    # DLMF 10.32.9. As a product, 2 - 2 cosh t does not cancel near t = 0.
    bend = (sp.exp(t) - 1) * (sp.exp(-t) - 1)
    return sp.exp(-z) * Moment(1, order * t + z * bend / 2, t, -sp.oo, sp.oo, False) / 2


def _polygamma(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    if not (order.is_Integer and 0 <= order <= MAX_ORDER):
        raise ModelError(f"The order of polygamma must be a whole number from 0 to {MAX_ORDER}.")
    return sp.polygamma(order, z)


def _normal_cdf(z: sp.Expr) -> sp.Expr:
    return erfc(-z / sp.sqrt(2)) / 2


def _normal_quantile(p: sp.Expr) -> sp.Expr:
    t = bound_variable("t", p, real=True)
    return Crossing.of(_normal_cdf(t) - p, t)


def indicator(condition: sp.Basic) -> sp.Expr:
    """1 where the condition holds, and otherwise 0."""
    return sp.Piecewise((1, condition), (0, True))


def truth(value: sp.Expr) -> sp.Basic:
    """The condition of which `value` is the indicator."""
    if value in (0, 1):
        return sp.true if value == 1 else sp.false
    if not (value.is_Piecewise and [piece.expr for piece in value.args] == [1, 0]):
        raise ModelError(f"{value} is not a condition: compare it, as in x > 0 or x == 0")
    return value.args[0].cond


FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    "exp": lambda z: sp.exp(z),
    "expm1": lambda z: sp.exp(z) - 1,
    "log": lambda z, base=sp.E: sp.log(z) / sp.log(base),
    "ln": lambda z: sp.log(z),
    "log1p": lambda z: sp.log(1 + z),
    "log2": lambda z: sp.log(z) / sp.log(2),
    "log10": lambda z: sp.log(z) / sp.log(10),
    "sqrt": lambda z: sp.sqrt(z),
    "abs": lambda z: sp.Abs(z),
    "Abs": lambda z: sp.Abs(z),
    "sign": lambda z: sp.Piecewise((1, z > 0), (-1, z < 0), (0, True)),
    **dict.fromkeys(["max", "Max"], lambda a, b: sp.Piecewise((a, a > b), (b, True))),
    **dict.fromkeys(["min", "Min"], lambda a, b: sp.Piecewise((b, a > b), (a, True))),
    **dict.fromkeys(["indicator", "I"], lambda holds: indicator(truth(holds))),
    "Eq": lambda a, b: indicator(sp.Eq(a, b)),
    "Ne": lambda a, b: indicator(sp.Ne(a, b)),
    "And": lambda *all_of: indicator(sp.And(*map(truth, all_of))),
    "Or": lambda *any_of: indicator(sp.Or(*map(truth, any_of))),
    "Not": lambda holds: indicator(~truth(holds)),
    "sin": lambda z: sp.sin(z),
    "cos": lambda z: sp.cos(z),
    "tan": lambda z: sp.sin(z) / sp.cos(z),
    "atan": lambda z: sp.atan(z),
    "asin": lambda z: 2 * sp.atan(z / (1 + sp.sqrt(1 - z**2))),
    "acos": lambda z: sp.pi / 2 - FUNCTIONS["asin"](z),
    # Products, so that their logarithms split.
    "sinh": lambda z: sp.exp(z) * (1 - sp.exp(-2 * z)) / 2,
    "cosh": lambda z: sp.exp(z) * (1 + sp.exp(-2 * z)) / 2,
    "sech": lambda z: 1 / FUNCTIONS["cosh"](z),
    "tanh": lambda z: 2 / (1 + sp.exp(-2 * z)) - 1,
    "asinh": lambda z: sp.log(z + sp.sqrt(1 + z**2)),
    "acosh": lambda z: sp.log(z + sp.sqrt(z**2 - 1)),
    "atanh": lambda z: sp.log((1 + z) / (1 - z)) / 2,
    "expit": lambda z: 1 / (1 + sp.exp(-z)),
    "logit": lambda z: sp.log(z / (1 - z)),
    "erf": lambda z: sp.erf(z),
    "erfc": lambda z: erfc(z),
    "Phi": _normal_cdf,
    "qnorm": _normal_quantile,
    "gamma": lambda z: sp.gamma(z),
    "loggamma": lambda z: sp.loggamma(z),
    "lgamma": lambda z: sp.loggamma(z),
    "digamma": lambda z: sp.polygamma(0, z),
    "trigamma": lambda z: sp.polygamma(1, z),
    "polygamma": _polygamma,
    "factorial": lambda n: sp.gamma(n + 1),
    "binomial": lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    "beta": _beta,
    "besseli": _bessel,
    "besselk": _bessel_k,
    "zeta": lambda s, start=sp.S.One: Zeta(0, s, start),
    "log_remainder": lambda t: LogRemainder(0, t),
    "stirling_remainder": lambda s: StirlingRemainder(0, s),
    "lowergamma": _lower_gamma,
    "uppergamma": _upper_gamma,
    "gammainc": lambda a, z: _lower_gamma(a, z) / sp.gamma(a),
    "gammaincc": lambda a, z: _upper_gamma(a, z) / sp.gamma(a),
    # As in SymPy, `betainc` is not divided by the complete beta function.
    "betainc": lambda a, b, start, end: _incomplete_beta(a, b, start, end),
    "betainc_regularized": lambda a, b, start, end=None: (
        _incomplete_beta(a, b, start, end) / _beta(a, b)
    ),
}
FUNCTIONS |= {
    letter: FUNCTIONS[name]
    for letter, name in {"Γ": "gamma", "B": "beta", "Φ": "Phi", "ζ": "zeta"}.items()
}

#: Other systems' names for the very same functions, which a refusal offers.
SYNONYMS = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"gammaln": "loggamma", "psi": "digamma", "choose": "binomial", "sgn": "sign"},
    **{"pnorm": "Phi", "ndtr": "Phi", "ndtri": "qnorm", "plogis": "expit", "qlogis": "logit"},
    **{"iv": "besseli", "kv": "besselk"},
}

CONSTANTS: dict[str, sp.Expr] = {"pi": sp.pi, "π": sp.pi, "E": sp.E, "EulerGamma": sp.EulerGamma}
