"""A loss W(theta, z) as the user stated it: plain text, so it hashes and pickles without SymPy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from symgeo.errors import ArgumentError


@dataclass(frozen=True)
class Loss:
    """A loss in the sense of Definition 3.4. Make one with a constructor below."""

    kind: Literal["squared", "fisher_rao", "metric", "linex", "symbolic"]
    #: W, in the parameters and the decisions.
    expression: str | None = None
    decisions: tuple[str, ...] = ()
    #: The best decision m(theta), one expression for each decision.
    target: tuple[str, ...] = ()
    #: The rows of the metric h whose squared distance is the loss.
    metric: tuple[tuple[str, ...], ...] = ()
    #: The asymmetry c of LINEX.
    constant: str | None = None

    @classmethod
    def squared(cls) -> Loss:
        """Squared distance in the coordinates."""
        return cls("squared")

    @classmethod
    def fisher_rao(cls) -> Loss:
        """Squared distance in the model's own metric."""
        return cls("fisher_rao")

    @classmethod
    def distance(cls, metric: Iterable[Iterable[object]]) -> Loss:
        """Squared distance in a metric, given by rows of expressions in the parameters."""
        return cls("metric", metric=tuple(_texts(row) for row in metric))

    @classmethod
    def linex(cls, target: object, c: object) -> Loss:
        """LINEX (4.29) for one function of the parameters. With c > 0, excess costs more."""
        return cls("linex", target=(str(target),), constant=str(c))

    @classmethod
    def symbolic(cls, expression: object, decisions: object, target: object = ()) -> Loss:
        """Any W. Without `target`, its minimiser must be easy to solve for."""
        return cls("symbolic", str(expression), _texts(decisions), _texts(target))

    @classmethod
    def of(cls, loss: Loss | str) -> Loss:
        """A loss, or the loss that a name stands for."""
        if isinstance(loss, Loss):
            return loss
        if loss == "squared" or loss == "fisher_rao":
            return cls.squared() if loss == "squared" else cls.fisher_rao()
        raise ArgumentError(f"The loss {loss!r} is unknown: use 'squared', 'fisher_rao' or a Loss.")


def _texts(items: object) -> tuple[str, ...]:
    """One expression or several, as text."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        return (str(items),)
    return tuple(map(str, items))
