"""A regression's formula: the columns that it reads, its response and its predictor."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import formulaic
import numpy as np
from formulaic.errors import FormulaicError

from symgeo.data.design_matrix import first_line, materialise
from symgeo.data.vetting import QUOTED, as_python, columns_in, roles_in
from symgeo.errors import DataError, ModelError
from symgeo.numerics.arrays import Array
from symgeo.runtime.observations import Predictor

MAX_LENGTH = 5000
_MAX_PRODUCTS = 10  # of * in a formula, each of which doubles its terms
#: The term that stands for all other columns, and the name that it has until they are known.
_DOT, _ALL_OTHERS = re.compile(rf"({QUOTED})|(?<![\w.])\.(?![\w.])"), "all other columns"


@dataclass(frozen=True)
class Formula:
    text: str
    response: Any
    terms: Any

    def response_of(self, table: Any) -> Array:
        matrix = materialise(self.response, table, self.text)
        if matrix.shape[1] != 1:
            raise DataError(f"The left side of {self.text!r} must be one column of numbers.")
        return np.asarray(matrix, dtype=float)[:, 0]

    @cached_property
    def response_column(self) -> str | None:
        """The left side, if it is nothing but the name of a column."""
        match [factor for term in self.response or () for factor in term.factors]:
            case [factor] if factor.eval_method.value == "lookup":
                return str(factor.expr)
        return None

    def predictor(self, table: Any, like: Any = None) -> Predictor:
        """With `like`, factors and transforms are coded as they were for that table."""
        if self.has_dot:
            raise ModelError(f"Only a fit can expand the dot of {self.text!r}. Name the columns.")
        terms = self.terms if like is None else materialise(self.terms, like, self.text).model_spec
        result = materialise(terms, table, self.text)
        matrix, names = np.asarray(result, dtype=float), np.array(result.model_spec.column_names)
        is_offset = np.array([bool(re.fullmatch(r"offset\([^:]*\)", name)) for name in names], bool)
        if not is_offset.any():
            return Predictor(matrix, names.tolist())
        return Predictor(
            matrix[:, ~is_offset], names[~is_offset].tolist(), matrix[:, is_offset].sum(axis=1)
        )

    @cached_property
    def columns(self) -> set[str]:
        return self.covariates | self.response_columns

    @cached_property
    def covariates(self) -> set[str]:
        return columns_in(self.terms) - {_ALL_OTHERS}

    @cached_property
    def response_columns(self) -> set[str]:
        return columns_in(self.response or ())

    @cached_property
    def level_columns(self) -> set[str]:
        """The columns whose values are only ever made into levels."""
        return roles_in(self.terms)[0]

    @cached_property
    def has_dot(self) -> bool:
        return _ALL_OTHERS in columns_in(self.terms)


def with_dot_as(text: str, names: Iterable[Any]) -> str:
    """The formula with these columns in place of its dot."""
    names = list(names)
    if odd := [name for name in names if not isinstance(name, str) or "`" in name]:
        raise DataError(f"The column {odd[0]!r} cannot be named in a formula. Rename it.")
    terms = " + ".join(name if name.isidentifier() else f"`{name}`" for name in names) or "1"
    if re.fullmatch(r"[^~]*~\s*\.\s*", text):
        return f"{text.partition('~')[0]}~ {terms}"
    return _DOT.sub(lambda match: match[1] or f"({terms})", text)


@lru_cache(maxsize=64)
def read_formula(text: str) -> Formula:
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise ModelError(f"A formula must be text of {MAX_LENGTH} characters at most.")
    code = as_python(_DOT.sub(lambda match: match[1] or f"`{_ALL_OTHERS}`", text))
    operators = re.sub(r"\w\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\}|`[^`]*`", "", code)
    powers = re.findall(r"(?:\*\*|\^)\s*(\d+)", operators)
    if any(int(power) > 4 for power in powers) or any(
        summand.count("*") > _MAX_PRODUCTS for summand in operators.split("+")
    ):
        raise ModelError(f"The formula {text[:80]!r} has too many interactions.")
    try:
        parsed = formulaic.Formula(code)
    except (FormulaicError, SyntaxError, RecursionError, MemoryError) as error:
        raise ModelError(f"Cannot read the formula {text[:80]!r}: {first_line(error)}") from None
    response, terms = getattr(parsed, "lhs", None), getattr(parsed, "rhs", parsed)
    for side in (terms, *([] if response is None else [response])):
        if not isinstance(side, formulaic.SimpleFormula):
            raise ModelError(f"The formula {text!r} has several parts: give each to `regress`.")
        columns_in(side)
    return Formula(text, response, terms)
