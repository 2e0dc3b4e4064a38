"""A law from whichever of its functions was stated: density, CDF, survival, hazard or quantile."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.cases import cases_of, joined_cases, on_stretch, stretches
from symgeo.specification.density import LEVEL, Family, Latent
from symgeo.specification.functions import FUNCTIONS
from symgeo.specification.logarithm import Bounds, logarithm, sign, with_split_logarithms
from symgeo.specification.moment import Crossing, Moment, bound_variable
from symgeo.specification.parser import parse
from symgeo.specification.peeling import image, peeled
from symgeo.specification.ranges import Range, cut_by
from symgeo.specification.stable import LogSum

Symbols = Mapping[str, sp.Expr]

#: Until a CDF has been differentiated, incomplete functions stay SymPy's, whose slopes are closed.
_INCOMPLETE: dict[str, Callable[..., sp.Expr]] = {
    "lowergamma": lambda a, z: sp.lowergamma(a, z, evaluate=False),
    "uppergamma": lambda a, z: sp.uppergamma(a, z, evaluate=False),
    "gammainc": lambda a, z: _INCOMPLETE["lowergamma"](a, z) / sp.gamma(a),
    "gammaincc": lambda a, z: _INCOMPLETE["uppergamma"](a, z) / sp.gamma(a),
    "betainc": lambda a, b, start, end: sp.betainc(a, b, start, end),
    "betainc_regularized": lambda a, b, start, end=None: (
        sp.betainc(a, b, *((0, start) if end is None else (start, end))) / FUNCTIONS["beta"](a, b)
    ),
}


def from_density(blank: Family, density: sp.Expr, bounds: Bounds, is_log: bool = False) -> Family:
    """`blank` with this density. An indicator that only cuts the support becomes the support."""
    cases = cases_of(density, blank.variables, bounds)
    if not is_log and len(cases) == 2 and cases[1][0] == 0 and len(blank.variables) == 1:
        x, (value, holds) = blank.variables[0], cases[0]
        if cut := cut_by(blank.supports[0], holds, x, bounds):
            blank = replace(blank, supports=cut[:1], constraints=(*blank.constraints, *cut[1]))
            bounds, cases = {**bounds, x: (cut[0].lower, cut[0].upper)}, [(value, sp.true)]
    support = blank.supports[0]
    listed = {holds.rhs for _, holds in cases[:-1] if isinstance(holds, sp.Eq)}
    is_short = support.discrete and len(listed) - 1 == support.upper - support.lower
    if is_short and listed == {support.lower + k for k in range(len(listed))}:
        cases.pop()  # Nothing else can happen.

    def log_of(value: sp.Expr) -> sp.Expr:
        value = with_split_logarithms(value, bounds)
        if not is_log:
            value = logarithm(value, bounds) if value != 0 else -sp.oo
        return _with_log_sums(value, blank.variables, bounds)

    return replace(blank, log_density=joined_cases([(log_of(v), holds) for v, holds in cases]))


def from_tail(blank: Family, text: str, symbols: Symbols, bounds: Bounds, is_upper: bool) -> Family:
    """`blank` with this survival function or CDF."""
    (x,), (support,) = blank.variables, blank.supports
    tail = parse(text, symbols, FUNCTIONS | _INCOMPLETE)
    below, above = (1 - tail, tail) if is_upper else (tail, 1 - tail)
    if support.discrete:
        density = below - below.xreplace({x: x - 1})
        if support.lower.is_finite:
            first = below.xreplace({x: support.lower})
            density = sp.Piecewise((first, sp.Eq(x, support.lower)), (density, True))
    else:
        density = joined_cases([(_slope(value, x), c) for value, c in cases_of(below, [x], bounds)])
    density, below, above = map(_as_moments, (density, below, above))
    if not tail.has(x):
        raise ModelError(f"The formula {text!r} must depend on {x}.")
    log_above, log_below = (
        joined_cases([(log_of_tail(v, bounds), c) for v, c in cases_of(side, [x], bounds)])
        for side in (above, below)
    )
    return replace(from_density(blank, density, bounds), log_tails=(log_above, log_below))


def from_hazard(blank: Family, hazard: sp.Expr, bounds: Bounds) -> Family:
    """`blank` with this hazard. For counts it is P(X = x | X >= x)."""
    (x,), (support,) = blank.variables, blank.supports
    log_hazard = from_density(blank, hazard, bounds).log_density
    if support.discrete:
        t = bound_variable("t", hazard, **x.assumptions0)
        term = sp.log(1 - hazard).xreplace({x: t})
        before, log_above = (Moment(term, 0, t, support.lower, end, True) for end in (x - 1, x))
    else:
        hazard = joined_cases(cases_of(hazard, [x], bounds))
        before = log_above = -with_split_logarithms(_cumulative(hazard, x, support), bounds)
    cases = cases_of(log_hazard + before, [x], bounds)
    log_tails = log_above, sp.log(1 - sp.exp(log_above))
    return replace(blank, log_density=joined_cases(cases), log_tails=log_tails)


def from_quantile(blank: Family, quantile: sp.Expr, bounds: Bounds) -> Family:
    """`blank` with this quantile function of `LEVEL`."""
    (x,), (support,) = blank.variables, blank.supports
    if support.discrete or support.circular or not quantile.has(LEVEL) or quantile.has(x):
        raise ModelError(
            f"A quantile function must be a formula in u, without {x}, on a continuous support."
        )
    if (
        below := peeled(quantile, LEVEL, x, {**bounds, LEVEL: (sp.S.Zero, sp.S.One)}).get(LEVEL)
    ) is not None:
        family = from_density(blank, _slope(below, x), bounds)
        tails = log_of_tail(1 - below, bounds), log_of_tail(below, bounds)
        return replace(family, log_tails=tails, quantile=quantile)
    z, value, below, above = _on_the_line(quantile)
    if (inverse := peeled(value, z, x, bounds).get(z)) is not None:
        family = from_density(blank, _slope(below.xreplace({z: inverse}), x), bounds)
    else:
        inverse = Crossing.of(value - x, z)
        log_weight = logarithm(_slope(below, z), bounds)
        log_density = log_weight - logarithm(sp.factor_terms(value.diff(z)), bounds)
        latent = Latent(inverse, value, log_weight, sp.Tuple(support.lower, support.upper))
        family = replace(blank, log_density=log_density.xreplace({z: inverse}), latent=latent)
    log_above, log_below = (logarithm(side, {}).xreplace({z: inverse}) for side in (above, below))
    return replace(family, log_tails=(log_above, log_below), quantile=quantile)


def range_of_quantile(quantile: sp.Expr) -> Range:
    """The support that a quantile function implies."""
    z, value, *_ = _on_the_line(quantile)
    is_normal = quantile.has(Crossing)
    formula, variable = (value, z) if is_normal else (quantile, LEVEL)
    whole = Range(-sp.oo, sp.oo) if is_normal else Range(sp.S.Zero, sp.S.One)
    try:
        support = image(formula, variable, whole, rises=True)
    except NotImplementedError, TypeError, ValueError:
        support = Range(sp.nan, sp.nan)
    ends = (support.lower, support.upper)
    if any(e.has(sp.nan, sp.zoo, sp.Limit, sp.oo, -sp.oo) and not e.is_infinite for e in ends):
        raise ModelError("The ends of this quantile function were not found: give the `support`.")
    return support


def log_of_tail(probability: sp.Expr, bounds: Bounds) -> sp.Expr:
    """The logarithm of a probability, split as far as it goes."""
    if probability == 0:
        return -sp.oo
    return logarithm(with_split_logarithms(probability, bounds), bounds)


def _on_the_line(quantile: sp.Expr) -> tuple[sp.Symbol, sp.Expr, sp.Expr, sp.Expr]:
    """A normal or logistic z; and Q, u and 1 - u as functions of it, which keep both tails."""
    z, normal = bound_variable("z", quantile, real=True), FUNCTIONS["qnorm"](LEVEL)
    cdf = FUNCTIONS["Phi" if quantile.has(normal) else "expit"]
    below, above = cdf(z), cdf(-z)
    value = quantile.xreplace({normal: z, 1 - LEVEL: above, LEVEL - 1: -above, LEVEL: below})
    value = value.replace(
        lambda node: node.is_Pow and node.base in (below, above) and not node.exp.is_Integer,
        lambda power: sp.exp(power.exp * logarithm(power.base, {})),
    )
    return z, with_split_logarithms(value, {}), below, above


def _as_moments(formula: sp.Expr) -> sp.Expr:
    for kind in (sp.lowergamma, sp.uppergamma, sp.betainc):
        formula = formula.replace(kind, FUNCTIONS[kind.__name__])
    return formula


def _slope(formula: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The derivative as a product, so that its logarithm splits."""
    varying = formula.as_independent(x, as_Add=True)[1]
    if varying.is_Add or varying == 0:
        return sp.factor_terms(varying.diff(x))
    rates, sums = [], []
    for factor in (f for f in sp.Mul.make_args(varying) if f.has(x)):
        base, exponent = factor.as_base_exp()
        if base.is_Add and not exponent.has(x):
            rates.append(exponent * _slope(base, x) / base)
            sums.append(base)
        else:
            rates.append(factor.diff(x) / factor)
    # Over the formula's own sums as a common denominator, much often cancels.
    top = sp.Add(*(sp.Mul(rate, *sums) for rate in rates))
    if top.is_Add:
        top = min(map(sp.factor_terms, (top, sp.expand_mul(top))), key=sp.count_ops)
    return sp.powsimp(varying * top / sp.Mul(*sums), combine="exp")


def _with_log_sums(
    log_density: sp.Expr, variables: tuple[sp.Symbol, ...], bounds: Bounds
) -> sp.Expr:
    """Recognise a mixture that was typed out: a sum of positive terms that can all underflow."""

    def dies_away(term: sp.Expr) -> bool:
        return any(isinstance(f, sp.exp) and f.has(*variables) for f in sp.Mul.make_args(term))

    def summed(term: sp.Expr) -> sp.Expr:
        parts = sp.Add.make_args(term.args[0]) if isinstance(term, sp.log) else ()
        if len(parts) < 2 or not all(map(dies_away, parts)):
            return term
        signs = (sign(f.as_base_exp()[0], bounds) for p in parts for f in sp.Mul.make_args(p))
        if not all(known == 1 for known in signs):
            return term
        return functools.reduce(LogSum, (logarithm(part, bounds) for part in parts))

    return sp.Add(*map(summed, sp.Add.make_args(log_density)))


def _cumulative(hazard: sp.Expr, x: sp.Symbol, support: Range) -> sp.Expr:
    """The integral of the hazard from the start of the support to x."""
    total = sp.S.Zero
    for part, sides in stretches(hazard, x, support):
        local = _integral(on_stretch(hazard, x, sides, {}), x, part.lower)
        if part.upper != support.upper:
            local = sp.Piecewise((local.xreplace({x: part.upper}), x > part.upper), (local, True))
        if part.lower != support.lower:
            local = sp.Piecewise((local, x > part.lower), (0, True))
        total += local
    return total


def _integral(formula: sp.Expr, x: sp.Symbol, start: sp.Expr) -> sp.Expr:
    """From `start` to x: closed for each term that is the slope of one of its own parts."""
    closed, rest = sp.S.Zero, sp.S.Zero
    factor, varying = formula.as_independent(x, as_Add=False)
    for term in sp.Add.make_args(sp.expand_mul(varying, deep=False)):
        for candidate in _antiderivatives(term, x):
            ratio = sp.powsimp(sp.factor_terms(term / _slope(candidate, x)))
            ratio = sp.powsimp(sp.expand_power_base(ratio)) if ratio.has(x) else ratio
            first = image(candidate, x, Range(start, start), True).lower if not ratio.has(x) else x
            if not first.has(x, sp.oo, -sp.oo, sp.zoo, sp.nan, sp.Limit):
                closed += factor * ratio * (candidate - first)
                break
        else:
            rest += factor * term
    # The limits stay fixed, so that the derivative in x needs no boundary term.
    t = bound_variable("t", formula, positive=True)
    if start.is_infinite:
        return closed + Moment(rest.xreplace({x: x - t}), 0, t, 0, sp.oo, False)
    along = rest.xreplace({x: start + t * (x - start)})
    return closed + (x - start) * Moment(along, 0, t, 0, 1, False)


def _antiderivatives(term: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    if not term.has(x):
        yield x
    for factor in (f for f in sp.Mul.make_args(term) if f.has(x)):
        base, exponent = factor.as_base_exp()
        if exponent.has(x):
            yield factor
        else:
            yield sp.log(base) if exponent == -1 else base ** (exponent + 1)
            yield factor
