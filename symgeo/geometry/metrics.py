"""A metric that the user supplies."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy as sp

from symgeo.errors import ModelError
from symgeo.expectations.algebra import tidy_all
from symgeo.specification.parser import parse


def parse_metric(
    rows: Sequence[Sequence[str]], scope: Mapping[str, sp.Expr], size: int
) -> np.ndarray:
    """The symmetric matrix that `rows` states."""
    if len(rows) != size or any(len(row) != size for row in rows):
        raise ModelError(f"The metric must have {size} rows of {size} entries, one per parameter.")
    metric = np.array([[parse(entry, scope) for entry in row] for row in rows], dtype=object)
    if any(tidy_all(metric - metric.T).flat):
        raise ModelError("The metric must be symmetric: write mirrored entries alike.")
    return metric
