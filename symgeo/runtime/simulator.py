"""The process (1.7) of a model and its data: what a generated module's `simulate` runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.numerics.tables import partition, tabulate
from symgeo.runtime.chains import Process, Run, run_chains
from symgeo.runtime.domain import read_box, read_points
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.methods import Method, method_named
from symgeo.runtime.problem import Problem, read
from symgeo.runtime.provider import Provider

#: Below this many chain-steps, tabulating the sums over the data costs more than it saves.
_WORTH_A_TABLE = 100_000


class Simulator:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def simulate(
        self,
        data: Any,
        start: Any,
        *,
        box: Any = None,
        method: str = "diffusion",
        tau: float | None = None,
        X: Any = None,
        weights: Any = None,
        **settings: Any,
    ) -> Run:
        """Run the process of `method`, reflected in `box`. `step` is in the time n t.

        The settings are chains, steps, step, burn_in, seed, threads, draws and thin.
        """
        problem = read(self.kernel, data, X, weights)
        return simulate(problem, method_named(method, tau), start, box, **settings)


def simulate(
    problem: Problem,
    method: Method,
    start: Any,
    box: Any = None,
    own: Kernel | None = None,
    region: Kernel | None = None,
    **settings: Any,
) -> Run:
    model = problem.kernel.description
    method.check(model)
    lower, upper = read_box(box, problem.names, problem.lower, problem.upper)
    table = None
    work = np.prod([settings.get(name, _WORTH_A_TABLE) for name in ("chains", "steps")])
    if model.pivot is not None and np.isreal(work) and work >= _WORTH_A_TABLE:
        table = _tabulated_sums(problem, read_points(start, problem.names, "start"))

    def provider() -> Provider:
        form = problem.form(method, own, moving=True)
        if table is not None:
            form.use_table(table)
        return form

    circular = problem.circular & np.isinf(upper - lower)
    process = Process(provider, problem.names, lower, upper, circular, region, model.constrained)
    return run_chains(process, start, **settings)


def _tabulated_sums(problem: Problem, start: Array) -> Array | None:
    """Tabulate around the start. A chain that strays further has its sums taken in full."""
    pivot = problem.kernel.description.pivot
    lower, upper, centre = problem.lower[pivot], problem.upper[pivot], np.median(start[..., pivot])
    if np.isfinite(lower) and centre > lower and np.isinf(upper):
        # The start lies mid-piece, so that most blocks need a single piece.
        unit = (centre - lower) / np.sqrt(3)
        intervals = [(lower + unit * 3.0**k, lower + unit * 3.0 ** (k + 1)) for k in range(-2, 3)]
    else:
        intervals = partition(lower, upper, 4)
    return tabulate(problem.one_form().sums, intervals, 1e-11, 3)
