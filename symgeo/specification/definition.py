"""All that a user has said about a model: what is compiled, and what is applied to the data."""

from dataclasses import dataclass, field

from symgeo.specification.spec import Pairs, Spec


@dataclass(frozen=True)
class Definition:
    spec: Spec
    #: (parameter, formula) of the linked parameters that do not take a matrix.
    formulas: Pairs = ()
    #: a_n as an expression in n, where it is not 1 / sqrt(n).
    rate: str | None = None
    #: (name, value) of the coefficients that are not estimated. They become offsets.
    held: tuple[tuple[str, float], ...] = field(default=(), repr=False)
