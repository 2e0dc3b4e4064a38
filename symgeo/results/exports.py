"""A fit in the forms that other libraries take."""

import html
import math
from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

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
    blocks = [(np.array(list(columns.values())), np.arange(len(columns)))]
    if linked:
        blocks.append((_labels(linked).array.copy(), np.array([len(columns)])))
    headings = _labels((*columns, *["linked"] * bool(linked))).view()
    frame = create_dataframe_from_blocks(
        blocks, _labels(tuple(entries), "parameter").view(), headings
    )
    frame.attrs["links"] = fit.links
    return frame


@lru_cache(maxsize=64)
def _labels(texts: tuple[str, ...], name: str | None = None) -> pd.Index:
    """A frame that is made in the usual way takes pandas as long as a small fit takes."""
    return pd.Index(texts, name=name)


def to_html(fit: Fitted) -> str:
    """pandas writes the table, and escapes the user's text in it."""
    entries = table_of(fit, None).entries
    cells = [(rounded(e.value, e.se), f"{e.se:.4g}", f"{e.mc_error:.1g}") for e in entries.values()]
    table = pd.DataFrame(cells, list(entries), ["estimate", "std. error", "numerical error"])
    texts = [f"{title(fit)} by {fit.method}, n = {fit.n:g}", *remarks(fit)]
    heading, *others = (f"<p>{html.escape(text)}</p>" for text in texts)
    return "".join([heading, table.to_html(border=0), *others])
