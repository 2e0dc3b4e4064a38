"""The catalogue: `symgeo.models.gamma` and the rest. `symgeo models` lists them."""

from functools import cache, wraps
from typing import Any

from symgeo.catalogue import SIZED, SPECS
from symgeo.model import Model

__all__ = list(SPECS | SIZED)


@cache
def __getattr__(name: str) -> Any:
    if name in SIZED:
        return wraps(SIZED[name])(lambda k: Model.of(SIZED[name](k)))
    if name not in SPECS:
        raise AttributeError(f"The catalogue has no model {name!r}. It has {', '.join(__all__)}.")
    return Model.of(SPECS[name])


def __dir__() -> list[str]:
    return __all__
