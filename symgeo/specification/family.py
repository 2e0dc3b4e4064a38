"""A specification, parsed into SymPy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.limits import MAX_PARAMETERS
from symgeo.specification.links import linked
from symgeo.specification.logarithm import Bounds, logarithm, with_split_logarithms
from symgeo.specification.moment import Moment, bound_variable
from symgeo.specification.parser import check_names, parse
from symgeo.specification.ranges import REAL_LINE, Range, parse_range, parse_support
from symgeo.specification.spec import Spec

__all__ = ["Family", "Range", "check_smooth", "family_of"]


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
def family_of(spec: Spec) -> Family:
    """Parse a specification. Its mass and its regularity are checked in `geometry.checks`."""
    _check_declarations(spec)
    declared = {name: _parameter_range(name, text) for name, text in spec.parameters}
    scope = {name: sp.Symbol(name, **allowed.assumptions) for name, allowed in declared.items()}
    scope |= {name: _fixed_value(name, text, declared[name]) for name, text in spec.fixed}
    ranges = {scope[name]: declared[name] for name, _ in spec.free}
    bounds = {symbol: (r.lower, r.upper) for symbol, r in ranges.items() if not r.circular}
    covariates = [sp.Symbol(name, real=True) for name in spec.covariates]
    scope |= zip(spec.covariates, covariates)

    supports, constraints = {}, []
    for name, text in zip(spec.variables, spec.support):
        variable, support, margins = parse_support(text, name, scope, bounds)
        scope[name], supports[variable] = variable, support
        bounds[variable] = (support.lower, support.upper)
        constraints += [margin for margin in margins if margin.has(*ranges)]
    if spec.previous:
        scope[spec.previous] = sp.Symbol(spec.previous, **support.assumptions)
        covariates.append(scope[spec.previous])

    # Links come last: the logarithm splits further while each parameter's sign is still known.
    links, link_margins = {}, []
    for name, link in spec.links:
        links[scope[name]], margins = linked(link, sp.Symbol(name, real=True), declared[name])
        link_margins += margins
    parameters = {
        sp.Symbol(symbol.name, real=True) if symbol in links else symbol: (
            REAL_LINE if symbol in links else allowed
        )
        for symbol, allowed in ranges.items()
    }

    def log_density(text: str, is_log: bool) -> sp.Expr:
        parsed = parse(text, scope)
        check_smooth(parsed, tuple(ranges), "density")
        return _structural_log(parsed, is_log, bounds, links)

    family = Family(
        log_density=log_density(spec.density, spec.is_log),
        parameters=tuple(parameters),
        ranges=tuple(parameters.values()),
        variables=tuple(supports),
        supports=tuple(
            replace(s, lower=s.lower.xreplace(links), upper=s.upper.xreplace(links))
            for s in supports.values()
        ),
        covariates=tuple(covariates),
        constraints=(*(c.xreplace(links) for c in constraints), *link_margins),
        meanings=tuple((name, value.xreplace(links)) for name, value in scope.items()),
    )
    if spec.stationary:
        equilibrium = log_density(spec.stationary, False).xreplace({variable: covariates[-1]})
        stationary = replace(
            family,
            log_density=equilibrium,
            variables=(covariates[-1],),
            covariates=tuple(covariates[:-1]),
        )
        family = replace(
            family, stationary=stationary.normalised() if spec.normalize else stationary
        )
    return family.normalised() if spec.normalize else family


def check_smooth(expression: sp.Expr, parameters: tuple[sp.Symbol, ...], role: str) -> None:
    """Refuse a formula that has a kink in a parameter."""
    for kink in expression.atoms(sp.Abs):
        if kink.has(*parameters):
            raise ModelError(
                f"The model is not regular: {kink} in the {role} is not differentiable in the "
                "parameters. Hold the parameter inside it fixed, or use a smooth formula."
            )


def _structural_log(
    parsed: sp.Expr, is_log: bool, bounds: Bounds, links: dict[sp.Symbol, sp.Expr]
) -> sp.Expr:
    result = with_split_logarithms(parsed, bounds)
    if not is_log:
        result = logarithm(result, bounds)
    if links:
        unlinked = {symbol: ends for symbol, ends in bounds.items() if symbol not in links}
        result = with_split_logarithms(result.xreplace(links), unlinked)
    if result.has(sp.I, sp.zoo, sp.nan):
        raise ModelError("The density is not positive on its support: check its signs.")
    return result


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
