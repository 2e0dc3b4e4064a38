"""The routines that describe the law of one observation."""

from collections.abc import Sequence

import sympy as sp

from symgeo.codegen.primitives import call
from symgeo.codegen.routines import Program
from symgeo.codegen.tabulation import off_poles
from symgeo.expectations.marginals import marginal_densities
from symgeo.expectations.tails import closed_quantile, log_probability
from symgeo.geometry.derivation import Derivation

type Ends = list[tuple[float, float]]


def regular(formulas: Sequence[sp.Expr], derivation: Derivation, ends: Ends) -> list[sp.Expr]:
    result, family = sp.Tuple(*formulas), derivation.family
    for t, (lower, upper) in zip(family.parameters, ends):
        # A link such as 1 / eta has a true pole, which is an end of the domain.
        if not any(margin.free_symbols == {t} for margin in family.constraints):
            result = off_poles(result, t, lower, upper)
    return list(result)


def declared(derivation: Derivation) -> Ends:
    return [(float(allowed.lower), float(allowed.upper)) for allowed in derivation.family.ranges]


def impossible(derivation: Derivation) -> sp.Expr:
    """Zero, or NaN where the row cannot occur. The limits of a cell already see to that."""
    family = derivation.family
    return sp.Add(
        *(
            call("guard", margin)
            for margin in family.constraints
            if not (derivation.spec.cells and margin.has(*family.variables))
        )
    )


def add_law(program: Program, derivation: Derivation) -> None:
    """Add the density and its support; for one variable, also probabilities and the mean."""
    family = derivation.family
    theta, known = list(family.parameters), list(family.covariates)

    def add(name: str, purpose: str, inputs: list[sp.Symbol], *outputs: sp.Expr) -> None:
        program.add(name, purpose, inputs, regular(outputs, derivation, declared(derivation)))

    guard = sp.Add(*(call("guard", margin) for margin in family.constraints))
    row = [*family.variables, *known]
    add("density", "The log density.", theta + row, family.log_density + guard)
    limits = [end for support in family.supports for end in (support.lower, support.upper)]
    program.add("support", "The ends of the first variable's support.", theta + known, limits[:2])
    widest = [_widest(end, theta, sp.oo if k % 2 else -sp.oo) for k, end in enumerate(limits)]
    program.add("hull", "Those ends over all parameter values.", row, widest)
    if len(family.variables) > 1:
        for k, log_density in enumerate(marginal_densities(family)):
            purpose = f"The joint log density of variables 0 to {k}, and the ends of the last."
            given = theta + known + row[: k + 1]
            add(f"marginal_{k}", purpose, given, log_density, *limits[2 * k : 2 * k + 2])
    if len(family.variables) > 1 or family.stationary:
        return
    given, cell = theta + known, [sp.Dummy(x, extended_real=True) for x in ("lower", "upper")]
    mass = log_probability(family, *cell)
    add("log_mass", "The log probability of (lower, upper].", given + cell, mass)
    mean = family.integral(family.variables[0]) / family.integral(sp.S.One)
    add("mean", "The mean of the variable.", given, mean)
    tails = [sp.Dummy(name, real=True) for name in ("log above", "log below")]
    if (quantile := closed_quantile(family, *tails)) is not None:
        add("quantile", "The value with these log tails.", given + tails, quantile)


def _widest(limit: sp.Expr, theta: list[sp.Symbol], infinity: sp.Expr) -> sp.Expr:
    if isinstance(limit, sp.Min | sp.Max):
        return limit.func(*(_widest(part, theta, infinity) for part in limit.args))
    return infinity if limit.has(*theta) else limit
