"""What the text of a cell stands for."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from symgeo.runtime import intake

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "-", "–", "—", "?"})
#: The end of an interval that has none.
OPEN = "*"
_TRUTHS = {"true": "1", "false": "0"}
_SPACERS = " '’\u00a0\u202f"


def _number(decimal: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?"
    return re.compile(rf"[-+−]?(?:{digits}|inf(?:inity)?)|true|false", re.IGNORECASE)


#: A number, by its decimal mark. The other mark may group thousands.
NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_AS_PYTHON = {
    decimal: str.maketrans(decimal + "−", ".-", other + _SPACERS) for decimal, other in (".,", ",.")
}
_RELATIONS = {"≤": "<=", "≥": ">=", "+": ">="}
_BOUND = re.compile(r"([<>]=?|[≤≥])\s*(.+)|(.*\d)(\+)")
_UNDETECTED = re.compile(r"n\.?d\.?|b[dq]l|[<>]?\s*(l?lo[dq]|m?dl|rl)|non-?detect", re.IGNORECASE)
_AMOUNT = re.compile(
    r"(?:(?:about|approx|ca?)\.? )?[-+<>≤≥~(=$€£'\s]*[.,]?\d[\d.,\s]*[^\d\s]{0,5}|#[A-Z/0]+[!?]"
)
#: Digits with one stray character, or with letters that look like digits: 12O3, l203, O.5.
_MISTYPED = re.compile(r"-?\d[\d.,]*[^\d\s:/-][\d.,]+|-?(?=.*\d)(?=...)[\dOolI.,]+")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d{4}/\d\d?/\d\d?|\d\d?([-/.])\w{1,3}\2\d{2,4})([ T]\d.*)?")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in NUMBER.values())


def is_amount(cell: str) -> bool:
    """A number, or what was meant as one, like 12%, <5, ND, 3 h, 12O3 or #DIV/0!."""
    if cell == OPEN or cell[:1] == "=" or is_number(bound(cell)[1]):
        return True
    return len(cell) < 40 and any(x.fullmatch(cell) for x in (_AMOUNT, _MISTYPED, _UNDETECTED))


def is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_amount(cell))


def folded(label: str) -> str:
    """What is left of a label without the slips of typing: its case, its spaces, a full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def is_date(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_DATE.fullmatch(cell))


def bound(cell: str) -> tuple[str, str]:
    """The relation and the number of a cell like <0.5. Any other cell has no relation."""
    if (match := _BOUND.fullmatch(cell)) is None:
        return "", cell
    relation = match[1] or match[4]
    return _RELATIONS.get(relation, relation), match[2] or match[3]


def marks_of(cells: Sequence[str]) -> list[str]:
    """The decimal marks with which all of these are numbers."""
    return [mark for mark, pattern in NUMBER.items() if all(map(pattern.fullmatch, cells))]


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that some of these cells need, if none needs the other."""
    needed = {marks[0] for cell in cells if len(marks := marks_of([bound(cell)[1]])) == 1}
    return needed.pop() if len(needed) == 1 else None


def spelled(cell: str, mark: str) -> str:
    """A number as Python writes it."""
    return _TRUTHS.get(cell.lower(), cell).translate(_AS_PYTHON[mark])


def plain_number(cell: Any) -> float:
    """The number of a cell that holds one, with a decimal point and nothing more, or else NaN."""
    try:
        return math.nan if isinstance(cell, str) and ("_" in cell or "<" in cell) else float(cell)
    except TypeError, ValueError:
        return math.nan


def plain_numbers(cells: Any) -> Any:
    """The `plain_number` of each of an array of cells."""
    is_float, numbers = intake.is_of_type(cells, float), np.empty(len(cells))
    numbers[is_float] = cells[is_float]
    numbers[~is_float] = list(map(plain_number, cells[~is_float]))
    return numbers


def mapped(cells: Any, meanings: dict[Any, Any], dtype: Any = object) -> Any:
    """What each cell means, where each kind of cell has been interpreted once."""
    return np.fromiter(map(meanings.get, cells), dtype, len(cells))


def remedy(cell: str) -> str:
    """What to do about text among numbers. Leaving out a censored row would bias the fit."""
    if _UNDETECTED.fullmatch(cell):
        return "Write the limit of detection there, as in <0.5."
    if cell[:1] == "=":
        return "It is a formula whose value was not stored: recalculate the sheet, and save it."
    return "Correct it."
