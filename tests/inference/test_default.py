"""The default on what people report: against exact limits, and on awkward samples."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import INPUTS, POSITIVE, REAL, ROOT, table, values

import symgeo
from symgeo import models

HEIGHTS = [162, 165, 168, 169, 170, 171, 173, 175, 178, 181]
FIVE = [120, 340, 410, 800, 1900]
HOURS = symgeo.datasets.load("aircondit")
EXACT = json.loads((ROOT / "tests" / "data" / "limits.json").read_text())
warned = pytest.mark.filterwarnings("ignore::symgeo.SymgeoWarning")


def assert_sound(estimate):
    low, high = estimate.interval()
    assert low <= estimate.value <= high
    assert low < high


@pytest.mark.parametrize("case", EXACT, ids=lambda case: case["model"])
def test_limits_and_predictions_agree_with_exact_conditional_inference(case):
    fit = getattr(models, case["model"]).fit(case["values"])
    for target, exact in case["limits"].items():
        low, high = fit.estimate(target).interval()
        assert exact["0.02"] < low < exact["0.03"]
        assert exact["0.97"] < high < exact["0.98"]
    low, high = fit.next_quantile([0.01, 0.99])
    assert case["next"]["0.008"] < low < case["next"]["0.012"]
    assert case["next"]["0.988"] < high < case["next"]["0.992"]


def test_a_profile_limit_is_the_constrained_maximum_that_scipy_finds():
    fit = models.weibull.fit(HOURS, "mle")
    top = stats.weibull_min(fit.params["shape"], 0, fit.params["scale"]).logpdf(HOURS).sum()
    for limit in fit.quantile(0.1).interval(kind="profile"):

        def fall(shape, limit=limit):
            scale = limit / (-np.log(0.9)) ** (1 / shape)
            return top - stats.weibull_min(shape, 0, scale).logpdf(HOURS).sum()

        least = optimize.minimize_scalar(fall, bounds=(0.2, 5)).fun
        assert 2 * least == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


def test_skewed_samples_give_sensible_means_and_quantiles():
    assert models.lognormal.fit(HOURS).mean().value == pytest.approx(133, rel=0.03)
    low, high = models.lognormal.fit(FIVE).quantile([0.01, 0.9])
    assert (low.value, high.value) == pytest.approx((26, 1590), rel=0.1)


def test_far_return_levels_rise():
    levels = models.gev.fit(table("sask")["flow"]).return_level([500, 2000, 5000])
    assert [x.value for x in levels] == pytest.approx([386, 606, 801], rel=0.02)


@pytest.mark.parametrize("method", ["frechet", "diffusion"])
def test_a_measure_refuses_a_mean_that_does_not_exist(method):
    with pytest.raises(symgeo.SymgeoError, match="does not exist"):
        models.lognormal.fit(HOURS, method).mean()
    with pytest.raises(symgeo.SymgeoError, match="does not exist"):
        models.lognormal.fit(FIVE, method).quantile(0.9)
    with pytest.raises(symgeo.SymgeoError, match="does not exist"):
        models.lognormal.fit(FIVE, method).quantile(0.01)


@pytest.mark.parametrize("nu", [0.9, 1, 1.06, 1.15])
def test_a_mean_is_found_wherever_two_heavy_tails_allow_one(nu):
    found = models.student_t.compile().kernel("mean", 3.0, 2.0, float(nu))[0]
    assert found == pytest.approx(3 if nu > 1 else np.nan, rel=1e-5, nan_ok=True)


def test_a_corner_where_the_support_ends_on_a_value_is_no_maximum():
    """Such a GPD sample ends its search at the uniform law, with a standard error of nothing."""
    x = stats.genpareto.rvs(-0.25, size=(300, 10), random_state=np.random.default_rng(0))
    fits = models.gpd.fit_many(x, level=0.95)
    assert fits.se["xi"].min() > 0.05
    assert np.mean(fits.intervals["xi"][1] < -0.25) < 0.04


def test_the_correction_fades_beside_a_law_whose_information_is_singular():
    """The skew-normal's is at a shape of 0, where its first-order bias has no bound."""
    x = stats.skewnorm.rvs(0.5, size=(60, 30), random_state=np.random.default_rng(0))
    default, mle = (models.skew_normal.fit_many(x, m).params["scale"] for m in ("auto", "mle"))
    errors = [np.mean((scale[~np.isnan(mle)] - 1) ** 2) ** 0.5 for scale in (default, mle)]
    assert errors[0] < 1.1 * errors[1]


def test_chains_near_a_unit_root_all_get_a_law_that_fits():
    x = models.ar1.sample([0, 0.97, 1], 30, replicates=1500)
    fits = models.ar1.fit_many(x)
    mu, rho, sigma = (values[:, None] for values in fits.params.values())
    loglik = stats.norm.logpdf(x[:, 1:], mu + rho * (x[:, :-1] - mu), sigma).sum(axis=1)
    # The greatest likelihood is that of a line whose slope is at most 1.
    before, after = (part - part.mean(axis=1, keepdims=True) for part in (x[:, :-1], x[:, 1:]))
    slope = np.minimum((before * after).sum(axis=1) / (before * before).sum(axis=1), 1)
    top = -29 / 2 * (1 + np.log(2 * np.pi * (after - slope[:, None] * before).var(axis=1)))
    assert (2 * (top - loglik) < stats.chi2.ppf(0.9, 3)).all()


def test_the_parameters_are_one_law_that_fits():
    mean = models.gamma.fit(HEIGHTS).distribution().mean()
    assert mean == pytest.approx(np.mean(HEIGHTS), abs=stats.sem(HEIGHTS))


@warned
@pytest.mark.parametrize("option", [{"event": 1}, {"truncation": (0, np.inf)}, {"weights": 1}])
@pytest.mark.parametrize("method", ["auto", "firth"])
def test_an_option_that_changes_nothing_changes_no_result(option, method):
    plain = models.gamma.fit(HEIGHTS, method).params
    assert models.gamma.fit(HEIGHTS, method, **option).params == pytest.approx(plain, rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "firth", "cox_snell"])
def test_a_stop_that_no_unit_would_reach_changes_no_result(method):
    hours = [820, 905, 950, 985, 1010, 1040, 1075, 1130]
    stopped = models.weibull.fit(hours, method, censor_times=3000)
    assert stopped.params == pytest.approx(models.weibull.fit(hours, method).params, rel=1e-4)


@warned
def test_a_limiting_model_gives_its_mean():
    counts = [0, 5, 2, 3, 6, 3, 6, 3, 7, 2, 3, 3, 5, 1, 3, 1, 6, 6, 3, 3]
    assert models.negative_binomial.fit(counts).mean().value == pytest.approx(3.55, abs=0.01)


@warned
@pytest.mark.parametrize(
    ("name", "x", "options", "target"),
    [
        ("frechet", [0.8, 1.4, 0.97], {}, "quantile(0.5)"),
        ("exponential", [300] + [1000] * 19, {"event": [1] + [0] * 19}, "mean()"),
        ("inverse_gamma", [0.36, 1.64, 2.15, 0.27, 0.26], {}, "mean()"),
        ("lognormal3", [10.3, 10.7, 10.9, 11, 11.1, 11.2, 11.4, 11.9], {}, "quantile(0.1)"),
        ("weibull", [*HOURS, 1e20], {"missing_codes": ()}, "quantile(0.1)"),
    ],
)
def test_an_awkward_sample_gives_estimates_inside_their_intervals(name, x, options, target):
    fit = getattr(models, name).fit(x, **options)
    for each in [target, *fit.params]:
        assert_sound(fit.estimate(each))
    assert name in fit.summary()


@warned
def test_a_mean_that_may_be_infinite_has_no_upper_limit():
    mean = models.log_logistic.fit(table("genfan"), column="hours", event="status").mean()
    assert_sound(mean)
    assert mean.interval()[1] == np.inf


@warned
def test_no_failures_give_a_bound():
    hours = pd.read_csv(INPUTS / "no-failures.csv")["hours"]
    with pytest.warns(symgeo.SymgeoWarning, match="Nothing failed"):
        fit = models.weibull.fix(shape=2).fit(hours, event=0)
    assert fit.estimate("scale").interval(0.9, "lower") == pytest.approx((1782.38, np.inf), 1e-5)
    rate = models.exponential.fit(hours, event=0).estimate("rate")
    assert rate.interval(0.9, "upper")[1] == pytest.approx(0.000319803, rel=1e-5)


@warned
def test_profile_intervals_of_three_parameter_laws():
    b10 = models.lognormal3.fit(table("bearings")["mrev"]).quantile(0.1)
    assert b10.interval(kind="profile") == pytest.approx((17.6, 42.6), abs=0.06)
    level = models.pearson3.fit(np.log10(table("sask")["flow"])).return_level(100)
    assert level.interval(kind="profile") == pytest.approx((2.13, 2.75), abs=0.006)


def test_starts_move_with_the_data():
    density = "(0.3*exp(-(x-a)**2/2) + 0.7*exp(-(x-b)**2/2))/sqrt(2*pi)"
    mixture = symgeo.Model(density, {"a": REAL, "b": REAL}, REAL)
    x = [99.5, 100.2, 100.6, 103.1, 103.6, 103.9, 104, 104.3, 104.6, 105.2]
    assert mixture.fit(x).params["a"] == pytest.approx(100.1, abs=0.1)


@warned
def test_a_typed_law_with_a_part_that_vanishes():
    density = "(c + a*exp(b*x))*exp(-c*x - a/b*(exp(b*x) - 1))"
    fit = symgeo.Model(density, dict.fromkeys("abc", POSITIVE), POSITIVE).fit([1, 2, 3, 4, 5])
    assert fit.mean().value == pytest.approx(3, abs=0.1)
    assert_sound(fit.mean())


def test_a_fitted_law_is_right_in_any_units():
    law = (fit := models.normal.fit(1e6 + np.array(HEIGHTS) / 5)).distribution()
    exact = stats.norm(*values(fit.params))
    assert (law.std(), law.entropy()) == pytest.approx((exact.std(), exact.entropy()), rel=1e-5)
    heavy = models.lomax.fit(stats.lomax(1.5).rvs(200, random_state=0)).distribution()
    assert not np.isfinite(heavy.moment(3))


def test_a_regression_links_the_scale_by_default():
    fit = models.weibull.regress("weeks ~ mp").fit(table("gehan"), "mle", event="status")
    assert fit.params["mp"] == pytest.approx(1.267, abs=1e-3)
    assert "log(scale)" in fit.summary()


def test_a_censored_regression_with_a_transformed_covariate():
    hours = [980, 1540, 1870, 2000, 2000, 310, 450, 640, 720, 1010, 95, 170, 230, 260, 390]
    units = {"volts": np.repeat([30, 40, 50], 5), "hours": hours}
    fit = models.weibull.regress("hours ~ log(volts)").fit(units, event="hours < 2000")
    assert_sound(fit.quantile(0.1, {"volts": 20}))


@warned
def test_irregular_families_get_their_maximum_likelihood_estimates():
    lives = models.weibull3.fit(pd.read_csv(INPUTS / "lives.csv")["hours"], "mle")
    assert values(lives.params) == pytest.approx([2.328074, 88.27569, 97.43162], rel=1e-5)
    coldest = models.gev.fit(pd.read_csv(INPUTS / "station.csv")["EMNT"])
    assert values(coldest.params) == pytest.approx([-21.33228, 4.283818, -0.558567], rel=1e-5)


def test_one_failure_gives_quantiles_in_order():
    fit = models.gamma.fit([0.7175] + [0.7718] * 9, event=[1] + [0] * 9)
    quantiles = fit.quantile([0.01, 0.1, 0.99])
    assert fit.method == "mle"
    assert np.all(np.diff([x.value for x in quantiles]) > 0)


@pytest.mark.parametrize("centre", [0, 1e4, 1e7])
def test_a_cauchy_law_has_no_mean_wherever_it_lies(centre):
    fit = models.cauchy.fit(centre + np.random.default_rng(0).standard_cauchy(50) / 10)
    with pytest.raises(symgeo.FitError, match="does not exist"):
        fit.mean()


def test_skew_normal_samples_get_their_quantiles_even_at_the_half_normal_limit():
    x = stats.skewnorm(3).rvs((40, 30), random_state=0)
    fits = models.skew_normal.fit_many(x, estimate="quantile(0.01)")
    assert not fits.failures
    assert set(fits.method) == {"rstar", "mle"}
    assert fits.estimates["quantile(0.01)"] == pytest.approx(stats.skewnorm(3).ppf(0.01), abs=1)


def test_in_a_large_sample_the_limits_are_still_those_of_the_exact_law():
    x = np.random.default_rng(0).exponential(size=12_000)
    estimate = models.exponential.fit(x).estimate("rate")
    exact = stats.gamma.ppf([0.025, 0.975], len(x)) / x.sum()
    assert estimate.interval() == pytest.approx(exact, abs=1e-3 * estimate.se)
