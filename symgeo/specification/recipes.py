"""What a module can be generated from, besides a model. Plain text, like `Spec`."""

from dataclasses import dataclass

from symgeo.specification.loss import Loss
from symgeo.specification.spec import Spec


@dataclass(frozen=True)
class OwnField:
    """A user's part of V: a drift, a prior's gradient, or the V* of a loss at `tau`."""

    names: tuple[str, ...]
    #: The names that are known to be positive, so that the prior's logarithm splits.
    positive: tuple[str, ...] = ()
    drift: tuple[str, ...] = ()
    prior: str | None = None
    loss: Loss | None = None
    tau: float = 1.0


@dataclass(frozen=True)
class Region:
    """A smooth convex domain, as one inequality."""

    names: tuple[str, ...]
    inequality: str


@dataclass(frozen=True)
class OwnProcess:
    """d state = drift dt + sigma dW, with `sigma` by rows."""

    names: tuple[str, ...]
    drift: tuple[str, ...]
    sigma: tuple[tuple[str, ...], ...]


Recipe = Spec | OwnField | Region | OwnProcess
