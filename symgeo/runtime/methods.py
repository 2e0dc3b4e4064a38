"""The estimators, as rows over one mechanism: a temperature, a vector field V and a loss."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

from symgeo.errors import ArgumentError
from symgeo.runtime.description import Description

#: The weights in V of Gamma(LC)[g^-1], Gamma(-1)[g^-1], b and g^-1 d log sqrt(det g).
type Weights = tuple[float, float, float, float]
Field = Literal["zero", "star", "median", "prior", "posterior", "own"]
#: What becomes of a quantity's bias. At tau = 0 its first-order term (4.5) is "subtracted" as in
#: the textbooks, "softened" near the end of a range, or "prevented" by Firth's equations; or else
#: it places the estimate on the "signed_root". At tau > 0, any of these means (5.3).
Correction = Literal["none", "subtracted", "softened", "prevented", "signed_root"]


@dataclass(frozen=True)
class Method:
    name: str
    tau: float
    field: Field
    #: "squared", "fisher_rao", or a `Loss`.
    loss: Any = "squared"
    correction: Correction = "none"
    takes_tau: bool = False

    @property
    def corrects(self) -> bool:
        return self.correction != "none"

    @property
    def weights(self) -> Weights:
        tau = self.tau
        if self.field in ("star", "median"):  # (5.1), less the part of a user's own loss
            loss = (1 + tau) / 2 if self.loss == "fisher_rao" else 0.0
            return tau - loss, (1 - tau) / 2, 1.0, 0.0
        return 0.0, 0.0, 0.0, -tau if self.field == "posterior" else 0.0

    def check(self, model: Description) -> None:
        """Refuse a model that lacks what this method is made of."""
        needs_likelihood = self.field == "median" or self.correction == "signed_root"
        if needs_likelihood and not model.is_likelihood:
            raise ArgumentError(f"The method {self.name!r} needs a likelihood. Use 'firth'.")
        if model.given_metric and (self.weights[1] or (self.corrects and not self.tau)):
            raise ArgumentError(
                f"The method {self.name!r} needs the connection D(-1), which a given metric does "
                "not supply. Use 'diffusion' or 'frechet' at tau=1."
            )


METHODS = {
    method.name: method
    for method in (
        Method("mle", 0, "zero"),
        Method("rstar", 0, "zero", correction="signed_root"),
        Method("cox_snell", 0, "zero", correction="subtracted"),
        Method("firth", 0, "star", correction="prevented"),
        Method("median", 0, "median", correction="softened"),
        Method("map", 0, "prior"),
        Method("jeffreys", 1, "zero"),
        Method("posterior", 1, "posterior"),
        Method("diffusion", 1, "star", correction="softened", takes_tau=True),
        Method("frechet", 1, "star", "fisher_rao", correction="softened", takes_tau=True),
    )
}


def method_named(name: str, tau: float | None = None) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise ArgumentError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    method = METHODS[name]
    if tau is None or tau == method.tau:
        return method
    if not method.takes_tau:
        raise ArgumentError(
            f"The method {name!r} has tau={method.tau}. "
            "Leave tau out, or use 'diffusion' or 'frechet'."
        )
    return replace(method, tau=checked_tau(tau))


def checked_tau(tau: float) -> float:
    if not (isinstance(tau, Real) and 0 <= tau < math.inf):
        raise ArgumentError(f"tau must be a number of at least 0, not {tau!r}.")
    return float(tau)
