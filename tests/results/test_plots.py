import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import SAMPLE_A

import symgeo
from symgeo import models

HOURS = symgeo.datasets.load("aircondit7")


def drawn(fit, kind, **options):
    ax = Figure().subplots()
    fit.plot(kind, ax, **options)
    ax.figure.savefig(io.BytesIO(), dpi=30)
    return ax


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata().T


@pytest.fixture(scope="module")
def normal():
    return models.normal.fit(SAMPLE_A, method="mle"), stats.norm(SAMPLE_A.mean(), SAMPLE_A.std())


def test_the_fit_is_the_density(normal):
    x, y = line(drawn(normal[0], "fit"), "fitted")
    assert y == pytest.approx(normal[1].pdf(x))


def test_a_discrete_fit_is_its_masses():
    x, y = line(drawn(models.bernoulli.fit([1, 0, 0, 0], method="mle"), "fit"), "fitted")
    assert (x.tolist(), y.tolist()) == ([0, 1], pytest.approx([0.75, 0.25]))


def test_censored_data_are_shown_by_kaplan_and_meier():
    seen = np.arange(24) % 3 > 0
    x, y = line(drawn(models.weibull.fit(HOURS, "mle", event=seen), "fit"), "Kaplan–Meier")
    exact = stats.ecdf(stats.CensoredData.right_censored(HOURS, ~seen)).sf
    last = np.append(np.diff(x) > 0, True)
    assert y[last] == pytest.approx(exact.evaluate(x[last]))


def test_a_probability_plot_has_the_quantiles_inside_a_band(normal):
    ax = drawn(normal[0], "probability")
    x, z = line(ax, "fitted")
    assert x == pytest.approx(normal[1].ppf(stats.norm.cdf(z)))
    assert line(ax, "data")[1] == pytest.approx(stats.norm.ppf((np.arange(8) + 0.5) / 8))
    assert ax.collections[0].get_paths()[0].contains_points(np.c_[x, z][1:-1]).all()


def test_return_levels_are_per_period(normal):
    period, level = line(drawn(normal[0], "return_level", per_period=12), "fitted")
    assert level == pytest.approx(normal[1].isf(1 / (12 * period)))


def test_the_measure_is_jeffreys_posterior_with_the_estimates_marked():
    ax = drawn(models.bernoulli.fit([1, 0, 0, 1, 0, 0, 0, 0], method="jeffreys"), "measure")
    p, height = ax.collections[0].get_paths()[0].vertices.T
    assert height[height > 0] == pytest.approx(stats.beta(2.5, 6.5).pdf(p[height > 0]), abs=0.15)
    assert line(ax, "mle")[0] == pytest.approx(0.25)
    assert line(ax, "jeffreys")[0] == pytest.approx(2.5 / 9, abs=1e-3)


def test_the_field_of_a_proportion_is_p_less_a_half():
    p, field = drawn(models.bernoulli.fit([1, 0, 0], method="mle"), "field").lines[0].get_data()
    assert field == pytest.approx(p - 0.5)


@pytest.mark.parametrize("kind", ["measure", "field", "trace"])
def test_names_are_not_read_as_tex(kind):
    fit = models.gamma.fit({r"$\oops$": HOURS}, column=r"$\oops$")
    assert drawn(fit, "fit").get_xlabel() == r"$\oops$"
    assert "shape" in (ax := drawn(fit, kind)).get_xlabel() + ax.get_ylabel()


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("pie", {}, "no plot 'pie'"),
        ("measure", {}, "single point"),
        ("field", {"parameters": ["mu", "nu"]}, "mu, sigma"),
        ("fit", {"level": 0.9}, "no option 'level'"),
    ],
)
def test_a_plot_that_makes_no_sense_is_refused(normal, kind, options, cause):
    with pytest.raises(symgeo.ArgumentError, match=cause):
        drawn(normal[0], kind, **options)
