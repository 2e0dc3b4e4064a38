"""From observations to the problem that they make with a model, in the module that serves both."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from symgeo.build.modules import module_of
from symgeo.data.schemes import scheme_of
from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.observations import Observations
from symgeo.runtime.problem import Problem, bind
from symgeo.specification.definition import Definition
from symgeo.specification.spec import Spec
lazy from symgeo.expectations.numeric import numeric


@lru_cache(maxsize=256)
def kernel_for(spec: Spec, is_censored: bool, is_truncated: bool) -> Kernel:
    """A model's own censoring limits go with its rows, as any others do."""
    partial = replace(spec, censored_at=None, cells=is_censored, truncated=is_truncated)
    return module_of(partial).kernel  # type: ignore[no-any-return]


def problem_of(definition: Definition, data: Observations, centred: bool = False) -> Problem:
    """Bind observations to a model. With `centred`, covariates far from zero are centred."""
    is_censored, is_truncated = data.cells is not None, data.window is not None
    problem = bind(kernel_for(definition.spec, is_censored, is_truncated), data, centred)
    if is_censored or is_truncated:
        return replace(problem, planner=scheme_of)
    if definition.rate is not None:
        return replace(problem, information=_information(definition.rate, problem.sizes))
    return problem


def alike(
    definition: Definition, data: Observations, heeds_limits: bool
) -> Iterator[tuple[Array, Observations]]:
    """Group the data sets by the module that they need, without options that change nothing.

    With `heeds_limits`, known censoring limits count even where no value reached them.
    """
    cells, window = data.cells, data.window
    if cells is None and window is None and definition.rate is None:
        yield np.arange(data.count), data
        return
    censored, truncated = np.zeros((2, data.bounds[-1]), bool)
    if cells is not None:
        censored = ~cells.is_exact
        for limits in (cells.left_limits, cells.right_limits) if heeds_limits else ():
            censored |= limits is not None and np.isfinite(limits)
    if window is not None:
        kernel = kernel_for(definition.spec, cells is not None, True)
        lower, upper = kernel("hull", *data.values, *data.covariates)
        is_discrete = kernel.description.kinds == ["discrete"]
        truncated = (window.left > lower - is_discrete) | (window.right < upper)
    kinds = (data.totals(censored) > 0) + 2 * (data.totals(truncated) > 0)
    if definition.rate is not None:  # a one-form has one ratio of n to its information
        kinds += 4 * data.lengths
    for kind in sorted(set(kinds.tolist())):
        members = np.flatnonzero(kinds == kind)
        part = data.taken(members)
        cells, window = part.cells if kind & 1 else None, part.window if kind & 2 else None
        yield members, replace(part, cells=cells, window=window)


def _information(rate: str, sizes: Array) -> Array:
    """a_n ** -2"""
    values = numeric(rate, ("n",))(sizes)
    if not ((values > 0) & (values < np.inf)).all():
        raise ArgumentError(f"The rate {rate!r} must be positive, but is {values.min():g} here.")
    return values**-2.0
