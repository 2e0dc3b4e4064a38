"""Where a parameter or a variable lives, read from an interval, a count or a condition."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.deadline import deadline
from symgeo.specification.limits import MAX_READING_SECONDS
from symgeo.specification.logarithm import Bounds, sign
from symgeo.specification.parser import parse, parse_condition

_INFINITY = re.compile(r"\s*([-+]?)\s*(oo|inf|∞)\s*")


@dataclass(frozen=True)
class Range:
    """Where a parameter or a variable lives. A circle is (-pi, pi), and wraps."""

    lower: sp.Expr
    upper: sp.Expr
    circular: bool = False
    discrete: bool = False

    @property
    def assumptions(self) -> dict[str, bool]:
        """What SymPy may assume of a symbol in this range."""
        lowers = [end for end, _ in self.lower.args] if self.lower.is_Piecewise else [self.lower]
        if all(end.is_extended_nonnegative or end.as_base_exp()[0].is_positive for end in lowers):
            return {"nonnegative" if self.discrete else "positive": True}
        return {"real": True}

    def margins(self, value: sp.Expr) -> list[sp.Expr]:
        """The distances from `value` to the finite ends."""
        pairs = ((self.lower, value - self.lower), (self.upper, self.upper - value))
        return [margin for end, margin in pairs if not end.is_infinite]

    def cell(self, lower: sp.Expr, upper: sp.Expr) -> Range:
        """The part of this range in (lower, upper]."""
        first = lower + 1 if self.discrete else lower
        return Range(sp.Max(self.lower, first), sp.Min(self.upper, upper), discrete=self.discrete)


REAL_LINE = Range(-sp.oo, sp.oo)


def parse_limit(text: str, symbols: Mapping[str, sp.Expr]) -> sp.Expr:
    """An expression, or an infinity."""
    if (match := _INFINITY.fullmatch(text)) and match[2] not in symbols:
        return -sp.oo if match[1] == "-" else sp.oo
    return parse(text, symbols)


def parse_range(text: str, symbols: Mapping[str, sp.Expr]) -> Range:
    """An interval "(a, b)", the integers "a..b", or "circle"."""
    text = str(text).strip()
    if text == "circle":
        return Range(-sp.pi, sp.pi, circular=True)
    discrete = ".." in text
    ends = text.split("..") if discrete else _interval_ends(text)
    if len(ends) != 2:
        raise ModelError(
            f"Cannot read the range {text[:80]!r}: write an interval such as '(0, oo)', "
            "integers such as '0..oo', or 'circle'."
        )
    lower, upper = (parse_limit(end, symbols) for end in ends)
    if lower == upper or (upper - lower).is_extended_negative:
        raise ModelError(f"The range {text!r} is empty: its lower end must be below its upper end.")
    if discrete and any(
        end.is_number and end.is_finite and not end.is_Integer for end in (lower, upper)
    ):
        raise ModelError(f"The ends of {text!r} must be whole numbers.")
    return Range(lower, upper, discrete=discrete)


def parse_parameters(
    parameters: Iterable[tuple[str, str]], given: Mapping[str, sp.Expr]
) -> tuple[dict[str, sp.Expr], dict[str, Range], dict[str, Range]]:
    """Each name's symbol, its range, whose ends may hold earlier names, and the widest it can be.

    The symbols in `given` are used as they are.
    """
    symbols: dict[str, sp.Expr] = {}
    declared: dict[str, Range] = {}
    hulls: dict[str, Range] = {}

    def extreme(end: sp.Expr, is_upper: bool) -> sp.Expr:
        for name in reversed(declared):
            if end.has(symbols[name]):
                rises = sign(end.diff(symbols[name]), {})
                limit = declared[name].upper if (rises > 0) == is_upper else declared[name].lower
                end = end.xreplace({symbols[name]: limit if rises else sp.nan})
        return end if end.is_number and end.is_extended_real else sp.oo * (1 if is_upper else -1)

    for name, text in parameters:
        allowed = parse_range(text, symbols)
        if allowed.discrete:
            raise ModelError(
                f"The parameter {name!r} must range over an interval, not over {text!r}."
            )
        hull = replace(
            allowed, lower=extreme(allowed.lower, False), upper=extreme(allowed.upper, True)
        )
        symbols[name] = given.get(name, sp.Symbol(name, **hull.assumptions))
        declared[name], hulls[name] = allowed, hull
    return symbols, declared, hulls


@deadline(MAX_READING_SECONDS, "Reading a support")
def parse_support(
    text: str, name: str, symbols: Mapping[str, sp.Expr], bounds: Bounds
) -> tuple[sp.Symbol, Range, list[sp.Expr]]:
    """The variable `name`, its range, and expressions that are positive inside that range."""
    if not re.search("[<>]", str(text)):
        support = parse_range(text, symbols)
        variable = sp.Symbol(name, **support.assumptions)
        return variable, support, support.margins(variable)
    draft = sp.Symbol(name, real=True)
    margins = parse_condition(text, {**symbols, name: draft})
    support = _solve(margins, draft, bounds)
    variable = sp.Symbol(name, **support.assumptions)
    return variable, support, [margin.xreplace({draft: variable}) for margin in margins]


def cut_by(
    support: Range, condition: sp.Basic, x: sp.Symbol, bounds: Bounds
) -> tuple[Range, list[sp.Expr]] | None:
    """The part of a continuous support where linear inequalities hold, and their margins."""
    parts = sp.And.make_args(condition)
    if support.discrete or support.circular or not all(hasattr(part, "gts") for part in parts):
        return None
    margins = [part.gts - part.lts for part in parts]
    if any(not margin.has(x) or margin.diff(x).has(x) for margin in margins):
        return None
    inner = _solve(tuple(margins), x, bounds)
    return support.cell(inner.lower, inner.upper), margins


def _interval_ends(text: str) -> list[str]:
    if not (text.startswith(("(", "[")) and text.endswith((")", "]"))):
        return []
    depth = 0
    for position, character in enumerate(text[1:-1], start=1):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            return [text[1:position], text[position + 1 : -1]]
    return []


def _solve(margins: tuple[sp.Expr, ...], variable: sp.Symbol, bounds: Bounds) -> Range:
    lowers, uppers = [], []
    for margin in margins:
        slope = margin.diff(variable)
        if slope.has(variable):
            raise ModelError(
                f"The support's condition {margin} > 0 is not linear in {variable}: "
                f"solve it for {variable}, or give an interval."
            )
        if slope == 0:
            continue
        end = sp.expand_mul(-margin.xreplace({variable: sp.S.Zero}) / slope)
        slope = sp.Mul(*(factor for factor in sp.Mul.make_args(slope) if not factor.is_positive))
        direction = sign(slope, bounds)
        if direction >= 0:
            lowers.append(end if direction else sp.Piecewise((end, slope > 0), (-sp.oo, True)))
        if direction <= 0:
            uppers.append(end if direction else sp.Piecewise((end, slope < 0), (sp.oo, True)))
    return Range(sp.Max(-sp.oo, *lowers), sp.Min(sp.oo, *uppers))
