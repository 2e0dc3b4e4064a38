"""Pictures of a fit. Matplotlib is imported when the first is drawn."""

import inspect
from typing import Any, Literal

from symgeo.errors import ArgumentError
from symgeo.extras import require
from symgeo.results.fitted import Fitted
lazy from symgeo.results.plots import observed, quantiles, space

Kind = Literal["fit", "probability", "return_level", "life_stress", "measure", "trace", "field"]


def plot(fit: Fitted, kind: Kind, ax: Any, **options: Any) -> Any:
    require("matplotlib", "plot")
    painters: dict[str, Any] = {
        "fit": observed.over_data,
        "probability": quantiles.probability,
        "return_level": quantiles.return_level,
        "life_stress": quantiles.life_stress,
        "measure": space.measure,
        "trace": space.trace,
        "field": space.field,
    }
    if kind not in painters:
        raise ArgumentError(f"There is no plot {kind!r}. Choose from {', '.join(painters)}.")
    known = list(inspect.signature(painters[kind]).parameters)[2:]
    if unknown := options.keys() - set(known):
        raise ArgumentError(
            f"The plot {kind!r} has no option {min(unknown)!r}. "
            f"It takes {', '.join(known) or 'none'}."
        )
    return painters[kind](fit, ax, **options)
