"""Scaled bias against the sample size."""

from typing import Any

import numpy as np
lazy import pandas as pd
lazy from matplotlib import pyplot

from symgeo.errors import ArgumentError
from symgeo.extras import require


def plot(table: pd.DataFrame, axes: Any) -> Any:
    """Bars are two Monte Carlo errors each way. Dotted lines are the first-order predictions."""
    matplotlib, count = require("matplotlib", "plot"), table["target"].nunique()
    if axes is None:
        axes = pyplot.subplots(1, count, figsize=(4.5 * count, 3.6), layout="constrained")[1]
    if len(axes := np.ravel(axes)) != count:
        raise ArgumentError(f"Give {count} axes, one for each target.")
    with matplotlib.rc_context({"text.parse_math": False}):  # a name may hold a dollar sign
        for ax, (target, panel) in zip(axes, table.groupby("target", sort=False)):
            ax.axhline(0, color="0.8", linewidth=1)
            for method, rows in panel.sort_values("n", kind="stable").groupby("method", sort=False):
                n = rows["n"]
                bars = ax.errorbar(
                    n, n * rows["bias"], 2 * n * rows["bias_se"], fmt="o-", label=method
                )
                ax.plot(n, n * rows["predicted_bias"], ":", color=bars[0].get_color())
            ax.set(xscale="log", xlabel="n", ylabel="n × bias", title=target)
            ax.set_xticks(panel["n"].unique(), map(str, panel["n"].unique()))
            ax.set_xticks([], minor=True)
        axes[0].legend(frameon=False)
    return axes
