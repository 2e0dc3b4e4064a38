"""Several methods on one data set. A refusal by one does not hide the others."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from symgeo.data.collection import read
from symgeo.data.dataset import Dataset
from symgeo.errors import ArgumentError, FitError, SymgeoError, SymgeoWarning
from symgeo.estimators.request import Request
from symgeo.model import Model
from symgeo.results.coefficients import Entry, entry_of, table_of
from symgeo.results.fit import Fit
from symgeo.runtime.methods import METHODS, method_named

_WITH_PRIOR = ("map", "posterior")
#: With more, a bias is lost in the standard error, and a second method or an interval only costs
#: time.
MANY_ROWS = 100_000


@dataclass(frozen=True)
class Questions:
    """What is asked of every fit."""

    targets: Sequence[str]
    at: dict[str, Any] | None
    level: float | None
    side: str = "both"
    #: Whether intervals were asked for. If not, only the default's are found.
    is_for_all: bool = True


@dataclass(frozen=True)
class Answer:
    fit: Fit
    params: dict[str, Entry]
    #: Without those that this method could not give. `warnings` says why.
    estimates: dict[str, Entry]
    warnings: list[str]
    has_intervals: bool
    #: Of each coefficient's being zero, in a regression that has intervals.
    p_values: dict[str, float]


@dataclass
class SideBySide:
    answers: dict[str, Answer] = field(default_factory=dict)
    refusals: dict[str, SymgeoError] = field(default_factory=dict)
    #: The method that `auto` chose, if it was asked.
    auto: str | None = None

    @property
    def leading(self) -> Fit:
        """The one to save or plot."""
        return self.answers.get(self.auto or "", next(iter(self.answers.values()))).fit


def compare(
    model: Model,
    dataset: Dataset,
    request: Request,
    named: Sequence[str],
    questions: Questions,
    announce: Callable[[str], None],
) -> SideBySide:
    """With no method `named`, all that apply. Raises if every one refuses."""
    methods = list(dict.fromkeys(named)) or _applicable(model, dataset, request)
    requests = dict(zip(methods, _requests(request, methods)))
    result = SideBySide()
    fits: dict[str, Fit] = {}
    for name, asked in (requests if named else {"auto": request, **requests}).items():
        announce(f"Fitting {model.name} by {name}")
        try:
            with warnings.catch_warnings(
                action="ignore", category=SymgeoWarning
            ):  # kept in the fit
                fits[name] = fits.get(name) or Fit.of(model, dataset, asked.checked())
        except (FitError, ArgumentError) as error:
            result.refusals[name] = error
            continue
        if name == "auto":
            result.auto = fits[name].method
            fits[result.auto] = fits[name]
        if not methods:
            methods = [name := fits["auto"].method]
        if name in methods:
            has_intervals = questions.is_for_all or name == result.auto
            asked_of_it = questions if has_intervals else replace(questions, level=None)
            result.answers[name] = _answer(fits[name], asked_of_it)
    if not result.answers:
        raise next(iter(result.refusals.values()))
    result.answers = dict(
        sorted(result.answers.items(), key=lambda item: item[0] != result.auto and not named)
    )
    result.refusals = {name: why for name, why in result.refusals.items() if name in methods}
    return result


def is_large(dataset: Dataset) -> bool:
    return len(next(iter(dataset.data.values()))) > MANY_ROWS


def _applicable(model: Model, dataset: Dataset, request: Request) -> list[str]:
    """The methods to set side by side, or none if the default is to stand alone."""
    if request.prior is not None:
        return ["mle", *_WITH_PRIOR]
    if request.tau is not None:
        return ["mle", *(name for name, method in METHODS.items() if method.takes_tau)]
    if is_large(dataset):
        return []
    unfit = {*_WITH_PRIOR, *["median", "rstar"] * (not model.spec.is_likelihood)}
    # Where the geometry is summed over rows at every node, a measure can take minutes.
    is_slow = model.spec.by_rows or (data := read(model, dataset)[1]).cells or data.window
    return [k for k, method in METHODS.items() if k not in unfit and not (is_slow and method.tau)]


def _requests(request: Request, methods: list[str]) -> list[Request]:
    """`tau` and `prior` go to the methods that take them; if none does, to all, which refuse."""
    tempered = [name for name in methods if name == "auto" or method_named(name).takes_tau]
    informed = [name for name in methods if name in ("auto", *_WITH_PRIOR)]
    return [
        replace(
            request,
            method=name,
            tau=request.tau if name in (tempered or methods) else None,
            prior=request.prior if name in (informed or methods) else None,
        )
        for name in methods
    ]


def _answer(fit: Fit, questions: Questions) -> Answer:
    estimates, troubles = {}, []
    with warnings.catch_warnings(record=True, action="always", category=SymgeoWarning) as caught:
        params, effects = table_of(fit, questions.level, questions.side)
        for target in questions.targets:
            try:
                estimate = fit.estimate(target, questions.at)
                estimates[target] = entry_of(estimate, questions.level, questions.side)
            except FitError as error:
                troubles.append(f"No value for {target}. {error}")
    heard = [*fit.diagnostics["warnings"], *(str(each.message) for each in caught), *troubles]
    p_values = {name: effect.p_value for name, effect in effects.items()}
    has_intervals = questions.level is not None
    return Answer(fit, params, estimates, list(dict.fromkeys(heard)), has_intervals, p_values)
