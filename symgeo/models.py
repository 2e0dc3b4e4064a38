"""The catalogue: `symgeo.models.gamma` and the rest. `symgeo models` lists them."""

from __future__ import annotations

from functools import cache

from symgeo.catalogue import SPECS
from symgeo.model import Model

__all__ = list(SPECS)


@cache
def __getattr__(name: str) -> Model:
    if name not in SPECS:
        raise AttributeError(f"The catalogue has no model {name!r}. It has {', '.join(SPECS)}.")
    return Model.of(SPECS[name])


def __dir__() -> list[str]:
    return __all__
