"""What a user asks of a fit, as a row of the table of methods."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from symgeo.build.modules import module_of
from symgeo.errors import ArgumentError
from symgeo.runtime.domain import positive, whole
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.methods import METHODS, Method, checked_tau, method_named
from symgeo.runtime.problem import Problem
from symgeo.specification.definition import Definition
from symgeo.specification.loss import Loss
from symgeo.specification.recipes import OwnField, Region
from symgeo.specification.text import text_of


@dataclass(frozen=True)
class Request:
    method: str = "auto"
    tau: float | None = None
    box: Any = None
    tol: float = 1e-3
    seed: int = 0
    #: V, as an expression for each parameter.
    drift: Any = None
    loss: Loss | str | None = None
    #: A density for the parameters, up to a constant.
    prior: Any = None
    #: An inequality that holds in a smooth convex domain.
    region: Any = None
    #: What `auto` chose, for a stored fit whose choice it would not make today.
    chosen: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Request:
        """Check the options of a fit."""
        known = [x.name for x in fields(cls) if x.repr]
        if unknown := [name for name in options if name not in known]:
            raise ArgumentError(
                f"There is no option {unknown[0]!r}. A fit takes {', '.join(known)}."
            )
        return cls(**options).checked()

    def checked(self) -> Request:
        positive(self.tol, "tol")
        whole(self.seed, "seed", 0)
        return self

    def applied_to(self, model: Definition) -> Definition:
        """With a prior, a criterion is taken as it is, and not normalised."""
        if model.spec.criterion is None or self.row("firth").field not in ("posterior", "prior"):
            return model
        return Definition(replace(model.spec, gibbs=True), model.formulas, model.rate, model.held)

    @property
    def is_plain(self) -> bool:
        """Whether nothing is stated in the parameters' own coordinates."""
        return all(x is None for x in (self.box, self.drift, self.loss, self.prior, self.region))

    @property
    def is_open(self) -> bool:
        """Whether the method is left to the data."""
        return self.method == "auto" and all(
            x is None for x in (self.tau, self.drift, self.loss, self.prior)
        )

    def row(self, default: str) -> Method:
        """(tau, V, loss). `default` names the method for when nothing else does."""
        name, tau = self.method, None if self.tau is None else checked_tau(self.tau)
        loss = None if self.loss is None else Loss.of(self.loss)
        kind = loss.kind if loss and loss.kind in ("squared", "fisher_rao") else loss
        if self.drift is not None and (name != "auto" or self.prior is not None):
            raise ArgumentError("A drift is V itself: leave out `method` and `prior`.")
        if name != "auto":
            method = method_named(name, tau)
            if self.prior is not None and method.field not in ("prior", "posterior"):
                raise ArgumentError(
                    f"The method {name!r} takes no prior. Use 'posterior' or 'map'."
                )
            return method if kind is None else replace(method, loss=kind)
        if self.is_open:
            return METHODS[default]
        tau = 1.0 if tau is None else tau
        if self.drift is not None:
            return Method(
                "custom", tau, "zero", kind or "squared", "none" if kind is None else "softened"
            )
        if self.prior is not None:
            return replace(METHODS["posterior" if tau else "map"], tau=tau, loss=kind or "squared")
        kind = kind or ("fisher_rao" if default in ("frechet", "rstar") and tau else "squared")
        names: dict[Any, str] = {
            "fisher_rao": "frechet",
            "squared": "diffusion" if tau else "firth",
        }
        correction = METHODS[names[kind]].correction if kind in names else "softened"
        return Method(names.get(kind, "custom"), tau, "star", kind, correction)

    def own_field(self, problem: Problem, method: Method) -> Kernel | None:
        """The compiled part of V that the table's weights cannot give."""
        loss = method.loss if isinstance(method.loss, Loss) and method.field == "star" else None
        if loss is None and self.drift is None and self.prior is None:
            return None
        names = tuple(problem.names)
        recipe = OwnField(
            names,
            tuple(name for name, lower in zip(names, problem.lower) if lower >= 0),
            () if self.drift is None else _components(self.drift, names),
            None if self.prior is None else text_of(self.prior),
            loss,
            method.tau if loss else 1.0,
        )
        return module_of(recipe).kernel  # type: ignore[no-any-return]

    def walls(self, problem: Problem) -> Kernel | None:
        if self.region is None:
            return None
        return module_of(Region(tuple(problem.names), text_of(self.region))).kernel  # type: ignore[no-any-return]


def _components(drift: Any, names: tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(drift, Mapping) and set(drift) <= set(names):
        drift = [drift.get(name, 0) for name in names]
    entries = np.array([] if isinstance(drift, Mapping) else drift, dtype=object).ravel()
    if len(entries) != len(names):
        raise ArgumentError(f"A drift needs an expression for each of {', '.join(names)}.")
    return tuple(map(text_of, entries))
