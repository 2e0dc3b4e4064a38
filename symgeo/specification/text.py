"""Whatever a user gives for a formula or a range, as text. SymPy is imported only if used."""

from numbers import Real
from typing import Any

from symgeo.errors import ModelError
lazy from symgeo.specification.parser import to_text


def text_of(formula: Any) -> str:
    """Text, a number, or a SymPy expression or inequality."""
    if isinstance(formula, str):
        return formula
    if type(formula).__module__.startswith(("sympy", "symgeo")) and hasattr(
        formula, "free_symbols"
    ):
        return to_text(formula)
    if isinstance(formula, Real) and not isinstance(formula, bool):
        return repr(float(formula)).removesuffix(".0").replace("inf", "oo")
    raise ModelError(f"A formula must be text, a number or a SymPy expression, not {formula!r}.")


def range_text(limits: Any) -> str:
    """Text, a pair of ends, or a SymPy interval."""
    if hasattr(limits, "start") and hasattr(limits, "end"):
        limits = limits.start, limits.end
    if isinstance(limits, tuple | list) and len(limits) == 2:
        return f"({text_of(limits[0])}, {text_of(limits[1])})"
    return text_of(limits)
