"""The metric and the connections of a precontrast (section 3.2), and the ways to complete them."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import MAX_TERMS, gradient, mapped, tidy_all
from symgeo.expectations.graph import is_closed

#: A contraction whose expansion would have more terms than this is left as a contraction.
SMALL = 120


@dataclass(frozen=True, eq=False)
class Tensors:
    """The fields of a `Derivation` that are expectations."""

    metric: np.ndarray
    exponential: np.ndarray
    mixture: np.ndarray
    covariance: np.ndarray
    conditions: tuple[sp.Expr, ...] = ()

    @classmethod
    def dual(
        cls,
        theta: tuple[sp.Symbol, ...],
        metric: np.ndarray,
        exponential: np.ndarray,
        conditions: tuple[sp.Expr, ...],
    ) -> Tensors:
        """Gamma(-1) from duality (3.9), and Gamma(B) as for a likelihood."""
        mixture = dual_of(exponential, gradient(metric, theta))
        return cls(metric, exponential, neat(mixture), exponential, conditions)

    @classmethod
    def riemannian(cls, theta: tuple[sp.Symbol, ...], metric: np.ndarray) -> Tensors:
        """A bare metric, all of whose connections are Levi-Civita's."""
        connection = neat(levi_civita(gradient(metric, theta)))
        return cls(metric, connection, connection, connection)


def dual_of(connection: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The dual connection (3.9), which has no torsion, from slopes[i, j, k] = d_i g_jk."""
    return build(slopes.shape, lambda i, j, k: slopes[i, k, j] - connection[i, k, j], symmetric=2)


def levi_civita(slopes: np.ndarray) -> np.ndarray:
    """Gamma[i, j, k] from slopes[i, j, k] = d_i g_jk."""
    return (slopes + slopes.transpose(1, 0, 2) - slopes.transpose(1, 2, 0)) / 2


def build(shape: tuple[int, ...], entry: Callable[..., Any], symmetric: int = 0) -> np.ndarray:
    """The array of `entry(*index)`, which is symmetric in its first `symmetric` indices."""
    array = np.empty(shape, dtype=object)
    for index in itertools.product(*map(range, shape)):
        first = (*sorted(index[:symmetric]), *index[symmetric:])
        array[index] = entry(*index) if index == first else array[first]
    return array


def neat(array: np.ndarray, max_terms: int = MAX_TERMS) -> np.ndarray:
    """Tidy closed forms. Integrals keep the shape in which they were written."""
    return tidy_all(array, max_terms) if is_closed(array.flat) else mapped(sp.sympify, array)
