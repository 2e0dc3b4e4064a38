"""Where a process lives: a box inside the parameters' ranges, and points in it."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array


def read_box(box: Any, names: Sequence[str], lower: Array, upper: Array) -> tuple[Array, Array]:
    """`box` maps some names to (low, high), or lists a pair for each. None is the whole range."""
    lower, upper = np.array(lower, dtype=float), np.array(upper, dtype=float)
    if box is None:
        return lower, upper
    if not isinstance(box, Mapping):
        if not isinstance(box, Sequence | np.ndarray) or len(box) != len(names):
            raise ArgumentError(f"The box must map some of {', '.join(names)} to (low, high).")
        box = dict(zip(names, box))
    for name, sides in box.items():
        if name not in names:
            raise ArgumentError(f"The box names {name!r}. Choose from {', '.join(names)}.")
        k = names.index(name)
        try:
            low, high = (
                end if side is None else float(side)
                for side, end in zip(sides, (lower[k], upper[k]), strict=True)
            )
        except TypeError, ValueError:
            raise ArgumentError(
                f"The box for {name!r} must be (low, high), not {sides!r}."
            ) from None
        if not max(low, lower[k]) < min(high, upper[k]):
            raise ArgumentError(
                f"The box ({low:g}, {high:g}) for {name!r} is empty, or misses its range "
                f"({lower[k]:g}, {upper[k]:g})."
            )
        lower[k], upper[k] = max(low, lower[k]), min(high, upper[k])
    return lower, upper


def read_points(points: Any, names: Sequence[str], label: str) -> Array:
    """One point or several, with the coordinates on the last axis or in a mapping."""
    try:
        if isinstance(points, Mapping) and set(points) == set(names):
            points = np.stack(np.broadcast_arrays(*(points[name] for name in names)), axis=-1)
        array = np.atleast_1d(np.array(points, dtype=float))
    except TypeError, ValueError:
        array = np.empty(0)
    if array.shape[-1] != len(names) or not np.isfinite(array).all():
        raise ArgumentError(f"{label} needs a finite value for each of {', '.join(names)}.")
    return array


def whole(value: Any, label: str, least: int = 1) -> int:
    if (
        not (isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()))
        or value < least
    ):
        raise ArgumentError(f"{label} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def cores() -> int:
    """How many cores this process may use."""
    return os.process_cpu_count() or 1


def positive(value: Any, label: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise ArgumentError(f"{label} must be a positive number, not {value!r}.")
    return float(value)
