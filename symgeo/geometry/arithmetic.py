"""Symbols and numbers: the two arithmetics in which the geometry's formulas are worked."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symgeo.expectations.algebra import adjugate, mapped
from symgeo.expectations.precise import precise, working_digits
from symgeo.geometry.precontrast import SMALL, neat

#: Enough for the inverse of a metric whose condition number is 1e40.
_DIGITS = 60


class Symbols:
    """SymPy expressions: tidy while they are small, and otherwise left as contractions."""

    def value(self, expressions: Any) -> np.ndarray:
        return mapped(sp.sympify, np.asarray(expressions, dtype=object))

    def tidy(self, array: Any) -> np.ndarray:
        return neat(self.value(array), SMALL)[()]

    def inverse(self, matrix: np.ndarray) -> np.ndarray:
        cofactors, determinant = adjugate(matrix)
        return self.tidy(cofactors / determinant)

    def working(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def present(self, array: np.ndarray) -> Any:
        """A scalar as it is, a vector or a matrix as a Matrix, and the rest as arrays."""
        if array.ndim == 0:
            return array[()]
        return (sp.Matrix if array.ndim <= 2 else sp.ImmutableDenseNDimArray)(array.tolist())


class Numbers:
    """mpmath numbers at one point, rounded to floats only at the end."""

    def __init__(self, symbols: Sequence[sp.Symbol], point: Sequence[float]) -> None:
        self.symbols, self.point = tuple(symbols), tuple(point)

    def value(self, expressions: Any) -> np.ndarray:
        array = np.asarray(expressions, dtype=object)
        values = _compiled(tuple(array.flat), self.symbols)(self.point)
        return np.array(values, dtype=object).reshape(array.shape)

    def tidy(self, array: Any) -> np.ndarray:
        return np.asarray(array, dtype=object)[()]

    def inverse(self, matrix: np.ndarray) -> np.ndarray:
        # A unit diagonal keeps the parameters' units out of mpmath's test for singularity.
        try:
            scales = np.array([1 / mpmath.sqrt(entry) for entry in matrix.diagonal()])
            scaling = np.outer(scales, scales)
            return np.array(mpmath.inverse((matrix * scaling).tolist()).tolist()) * scaling
        except ZeroDivisionError, TypeError:
            return np.full(matrix.shape, mpmath.nan)

    def working(self) -> contextlib.AbstractContextManager[None]:
        return working_digits(_DIGITS)

    def present(self, array: np.ndarray) -> Any:
        return array.astype(float)[()]


_compiled = functools.lru_cache(maxsize=512)(precise)
