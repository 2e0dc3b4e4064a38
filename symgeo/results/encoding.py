"""JSON for what it has no words for: an object with one key, which is a tag that begins with $."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from symgeo.runtime import intake
from symgeo.specification.text import text_of


def encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "mM":  # these can only be levels
        return {"$array": intake.as_labels(value).tolist()}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): encoded(item) for key, item in value.items()}
    if intake.is_table(value):
        return {"$frame": encoded(intake.columns_of(value))}
    if isinstance(value, list | tuple | range):
        return [encoded(item) for item in value]
    if hasattr(value, "free_symbols"):
        return encoded(value.tolist()) if hasattr(value, "tolist") else text_of(value)
    if type(getattr(value, "dtype", None)).__name__ in ("CategoricalDtype", "Enum"):
        # The order of the levels decides which is the baseline.
        return {"$factor": [encoded(list(value)), encoded(list(value.dtype.categories))]}
    if np.ndim(value):
        return {"$array": encoded(np.asarray(value).tolist())}
    return encoded(value.item()) if isinstance(value, np.ndarray) else str(value)


def decoded(record: dict[str, Any]) -> Any:
    """An `object_hook` for `json`."""
    match list(record.items()):
        case [("$float", text)]:
            return float(text)
        case [("$array", items)]:
            return np.array(items)
        case [("$frame", columns)]:
            return pd.DataFrame(columns)
        case [("$factor", [labels, levels])]:
            return pd.Series(pd.Categorical(labels, levels))
    return record
