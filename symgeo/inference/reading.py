"""A target, read as a function of one problem's parameters."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np

from symgeo.data.place import Place
from symgeo.errors import ArgumentError
from symgeo.estimators.functionals import Function, Functional
from symgeo.estimators.measure.decisions import numeric_loss
from symgeo.inference.targets import Callback, Expression, Quantity, Target, slot
from symgeo.law.law import Law, check_has_law
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.problem import Problem
from symgeo.specification.definition import Definition
from symgeo.specification.loss import Loss
from symgeo.specification.spec import SOFTMAX
lazy from symgeo.expectations.numeric import numeric
lazy from symgeo.specification.links import LINKS

#: A function's range is guessed from its values at so many points, this far out in the chart.
_PROBES, _REACHES = 192, (3.0, 12.0, 40.0)
#: With more parameters than this, it pays to find the few combinations that a target reads.
_FEW = 3


@dataclass(frozen=True, eq=False)
class Reader:
    """All that gives a target its meaning."""

    definition: Definition
    problem: Problem
    #: The range of each parameter, with any box.
    chart: Chart
    #: The covariates, for a target that names none of its own.
    place: Place | None = None
    loss: Any = None
    #: Gives the place of the covariates that a quantity names.
    locate: Callable[[dict[str, Any]], Place] | None = None

    def functional(self, target: Target) -> Functional:
        if self.place is not None and self.place.size != 1:
            raise ArgumentError(
                f"`at` must be one row, not {self.place.size}. For many, use `predict`."
            )
        if isinstance(target, Quantity):
            return self._quantity(target)
        if isinstance(target, Callback):
            return self._callback(target)
        names = self.problem.names
        name = (
            target.parts[0] if target.formula.strip() == slot(0) and target.parts else target.label
        )
        if name in names and not (self.place and name in self.place.predictors):
            found = Functional.of_parameter(self.problem, names.index(str(name)), self.chart)
            return replace(found, label=target.label)
        return self._expression(target)

    def law(self, place: Place, theta: Array, sets: Array) -> Law:
        """The law at one place, for points with any shape after the first axis."""
        problem, data = self.problem, self.problem.observations
        given = [theta[k] for k in range(len(theta))]  # iterating over an array is slower
        if problem.predictors:
            local = problem.local(problem.reported(theta).reshape(len(theta), -1), place.predictors)
            given = [values[0].reshape(theta.shape[1:]) for values in local]
        given += [values[0] for values in place.covariates.values()]
        if "quantile" in problem.model.routines:
            return Law(problem.kernel, given, data.scale.of(sets))
        return Law(problem.kernel, given, data.scale.of(sets), tuple(self._near[:, sets]))

    @cached_property
    def _near(self) -> Array:
        """The middle and the spread of a few values of each data set."""
        data = self.problem.observations
        rows = data.bounds[:-1] + (data.lengths * np.linspace(0, 0.999, 5)[:, None]).astype(int)
        least, _, middle, _, most = np.sort(data.values[0].take(rows, mode="clip"), axis=0)
        return np.nan_to_num(
            [middle, np.where(most > least, most - least, np.abs(middle) + 1)], nan=1
        )

    def _place_of(self, quantity: Quantity) -> Place:
        if quantity.at and self.locate is None:
            raise ArgumentError(f"Here {quantity.label} takes its covariates from `at` alone.")
        place = self.locate(dict(quantity.at)) if quantity.at and self.locate else self.place
        if place is None and (self.problem.predictors or self.definition.spec.covariates):
            raise ArgumentError(
                f"{quantity.label} depends on the covariates: give their values as `at`."
            )
        return place or Place()

    def _quantity(self, quantity: Quantity) -> Functional:
        problem, kind, place = self.problem, quantity.kind, self._place_of(quantity)
        check_has_law(problem.kernel)
        scale, span = problem.observations.scale, self._span(place)

        def reading(read: Callable[[Law], Array]) -> Function:
            return lambda theta, sets: read(self.law(place, theta, sets))

        def hull(sets: Array) -> Array:
            ends = problem.kernel("hull", 0.0, *(x[0] for x in place.covariates.values()))
            return (scale.of(sets).origin + scale.sign * ends[:, None] + 0 * sets)[
                :: int(scale.sign)
            ]

        label = quantity.label
        if kind == "mean":
            return Functional(label, reading(Law.mean), hull, span=span)
        x = quantity.arguments[0]
        if kind == "hazard":
            limits = _constant_range(0.0, 1.0 if problem.is_discrete else np.inf)
            return Functional(label, reading(lambda law: law.hazard(x)), limits, span=span)
        if kind in ("survival", "cdf"):
            cell, rest = ((x, np.inf), (-np.inf, x))[:: 1 if kind == "survival" else -1]
            log_odds = reading(lambda law: law.log_probability(*cell) - law.log_probability(*rest))
            return Functional(
                label, reading(lambda law: law.probability(*cell)), _constant_range(0.0, 1.0),
                span=span, stretched=(log_odds, lambda odds: 1 / (1 + np.exp(-odds))),
            )  # fmt: skip
        if problem.is_discrete:
            raise ArgumentError(
                "A quantile of a discrete law is not smooth. Ask for a survival probability."
            )
        # A return level of minima is a low.
        tails = quantity.tails[:: int(scale.sign) if kind == "return_level" else 1]
        return Functional(
            quantity.label, reading(lambda law: law.quantile(*tails)), hull, span=span
        )

    def _callback(self, target: Callback) -> Functional:
        names = self.problem.names
        try:
            signature = inspect.signature(target.function)
            by_name = set(signature.parameters) <= set(names) and len(signature.parameters) > 0
            by_name or signature.bind(*names)
        except ValueError:  # a NumPy function has no signature
            by_name = False
        except TypeError:
            raise ArgumentError(
                f"The function must take an array for each of {', '.join(names)}."
            ) from None

        def function(theta: Array, _: Array) -> Any:
            values = dict(zip(names, self.problem.reported(theta)))
            if by_name:
                return target.function(**{name: values[name] for name in signature.parameters})
            return target.function(*values.values())

        return self._with_range(target.label, function)

    def _expression(self, target: Expression) -> Functional:
        problem, spec, place, loss = self.problem, self.definition.spec, self.place, self.loss
        words = set(re.findall(r"\w+", target.formula))
        if isinstance(loss, Loss) and loss.kind != "metric":
            own = numeric_loss(loss, tuple(problem.names))
            if not words.isdisjoint(own.decisions):
                decided = numeric(target.formula, tuple(own.decisions))
                found = self._with_range(
                    target.label, lambda theta, _: decided(*own.target(*theta))
                )
                return replace(found, decided=lambda z: decided(*z))
        if not place and (missing := words & (dict(spec.links).keys() - set(problem.names))):
            raise ArgumentError(
                f"{', '.join(missing)} depends on the covariates: give their values as `at`."
            )
        parts = {name: self._named(name) for name in problem.names if name in words}
        parts |= {
            name: self._linked(name, dict(spec.links), place)
            for name, _ in spec.links
            if place and name in words
        }
        for k, part in enumerate(target.parts):
            parts[slot(k)] = self._named(part) if isinstance(part, str) else self._quantity(part)
        constants = {name: numeric(value, ())() for name, value in spec.fixed}
        constants |= {name: values[0] for name, values in place.covariates.items()} if place else {}
        unused = [name for name in problem.names if name.isidentifier() and name not in parts]
        others = dict.fromkeys(unused, 0.0) | {k: x for k, x in constants.items() if k not in parts}
        compiled = numeric(target.formula, (*parts, *others))

        def function(theta: Array, sets: Array) -> Array:
            return compiled(*(part(theta, sets) for part in parts.values()), *others.values())

        spans = [part.span for part in parts.values() if part.span is not None]
        span = (
            np.concatenate(spans)
            if len(spans) == len(parts) > 0 and len(problem.names) > _FEW
            else None
        )
        return replace(self._with_range(target.label, function), span=span)

    def _named(self, name: str) -> Functional:
        if name not in self.problem.names:
            raise ArgumentError(
                f"There is no parameter {name!r}. Choose from {', '.join(self.problem.names)}."
            )
        return Functional.of_parameter(self.problem, self.problem.names.index(name), self.chart)

    def _linked(self, name: str, links: dict[str, str], place: Place) -> Functional:
        inverse, names = inverse_link(links[name]), self.problem.model.parameters

        def value(theta: Array, sets: Array) -> Array:
            local = dict(zip(names, self.law(place, theta, sets).given))
            return inverse(own_predictor(links, name, local)[0])

        found = self._with_range(name, value)
        return replace(found, span=self._span(place))

    def _span(self, place: Place) -> Array | None:
        """A row's own parameters are linear in the coefficients."""
        problem, size = self.problem, len(self.problem.names)
        if not problem.predictors or size <= _FEW:
            return None
        local = np.concatenate(
            problem.local(problem.reported(np.eye(size, size + 1)), place.predictors)
        )
        return local[:, :-1] - local[:, -1:]

    def _with_range(self, label: str, function: Function) -> Functional:
        """The range is the round numbers, or ends of a parameter's, that bound it far and wide."""
        chart = self.problem.ranges

        @cache
        def ends() -> tuple[float, float]:
            far = _probes(len(chart.lower))
            points = chart.points(np.where(chart.is_bounded[:, None], far, np.sinh(far)))[0]
            values = np.broadcast_to(function(points[:, :, None], np.arange(1)), (_PROBES, 1))
            if not len(values := values[~np.isnan(values)]):
                return -np.inf, np.inf
            if (values == values[0]).all() and len(values) == _PROBES:
                return values[0], values[0]
            marks = np.concatenate([[-np.inf, -1.0, 0.0, 1.0, np.inf], chart.lower, chart.upper])
            return marks[marks <= values.min()].max(), marks[marks >= values.max()].min()

        return Functional(label, function, lambda sets: _constant_range(*ends())(sets))


def own_predictor(
    links: dict[str, str], name: str, local: dict[str, Any]
) -> tuple[Array, dict[str, Any]]:
    """What the inverse link takes, and its slope in each predictor. On a simplex it is a logit."""
    rivals = [other for other, link in links.items() if link == links[name] == SOFTMAX]
    rest = reduce(np.logaddexp, (local[other] for other in rivals if other != name), 0.0)
    slopes = {other: -np.exp(local[other] - rest) for other in rivals}
    return local[name] - rest, slopes | {name: 1.0}


def inverse_link(link: str) -> Callable[..., Array]:
    link = "logit" if link == SOFTMAX else link
    return numeric(LINKS[link][0] if link in LINKS else link, ("eta",))


def _constant_range(lower: float, upper: float) -> Callable[[Array], Array]:
    return lambda sets: np.array([[lower], [upper]]).repeat(len(sets), axis=1)


@cache
def _probes(size: int) -> Array:
    rng = np.random.default_rng(0)
    return rng.uniform(-1, 1, (size, _PROBES)) * rng.choice(_REACHES, (size, _PROBES))
