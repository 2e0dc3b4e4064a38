"""A specification, parsed into SymPy."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.deadline import deadline
from symgeo.specification.limits import MAX_DERIVATION_SECONDS, MAX_PARAMETERS, substituted
from symgeo.specification.links import linked
from symgeo.specification.logarithm import logarithm, with_split_logarithms
from symgeo.specification.moment import Moment, bound_variable
from symgeo.specification.parser import check_names, parse
from symgeo.specification.ranges import REAL_LINE, Range, parse_range, parse_support
from symgeo.specification.spec import Pairs, Spec

__all__ = ["TINY", "Family", "Range", "check_smooth", "family_of"]

#: Added to what may be exactly zero, where floats would not find a limit.
TINY = sp.Float(1e-300)


@dataclass(frozen=True)
class Family:
    """A log density and its symbols, with fixed values and links already substituted."""

    log_density: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    #: Numbers, one range per parameter.
    ranges: tuple[Range, ...]
    variables: tuple[sp.Symbol, ...]
    #: One range per variable. The limits may hold parameters, covariates, Piecewise and oo.
    supports: tuple[Range, ...]
    #: Known columns: the user's covariates, then a Markov model's previous value.
    covariates: tuple[sp.Symbol, ...]
    #: Expressions that hold a parameter and are positive exactly where a row is possible:
    #: a support that moves, and the range of a parameter that its link does not enforce.
    constraints: tuple[sp.Expr, ...]
    #: What each declared name stands for: a symbol, a fixed value or an inverse link.
    meanings: tuple[tuple[str, sp.Expr], ...] = ()
    #: The equilibrium law of a Markov model, as a family whose variable is the previous value.
    stationary: Family | None = None

    @property
    def scope(self) -> dict[str, sp.Expr]:
        """The symbols with which to parse another formula about this family."""
        return dict(self.meanings)

    def integral(self, integrand: sp.Expr) -> sp.Expr:
        """The integral of `integrand` times the density over the supports, as it stands."""
        factor, weight = self.split_constant(self.log_density)
        result = integrand
        for variable, support in reversed(list(zip(self.variables, self.supports))):
            u = bound_variable(f"{variable.name}'", **variable.assumptions0)
            limits = (u, support.lower, support.upper, support.discrete)
            inner, log_weight = (part.xreplace({variable: u}) for part in (result, weight))
            total = Moment(inner, log_weight, *limits)
            # The next variable out is weighted by its marginal density.
            marginal = Moment(1, log_weight, *limits)
            result, weight = total / marginal, sp.log(marginal)
        return sp.exp(factor) * total

    def split_constant(self, expression: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The terms that hold an integral but no variable, and the rest. Keeps nesting down."""
        constant = [
            term
            for term in sp.Add.make_args(expression)
            if term.has(Moment) and term.free_symbols.isdisjoint(self.variables)
        ]
        return sp.Add(*constant), expression - sp.Add(*constant)

    def log_mass(self) -> sp.Expr:
        """The logarithm of the density's integral over the supports."""
        return logarithm(self.integral(sp.S.One), {})

    def normalised(self) -> Family:
        """The family divided by its mass."""
        return replace(self, log_density=self.log_density - self.log_mass())

    def restricted(self, lower: sp.Expr, upper: sp.Expr) -> Family:
        """The same density on (lower, upper] only, so that its mass is that cell's probability."""
        return replace(self, supports=(self.supports[0].cell(lower, upper),))


@lru_cache(maxsize=256)
@deadline(MAX_DERIVATION_SECONDS, "Taking the logarithm of the density")
def family_of(spec: Spec) -> Family:
    """Parse a specification. Its mass and its regularity are checked in `geometry.checks`."""
    _check_declarations(spec)
    family = _with_links(_unlinked(spec), spec.links)
    if spec.normalize and family.stationary:
        family = replace(family, stationary=family.stationary.normalised())
    return family.normalised() if spec.normalize else family


def check_smooth(expression: sp.Expr, parameters: tuple[sp.Symbol, ...], role: str) -> None:
    """Refuse a formula that has a kink in a parameter."""
    for kink in expression.atoms(sp.Abs):
        if kink.has(*parameters):
            raise ModelError(
                f"The model is not regular: {kink} in the {role} is not differentiable in the "
                "parameters. Hold the parameter inside it fixed, or use a smooth formula."
            )


def _unlinked(spec: Spec) -> Family:
    declared = {name: _parameter_range(name, text) for name, text in spec.parameters}
    symbols = {name: sp.Symbol(name, **allowed.assumptions) for name, allowed in declared.items()}
    fixed = {symbols[name]: _fixed_value(name, text, declared[name]) for name, text in spec.fixed}
    ranges = {symbols[name]: declared[name] for name, _ in spec.free}
    bounds = {symbols[n]: (r.lower, r.upper) for n, r in declared.items() if not r.circular}
    symbols |= {name: sp.Symbol(name, real=True) for name in spec.covariates}

    def scope() -> dict[str, sp.Expr]:
        return {name: fixed.get(symbol, symbol) for name, symbol in symbols.items()}

    supports, constraints = {}, []
    for name, text in zip(spec.variables, spec.support):
        variable, support, margins = parse_support(text, name, scope(), bounds)
        symbols[name], supports[variable] = variable, support
        bounds[variable] = (support.lower, support.upper)
        constraints += [margin for margin in margins if margin.has(*ranges)]

    def log_density(text: str, is_log: bool) -> sp.Expr:
        parsed = with_split_logarithms(parse(text, symbols), bounds)
        check_smooth(parsed, tuple(ranges), "density")
        # Fixed values come after the logarithm, since gamma(500) is no float but its log is.
        result = substituted(parsed if is_log else logarithm(parsed, bounds), fixed)
        if result.has(sp.I, sp.zoo, sp.nan):
            held = "".join(f" when {symbol} = {value}" for symbol, value in fixed.items())
            advice = "type its limit as a model of its own" if fixed else "check its signs"
            raise ModelError(f"The density is negative or undefined{held}: {advice}.")
        return _off_zero(result, [x for x, support in supports.items() if support.discrete])

    def family(density: sp.Expr, covariates: Iterable[str]) -> Family:
        return Family(
            log_density=density,
            parameters=tuple(ranges),
            ranges=tuple(ranges.values()),
            variables=tuple(supports),
            supports=tuple(supports.values()),
            covariates=tuple(symbols[name] for name in covariates),
            constraints=tuple(constraints),
            meanings=tuple(scope().items()),
        )

    if not (spec.previous and spec.stationary):
        return family(log_density(spec.density, spec.is_log), spec.covariates)
    equilibrium = log_density(spec.stationary, False)
    previous = symbols[spec.previous] = sp.Symbol(spec.previous, **support.assumptions)
    stationary = family(equilibrium.xreplace({variable: previous}), spec.covariates)
    chain = family(log_density(spec.density, spec.is_log), (*spec.covariates, spec.previous))
    return replace(chain, stationary=replace(stationary, variables=(previous,)))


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
    ranges, values, margins = {}, {}, []
    for symbol, allowed in zip(family.parameters, family.ranges):
        if (link := dict(links).get(symbol.name)) is None:
            ranges[symbol] = allowed
            continue
        predictor = sp.Symbol(symbol.name, real=True)
        ranges[predictor] = REAL_LINE
        values[symbol], unenforced = linked(link, predictor, allowed)
        margins += unenforced
    return replace(
        family,
        log_density=with_split_logarithms(family.log_density.xreplace(values), {}),
        parameters=tuple(ranges),
        ranges=tuple(ranges.values()),
        supports=tuple(
            replace(s, lower=s.lower.xreplace(values), upper=s.upper.xreplace(values))
            for s in family.supports
        ),
        constraints=(*(c.xreplace(values) for c in family.constraints), *margins),
        meanings=tuple((name, value.xreplace(values)) for name, value in family.meanings),
        stationary=family.stationary and _with_links(family.stationary, links),
    )


def _check_declarations(spec: Spec) -> None:
    names = [name for name, _ in spec.parameters]
    previous = [] if spec.previous is None else [spec.previous]
    check_names([*names, *spec.variables, *spec.covariates, *previous])
    if not 1 <= len(spec.free) <= MAX_PARAMETERS:
        raise ModelError(
            f"A model needs from 1 to {MAX_PARAMETERS} free parameters; this has {len(spec.free)}."
        )
    if not 1 <= len(spec.variables) <= 2 or len(spec.support) != len(spec.variables):
        raise ModelError("A model needs one or two variables, and one support for each.")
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


def _parameter_range(name: str, text: str) -> Range:
    allowed = parse_range(text, {})
    if allowed.discrete:
        raise ModelError(f"The parameter {name!r} must range over an interval, not over {text!r}.")
    return allowed


def _fixed_value(name: str, text: str, allowed: Range) -> sp.Expr:
    value = parse(text, {})
    if not (allowed.circular or allowed.lower <= value <= allowed.upper):
        raise ModelError(
            f"{name} cannot be fixed at {text}: its range is ({allowed.lower}, {allowed.upper})."
        )
    return value
