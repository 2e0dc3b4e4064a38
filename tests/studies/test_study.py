import shutil
import subprocess
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import symgeo
from symgeo import models

#: n times the bias of (shape, scale) at (2, 1), by quadrature over the sufficient statistic.
TABLE_1 = {
    50: {"mle": (5.736, -0.972), "jeffreys": (5.735, 1.330), "diffusion": (-0.931, 0.722)},
    200: {"mle": (5.475, -0.972), "jeffreys": (5.475, 1.271), "diffusion": (-0.231, 0.182)},
}
#: The same way: the relative bias in per cent at n = 20, by true shape.
FIVE = ["mle", "cox_snell", "firth", "diffusion", "frechet"]
AT_TWENTY = {
    0.5: [12.6, -4.1, 0.0, -0.2, -0.1, 0.9, -1.0, 3.1, 0.2, -3.1],
    2: [15.9, -4.9, 0.0, -0.3, -1.5, 2.5, -5.8, 9.0, 0.5, -1.0],
    9: [17.2, -5.0, 0.0, -0.3, -9.0, 9.5, -25.4, 35.7, 0.6, -0.7],
}


def run(*arguments, **options):
    return symgeo.study(*arguments, **{"coverage_replicates": 0, **options})


def assert_near(table, expected, name="bias", rounding=1e-6):
    gaps = np.abs(table[name] - expected) - rounding
    assert (gaps < 4 * table[f"{name}_se"]).all(), table.assign(expected=expected).to_string()


@pytest.fixture(scope="module")
def table_1():
    return run(models.gamma, [2, 1], list(TABLE_1), 200, 120_000, list(TABLE_1[50]))


def test_table_1_is_reproduced(table_1):
    table = table_1.table
    exact = np.ravel([list(row.values()) for row in TABLE_1.values()])
    assert_near(table, exact / table["n"])
    papers = [20, 5, 20, 18, 57, 15, 19, 5, 19, 10, 28, 13]  # its errors, in thousandths
    assert (1000 * table["n"] * table["bias_se"] < papers).all()
    assert_near(table.query("method == 'diffusion'"), [0.3824, 0.2147, 0.1877, 0.1058], "rmse")
    assert list(table["replicates"][:4]) == [120_200, 120_200, 200, 200]


def test_the_predicted_bias_is_the_limit_of_the_exact_one(table_1):
    table = table_1.table.query("n == 200")
    limits = [5.393, -0.972, 5.393, 1.253, 0, 0]  # extrapolated from n = 400 and 800
    assert list(200 * table["predicted_bias"]) == pytest.approx(limits, abs=0.002)


@pytest.mark.parametrize("shape", AT_TWENTY)
def test_the_biases_at_n_20_are_the_exact_ones(shape):
    table = run(models.gamma, [shape, 1], 20, 150, 50_000, FIVE).table
    exact = np.array(AT_TWENTY[shape]) / 100 * table["truth"]
    assert_near(table, exact, rounding=0.0005 * table["truth"])


def test_every_figure_of_a_normal_variance_agrees_with_the_chi_squared_law():
    n, law = 8, stats.chi2(7, scale=4 / 8)
    methods = ["mle", "bootstrap", "jackknife"]
    table = run(models.normal, [1, 2], n, 300, 20_000, methods, targets="sigma**2").table
    assert_near(table, [-4 / n, -4 / n**2, 0])
    assert list(table["predicted_bias"]) == pytest.approx([-4 / n, 0, 0])
    assert_near(table[:1], law.median() - 4, "median_bias")
    assert_near(table[:1], np.hypot(law.std(), 4 / n), "rmse")


def test_coverage_is_that_of_the_likelihood_ratio_test():
    n, critical = 5, stats.chi2.ppf(0.9, 1)
    table = symgeo.study(
        models.normal, [1, 2], n, 4000, methods="mle", targets="mu", level=0.9
    ).table
    assert_near(
        table, 1 - 2 * stats.t.sf(np.sqrt((n - 1) * np.expm1(critical / n)), n - 1), "coverage"
    )


def test_the_median_method_has_no_median_bias_and_the_predicted_mean_bias():
    table = run(models.gamma, [2, 1], 100, 20_000, methods="median").table
    assert_near(table, 0, "median_bias")
    assert list(table["bias"]) == pytest.approx(list(table["predicted_bias"]), rel=0.08)


def test_the_stated_error_of_a_bias_is_its_spread_over_seeds():
    tables = [run(models.gamma, [2, 1], 30, 200, 2000, "firth", seed).table for seed in range(60)]
    results = pd.concat(tables).groupby("target")
    assert list(results["bias"].std() / results["bias_se"].mean()) == pytest.approx([1, 1], abs=0.3)


def test_failures_are_counted_by_cause_and_the_rest_has_its_conditional_bias():
    n, p = 8, 0.2
    model, logit = models.bernoulli.regress(), special.logit(p)
    result = run(model, [logit], n, 400, 400, ["mle", "firth"], X=np.ones((1, 1)))
    k = np.arange(n + 1)
    chance = stats.binom.pmf(k, n, p)
    mle = np.average(special.logit(k[1:-1] / n), weights=chance[1:-1])
    assert_near(result.table, [mle - logit, chance @ special.logit((k + 0.5) / (n + 1)) - logit])
    lost = np.isin(model.sample([logit], n, replicates=800, X=[[1]]).sum(axis=1), [0, n]).sum()
    assert list(result.table["failures"]) == [lost, 0]
    assert result.failures[["cause", "count"]].to_numpy().tolist() == [["no finite estimate", lost]]


def test_a_regression_is_studied_on_its_fixed_design():
    design = {"dose": 1000 + np.arange(6.0), "sex": list("mfmffm")}
    model = models.normal.regress("y ~ dose + sex")
    at, targets = {"dose": 1002, "sex": "m"}, ["dose", "mu", "sigma**2"]
    table = run(
        model,
        [1, 0.5, -1, 2],
        [6, 12],
        300,
        0,
        ["mle", "firth"],
        design=design,
        at=at,
        targets=targets,
    ).table
    assert list(table["truth"][:3]) == pytest.approx([0.5, 501, 4])
    assert_near(table.query("method == 'mle'"), [0, 0, -4 * 3 / 6, 0, 0, -4 * 3 / 12])


def test_known_covariates_are_read_from_the_design():
    table = run(models.binomial, [0.3], 4, 300, methods="mle", design={"trials": [5, 20]}).table
    assert_near(table, 0)
    assert_near(table, np.sqrt(0.3 * 0.7 / 50), "rmse")


@pytest.mark.parametrize(
    ("model", "times"), [(models.weibull.censored(0.9), None), (models.weibull, 0.9)]
)
def test_fixed_censoring_has_the_bias_of_its_geometry(model, times):
    table = run(model, [2, 1], 100, 200, methods="mle", censor_times=times).table
    by_quadrature = np.array([3.33535589, 0.41235478]) / 100
    assert list(table["predicted_bias"]) == pytest.approx(by_quadrature, rel=1e-4)
    assert_near(table, by_quadrature, rounding=0.1 * by_quadrature)


@pytest.mark.parametrize("law", [stats.expon(scale=2), (models.gamma, [1, 2])])
def test_random_censoring_leaves_the_information_of_the_events(law):
    """An exponential scale has a variance of 1 / events, and a bias of (1 - share) / events."""
    model, n, share = models.weibull.fix(shape=1), 60, 2 / 3
    table = run(model, [1], n, 150, methods="mle", censor_times=law).table
    assert table["predicted_bias"][0] == pytest.approx((1 - share) / (n * share), rel=0.1)
    assert_near(table, 1 / np.sqrt(n * share), "rmse")
    assert_near(table, (1 - share) / (n * share))


def test_estimating_functions_have_their_classical_bias():
    model = models.gamma.with_equations(["x - shape*scale", "x**2 - shape*(shape + 1)*scale**2"])
    table = run(model, [2, 1], 1000, 4000, methods="mle").table
    assert list(1000 * table["predicted_bias"]) == pytest.approx([9, -1.5])
    assert_near(table, [0.009, -0.0015])


def test_an_autoregression_has_kendalls_bias():
    table = run(models.ar1, [0, 0.5, 1], 100, 400, methods=["mle", "firth"], targets="rho").table
    assert table["predicted_bias"][0] == pytest.approx(-(1 + 3 * 0.5) / 99)
    assert_near(table, [-(1 + 3 * 0.5) / 99, 0], rounding=0.001)


def test_a_correlation_has_hotellings_bias():
    truth, expected = [0, 1, 1, 2, 0.6], -0.6 * (1 - 0.36) / (2 * 30)
    table = run(models.bivariate_normal, truth, 30, 600, methods="mle", targets="rho").table
    assert table["predicted_bias"][0] == pytest.approx(expected)
    assert_near(table, expected)


def test_memory_does_not_grow_with_the_replicates():
    def peak(replicates):
        tracemalloc.start()
        run(models.gamma, [2, 1], 10, 2, replicates, "mle")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(10)
    assert peak(200_000) < 1.1 * peak(20_000)


def test_names_stay_text_in_every_output(tmp_path):
    label = r"=1+1 \input{x} & $50%_"
    result = run(models.gamma, [2, 1], [10, 20], 30, methods={label: "firth"}, targets="shape**2")
    result.to_csv(tmp_path / "study.csv")
    assert set(pd.read_csv(tmp_path / "study.csv")["method"]) == {"'" + label}
    (axes,) = result.plot([pytest.importorskip("matplotlib.figure").Figure().subplots()])
    assert axes.get_legend().get_texts()[0].get_text() == label
    axes.figure.savefig(tmp_path / "study.png")
    latex = result.to_latex()
    assert r"\textbackslash{}input\{x\} \& \$50\%\_" in latex
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\begin{document}" + latex + r"\end{document}"
        (tmp_path / "page.tex").write_text(page)
        command = ["pdflatex", "-halt-on-error", "page.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": None}, "n must be"),
        ({"n": [5, 5]}, "each only once"),
        ({"replicates": 1}, "replicates must be"),
        ({"methods": ["best"]}, "no method 'best'"),
        ({"methods": {"hot": {"heat": 2}}}, "no option 'heat'"),
        ({"targets": "log(shape - 2)"}, "not finite at the truth"),
        ({"design": {"dose": [1, 2]}}, "reads no column"),
        ({"executor": 4}, "Executor or a Dask client"),
    ],
)
def test_mistakes_are_refused_by_name(options, message):
    with pytest.raises(symgeo.ArgumentError, match=message):
        run(models.gamma, [2, 1], **{"n": 10, **options})
