"""The process (1.7) of a model and its data: what a generated module's `simulate` runs."""

from typing import Any

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.numerics.tables import partition, tabulate
from symgeo.runtime.chains import Run
from symgeo.runtime.domain import read_box, read_points
from symgeo.runtime.interpolation import WORTHWHILE, interpolated
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.launch import SETTINGS, run_chains
from symgeo.runtime.methods import METHODS, Method, method_named
from symgeo.runtime.problem import Problem, read
from symgeo.runtime.process import Process
from symgeo.runtime.provider import Provider
from symgeo.runtime.search import maxima, search

#: Below this many chain-steps, tabulating the sums over the data costs more than it saves.
_WORTH_A_TABLE = 100_000
#: Near the root, the drift g^-1 score / 2 is minus half the distance from it.
_RATE = 0.5


class Simulator:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def simulate(
        self,
        data: Any,
        start: Any = None,
        method: str = "diffusion",
        *,
        box: Any = None,
        tau: float | None = None,
        X: Any = None,
        weights: Any = None,
        **settings: Any,
    ) -> Run:
        """Run the process of `method`, reflected in `box`. Only the data are needed.

        The settings are chains, steps, step, burn_in, scheme, seed, threads, draws, thin and
        progress. `step` is in the time n t. By default the chains start at the root, burn in, and
        take a step whose bias is below 0.002 standard deviations.
        """
        given = {name: value for name, value in settings.items() if value is not None}
        if unknown := given.keys() - SETTINGS:
            raise ArgumentError(
                f"A generated module's `simulate` has no option {min(unknown)!r}. It takes start, "
                f"method, box, tau, X, weights, {', '.join(SETTINGS)}. A drift, prior, loss or "
                "region, censoring, truncation and the other options of `fit` need the model: "
                "use `model.simulate`."
            )
        problem = read(self.kernel, data, X, weights)
        row = method_named("diffusion" if method == "auto" else method, tau)
        known = {name: value for name, value in settings.items() if name in SETTINGS}
        return simulate(problem, row, start, box, **known)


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
    if method.correction == "signed_root":
        raise ArgumentError(
            f"The method {method.name!r} has no process. Use 'jeffreys' or 'diffusion'."
        )
    lower, upper = read_box(box, problem.names, problem.lower, problem.upper)
    if start is None:
        points = _root(problem, lower, upper)
    else:
        points = read_points(start, problem.names, "start")
    centre = np.median(points.reshape(-1, len(lower)), axis=0)
    chains, steps = settings.get("chains"), settings.get("steps")
    is_short = (
        isinstance(chains, int) and isinstance(steps, int) and chains * steps < _WORTH_A_TABLE
    )
    table = None if model.pivot is None or is_short else _tabulated_sums(problem, centre)
    score, geometry = problem.costs

    def provider() -> Provider:
        form = problem.form(method, own, moving=True)
        if table is not None:
            form.use_table(table)
        return interpolated(form, problem.chart, centre, geometry)

    looked_up = min(geometry, WORTHWHILE / 5) if len(lower) == 2 else geometry
    process = Process(
        provider,
        lambda: points,
        problem.names,
        lower,
        upper,
        circular=problem.circular & np.isinf(upper - lower),
        region=region,
        constrained=model.constrained,
        ranges=(problem.lower, problem.upper),
        rate=_RATE,
        cost=score * (table is None) + looked_up,
    )
    return run_chains(process, start, **settings)


def _root(problem: Problem, lower: Array, upper: Array) -> Array:
    """The root of the one-form in the box; or Firth's, if that runs to an end."""
    chart, first = Chart(lower, upper), np.arange(1)
    with np.errstate(all="ignore"):
        root = maxima(problem, chart, first)
        if not root.is_interior[0]:
            root = search(problem, problem.form(METHODS["firth"]), chart, first)
    return (root.theta if root.is_interior[0] else root.start)[:, 0]


def _tabulated_sums(problem: Problem, start: Array) -> Array | None:
    """Tabulate around the start. A chain that strays further has its sums taken in full."""
    pivot = problem.kernel.description.pivot
    lower, upper, centre = problem.lower[pivot], problem.upper[pivot], start[pivot]
    if np.isfinite(lower) and centre > lower and np.isinf(upper):
        # The start lies mid-piece, so that most blocks need a single piece.
        unit = (centre - lower) / np.sqrt(3)
        intervals = [(lower + unit * 3.0**k, lower + unit * 3.0 ** (k + 1)) for k in range(-2, 3)]
    else:
        intervals = partition(lower, upper, 4)
    return tabulate(problem.one_form().sums, intervals, 1e-11, 3)
