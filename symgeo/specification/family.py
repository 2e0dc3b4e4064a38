"""A specification, parsed into SymPy."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification import compounds, forms
from symgeo.specification.composition import outer_names
from symgeo.specification.deadline import deadline
from symgeo.specification.density import LEVEL, Family
from symgeo.specification.limits import (
    MAX_DERIVATION_SECONDS,
    MAX_PARAMETERS,
    MAX_VARIABLES,
    substituted,
)
from symgeo.specification.links import linked
from symgeo.specification.logarithm import Bounds, with_split_logarithms
from symgeo.specification.parser import check_names, parse
from symgeo.specification.ranges import (
    REAL_LINE,
    Range,
    parse_limit,
    parse_parameters,
    parse_support,
)
from symgeo.specification.spec import FORMS, SOFTMAX, Pairs, Spec

__all__ = ["TINY", "Family", "Range", "check_smooth", "family_of"]

#: Added to what may be exactly zero, where floats would not find a limit.
TINY = sp.Float(1e-300)

type Names = Mapping[str, sp.Expr]


@lru_cache(maxsize=256)
@deadline(MAX_DERIVATION_SECONDS, "Taking the logarithm of the density")
def family_of(spec: Spec) -> Family:
    """Parse a specification. Its mass and its regularity are checked in `geometry.checks`."""
    _check_declarations(spec)
    if not 1 <= len(spec.free) <= MAX_PARAMETERS:
        raise ModelError(
            f"A model needs from 1 to {MAX_PARAMETERS} free parameters; this has {len(spec.free)}."
        )
    return _normalised(_with_links(_unlinked(spec, {}), spec.links), spec)


def check_smooth(expression: sp.Expr, parameters: tuple[sp.Symbol, ...], role: str) -> None:
    """Refuse a formula that has a kink or a step in a parameter."""
    for kink in expression.atoms(sp.Abs, sp.core.relational.Relational):
        if kink.has(*parameters):
            raise ModelError(
                f"The model is not regular: {kink} in the {role} is not differentiable in the "
                "parameters. Hold the parameter inside it fixed, or use a smooth formula."
            )


def _normalised(family: Family, spec: Spec) -> Family:
    if spec.normalize and family.stationary:
        family = replace(family, stationary=family.stationary.normalised())
    return family.normalised() if spec.normalize else family


def _unlinked(spec: Spec, outer: Names) -> Family:
    """`outer` has the symbols of the free parameters, if this law is a part of another."""
    symbols, declared, hulls = parse_parameters(spec.parameters, outer)
    fixed = {symbols[name]: _fixed_value(name, text, hulls[name]) for name, text in spec.fixed}
    bounds = {symbols[n]: (r.lower, r.upper) for n, r in declared.items() if not r.circular}
    margins = [
        margin
        for name, allowed in declared.items()
        for margin in allowed.margins(symbols[name])
        if len(margin.free_symbols) > 1
    ]
    symbols |= {name: sp.Symbol(name, real=True) for name in spec.covariates}
    blank = Family(
        log_density=sp.S.Zero,
        parameters=tuple(symbols[name] for name, _ in spec.free),
        ranges=tuple(hulls[name] for name, _ in spec.free),
        variables=(),
        supports=(),
        covariates=tuple(symbols[name] for name in spec.covariates),
        constraints=(),
    )

    def finished(law: Family) -> Family:
        # Fixed values come after the logarithm, since gamma(500) is no float but its log is.
        law = law.rewritten(lambda formula: substituted(formula, fixed))
        if law.log_density.has(sp.I, sp.zoo, sp.nan):
            held = "".join(f" when {symbol} = {value}" for symbol, value in fixed.items())
            advice = "type its limit as a model of its own" if fixed else "check its signs"
            raise ModelError(f"The density is negative or undefined{held}: {advice}.")
        for kink in law.log_density.atoms(sp.Abs):
            check_smooth(kink, blank.parameters, "density")
        counts = [x for x, support in zip(law.variables, law.supports) if support.discrete]
        every = dict.fromkeys([*law.constraints, *(m.xreplace(fixed) for m in margins)])
        meanings = {name: fixed.get(symbol, symbol) for name, symbol in symbols.items()}
        return replace(
            law,
            log_density=_off_zero(law.log_density, counts),
            parameters=blank.parameters,
            ranges=blank.ranges,
            covariates=blank.covariates,
            constraints=tuple(c for c in every if c.has(*blank.parameters)),
            meanings=tuple((meanings | dict(zip(spec.variables, law.variables))).items()),
        )

    if spec.parts:
        return finished(_from_parts(spec, symbols, bounds))
    for name, text in zip(spec.variables, spec.support):
        scope = {name: fixed.get(symbol, symbol) for name, symbol in symbols.items()}
        if spec.form == "quantile" and not text:
            support = forms.range_of_quantile(_quantile(spec, scope))
            variable = sp.Symbol(name, **support.assumptions)
            inside = support.margins(variable)
        else:
            variable, support, inside = parse_support(text, name, scope, bounds)
        symbols[name], bounds[variable] = variable, (support.lower, support.upper)
        blank = replace(
            blank,
            variables=(*blank.variables, variable),
            supports=(*blank.supports, support),
            constraints=(*blank.constraints, *inside),
        )
    if not (spec.previous and spec.stationary):
        return finished(_stated(spec, blank, symbols, bounds))
    equilibrium = forms.from_density(blank, parse(spec.stationary, symbols), bounds)
    previous = symbols[spec.previous] = sp.Symbol(spec.previous, **support.assumptions)
    stationary = finished(equilibrium)
    stationary = replace(
        stationary,
        log_density=stationary.log_density.xreplace({variable: previous}),
        variables=(previous,),
    )
    chain = finished(_stated(spec, blank, symbols, bounds))
    return replace(chain, covariates=(*chain.covariates, previous), stationary=stationary)


def _stated(spec: Spec, blank: Family, symbols: Names, bounds: Bounds) -> Family:
    if spec.form == "density":
        return forms.from_density(blank, parse(spec.density, symbols), bounds, spec.is_log)
    if spec.form == "hazard":
        return forms.from_hazard(blank, parse(spec.density, symbols), bounds)
    if spec.form == "quantile":
        return forms.from_quantile(blank, _quantile(spec, symbols), bounds)
    return forms.from_tail(blank, spec.density, symbols, bounds, spec.form == "survival")


def _quantile(spec: Spec, symbols: Names) -> sp.Expr:
    if "u" in symbols:
        raise ModelError("A quantile function is a formula in u: rename your own u.")
    return parse(spec.density, {**symbols, "u": LEVEL})


def _from_parts(spec: Spec, symbols: Names, bounds: Bounds) -> Family:
    parts = []
    for place, part in enumerate(spec.parts):
        _check_declarations(part)
        outer = {inner: symbols[name] for inner, name in outer_names(spec, place).items()}
        family = _normalised(_unlinked(part, outer), part)
        if part.log_tails:
            above, below = (parse(text, family.scope) for text in part.log_tails)
            family = replace(family, log_tails=(above, below))
        parts.append(family)
    if spec.form == "competing":
        return compounds.competing_family(parts)
    if spec.form == "mixture":
        return compounds.mixture_family(parts, symbols[spec.density])
    if spec.form == "atom":
        (weight,) = dict(spec.parameters).keys() - outer.keys()
        return compounds.atom_family(parts[0], parse_limit(spec.density, {}), symbols[weight])
    formula = parse(spec.density, {**symbols, spec.variables[0]: parts[0].variables[0]})
    return compounds.transformed_family(parts[0], formula, bounds)


def _off_zero(log_density: sp.Expr, counts: list[sp.Symbol]) -> sp.Expr:
    """At a count of 0, the derivative x**b log(x) of a power would be 0 times infinity."""
    return log_density.replace(
        lambda node: (
            node.is_Pow
            and not node.exp.is_number
            and any(node.base.xreplace({x: sp.S.Zero}) == 0 for x in counts)
        ),
        lambda power: (power.base + TINY) ** power.exp,
    )


def _with_links(family: Family, links: Pairs) -> Family:
    """Links come last: a logarithm splits further while each parameter's sign is still known."""
    if not links:
        return family
    ranges, values, odds, margins = {}, {}, {}, []
    for symbol, allowed in zip(family.parameters, family.ranges):
        if (link := dict(links).get(symbol.name)) is None:
            ranges[symbol] = allowed
            continue
        predictor = sp.Symbol(symbol.name, real=True)
        ranges[predictor] = REAL_LINE
        if link == SOFTMAX:
            odds[symbol] = sp.exp(predictor)
            continue
        values[symbol], unenforced = linked(link, predictor, allowed)
        margins += unenforced
    values |= {symbol: ratio / sp.Add(1, *odds.values()) for symbol, ratio in odds.items()}
    unenforced = [c for c in family.constraints if not c.free_symbols <= odds.keys()]
    family = replace(family, constraints=tuple(unenforced))
    family = family.rewritten(lambda formula: formula.xreplace(values))
    family = family.rewritten(lambda formula: with_split_logarithms(formula, {}))
    return replace(
        family,
        parameters=tuple(ranges),
        ranges=tuple(ranges.values()),
        constraints=(*family.constraints, *margins),
        meanings=tuple((name, value.xreplace(values)) for name, value in family.meanings),
        stationary=family.stationary and _with_links(family.stationary, links),
    )


def _check_declarations(spec: Spec) -> None:
    names = [name for name, _ in spec.parameters]
    previous = [] if spec.previous is None else [spec.previous]
    check_names([*names, *spec.variables, *spec.covariates, *previous])
    if not 1 <= len(spec.variables) <= MAX_VARIABLES or len(spec.support) != len(spec.variables):
        raise ModelError(
            f"A model needs from 1 to {MAX_VARIABLES} variables, and one support for each."
        )
    if spec.form in FORMS and len(spec.variables) > 1:
        raise ModelError(f"A law of several variables needs its density, not its {spec.form}.")
    changed = [name for name, _ in spec.fixed + spec.links]
    for name in changed:
        if name not in names:
            raise ModelError(f"{name!r} is not a parameter: choose from {', '.join(names)}.")
        if changed.count(name) > 1:
            raise ModelError(f"The parameter {name!r} can be fixed or linked only once.")
    if (spec.previous is None) != (spec.stationary is None):
        raise ModelError("A Markov model needs both `previous` and `stationary`.")
    if spec.previous and len(spec.variables) > 1:
        raise ModelError("A Markov model can have only one variable.")


def _fixed_value(name: str, text: str, allowed: Range) -> sp.Expr:
    value = parse(text, {})
    if not (allowed.circular or allowed.lower <= value <= allowed.upper):
        raise ModelError(
            f"{name} cannot be fixed at {text}: its range is ({allowed.lower}, {allowed.upper})."
        )
    return value
