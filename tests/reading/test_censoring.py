import numpy as np
import pytest
from scipy import optimize, stats
from support import values

import symgeo
from symgeo import models

X = np.random.default_rng(0).weibull(1.7, 60) * 3


def maximum(loglik):
    found = optimize.minimize(
        lambda y: -loglik(stats.weibull_min(np.exp(y[0]), scale=np.exp(y[1]))),
        [0.5, 1],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-12},
    )
    return np.exp(found.x)


def test_known_times_give_the_censored_information_and_drift():
    model = models.weibull.censored(2.5)
    fit = model.fit(X, "mle")
    geometry = model.geometry.at(fit.params)
    assert fit.covariance == pytest.approx(geometry.inverse_metric / 60)
    corrected = values(model.fit(X, "cox_snell").params)
    assert corrected == pytest.approx(values(fit.params) + geometry.firth_drift / 60)
    assert "known censoring times" in fit.summary()
    estimated = models.weibull.fit(np.minimum(X, 2.5), "cox_snell", event=X < 2.5)
    assert values(estimated.params) == pytest.approx(corrected)
    assert "estimated from the data" in estimated.summary()


@pytest.mark.parametrize("name", ["frechet", "lognormal", "gumbel", "log_logistic", "lomax"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_tables_of_partial_integrals_match_a_quadrature_of_the_censored_law(name, side):
    x, family = np.random.default_rng(3).lognormal(0, 0.9, 80), getattr(models, name)
    limit = 0.5 if side == "left" else 4.0
    lower, upper = (
        (np.where(x > limit, x, -np.inf), np.maximum(x, limit))
        if side == "left"
        else (np.minimum(x, limit), np.where(x < limit, x, np.inf))
    )
    family = family.fix(shape=4) if name == "lomax" else family
    mle, corrected = (family.fit(lower, m, upper=upper) for m in ("mle", "cox_snell"))
    geometry = family.censored(**{side: limit}).geometry.at(mle.params)
    assert mle.covariance == pytest.approx(geometry.inverse_metric / 80, rel=1e-6)
    shift = values(corrected.params) - values(mle.params)
    assert shift == pytest.approx(geometry.firth_drift / 80, rel=1e-5)


def test_every_kind_of_censoring_has_its_likelihood():
    exact, left, right = X[:20], np.ceil(X[20:30]), X[30:40] / 2
    cells = np.column_stack([X[40:] * 0.8, X[40:] + 1])
    data = stats.CensoredData(exact, left=left, right=right, interval=cells)

    def loglik(law):
        parts = (
            law.logpdf(exact),
            law.logcdf(left),
            law.logsf(right),
            np.log(np.diff(law.cdf(cells))),
        )
        return sum(part.sum() for part in parts)

    mle = models.weibull.fit(data, "mle")
    assert values(mle.params) == pytest.approx(maximum(loglik), rel=1e-6)
    assert (
        np.abs(values(models.weibull.fit(data).params) - values(mle.params)) < 0.4 * values(mle.se)
    ).all()


@pytest.mark.parametrize("scheme", ["random", "left", "bins", "inspections", "overlapping"])
def test_an_estimated_scheme_gives_the_information_of_the_data(scheme):
    """In a large sample, the expected information is near the observed."""
    rng = np.random.default_rng(1)
    x, c = rng.weibull(1.7, 3000) * 3, rng.uniform(0.5, 5, 3000)
    lower, upper = {
        "random": (np.minimum(x, c), np.where(x < c, x, np.inf)),
        "left": (np.where(x > c / 2, x, -np.inf), np.maximum(x, c / 2)),
        "bins": (np.floor(x), np.floor(x) + 1),
        "inspections": (np.where(x < c, -np.inf, c), np.where(x < c, c, np.inf)),
        "overlapping": (np.floor(x / c) * c, np.floor(x / c) * c + c),
    }[scheme]
    fit = models.weibull.fit(lower, "mle", upper=upper)

    def loglik(theta):
        law = stats.weibull_min(theta[0], scale=theta[1])
        return np.log(np.where(lower == upper, law.pdf(lower), law.sf(lower) - law.sf(upper))).sum()

    theta, steps = values(fit.params), np.diag(values(fit.se))
    curvature = [2 * loglik(theta) - loglik(theta + step) - loglik(theta - step) for step in steps]
    assert curvature == pytest.approx(
        np.diag(steps @ np.linalg.inv(fit.covariance) @ steps), rel=0.08
    )


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("lognormal", lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu))),
        ("gamma", lambda shape, scale: stats.gamma(shape, scale=scale)),
    ],
)
def test_the_likelihood_is_right_far_into_both_tails(name, law):
    x = np.random.default_rng(0).lognormal(0, 0.1, 2000)
    data = stats.CensoredData(x, left=[0.3], right=[3.0, 1.0], interval=[[0.3, 0.31], [0.9, 1.1]])
    fit = getattr(models, name).fit(data, "mle")
    law = law(**fit.params)
    cells = [
        law.cdf(0.3),
        law.sf(3.0),
        law.sf(1.0),
        *np.diff(law.cdf([[0.3, 0.31], [0.9, 1.1]]))[:, 0],
    ]
    assert fit.loglik == pytest.approx(law.logpdf(x).sum() + np.log(cells).sum(), rel=1e-9)


def test_truncation_divides_by_the_windows_mass():
    x = X[X > 1.5]
    expected = maximum(lambda law: np.sum(law.logpdf(x) - law.logsf(1.5)))
    assert values(models.weibull.fit(x, "mle", truncation=(1.5, None)).params) == pytest.approx(
        expected, rel=1e-6
    )
    # An exponential has no memory, so each method is that of the excesses.
    truncated = models.exponential.fit(x, "firth", truncation=(1.5, None))
    assert truncated.params["rate"] == pytest.approx((len(x) - 1) / np.sum(x - 1.5))
    with pytest.raises(symgeo.DataError, match="outside the truncation window"):
        models.weibull.fit(X, truncation=(1.5, None))


@pytest.mark.parametrize("event", [[0, 0, 0, 0, 1], [0] * 5])
@pytest.mark.parametrize("method", ["auto", "mle", "jeffreys"])
def test_too_few_failures_suggest_fixing_the_shape(event, method):
    with pytest.raises(symgeo.FitError, match=r"No finite estimate exists.*fix\(shape="):
        models.weibull.fit([300, 450, 700, 850, 900], method, event=event)


def test_with_the_shape_fixed_one_failure_is_enough():
    hours = np.array([300, 450, 700, 850, 900])
    fit = models.weibull.fix(shape=2).fit(hours, "mle", event=[0, 0, 0, 0, 1])
    assert fit.params == pytest.approx({"scale": np.sqrt(np.sum(hours**2))})
    assert fit.estimate("scale/shape").value == pytest.approx(fit.params["scale"] / 2)


def test_events_must_be_zeros_and_ones():
    with pytest.raises(symgeo.DataError, match=r"event neither .* row 2 \(2\)"):
        models.weibull.fit([1, 2, 3], event=[1, 2, 1])
