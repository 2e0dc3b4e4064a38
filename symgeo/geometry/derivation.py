"""From a specification to its one-form and the tensors of its precontrast (section 3.2)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sympy as sp

from symgeo.specification.family import Family
from symgeo.specification.spec import Spec


@dataclass(frozen=True)
class Derivation:
    """What code generation needs. Tensors are object arrays of expressions, per observation."""

    spec: Spec
    family: Family
    #: The values of one row, in order: the variables, the covariates, then (lower, upper,
    #: lumped) if `spec.cells`, then (left, right) if `spec.truncated`.
    row: tuple[sp.Symbol, ...]
    #: The one-form psi at one row.
    psi: tuple[sp.Expr, ...]
    #: The function whose differential is -psi (the log likelihood of a row), if there is one.
    potential: sp.Expr | None
    #: g[i, j]
    metric: np.ndarray
    #: Gamma(1)[i, j, k] (3.6) and Gamma(-1)[i, j, k] (3.7), all indices lowered.
    exponential: np.ndarray
    mixture: np.ndarray
    #: Gamma(B)[i, j, k] (3.29). For a likelihood it is `exponential`.
    covariance: np.ndarray
    #: Expressions in the parameters that are positive where these expectations exist.
    conditions: tuple[sp.Expr, ...]
