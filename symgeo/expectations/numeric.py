"""A user's formula as a NumPy function. Nothing is compiled, and nothing is executed."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import sympy as sp

from symgeo.expectations.precise import vectorised
from symgeo.numerics.arrays import Array
from symgeo.specification.parser import parse


@lru_cache(maxsize=256)
def numeric(text: str, names: Sequence[str]) -> Callable[..., Array]:
    """A function of one array for each name."""
    scope = {name: sp.Symbol(name, real=True) for name in names}
    return vectorised(parse(text, scope), list(scope.values()))
