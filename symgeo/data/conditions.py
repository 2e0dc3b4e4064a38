"""Yes or no for each row: from a condition on a column, from 1 and 0, or from words."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from symgeo.data import entries
from symgeo.errors import ArgumentError, DataError
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LABEL = r"""'[^']*'|"[^"]*\""""
_COMPARISON = re.compile(
    r"(?P<column>`[^`]+`|[^`=!<>]*?[^`=!<>\s])\s*"
    r"(?P<relation>[=!<>]=|[=<>]|(?<=\s)(?:not )?in\b)\s*"
    rf"(?P<value>{_LABEL}|`[^`]+`|[(\[].*[)\]]|[^\s'\"`=!<>&|()\[\]][^'\"`=!<>&|()\[\]]*)"
)
_JOINS = ((r"\s+or\s+|\s*\|\|?\s*", np.maximum), (r"\s+and\s+|\s*&&?\s*", np.minimum))
_MAX_LENGTH = 500

_TRUTHS = [({"yes", "y"}, {"no", "n"}), ({"true", "t"}, {"false", "f"})]
#: The words for a value that was observed, with those for one that was censored.
_STATES = [
    (
        {"f", "fail", "failed", "failure", "event", "exact", "observed", "dead", "died", "death"},
        {"s", "c", "suspended", "suspension", "censored", "right censored", "right-censored"}
        | {"survived", "alive", "running"},
    )
]
#: Names of columns that say the opposite of what an option asks.
_OPPOSITE = {
    "event": re.compile(r"(is.?|right.?)?(censored|suspended|survived|alive)\??", re.IGNORECASE),
    "below": re.compile(r"(is.?)?detect(ed)?(.?flag)?\??", re.IGNORECASE),
}


@dataclass(frozen=True)
class Comparison:
    column: str
    relation: str
    #: As it was written.
    value: str


@dataclass(frozen=True)
class Joined:
    join: Callable[[Array, Array], Array]
    parts: list[Comparison | Joined]


def condition_of(text: str, table: Any) -> Comparison | Joined | None:
    """None if the text is no condition, and so must be the name of a column."""
    if (table is not None and text in table) or not re.search(r"[=<>]|\sin\b", text):
        return None
    if len(text) > _MAX_LENGTH or (condition := _parsed(text)) is None:
        raise ArgumentError(
            f"Cannot read the condition {text[:80]!r}. Compare a column with a value, as in "
            "status == 2, state == 'F' or mode in ('A', 'B'), and join these by and, or."
        )
    return condition


def _parsed(text: str) -> Comparison | Joined | None:
    text = text.strip()
    for pattern, join in _JOINS:  # a name may hold these words too, as "State F or S" does
        pieces = re.split(pattern, text)
        if len(pieces) > 1 and len(parts := list(filter(None, map(_parsed, pieces)))) == len(
            pieces
        ):
            return Joined(join, parts)
    if re.fullmatch(r"\([^()]*\)", text):
        return _parsed(text[1:-1])
    match = _COMPARISON.fullmatch(text)
    return match and Comparison(match["column"].strip("`"), match["relation"], match["value"])


def columns_compared(condition: Comparison | Joined) -> list[str]:
    """The names in a condition that are columns, and those that may be."""
    if isinstance(condition, Comparison):
        return [condition.column, condition.value.strip("`")]
    return [name for part in condition.parts for name in columns_compared(part)]


def holds(condition: Comparison | Joined, column: Callable[[str], Any]) -> Array:
    """1 where it holds, 0 where it does not, and NaN where a value is missing."""
    if isinstance(condition, Joined):
        return reduce(condition.join, [holds(part, column) for part in condition.parts])
    values, wanted = column(condition.column), _literals(condition)
    is_missing = intake.is_missing(values)
    if values.dtype.kind in "fb" or condition.relation in _ORDERINGS:
        numbers = intake.numbers(values, repr(condition.column))
        others = [_number(value, condition, column) for value in wanted]
        compare = _ORDERINGS.get(condition.relation, operator.eq)
        result = np.any([compare(numbers, other) for other in others], axis=0)
        is_missing = is_missing | np.isnan(others[0])
    else:
        result = _is_among(values, wanted, condition.column)
    return np.where(is_missing, np.nan, result ^ (condition.relation in ("!=", "not in")))


def _literals(condition: Comparison) -> list[Any]:
    text = condition.value
    if not condition.relation.endswith("in"):
        return [text[1:-1] if re.fullmatch(_LABEL, text) else text]
    try:
        values = ast.literal_eval(f"[{text[1:-1]}]")
    except ValueError, TypeError, SyntaxError:
        values = None
    if not values or text[0] not in "([":
        raise ArgumentError(f"After 'in', write a list like (1, 2) or ('A', 'B'), not {text!r}.")
    return list(map(str, values))


def _number(text: str, condition: Comparison, column: Callable[[str], Any]) -> Any:
    if entries.is_number(text) and "," not in text:
        return float(entries.spelled(text, "."))
    if condition.value[0] in "'\"([":
        raise DataError(f"{condition.column!r} holds numbers, so none of its values is {text!r}.")
    return intake.numbers(column(text.strip("`")), text)


def _is_among(values: Any, wanted: list[str], name: str) -> Array:
    """A label that is misspelt would make every row a no, and so is refused."""
    levels = levels_of(values)
    texts = {level: f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels}
    wanted = list(intake.typed(wanted))
    folded = set(map(entries.folded, wanted))
    is_near = any(entries.folded(x) in folded and x not in wanted for x in texts.values())
    if is_near or (len(levels) > 1 and set(wanted).isdisjoint(texts.values())):
        raise DataError(
            f"{name!r} is compared with {_listed(wanted)}, but it holds {_listed(levels)}. "
            "Spell each label one way."
        )
    return _indicator(values, [level for level, text in texts.items() if text in wanted]) == 1


def levels_of(values: Any) -> list[Any]:
    """The distinct values of a typed column, in their own order or else sorted."""
    present = set(np.asarray(values[~intake.is_missing(values)], object))
    return [x for x in getattr(values, "categories", sorted(present, key=str)) if x in present]


def _indicator(values: Any, chosen: list[Any]) -> Array:
    is_chosen = np.fromiter(map(set(chosen).__contains__, np.asarray(values, object)), bool)
    return np.where(intake.is_missing(values), np.nan, is_chosen)


def _affirmative(levels: list[Any], vocabularies: list[tuple[set[str], set[str]]]) -> Any:
    """The levels that mean yes, if each is a known word. None if one is not."""
    words = {level: entries.folded(str(level)) for level in levels}
    if set(words.values()) == {"f"}:  # failed, or false
        return None
    for yes, no in [*vocabularies, ({"1", "1.0"}, {"0", "0.0"})]:
        if set(words.values()) <= yes | no:
            return [level for level, word in words.items() if word in yes]
    return None


def flags_of(values: Any, option: str, name: str | None) -> tuple[Array, list[Any]]:
    """The column `name`, given for `event` or `below`, as 1 and 0, and the words taken for 1."""
    meaning = "observed" if option == "event" else "below the limit"
    is_opposite = bool(name and _OPPOSITE[option].fullmatch(name))
    if values.dtype.kind in "fb":
        flags = values.astype(float)
        is_odd = (flags != 0) & (flags != 1) & ~np.isnan(flags)
        if not (is_opposite or is_odd.any()):
            return flags, []
        if name is None:
            intake.refuse_rows(is_odd, f"of {option} neither 1 ({meaning}) nor 0", flags)
        levels = [
            int(x) if x.is_integer() else x for x in np.unique(flags[flags == flags]).tolist()
        ]
    else:
        levels = levels_of(values)
        chosen = _affirmative(levels, _TRUTHS + _STATES * (option == "event"))
        if chosen is not None and not (is_opposite and _affirmative(levels, _TRUTHS) is not None):
            return _indicator(values, chosen), chosen
    choices = [f"`{option}={f'{name} == {level!r}'!r}`" for level in levels[:4]]
    raise DataError(
        f"{name or option!r} holds {_listed(levels)}. Say which means that a value was {meaning}: "
        + (" or ".join(choices) + "." if name else "give True and False in their place.")
    )


def outcomes_of(values: Any, label: str) -> tuple[Array, str]:
    """A response of two labels as 1 and 0, and a note that says which is which.

    Yes and true are the event. Of other labels it is the second, as in R.
    """
    levels = levels_of(values)
    chosen = _affirmative(levels, _TRUTHS)
    if chosen is None and len(levels) != 2:
        name = label if label.isidentifier() else f"`{label}`"
        raise DataError(
            f"{label} holds {_listed(levels)}, and not two outcomes. Say which is the event, with "
            f"a left side like I({name} == {levels[-1]!r})."
        )
    chosen = levels[1:] if chosen is None else chosen
    event = f"is {_listed(chosen)}" if chosen else f"is not {_listed(levels)}"
    return _indicator(values, chosen), f"The event, counted as 1, is that {label} {event}."


def _listed(levels: list[Any]) -> str:
    return ", ".join(repr(level)[:40] for level in levels[:8]) + ", ..." * (len(levels) > 8)
