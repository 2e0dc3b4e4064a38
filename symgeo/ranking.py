"""Several laws fitted to the same data, and ranked."""

import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
lazy import pandas as pd

from symgeo.build.cache import is_generated
from symgeo.catalogue import SPECS
from symgeo.data.binding import kernel_for
from symgeo.data.collection import read
from symgeo.data.dataset import Dataset
from symgeo.data.gathering import is_discrete
from symgeo.errors import ArgumentError, SymgeoError, SymgeoWarning
from symgeo.inference.targets import Target, listed, targets_of
from symgeo.model import Model, dataset_of
from symgeo.results.fit import Fit
from symgeo.runtime.domain import cores
from symgeo.runtime.observations import Observations
from symgeo.runtime.progress import progress_bar
lazy from symgeo.results.plots.quantiles import side_by_side

_LINE = ("normal", "logistic", "gumbel", "gev")
_POSITIVE = ("exponential", "gamma", "weibull", "lognormal", "log_logistic", "inverse_gaussian")
#: The catalogue's usual laws for each kind of data.
USUAL = {
    "counts": ("poisson", "geometric", "negative_binomial_mean", "zero_inflated_poisson"),
    "shares": ("beta", "kumaraswamy", "normal", "logistic", "gamma", "weibull", "lognormal"),
    "excesses": ("exponential", "gpd", "gamma", "weibull", "lognormal"),
    "positive": (*_POSITIVE, *_LINE),
    "real": (*_LINE, "student_t", "pearson3"),
}
#: Whole numbers above zero are taken as counts only if their median is below this.
_FEW = 10
_REPLICATES = 199


def compare(
    data: Any,
    models: Any = None,
    *,
    estimate: Any = (),
    level: float | None = None,
    replicates: int = _REPLICATES,
    seed: int = 0,
    ax: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit several laws by the default method, and give a table with the best by AICc first.

    `models` are models or the catalogue's names, or a mapping from labels to those. By default
    they are the usual ones for such data. `options` describe the data, as in `Model.fit`.

    `weight` is Akaike's, and `p_value` is that of `Fit.check` from so many `replicates`. Each
    quantity in `estimate` gets a column, and with a `level` two more. A model that fails has its
    refusal as its `status`, and stops no other. The fits are drawn on Matplotlib's `ax`, if given.
    """
    dataset, targets = dataset_of(data, options), targets_of(estimate)
    chosen = _labelled(USUAL[_kind(dataset)] if models is None else models)
    if len({is_discrete(model.spec) for model in chosen.values()}) != 1:
        raise ArgumentError("Give at least one model, and not both discrete and continuous ones.")
    _build(list(chosen.values()), dataset)
    rows, fits = [], {}
    for label, model in chosen.items():
        row: dict[str, Any] = {"model": label}
        try:
            with warnings.catch_warnings(action="ignore", category=SymgeoWarning):
                fits[label] = fit = model.fit(data, seed=seed, **options)
                row |= _row(fit, targets, level, replicates)
        except SymgeoError as error:
            row["status"] = str(error)
        rows.append(row)
    ends = ["", *["_low", "_high"] * (level is not None)]
    columns = ["model", "loglik", "aicc", "weight", "p_value", "status"]
    table = pd.DataFrame(rows, columns=columns + [x.label + end for x in targets for end in ends])
    table = table.sort_values("aicc", kind="stable", ignore_index=True)
    odds = np.exp((table["aicc"].min() - table["aicc"]) / 2)
    table["weight"] = odds / odds.sum()
    if ax is not None and fits:
        side_by_side({label: fits[label] for label in table["model"] if label in fits}, ax)
    return table


def _row(fit: Fit, targets: list[Target], level: float | None, replicates: int) -> dict[str, Any]:
    if fit.loglik is None:
        raise ArgumentError("It is not a likelihood, so it cannot be ranked.")
    size, troubles = len(fit.params), list(fit.diagnostics["warnings"])
    penalty = size * fit.n / (fit.n - size - 1) if fit.n > size + 1 else np.inf
    row: dict[str, Any] = {"loglik": fit.loglik, "aicc": 2 * (penalty - fit.loglik)}
    try:
        row["p_value"] = fit.check(replicates).p_value
    except SymgeoError as error:
        troubles.append(f"No check. {error}")
    for target in targets:
        try:
            found = fit.estimate(target)
            row[target.label] = found.value
            if level is not None:
                row[f"{target.label}_low"], row[f"{target.label}_high"] = found.interval(level)
        except SymgeoError as error:
            troubles.append(f"No {target.label}. {error}")
    return row | {"status": " ".join(troubles) or "ok"}


def _labelled(models: Any) -> dict[str, Model]:
    def found(model: Any) -> Model:
        if not isinstance(model, Model) and str(model) not in SPECS:
            raise ArgumentError(f"{model!r} is no model, nor the name of one in the catalogue.")
        return model if isinstance(model, Model) else Model.of(SPECS[model])

    if isinstance(models, Mapping):
        return {str(label): found(model) for label, model in models.items()}
    result: dict[str, Model] = {}
    for model in map(found, listed(models)):
        result[model.name + f" ({len(result) + 1})" * (model.name in result)] = model
    return result


def _observations(dataset: Dataset) -> Observations:
    """The normal law takes any numbers, and its module is always built."""
    return read(Model.of(SPECS["normal"]), dataset)[1]


def _kind(dataset: Dataset) -> str:
    if dataset.threshold is not None:
        return "excesses"
    data = _observations(dataset)
    x = data.values[0]
    if (
        data.cells is None
        and (x == np.floor(x)).all()
        and x.min() >= 0
        and (x.min() == 0 or np.median(x) < _FEW)
    ):
        return "counts"
    return "real" if x.min() <= 0 else "shares" if x.max() < 1 else "positive"


def _build(models: list[Model], dataset: Dataset) -> None:
    """Compile side by side what has not been yet. A failure is met again in the fit."""
    has_cells = any(
        x is not None for x in (dataset.event, dataset.upper, dataset.below, dataset.censor_times)
    )
    kinds = has_cells, dataset.truncation is not None
    new = [
        x.spec
        for x in models
        if not is_generated(replace(x.spec, cells=kinds[0], truncated=kinds[1]))
    ]
    if len(new) < 2:
        return

    def built(spec: Any) -> None:
        with suppress(SymgeoError):
            kernel_for(spec, *kinds)

    with ThreadPoolExecutor(cores()) as pool, progress_bar(None, len(new), "Compiling") as advance:
        for _ in pool.map(built, new):
            advance(1)
