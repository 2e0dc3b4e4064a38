"""The covariates at which a regression is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symgeo.data.dataset import Dataset, predictors_of
from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake
from symgeo.runtime.observations import Predictor
from symgeo.runtime.problem import Problem
from symgeo.specification.definition import Definition


@dataclass(frozen=True)
class Place:
    """Rows of the design, and of the covariates that the density itself reads."""

    predictors: Mapping[str, Predictor] = field(default_factory=dict)
    covariates: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, definition: Definition, problem: Problem, table: Any, at: Any) -> Place:
        """`at` is a table, or rows of the design matrix where there is no formula.

        Formulas are applied as they were to `table`, which was fitted.
        """
        # Only a parameter with no formula is given by its name. Else that name is a covariate's.
        links = {k: x for k, x in definition.spec.links if k not in dict(definition.formulas)}
        is_matrix = bool(links)
        if isinstance(at, Mapping):
            at = {k: np.atleast_2d(v) if k in links else _listed(v) for k, v in at.items()}
        matrices: Any = None
        if is_matrix and isinstance(at, Mapping) and not links.keys().isdisjoint(at):
            matrices = {name: at[name] for name in links if name in at}
        elif is_matrix:
            matrices = at if intake.is_table(at) else np.atleast_2d(at)
        predictors = predictors_of(definition, Dataset(at, X=matrices), table)
        for name, predictor in predictors.items():
            if len(predictor.names) != (size := len(problem.predictors[name].names)):
                raise ArgumentError(f"The predictor of {name} has {size} columns; give as many.")
            if (
                intake.is_table(matrices)
                and predictor.names != problem.predictors[name].names
                and name not in intake.column_names(matrices)
            ):
                raise ArgumentError(
                    f"Give the columns {', '.join(problem.predictors[name].names)}, in that order."
                )
        return cls(
            predictors, {name: intake.column(at, name) for name in definition.spec.covariates}
        )

    @property
    def size(self) -> int:
        columns = [*(p.matrix for p in self.predictors.values()), *self.covariates.values()]
        return max(map(len, columns), default=1)


def _listed(values: Any) -> Any:
    """One value as a list of one. Labels keep their type, which NumPy would not."""
    return values if np.ndim(values) else [values]
