"""The compiled reflected simulator, for a user's own stochastic differential equation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symgeo.build.modules import module_of
from symgeo.errors import ModelError
from symgeo.numerics.chart import Chart
from symgeo.runtime.chains import Run
from symgeo.runtime.domain import read_box
from symgeo.runtime.launch import run_chains
from symgeo.runtime.process import Process
from symgeo.runtime.provider import Equations
from symgeo.specification.recipes import OwnProcess, Region
from symgeo.specification.text import text_of


class Diffusion:
    """dX = drift dt + sigma dW, reflected along the normal of the metric (sigma sigma^T)^-1.

    `drift` has an expression for each of `variables`, or maps their names to them. `sigma` is a
    matrix with a row for each, or else its diagonal. The domain is `box`, less where the
    inequality `region` fails. The variables in `circles` wrap round, with period 2 pi.
    """

    def __init__(
        self,
        drift: Any,
        sigma: Any,
        variables: Any = None,
        *,
        box: Any = None,
        region: Any = None,
        circles: Any = (),
    ) -> None:
        if isinstance(drift, Mapping):
            variables, drift = list(drift), list(drift.values())
        drift, noise = _texts(drift).ravel(), _texts(sigma)
        if variables is None and len(drift) > 1:
            raise ModelError("Name the `variables`, in the order of the drift's entries.")
        self.names = _texts("x" if variables is None else variables).ravel().tolist()
        size = len(self.names)
        if noise.ndim < 2 and noise.size in (1, size):
            noise = np.where(np.eye(size, dtype=bool), noise, "0")
        if len(drift) != size or noise.ndim != 2 or len(noise) != size or not noise.size:
            raise ModelError(f"The drift and sigma need a row for each of {', '.join(self.names)}.")
        self.circles = _texts(circles).ravel().tolist()
        if not set(self.circles) <= set(self.names):
            raise ModelError(f"`circles` must be among the variables, {', '.join(self.names)}.")
        self.box, self.region = box, region
        self.recipe = OwnProcess(
            tuple(self.names), tuple(drift.tolist()), tuple(map(tuple, noise.tolist()))
        )
        module_of(self.recipe)

    def simulate(self, start: Any = None, *, box: Any = None, **settings: Any) -> Run:
        """Run chains from `start`, or else from the middle of the box.

        The settings are those of a generated module's `simulate`, and all are optional.
        """
        kernel, endless = module_of(self.recipe).kernel, np.full(len(self.names), np.inf)
        lower, upper = read_box(self.box if box is None else box, self.names, -endless, endless)
        walls = None
        if self.region is not None:
            walls = module_of(Region(self.recipe.names, text_of(self.region))).kernel
        circular = np.isin(self.names, self.circles) & np.isinf(upper - lower)
        middle = Chart(lower, upper).points(np.zeros(len(lower)))[0]
        process = Process(
            lambda: Equations(kernel), lambda: middle, self.names, lower, upper, circular, walls
        )
        return run_chains(process, start, **settings)


def _texts(formulas: Any) -> np.ndarray:
    return np.vectorize(text_of, otypes=[object])(np.array(formulas, dtype=object))  # type: ignore[no-any-return]
