"""How wide TeX sets a formula in 10-point Computer Modern: an estimate on the safe side."""

import functools
import re
from collections.abc import Iterator

#: The text width of a plain article is 345 points.
LINE = 335.0

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\[A-Za-z]+|\\.|\S")
_LETTER, _CAPITAL, _SCRIPT = 6.2, 8.8, 0.8
_WIDTHS = {
    **dict.fromkeys("0123456789", 5.0),
    **dict.fromkeys("+-", 12.3),
    **dict.fromkeys(("=", "<", ">", r"\le", r"\leq", r"\geq", r"\in", r"\neq"), 13.4),
    r"\approx": 13.4,
    **dict.fromkeys((r"\hat", r"\tilde", r"\mathcal"), 0.0),
    **dict.fromkeys("(),.", 4.2),
    **dict.fromkeys((r"\left", r"\right"), 3.6),
    **dict.fromkeys((r"\mathrm", r"\mathtt", r"\mathsf", r"\operatorname", r"\text"), 0.0),
    **dict.fromkeys((r"\log", r"\exp", r"\sin", r"\cos", r"\max", r"\min", r"\det"), 19.0),
    **dict.fromkeys((r"\int", r"\sum", r"\times", r"\cdot"), 16.0),
    **dict.fromkeys(("m", "w", r"\infty", r"\sqrt", r"\quad"), 10.0),
    r"\,": 1.7,
    r"\qquad": 20.0,
}


@functools.lru_cache(maxsize=1024)
def width(formula: str) -> float:
    """In points."""
    return _group(iter(_TOKEN.findall(formula)))


def _group(tokens: Iterator[str]) -> float:
    total = 0.0
    while (token := next(tokens, "}")) != "}":
        total += _item(token, tokens)
    return total


def _item(token: str, tokens: Iterator[str]) -> float:
    if token == "{":
        return _group(tokens)
    if token in ("^", "_"):
        return _SCRIPT * _item(next(tokens), tokens) + 0.5
    if token in (r"\frac", r"\tfrac"):
        return max(_item(next(tokens), tokens), _item(next(tokens), tokens)) + 2.4
    return _WIDTHS.get(token, _CAPITAL if token.lstrip("\\")[:1].isupper() else _LETTER)
