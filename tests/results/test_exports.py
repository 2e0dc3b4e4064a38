from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import SAMPLE_A, values

import symgeo
from symgeo import models

HOURS = symgeo.datasets.load("aircondit7")


def test_a_frame_holds_the_normal_posterior_and_its_t_interval():
    frame = models.normal.fit(SAMPLE_A, method="jeffreys").to_frame(0.9)
    assert list(frame.index) == ["mu", "sigma"]
    assert list(frame) == ["estimate", "se", "mc_error", "lower", "upper"]
    exact = stats.t(8, SAMPLE_A.mean(), SAMPLE_A.std() / np.sqrt(8))
    found = frame.loc["mu", ["lower", "estimate", "upper"]].tolist()
    assert found == pytest.approx(exact.ppf([0.05, 0.5, 0.95]), abs=0.02)


def test_html_escapes_names_and_shows_diagnostics():
    fit = models.bernoulli.fit([0, 0, 0], method="mle")
    assert "edge of its range" in fit._repr_html_()
    named = symgeo.Model.of(replace(fit.model.spec, name="<script>"))
    renamed = {key: {"<b>": 0.5} for key in ("params", "se", "mc_error")}
    page = replace(fit, model=named, **renamed)._repr_html_()
    assert "<script>" not in page and "<b>" not in page and "&lt;b&gt;" in page


def test_a_continuous_distribution_is_scipys_own():
    fit = models.gamma.fit(HOURS, method="mle")
    law, exact = fit.distribution(), stats.gamma(fit.params["shape"], scale=fit.params["scale"])
    x, q = np.array([-1, 0.5, 60, 2000]), np.array([[0, 1e-9, 0.3], [0.5, 0.999, 1]])
    for name, points in {"pdf": x, "logpdf": x, "cdf": x, "sf": x, "ppf": q, "isf": q}.items():
        assert getattr(law, name)(points) == pytest.approx(getattr(exact, name)(points), rel=1e-7)
    assert (law.mean(), law.std()) == pytest.approx((exact.mean(), exact.std()))
    assert stats.kstest(law.rvs(500, random_state=1), exact.cdf).pvalue > 0.01


def test_a_discrete_distribution_is_scipys_own():
    law = models.bernoulli.fit([1, 0, 0, 0], method="mle").distribution()
    assert law.pmf([-1, 0, 0.5, 1, 2]) == pytest.approx([0, 0.75, 0, 0.25, 0])
    assert law.cdf([0, 0.5, 1]) == pytest.approx([0.75, 0.75, 1])
    assert law.ppf([0.7, 0.8]).tolist() == [0, 1]
    assert (law.mean(), law.var()) == pytest.approx((0.25, 0.1875))
    assert set(law.rvs(50, random_state=1)) == {0, 1}


def test_the_distribution_of_a_regression_is_at_its_covariates():
    data = {"y": [0, 0, 0, 1, 0, 1, 1, 1], "g": list("aaaabbbb")}
    fit = models.bernoulli.regress("y ~ g").fit(data, method="mle")
    assert fit.distribution(at={"g": "b"}).pmf(1) == pytest.approx(0.75)
    with pytest.raises(symgeo.ArgumentError, match="`at`"):
        fit.distribution()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_gets_chains_of_the_posterior():
    arviz = pytest.importorskip("arviz")
    data = models.bernoulli.fit([1, 0, 0, 1, 0, 0, 0, 0], method="jeffreys").to_arviz()
    draws, exact = data.posterior["p"].values, stats.beta(2.5, 6.5)
    assert draws.shape == (4, 1000)
    assert (draws.mean(), draws.std()) == pytest.approx((exact.mean(), exact.std()), abs=0.015)
    assert arviz.rhat(data)["p"] < 1.02


def test_a_single_point_has_no_chains():
    fit = models.gamma.fit(HOURS, method="mle")
    assert fit.to_frame(None)["estimate"].tolist() == values(fit.params).tolist()
    with pytest.raises(symgeo.ArgumentError, match="single point"):
        fit.to_arviz()


def test_changing_one_frame_leaves_the_next_alone():
    X = np.column_stack([np.ones(8), np.arange(8)])
    fit = models.bernoulli.regress().fit([0, 0, 1, 0, 1, 0, 1, 1], X=X)
    first, expected = fit.to_frame(), fit.to_frame().to_csv()
    first.iloc[0, 0], first.iloc[0, -1], first.index.name = 7.0, "other", "other"
    assert fit.to_frame().to_csv() == expected


def test_a_tables_p_values_are_those_of_the_tests_however_far_out():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(300), rng.normal(size=(300, 2))])
    fit = models.poisson.regress().fit(rng.poisson(np.exp(X @ [4, 0.1, 0])), X=X)
    expected = [fit.test(name).p_value for name in fit.params]
    assert expected[0] == 0 < expected[1] < 1e-20
    assert list(fit.to_frame()["p_value"]) == pytest.approx(expected, rel=1e-4, abs=0)
