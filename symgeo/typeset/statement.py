"""The model as a paper would state it: its density, its ranges and its conditions."""

from collections.abc import Callable, Iterable, Iterator

import sympy as sp

from symgeo.expectations.graph import subexpressions
from symgeo.geometry.derivation import Derivation
from symgeo.geometry.equations import read
from symgeo.specification.family import Family, Range
from symgeo.specification.products import exponentiated
from symgeo.specification.ranges import parse_limit
from symgeo.specification.stable import Share, Zeta, without_remainders
from symgeo.typeset.names import verbatim
from symgeo.typeset.notation import Notation
from symgeo.typeset.sections import Equation, Section

#: How to recognise each special function, and what to say of it.
_GLOSSARY = {
    sp.polygamma: r"$\psi$ is the digamma function and $\psi_k$ its $k$th derivative",
    type(sp.EulerGamma): r"$\gamma_{\mathrm{E}}$ is Euler's constant",
    sp.besseli: "$I_k$ is the modified Bessel function",
    sp.besselk: "$K_k$ is the modified Bessel function of the second kind",
    Zeta: r"$\zeta$ is the zeta function",
    Share: r"$\mathrm{expit}(t) = 1/(1 + \mathrm{e}^{-t})$",
}


def model_section(derivation: Derivation, notation: Notation) -> Section:
    """The density, and whatever replaces or restricts its likelihood."""
    spec, family, show = derivation.spec, derivation.family, notation.doprint
    x = ", ".join(map(show, family.variables))
    given = ", ".join(map(show, family.covariates))
    density = notation.fresh(*"pfq")
    left = rf"{density}({x} \mid {given})" if 0 < len(given) < 5 else f"{density}({x})"
    equations = list(_density(left, family, notation))
    ranges = [_membership(show(s), r, notation) for s, r in zip(family.parameters, family.ranges)]
    supports = [
        _membership(show(s), r, notation) for s, r in zip(family.variables, family.supports)
    ]
    sentences = [
        f"The coordinates are, in order, {_listed(ranges)}.",
        f"One observation is {_listed(supports)}, with the density ${density}$.",
    ]
    if family.covariates:
        sentences.append(f"It is conditional on {_listed(list(map(show, family.covariates)))}.")
    if family.stationary:
        sentences.append(rf"The chain is in equilibrium, with the density ${density}_\infty$.")
        left = rf"{density}_\infty({show(family.stationary.variables[0])})"
        equations.append(Equation(left, exponentiated(family.stationary.log_density)))
    if notation.legend:
        sentences.append(f"The letters stand for {_listed(notation.legend)}.")
    for name, _ in spec.links + spec.fixed:
        equations.append(Equation(verbatim(name), family.scope[name]))
    if spec.links:
        sentences.append("The coordinate of a linked parameter is its linear predictor.")
    if spec.censored_at:
        limits = (show(parse_limit(text, family.scope)) for text in spec.censored_at)
        sentences.append("Outside $({}, {})$ only the side is recorded.".format(*limits))
    if spec.cells:
        sentences.append("Expectations are the share of one cell of the support.")
    if spec.truncated:
        sentences.append("Each observation is truncated to its own window.")
    if spec.equations:
        sentences.append("The estimating functions are $U_a$.")
        for place, text in enumerate(spec.equations, start=1):
            equations.append(Equation(f"U_{{{place}}}", read(text, family)))
    if spec.criterion is not None:
        sentences.append(r"The criterion is $Q$, and $U_a = \partial_a Q$.")
        equations.append(Equation("Q", read(spec.criterion, family)))
    return Section("Model", " ".join(sentences), equations)


def glossary(sections: Iterable[Section]) -> str:
    """A sentence for each special function that the sections use."""
    sides = (e.right for section in sections for e in section.equations)
    nodes = subexpressions((side for side in sides if not isinstance(side, str)), True)
    numbers = sp.Tuple(*(node for node in nodes if node.is_number))
    kinds = {type(node) for node in [*nodes, *numbers.atoms(sp.NumberSymbol)]}
    return "".join(f" {meaning}." for kind, meaning in _GLOSSARY.items() if kind in kinds)


def conditions_section(
    derivation: Derivation, written: Callable[[sp.Expr], sp.Expr]
) -> list[Section]:
    """The inequalities that the ranges do not state, if there are any."""
    margins = dict.fromkeys([*derivation.family.constraints, *map(written, derivation.conditions)])
    text = "The density holds, and the expectations below exist, where"
    equations = [Equation("0", margin, "<") for margin in margins]
    return [Section("Conditions", text, equations)] if margins else []


def _density(left: str, family: Family, notation: Notation) -> Iterator[Equation]:
    """One equation for each case. A continuous law's single points count only if they have mass."""
    log_density, x = without_remainders(family.log_density), family.variables[0]
    if not log_density.is_Piecewise:
        yield Equation(left, exponentiated(log_density))
        return
    for value, holds in log_density.args:
        if family.atom and holds == family.atom.holds(x):
            point = f"{notation.doprint(x)} = {notation.doprint(family.atom.place)}"
            yield Equation(rf"\Pr({point})", exponentiated(value))
        elif family.supports[0].discrete or not holds.has(sp.Eq):
            case = r"\mathrm{otherwise}" if holds == sp.true else notation.doprint(holds)
            yield Equation(left, exponentiated(value), note=rf"\quad ({case})")


def _membership(letter: str, allowed: Range, notation: Notation) -> str:
    """An end that is long to write is left to the conditions."""
    if allowed.circular:
        return rf"{letter} \in S^1"
    lower, upper = (
        notation.doprint(end if end.is_number or end.is_polynomial() else otherwise)
        for end, otherwise in ((allowed.lower, -sp.oo), (allowed.upper, sp.oo))
    )
    if not allowed.discrete:
        return rf"{letter} \in ({lower}, {upper})"
    if allowed.upper - allowed.lower == 1:
        return rf"{letter} \in \{{{lower}, {upper}\}}"
    return rf"{letter} \in \{{{lower}, \dots, {upper}\}}"


def _listed(formulas: list[str]) -> str:
    *first, last = (f"${formula}$" for formula in formulas)
    return f"{', '.join(first)} and {last}" if first else last
