"""Many data sets as a user gives them, read into as few `Observations` as may be."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from symgeo.data.dataset import Dataset, observe
from symgeo.data.options import Resolved, resolve
from symgeo.errors import ArgumentError, DataError, NoData
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake
from symgeo.runtime.observations import Observations, Scale
from symgeo.runtime.problem import coefficient_names
from symgeo.specification.definition import Definition

#: The options that have a value for each row, with the axes that one data set's values have.
_BY_ROW = {
    "X": 2,
    "offset": 1,
    "weights": 1,
    "event": 1,
    "below": 1,
    "threshold": 0,
    "upper": 1,
    "censor_times": 1,
}
_EACH = (*_BY_ROW, "truncation")


def read(
    definition: Definition, dataset: Dataset, bounds: Array | None = None
) -> tuple[Resolved, Observations]:
    """One data set as the user describes it, or with `bounds` several that are laid end to end."""
    resolved = resolve(definition, dataset, bounds)
    with resolved.ledger.counting_as_given():
        data = observe(resolved.definition, resolved.modelled, resolved.ledger.bounds)
    if (is_moved := np.count_nonzero(resolved.origin)) or resolved.sign < 0:
        data = replace(data, scale=Scale(resolved.origin if is_moved else 0.0, resolved.sign))
    return resolved, data


@dataclass(frozen=True, eq=False)
class Read:
    """Some data sets that have been read, each known by its position among them."""

    definition: Definition
    count: int
    groups: list[tuple[Array, Observations]]
    refusals: dict[int, DataError] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=dict)
    #: The last table to which the formulas were applied.
    table: Any = None

    @classmethod
    def of(cls, definition: Definition, data: Observations) -> Read:
        return cls(definition, data.count, [(np.arange(data.count), data)])

    @classmethod
    def in_halves(
        cls, definition: Definition, members: range, reading: Callable[[range], Observations | None]
    ) -> Read:
        """Read as many data sets at once as `reading` can. The rare bad one is found by halving."""
        groups, refusals, parts = defaultdict(list), {}, [members]
        while parts:
            part, data = parts.pop(), None
            try:
                data = reading(part)
            except DataError as error:
                if len(part) == 1:
                    refusals[part.start - members.start] = error
            if data is not None:
                groups[data.outline].append(
                    (np.arange(part.start, part.stop) - members.start, data)
                )
            elif len(part) > 1:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
        columns = (list(zip(*group)) for group in groups.values())
        joined = [(np.concatenate(k), Observations.joined(x)) for k, x in columns]
        return cls(definition, len(members), joined, refusals)

    def without(self, refusals: dict[int, DataError]) -> Read:
        """The same, with these further data sets refused."""
        if not refusals:
            return self
        places = [np.flatnonzero(~np.isin(members, list(refusals))) for members, _ in self.groups]
        groups = [(x[k], data.taken(k)) for k, (x, data) in zip(places, self.groups) if len(k)]
        return replace(self, groups=groups, refusals=self.refusals | refusals)


@dataclass(frozen=True, eq=False)
class Each:
    """An option that has an entry for each data set."""

    entries: Any


@dataclass(frozen=True, eq=False)
class Collection:
    """Data sets, and their options: each is shared, or an `Each`."""

    keys: Sequence[Any]
    samples: Any
    options: Mapping[str, Any]
    #: Of the grid that the data sets form, if they do.
    shape: tuple[int, ...] | None = None

    @classmethod
    def along(cls, axis: int, data: Any, options: Mapping[str, Any]) -> Collection:
        """The data sets that lie along one axis of an array.

        An option may have the shape of the data, a value for each data set, or one for each
        place along the axis.
        """
        grid = None if intake.is_table(data) else np.asanyarray(data)
        if grid is None or not (isinstance(axis, Integral) and -grid.ndim <= axis < grid.ndim > 1):
            raise ArgumentError(f"axis must be an axis of an array of several, not {axis!r}.")
        *shape, length = np.moveaxis(grid, axis, -1).shape
        count = math.prod(shape)

        def laid_out(value: Any, name: str) -> Any:
            if name not in _EACH or value is None or np.isscalar(value) or name == "X":
                return value
            array = np.asanyarray(value)
            if array.shape == grid.shape:
                return Each(np.moveaxis(array, axis, -1).reshape(count, length))
            is_by_set = array.shape == tuple(shape) and (name == "threshold" or shape != [length])
            return Each(array.reshape(count)) if is_by_set else value

        samples = laid_out(grid, "upper").entries
        keys = range(count) if len(shape) == 1 else list(np.ndindex(*shape))
        return cls(keys, samples, _mapped(options, laid_out), tuple(shape))

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any]) -> Collection:
        """`data` are the rows of a matrix, the items of a list, or the columns of a table.

        An option is one for each data set if it is laid out in the same way.
        """
        keys, samples = _samples(data)

        def sorted_out(value: Any, axes: int) -> Any:
            if not axes and hasattr(value, "to_dict"):  # a series, as from frame.quantile(0.9)
                value = value.to_dict() if intake.is_table(data) else value.to_numpy()
            if intake.is_table(value) and set(columns := intake.columns_of(value)) == set(keys):
                return Each([intake.bare(columns[key]) for key in keys])
            if not isinstance(value, list | tuple | np.ndarray) or not np.iterable(value):
                return value
            if len(value) != len(keys) or not len(keys):
                return value
            # One number for each data set can be told from one for each row only by its length.
            is_short = axes == 1 and np.ndim(value[0]) == 0 and _length(samples[0]) != len(keys)
            return Each(value) if np.ndim(value[0]) >= axes or is_short else value

        given = {name: value for name, value in options.items() if value is not None}
        found = {name: sorted_out(value, _BY_ROW.get(name, 1)) for name, value in given.items()}
        if isinstance(window := given.get("truncation"), list | tuple):
            found["truncation"] = tuple(sorted_out(side, 1) for side in window)
        return cls(keys, samples, given | {k: found[k] for k in found if k in _EACH})

    def dataset(self, k: int) -> Dataset:
        options = _mapped(self.options, lambda x, _: _entry(x, k))
        if isinstance(each := self.options.get("threshold"), Each):
            options["threshold"] = intake.numbers(each.entries[k : k + 1], "threshold").item()
            if math.isnan(options["threshold"]):
                raise NoData("Its threshold is missing.")
        return Dataset(self.samples[k], **options)

    def names(self, definition: Definition) -> list[str]:
        """The coefficients of the first data set that can be read."""
        spec = definition.spec
        if not spec.links:
            return coefficient_names([name for name, _ in spec.free], {})
        reason = "there are none."
        for k in range(len(self.keys)):
            try:
                observations = read(definition, self.dataset(k))[1]
                return coefficient_names([name for name, _ in spec.free], observations.predictors)
            except DataError as error:
                reason = str(error)
        raise DataError(f"None of the data sets can be read: {reason}")

    def read(self, definition: Definition, members: range, names: list[str]) -> Read:
        """Read some of the data sets. Each must have the coefficients `names`."""
        parameters, last = [name for name, _ in definition.spec.free], list[Resolved]()
        notes, emptied = dict[int, list[str]](), dict[int, DataError]()

        def reading(part: range) -> Observations | None:
            if len(part) == 1:
                resolved, data = read(definition, self.dataset(part.start))
            elif (long := self._end_to_end(part)) is not None:
                resolved, data = read(definition, *long)
            else:
                return None
            if (own := coefficient_names(parameters, data.predictors)) != names:
                raise DataError(f"Its coefficients are not the first's: {', '.join(own)}.")
            last[:], first, ledger = [resolved], part.start - members.start, resolved.ledger
            notes.update(
                (first + k, x) for k, x in ledger.notes.items() if k not in ledger.refusals
            )
            emptied.update((first + k, error) for k, error in ledger.refusals.items())
            return data

        found = Read.in_halves(definition, members, reading).without(emptied)
        if not last:
            return found
        return replace(found, definition=last[0].definition, notes=notes, table=last[0].own.data)

    def _end_to_end(self, members: range) -> tuple[Dataset, Array] | None:
        """Plain arrays as one long table, with its bounds; None if each must be read by itself."""
        span = slice(members.start, members.stop)
        try:
            samples, lengths = _joined(self.samples[span])

            def long(value: Any, name: str) -> Any:
                if name == "threshold" and isinstance(value, Each):
                    return intake.numbers(value.entries[span], "threshold")
                if name not in _EACH or name == "threshold" or value is None or np.isscalar(value):
                    return value
                if isinstance(value, Each) and np.isscalar(value.entries[span][0]):
                    return np.repeat(value.entries[span], lengths)
                values, sizes = _joined(value.entries[span] if isinstance(value, Each) else [value])
                if (sizes != lengths).any():
                    raise ValueError
                return (
                    values
                    if isinstance(value, Each)
                    else np.tile(values, (len(lengths), 1)[: values.ndim])
                )

            return Dataset(samples, **_mapped(self.options, long)), np.append(0, np.cumsum(lengths))
        except ValueError:
            return None


def _joined(parts: Any) -> tuple[Array, Array]:
    """Arrays or lists of numbers as one, and their lengths. Anything else is a ValueError."""
    if isinstance(parts, np.ndarray) and parts.ndim > 1 and parts.dtype != object:
        return parts.reshape(-1, *parts.shape[2:]), np.full(len(parts), parts.shape[1])
    if None in (lengths := [_length(part) for part in parts]):
        raise ValueError
    is_masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
    values = np.ma.concatenate(parts) if is_masked else np.concatenate(parts)
    if values.dtype.kind not in "fiub":
        raise ValueError
    return values, np.array(lengths)


def _samples(data: Any) -> tuple[Sequence[Any], Any]:
    if intake.is_table(data):
        columns = intake.columns_of(data)
        return list(columns), list(map(intake.bare, columns.values()))
    try:
        samples = data if isinstance(data, np.ndarray) else list(map(intake.bare, data))
        if len(samples) and np.isscalar(samples[0]):
            raise TypeError
    except TypeError:
        raise DataError(
            "Give several data sets: the rows of a matrix, a list or a mapping. For one, use `fit`."
        ) from None
    return range(len(samples)), samples


def _length(values: Any) -> int | None:
    """The length of a plain array or list. Anything else is read by itself."""
    return len(values) if isinstance(values, list | tuple | np.ndarray) else None


def _entry(value: Any, k: int) -> Any:
    return value.entries[k] if isinstance(value, Each) else value


def _mapped(options: Mapping[str, Any], function: Any) -> dict[str, Any]:
    """Apply `function(value, name)` to each option, and to each side of a window."""
    return {
        name: tuple(function(side, name) for side in value)
        if name == "truncation" and isinstance(value, tuple)
        else function(value, name)
        for name, value in options.items()
    }
