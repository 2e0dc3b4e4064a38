"""What all plots have in common."""

import re
from typing import Any

import numpy as np
from matplotlib.ticker import LogFormatter, StrMethodFormatter
lazy from matplotlib import pyplot

from symgeo.results.fitted import Fitted

DATA, FITTED, MARKED = "0.25", "C0", "C3"


def new_axes(rows: int = 1) -> Any:
    return pyplot.subplots(rows, sharex=True, layout="constrained")[1]


def framed(ax: Any, fit: Fitted, x: str, y: str) -> Any:
    """Users' names are never read as TeX."""
    ax = new_axes() if ax is None else ax
    ax.set_title(f"{_proper(fit.model.spec.name)} fit, n = {fit.n:g}", parse_math=False)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    return ax


def _proper(name: str) -> str:
    """A model's name as it would be written: a very short one is an acronym."""
    words = re.sub(r"(?<=[a-z]{3})(\d)$", r" \1", name).replace("_", " ")
    return words.upper() if len(words) <= 3 else words[0].upper() + words[1:]


def logarithmic(ax: Any, which: str = "x") -> None:
    """Make an axis logarithmic, with labels in plain numbers."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(LogFormatter())


def widened(low: Any, high: Any, lower: Any, upper: Any, reach: Any) -> tuple[Any, Any]:
    """A range with `reach` more on each side, which stays inside (lower, upper)."""
    return (
        np.maximum(low - reach, low - 0.9 * (low - lower)),
        np.minimum(high + reach, high + 0.9 * (upper - high)),
    )
