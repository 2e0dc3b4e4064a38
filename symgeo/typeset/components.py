"""A geometry's formulas in its own components, for results that are too long to write in full."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeo.geometry.arithmetic import Symbols
from symgeo.geometry.calculus import Calculus
from symgeo.geometry.derivation import Derivation
from symgeo.geometry.precontrast import build
from symgeo.typeset.notation import Notation
from symgeo.typeset.sections import Equation

METRIC, INVERSE = "g_{{{0}{1}}}", "g^{{{0}{1}}}"


def lowered(label: str) -> str:
    """The pattern for the components of a connection whose indices are all lowered."""
    return r"\Gamma^{{" + label + "}}_{{{0}{1},{2}}}"


def as_pattern(letters: str) -> str:
    """LaTeX that can stand in a pattern."""
    return letters.replace("{", "{{").replace("}", "}}")


def symmetry_of(array: np.ndarray) -> int:
    """How many of the first indices can be put in any order."""
    if array.ndim < 2 or not (array == array.swapaxes(0, 1)).all():
        return 0
    return 3 if array.ndim == 3 and (array == array.swapaxes(1, 2)).all() else 2


def equations_of(pattern: str, array: np.ndarray, symmetric: int | None = None) -> list[Equation]:
    """The entries that are not zero, and that symmetry does not give."""
    symmetric = min(symmetry_of(array), 2) if symmetric is None else symmetric
    return [
        Equation(label(pattern, index, len(array)), sp.sympify(entry))
        for index, entry in np.ndenumerate(array)
        if entry != 0 and list(index[:symmetric]) == sorted(index[:symmetric])
    ]


def label(pattern: str, index: tuple[int, ...], count: int) -> str:
    """The name of one component."""
    space = r"\," if count > 9 else ""
    return pattern.format(*(f"{i + 1}{space}" for i in index))


def names_of(pattern: str, array: np.ndarray, notation: Notation) -> np.ndarray:
    """The array with a symbol, printed as `equations_of` names it, for each entry but zeros."""

    def name(*index: int) -> sp.Expr:
        letters = label(pattern, index, len(array))
        return sp.S.Zero if array[index] == 0 else notation.symbol(letters)

    return build(array.shape, name, min(symmetry_of(array), 2))


class ByComponents(Calculus):
    """The paper's formulas, over the names of the metric's inverse and of the connections."""

    def __init__(self, derivation: Derivation, inverse: np.ndarray, notation: Notation) -> None:
        inverse = names_of(INVERSE, inverse, notation)  # First, so that it leads in a product.
        exponential = names_of(lowered("(1)"), derivation.exponential, notation)
        is_score = (derivation.covariance == derivation.exponential).all()
        named = replace(
            derivation,
            exponential=exponential,
            mixture=names_of(lowered("(-1)"), derivation.mixture, notation),
            covariance=(
                exponential if is_score else names_of(lowered("B"), derivation.covariance, notation)
            ),
        )
        super().__init__(named, _Untidied())
        self.inverse_metric = inverse
        self.notation = notation
        #: The definitions of the lowered drifts that have been used since they were last taken.
        self.pending: list[Equation] = []
        self._forms: dict[Any, np.ndarray] = {}

    def drift_form(self, tau: Any) -> np.ndarray:
        """The lowered drift by name, so that raising its index stays short."""
        form = np.array([sp.expand(entry) for entry in super().drift_form(tau)], dtype=object)
        if (key := tuple(form)) not in self._forms:
            pattern = as_pattern(self.notation.fresh(*"vwc")) + "_{{{0}}}"
            self.pending += equations_of(pattern, form)
            self._forms[key] = names_of(pattern, form, self.notation)
        return self._forms[key]

    @cached_property
    def levi_civita(self) -> np.ndarray:
        """(3.10) where it holds. Names do not show the symmetries that make it so."""
        return super().levi_civita if self.torsion.any() else self.connection(0)


class _Untidied(Symbols):
    def tidy(self, array: Any) -> np.ndarray:
        return self.value(array)[()]
