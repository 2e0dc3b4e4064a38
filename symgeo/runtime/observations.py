"""One or more data sets, checked and laid end to end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.runtime import intake


@dataclass(frozen=True, eq=False)
class Predictor:
    """One parameter of each row, on the scale of its link: `matrix @ coefficients + offset`."""

    matrix: Array
    names: list[str]
    offset: Array | None = None

    @classmethod
    def from_array(cls, values: Any) -> Predictor:
        if isinstance(values, Predictor):
            return values
        matrix = intake.numbers(
            np.reshape(values, (-1, 1)) if np.ndim(values) == 1 else values, "X", 2
        )
        named = intake.is_table(values)
        names = intake.column_names(values) if named else [f"x{k}" for k in range(matrix.shape[1])]
        return cls(matrix, [str(name) for name in names])

    def without(self, name: str) -> Predictor:
        """The predictor without the column of this name, if it has one."""
        kept = [k for k, other in enumerate(self.names) if other != name]
        return replace(self, matrix=self.matrix[:, kept], names=[self.names[k] for k in kept])

    def taken(self, rows: Any) -> Predictor:
        return Predictor(
            self.matrix[rows], self.names, None if self.offset is None else self.offset[rows]
        )


@dataclass(frozen=True, eq=False)
class Cells:
    """Each value lies in a cell (lower, upper]. An exact one has `lower` equal to `upper`."""

    lower: Array
    upper: Array
    #: The limits beyond which each row would have been censored, where they are known.
    left_limits: Array | None = None
    right_limits: Array | None = None
    #: Whether a cell is a single outcome. By default, those are that are wider than a point.
    lumped: Array | None = None

    @property
    def is_exact(self) -> Array:
        return self.lower == self.upper

    @property
    def values(self) -> Array:
        """A finite end of each cell, to stand for it."""
        return np.where(np.isfinite(self.upper), self.upper, self.lower)


@dataclass(frozen=True, eq=False)
class Window:
    """A value outside a row's (left, right) would not have been recorded at all."""

    left: Array
    right: Array


@dataclass(frozen=True, eq=False)
class Scale:
    """The model is of sign * (x - origin), where x is as the user gave it."""

    #: One number, or one for each data set.
    origin: Array | float = 0.0
    sign: float = 1.0

    def of(self, sets: Array) -> Scale:
        return Scale(self.origin[sets], self.sign) if isinstance(self.origin, np.ndarray) else self


AS_GIVEN = Scale()


@dataclass(frozen=True, eq=False)
class Observations:
    """Data set k is the rows bounds[k] to bounds[k + 1]. Rows lie along the last axis."""

    #: By variable. A censored value is a finite end of its cell.
    values: Array
    #: By covariate; for a Markov chain, the previous value comes last.
    covariates: Array
    bounds: Array
    weights: Array | None = None
    predictors: Mapping[str, Predictor] = field(default_factory=dict)
    cells: Cells | None = None
    window: Window | None = None
    scale: Scale = AS_GIVEN

    @classmethod
    def one_set(cls, rows: Array, variables: int, **parts: Any) -> Observations:
        """`rows` has the variables, then the covariates."""
        return cls(rows[:variables], rows[variables:], np.array([0, rows.shape[1]]), **parts)

    @property
    def count(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def lengths(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def owners(self) -> Array:
        """The data set of each row."""
        return np.repeat(np.arange(self.count), self.lengths)

    def totals(self, values: Array) -> Array:
        """The sum of a value of each row, over each data set."""
        if self.count == 1:
            return values.sum(keepdims=True)
        return np.bincount(self.owners, values, self.count)

    def reduced(self, reduction: np.ufunc, values: Array) -> Array:
        """The least or the greatest of each data set's values, whose rows lie on the last axis."""
        firsts = np.minimum(self.bounds[:-1], self.bounds[-1] - 1)
        return reduction.reduceat(values, firsts, axis=-1)  # type: ignore[no-any-return]

    @cached_property
    def bounded_units(self) -> Array:
        """For each censored data set: its units bounded above, or those bounded below if fewer."""
        assert self.cells is not None
        sides = [self.cells.upper < np.inf, self.cells.lower > -np.inf]
        sides = sides if self.weights is None else [side * self.weights for side in sides]
        return np.minimum(*map(self.totals, sides))  # type: ignore[no-any-return]

    def stacked(self) -> Array:
        """The values of each row, in the order in which a module's routines take them."""
        parts = [self.values, *[self.covariates] * bool(len(self.covariates))]
        if (cells := self.cells) is not None:
            lumped = ~cells.is_exact if cells.lumped is None else cells.lumped
            parts += [cells.lower[None], cells.upper[None], lumped[None]]
        if self.window is not None:
            parts += [self.window.left[None], self.window.right[None]]
        return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

    def rows(self, chosen: Any, bounds: Array) -> Observations:
        """These rows, as data sets with new bounds."""
        return _by_rows([self], lambda arrays, axis: arrays[0].take(chosen, axis), bounds)

    def taken(self, sets: Array) -> Observations:
        """These data sets, which are in order."""
        if len(sets) == self.count:
            return self
        lengths = self.bounds[sets + 1] - self.bounds[sets]
        bounds = np.append(0, np.cumsum(lengths))
        chosen = np.arange(bounds[-1]) + np.repeat(self.bounds[sets] - bounds[:-1], lengths)
        return replace(self.rows(chosen, bounds), scale=self.scale.of(sets))

    @staticmethod
    def joined(parts: Sequence[Observations]) -> Observations:
        """The data sets of several that have the same fields."""
        if len(parts) == 1:
            return parts[0]
        bounds = np.append(0, np.cumsum(np.concatenate([part.lengths for part in parts])))
        origins = np.concatenate([np.broadcast_to(x.scale.origin, x.count) for x in parts])
        scale = Scale(origins, parts[0].scale.sign) if origins.any() else parts[0].scale
        return replace(_by_rows(parts, np.concatenate, bounds), scale=scale)

    @property
    def outline(self) -> tuple[Any, ...]:
        """Which fields it has. Only observations that agree in this can be joined."""
        cells = self.cells and (self.cells.left_limits is None, self.cells.right_limits is None)
        predictors = tuple((*x.names, x.offset is None) for x in self.predictors.values())
        return self.weights is None, cells, self.window is None, predictors

    def as_transitions(self) -> Observations:
        """Each value of a Markov chain after the first, with the one before it."""
        later = np.ones(self.bounds[-1], bool)
        later[self.bounds[:-1][self.lengths > 0]] = False
        chosen = np.flatnonzero(later)
        steps = self.rows(chosen, np.append(0, np.cumsum(np.maximum(self.lengths - 1, 0))))
        return replace(steps, covariates=np.vstack([steps.covariates, self.values[:, chosen - 1]]))


def _by_rows(
    parts: Sequence[Observations], combine: Callable[..., Array], bounds: Array
) -> Observations:
    """Apply `combine(arrays, axis)` to each field that has a value for each row."""

    def walk(items: Sequence[Any], axis: int) -> Any:
        first = items[0]
        if isinstance(first, np.ndarray):
            return combine(items, axis)
        if isinstance(first, Mapping):  # of predictors, whose rows come first
            return {key: walk([item[key] for item in items], 0) for key in first}
        if not is_dataclass(first) or isinstance(first, type):
            return first
        names = (x.name for x in fields(first) if x.name not in ("bounds", "scale"))
        return replace(first, **{k: walk([getattr(x, k) for x in items], axis) for k in names})

    return replace(walk(parts, -1), bounds=bounds)
