"""A model fitted to data: all that a user can ask of it. Each method delegates."""

from dataclasses import replace
from typing import Any
lazy from os import PathLike

import numpy as np
lazy import pandas as pd

from symgeo.errors import ArgumentError
from symgeo.inference import future, goodness, hypotheses
from symgeo.inference.future import Forecast
from symgeo.inference.hypotheses import Test
from symgeo.inference.intervals import checked_level
from symgeo.inference.targets import Quantity, listed
from symgeo.numerics.arrays import Array
from symgeo.results.fitted import Fitted
from symgeo.results.summary import brief, summary
from symgeo.runtime.domain import whole
lazy from symgeo.law.frozen import frozen
lazy from symgeo.results.estimate import Estimate
lazy from symgeo.results.exports import to_frame, to_html
lazy from symgeo.results.plots import Kind, plot
lazy from symgeo.results.prediction import predict
lazy from symgeo.results.storage import save
lazy from symgeo.results.traces import chains_of


class Fit(Fitted):
    """A model fitted to data. In a regression, `at` gives the covariates' values."""

    def quantile(self, probability: Any, at: Any = None) -> Any:
        """Estimate the value below which this share of the law lies: 0.1 for the B10 life.

        A list of probabilities gives a list of estimates.
        """
        return self._each("quantile", probability, at)

    def return_level(self, period: Any, per_period: float = 1, at: Any = None) -> Any:
        """Estimate the level passed once in `period` years, with `per_period` values a year.

        A list of periods gives a list of estimates.
        """
        return self._each("return_level", period, at, *[per_period] * (per_period != 1))

    def survival(self, x: Any, at: Any = None) -> Any:
        """Estimate the probability of a value above `x`, or above each of a list."""
        return self._each("survival", x, at)

    def hazard(self, x: Any, at: Any = None) -> Any:
        """Estimate the failure rate at `x`, or at each of a list."""
        return self._each("hazard", x, at)

    def mean(self, at: Any = None) -> Estimate:
        """Estimate the mean of an observation."""
        return self.estimate(Quantity.of("mean"), at)

    def test(self, target: Any, value: Any = 0.0, side: str = "both", at: Any = None) -> Test:
        """Test that a `target`, as for `estimate`, equals `value`. It agrees with the interval.

        `side` is the alternative: "both", "less" or "greater". A list of coefficients, or a term
        of a formula, tests that all of them have the `value`, or each its own from a list.
        """
        names, is_list = list(self.params), isinstance(target, list | tuple)
        terms = [hypotheses.members(names, x) if isinstance(x, str) else [] for x in listed(target)]
        if is_list and not all(terms):
            raise ArgumentError(
                f"Give a list of coefficients or terms. There are {', '.join(names)}."
            )
        chosen = [name for term in terms for name in term]
        try:
            nulls = np.broadcast_to(np.array(value, float), len(terms)).repeat(
                [len(x) or 1 for x in terms]
            )
        except TypeError, ValueError:
            raise ArgumentError(
                f"The value must be a number, or one for each target, not {value!r}."
            ) from None
        if len(set(chosen)) < 2:
            only = chosen[0] if chosen and at is None else listed(target)[0]
            return hypotheses.of_one(self.values(only, at), float(nulls[0]), side)
        if side != "both":
            raise ArgumentError("A test of several coefficients has no side.")
        return hypotheses.of_several(
            self.solution, dict(zip(chosen, nulls.tolist())), self.request.seed
        )

    def check(self, replicates: int = 999) -> Test:
        """Test that the law fits, by Anderson and Darling's statistic.

        The p-value is from so many `replicates`: data sets drawn at the fit, censored as the data
        were, and fitted again. The fit's `seed` sets them.
        """
        return goodness.check(self.solution, whole(replicates, "replicates"), self.request.seed)

    def residuals(self) -> Array:
        """Give each row's quantile residual. They are standard normal if the law is right.

        A censored or discrete value is put at a random place in its cell, set by the fit's `seed`.
        """
        return goodness.residuals(self.solution, self.request.seed)

    def next_quantile(self, probability: Any, at: Any = None) -> Any:
        """Give the value that a new observation is below with this `probability`.

        Unlike `quantile`, it allows for the error of the fit, and so lies further out. A list of
        probabilities gives a list.
        """
        shares = [Quantity.of("quantile", share).arguments[0] for share in listed(probability)]
        found = future.next_quantiles(
            self.solution, self.single_place(at), shares, self.request.seed
        )
        return found if np.ndim(probability) else found[0]

    def prediction_interval(self, level: float = 0.95, at: Any = None) -> tuple[float, float]:
        """Give (low, high), which hold a new observation with the probability `level`."""
        low, high = self.next_quantile([(1 - checked_level(level)) / 2, (1 + level) / 2], at)
        return low, high

    def forecast(self, time: float, level: float = 0.95) -> Forecast:
        """Give the number of the right-censored units that will have failed by the age `time`.

        The result has `survivors`, `expected`, and the `low` and `high` ends of a prediction
        interval at `level`.
        """
        age = Quantity.of("cdf", time).arguments[0]
        return future.forecast(self.solution, age, checked_level(level), self.request.seed)

    def predict(
        self, at: Any = None, level: float = 0.95, parameter: str | None = None
    ) -> pd.DataFrame:
        """Give a linked `parameter` at each row of `at`, or of the data, with its interval."""
        theta = np.array(list(self.params.values()))
        spec, place = self.model.spec, self.place(at)
        return predict(spec, self.problem, place, theta, self.covariance, level, parameter)

    def summary(self, level: float = 0.95) -> str:
        """Give a table of the estimates, their errors and intervals, with any diagnostics."""
        return summary(self, level)

    def to_frame(self, level: float | None = 0.95) -> pd.DataFrame:
        """Give a row for each parameter; in a regression, with p-values and exp(coefficient).

        With `level=None`, nothing is computed.
        """
        return to_frame(self, level)

    def to_arviz(self, **settings: Any) -> Any:
        """Give chains of the fit's process, for ArviZ. The settings are those of `simulate`."""
        return chains_of(self, **settings).to_arviz()

    def distribution(self, at: Any = None) -> Any:
        """Give the law of an observation at `params`, as a frozen SciPy distribution."""
        law = self.law(self.single_place(at))
        return frozen(
            replace(law, given=np.array(law.given).ravel().tolist()), self.model.spec.name
        )

    def plot(self, kind: Kind = "fit", ax: Any = None, **options: Any) -> Any:
        """Draw one `kind` of plot on Matplotlib's axes `ax`, or on new ones, and give them back."""
        return plot(self, kind, ax, **options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON for `symgeo.load`. It holds the columns of the data that were used."""
        save(self, path)

    def __repr__(self) -> str:
        return brief(self)

    def _repr_html_(self) -> str:
        return to_html(self)

    def _each(self, kind: str, values: Any, at: Any, *others: float) -> Any:
        if np.ndim(values):
            return [self._each(kind, value, at, *others) for value in values]
        return self.estimate(Quantity.of(kind, values, *others), at)
