"""A parameter as a function of its linear predictor."""

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.functions import with_complements
from symgeo.specification.logarithm import sign
from symgeo.specification.parser import parse
from symgeo.specification.ranges import REAL_LINE, Range, parse_parameters
from symgeo.specification.spec import Pairs

_POSITIVE = Range(sp.S.Zero, sp.oo)
_UNIT = Range(sp.S.Zero, sp.S.One)

#: The inverse of each link, and the values that it takes.
LINKS = {
    "identity": ("eta", REAL_LINE),
    "log": ("exp(eta)", _POSITIVE),
    "logit": ("expit(eta)", _UNIT),
    "probit": ("Phi(eta)", _UNIT),
    "cloglog": ("1 - exp(-exp(eta))", _UNIT),
    "inverse": ("1/eta", REAL_LINE),
    "sqrt": ("eta**2", _POSITIVE),
}


def simplex_of(name: str, parameters: Pairs) -> list[str]:
    """The parameters on one simplex with this one, such as p and q in (0, 1 - p); or none."""
    symbols, declared, _ = parse_parameters(parameters, {})
    for first in declared:
        group: list[str] = []
        for other in list(declared)[list(declared).index(first) :]:
            if declared[other] == Range(sp.S.Zero, 1 - sp.Add(*map(symbols.get, group))):
                group.append(other)
        if name in group and len(group) > 1:
            return group
    return []


def linked(link: str, predictor: sp.Symbol, allowed: Range) -> tuple[sp.Expr, list[sp.Expr]]:
    """The parameter's value, and what must be positive for it to be in its range."""
    text, image = LINKS.get(link, (link, REAL_LINE))
    if text.isidentifier() and text != "eta":
        raise ModelError(
            f"The link {link!r} is unknown: use one of {', '.join(LINKS)}, "
            "or give the parameter as an expression in eta."
        )
    value = parse(text, {"eta": predictor})
    if not value.has(predictor):
        raise ModelError(f"The link {link!r} must depend on eta.")
    if allowed.circular:
        return value, []
    unenforced = Range(
        allowed.lower if allowed.lower > image.lower else -sp.oo,
        allowed.upper if allowed.upper < image.upper else sp.oo,
    )
    margins = map(with_complements, unenforced.margins(value))
    # A square is invertible on one side only.
    branch = [predictor] if link == "sqrt" else []
    return value, [margin for margin in margins if sign(margin, {}) != 1] + branch
