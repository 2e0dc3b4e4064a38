"""A fit in the forms that other libraries take."""

import html
import math
from functools import lru_cache

import numpy as np
import pandas as pd

from symgeo.results.coefficients import Effect, Entry, table_of
from symgeo.results.fitted import Fitted
from symgeo.results.summary import remarks, rounded, title

_NO_EFFECT = Effect("", math.nan)


def to_frame(fit: Fitted, level: float | None) -> pd.DataFrame:
    entries, effects = table_of(fit, level)
    columns = dict(zip(["estimate", *Entry._fields[1:]], zip(*entries.values())))
    linked: tuple[str, ...] = ()
    if level is None:
        del columns["lower"], columns["upper"]
    elif effects:
        linked, *numbers = zip(*(effects.get(name, _NO_EFFECT) for name in entries))
        columns |= {
            k: x for k, x in zip(Effect._fields[1:], numbers) if not all(map(math.isnan, x))
        }
    frame = _blank(tuple(entries), tuple(columns), linked).copy(deep=False)
    frame.isetitem(slice(len(columns)), np.array(list(columns.values())).T)
    frame.attrs["links"] = fit.links
    return frame


@lru_cache(maxsize=32)
def _blank(
    names: tuple[str, ...], columns: tuple[str, ...], linked: tuple[str, ...]
) -> pd.DataFrame:
    """Setting out a frame's labels takes pandas as long as a small fit takes."""
    frame = pd.DataFrame(0.0, pd.Index(names, name="parameter"), list(columns))
    return frame.assign(linked=linked) if linked else frame


def to_html(fit: Fitted) -> str:
    """pandas writes the table, and escapes the user's text in it."""
    entries = table_of(fit, None).entries
    cells = [(rounded(e.value, e.se), f"{e.se:.4g}", f"{e.mc_error:.1g}") for e in entries.values()]
    table = pd.DataFrame(cells, list(entries), ["estimate", "std. error", "numerical error"])
    texts = [f"{title(fit)} by {fit.method}, n = {fit.n:g}", *remarks(fit)]
    heading, *others = (f"<p>{html.escape(text)}</p>" for text in texts)
    return "".join([heading, table.to_html(border=0), *others])
