"""The families of laws that are made from other laws."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.cases import cases_of, joined_cases, solved
from symgeo.specification.density import LEVEL, Family, Latent, PointMass
from symgeo.specification.logarithm import Bounds, logarithm, sign, with_split_logarithms
from symgeo.specification.moment import Moment, bound_variable
from symgeo.specification.peeling import image, peeled
from symgeo.specification.ranges import Range
from symgeo.specification.stable import LogSum


def transformed_family(base: Family, formula: sp.Expr, bounds: Bounds) -> Family:
    """The law of a monotone formula in the variable, which keeps its name."""
    (x,), (support,) = base.variables, base.supports
    inside = {**bounds, x: (support.lower, support.upper)}
    slope, placeholder = formula.diff(x), sp.Dummy(real=True)
    direction = slope != 0 and sign(slope, inside)
    if not direction or x not in peeled(formula, x, placeholder, inside):
        raise ModelError(
            f"The transformation {formula} must rise or fall on all of the support, for all values "
            f"of the parameters, and be a formula that can be solved for {x}."
        )
    if base.atom or support.circular:
        raise ModelError("A law on a circle, or with an atom, cannot be transformed.")
    if support.discrete and not (abs(slope) == 1 and (formula - slope * x).is_Integer):
        raise ModelError("A count can only be shifted by a whole number, or change its sign.")
    rises = direction > 0
    values = image(formula, x, support, rises)
    y = sp.Symbol(x.name, **values.assumptions)
    outside = {**bounds, y: (values.lower, values.upper)}
    inverse = peeled(formula, x, placeholder, inside)[x].xreplace({placeholder: y})

    def moved(expression: sp.Expr) -> sp.Expr:
        return solved(with_split_logarithms(expression.xreplace({x: inverse}), outside), y, outside)

    log_tails = base.log_tails if rises or not support.discrete else None
    log_tails = log_tails and (moved(log_tails[not rises]), moved(log_tails[rises]))
    quantile, latent = base.quantile, base.latent
    if quantile is not None:
        quantile = formula.xreplace({x: quantile.xreplace({LEVEL: LEVEL if rises else 1 - LEVEL})})
    if latent:
        value, ends = formula.xreplace({x: latent.value}), sp.Tuple(values.lower, values.upper)
        latent = Latent(
            moved(latent.crossing), value, latent.log_density, ends, latent.rises == rises
        )
    margins = [c.xreplace({x: inverse}) for c in base.constraints]
    plain_ends = (e if not e.has(sp.Piecewise) else sp.oo for e in (values.lower, values.upper))
    if not any(margin.has(y) for margin in margins):
        margins += Range(*plain_ends).margins(y)
    return replace(
        base,
        log_density=moved(base.log_density) + logarithm(direction * inverse.diff(y), outside),
        variables=(y,),
        supports=(values,),
        constraints=tuple(margins),
        log_tails=log_tails,
        quantile=quantile,
        latent=latent,
    )


def atom_family(base: Family, place: sp.Expr, weight: sp.Expr) -> Family:
    """`base`, but for the share `weight`, which is at `place`."""
    (x,), (support,) = base.variables, base.supports
    if support.discrete:
        return _inflated(base, place, weight)
    if base.atom or support.circular or place not in (support.lower, support.upper):
        raise ModelError(
            f"A continuous law can have one atom, at an end of its support: at {support.lower} "
            f"or {support.upper}, and not at {place}."
        )
    if place is -sp.oo:
        raise ModelError("An atom cannot be at -oo: transform by -x, and put it at oo.")
    # SymPy would deny that a positive variable can be zero.
    y = sp.Symbol(x.name, nonnegative=True) if place == 0 and x.is_positive else x
    base, atom = _in_variable(base, y), PointMass(place, sp.log(1 - weight))
    cases = [(atom.log_rest + value, holds) for value, holds in cases_of(base.log_density, [y], {})]
    log_density = joined_cases([(sp.log(weight), atom.holds(y)), *cases])
    return replace(base, log_density=log_density, quantile=None, atom=atom, latent=None)


def mixture_family(parts: Sequence[Family], weight: sp.Expr) -> Family:
    """The first of two parts with the probability `weight`, and otherwise the second."""
    _check_alike(parts)
    supports = [part.supports[0] for part in parts]
    lowers, uppers = ([getattr(s, end) for s in supports] for end in ("lower", "upper"))
    whole = replace(supports[0], lower=sp.Min(*lowers), upper=sp.Max(*uppers))
    blank, parts = _common(parts, whole)
    shares = sp.log(weight), sp.log(1 - weight)

    def mixed(formula: Callable[[Family], sp.Expr]) -> sp.Expr:
        return _log_sum([share + formula(part) for share, part in zip(shares, parts)], blank)

    log_tails = None
    if all(part.log_tails for part in parts):
        log_tails = mixed(lambda p: _log_tail(p, whole, 0)), mixed(lambda p: _log_tail(p, whole, 1))
    log_density = mixed(lambda part: _beyond(part, whole, part.log_density, -sp.oo, -sp.oo))
    return replace(blank, log_density=log_density, log_tails=log_tails)


def competing_family(parts: Sequence[Family]) -> Family:
    """The least of independent variables: the hazards add, and the survival functions multiply."""
    _check_alike(parts)
    supports = [part.supports[0] for part in parts]
    if supports[0].discrete or supports[0].circular:
        raise ModelError("Competing risks need laws on an interval, where there are no ties.")
    whole = Range(sp.Min(*(s.lower for s in supports)), sp.Min(*(s.upper for s in supports)))
    blank, parts = _common(parts, whole)
    survivals = [part.log_tails[0] if part.log_tails else _log_survival(part) for part in parts]
    hazards = [
        _beyond(part, whole, part.log_density - survival, -sp.oo, -sp.oo)
        for part, survival in zip(parts, survivals)
    ]
    log_above = sp.Add(*(_beyond(p, whole, s, 0, -sp.oo) for p, s in zip(parts, survivals)))
    cases = cases_of(log_above + _log_sum(hazards, blank), blank.variables, {})
    log_tails = log_above, sp.log(1 - sp.exp(log_above))
    return replace(blank, log_density=joined_cases(cases), log_tails=log_tails)


def _inflated(base: Family, place: sp.Expr, weight: sp.Expr) -> Family:
    """A count with more mass at one value. Just below the support, that makes a hurdle."""
    (x,), (support,) = base.variables, base.supports
    is_hurdle = place == support.lower - 1
    is_outside = (place - support.lower).is_negative or (support.upper - place).is_negative
    if not place.is_Integer or (is_outside and not is_hurdle):
        raise ModelError(
            f"The atom of a count must be a whole number in its support, or just below it; "
            f"{place} is not."
        )
    there = 0 if is_hurdle else sp.exp(base.log_density.xreplace({x: place}))
    rest = [(sp.log(1 - weight) + v, c) for v, c in cases_of(base.log_density, [x], {})]
    cases = [(sp.log(weight + (1 - weight) * there), sp.Eq(x, place)), *rest]
    whole = replace(support, lower=place) if is_hurdle else support
    family = replace(base.with_density(joined_cases(cases)), supports=(whole,))
    return _in_variable(family, sp.Symbol(x.name, **whole.assumptions))


def _check_alike(parts: Sequence[Family]) -> None:
    if len({(p.supports[0].discrete, p.supports[0].circular) for p in parts}) > 1:
        raise ModelError("The laws must be of one kind: all counts, on intervals, or on a circle.")
    if any(part.atom for part in parts):
        raise ModelError("Add the atom last, to the law that the parts make.")


def _in_variable(family: Family, y: sp.Symbol) -> Family:
    renamed = {family.variables[0]: y}
    return replace(family.rewritten(lambda formula: formula.xreplace(renamed)), variables=(y,))


def _common(parts: Sequence[Family], whole: Range) -> tuple[Family, list[Family]]:
    """A family on the whole support with no density yet, and the parts in its variable."""
    x = sp.Symbol(parts[0].variables[0].name, **whole.assumptions)
    parts = [_in_variable(part, x) for part in parts]
    margins = [c for part in parts for c in part.constraints if not c.has(x)] + whole.margins(x)
    blank = replace(parts[0], supports=(whole,), constraints=tuple(margins), latent=None)
    return blank.with_density(sp.S.Zero), parts


def _beyond(part: Family, whole: Range, inside: sp.Expr, below: sp.Expr, above: sp.Expr) -> sp.Expr:
    """A formula that holds on a part's own support, continued to the whole."""
    (x,), (own,) = part.variables, part.supports
    is_below, is_above = (x < own.lower, x > own.upper)
    if not own.discrete:
        is_below, is_above = (x <= own.lower, x >= own.upper)
    cases = [(below, is_below)] * (own.lower != whole.lower)
    cases += [(above, is_above)] * (sp.Max(own.upper, whole.upper) != own.upper)
    return sp.Piecewise(*cases, (inside, True))


def _log_tail(part: Family, whole: Range, side: int) -> sp.Expr:
    assert part.log_tails
    ends = (-sp.oo, sp.S.Zero) if side else (sp.S.Zero, -sp.oo)
    return _beyond(part, whole, part.log_tails[side], *ends)


def _log_sum(terms: list[sp.Expr], blank: Family) -> sp.Expr:
    """The logarithm of the sum of their exponentials, with any cases outermost."""

    def total(values: sp.Tuple) -> sp.Expr:
        possible = [value for value in values if -sp.oo not in sp.Add.make_args(value)]
        return functools.reduce(LogSum, possible) if possible else -sp.oo

    cases = cases_of(sp.Tuple(*terms), blank.variables, {})
    return joined_cases([(total(values), holds) for values, holds in cases])


def _log_survival(part: Family) -> sp.Expr:
    """As an integral with fixed limits, so that the derivative in x needs no boundary term."""
    (x,), (support,) = part.variables, part.supports
    t = bound_variable("t", part.log_density, positive=True)
    is_open = support.upper is sp.oo
    length = sp.S.One if is_open else support.upper - x
    # Divided by the density at x, the integral does not underflow in the far tail.
    ratio = part.log_density.xreplace({x: x + length * t}) - part.log_density
    mills = Moment(1, ratio, t, 0, sp.oo if is_open else 1, False)
    return part.log_density + sp.log(length) + sp.log(mills)
