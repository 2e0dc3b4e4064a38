import numpy as np
import pytest
from scipy import integrate, optimize, stats
from support import POSITIVE, values

import symgeo
from symgeo import models

pytestmark = pytest.mark.filterwarnings("ignore::symgeo.SymgeoWarning")
MOMENTS = ["x - shape*scale", "x**2 - shape*(shape + 1)*scale**2"]
X = np.random.default_rng(0).gamma(2, 1, 400)


def test_the_method_of_moments_and_its_bias():
    model = models.gamma.with_equations(MOMENTS)
    a, b = root = X.mean() ** 2 / X.var(), X.var() / X.mean()
    assert values(model.fit(X, "mle").params) == pytest.approx(root)
    corrected = root - np.array([3 * (a + 1), -b * (a + 1) / a]) / len(X)
    assert values(model.fit(X, "cox_snell").params) == pytest.approx(corrected)
    for method in ("auto", "diffusion", "frechet"):
        fit = model.fit(X, method)
        assert (np.abs(values(fit.params) - corrected) < 0.03 * values(fit.se)).all(), method
    with pytest.raises(symgeo.ArgumentError, match="needs a likelihood"):
        model.fit(X, "median")


def test_power_divergence_minimises_its_loss_and_resists_outliers():
    x = np.append(np.random.default_rng(0).normal(5, 1, 40), [60, 70, 80])
    model = models.normal.with_power_divergence(0.5)

    def loss(theta):
        return (2 * np.pi * theta[1] ** 2) ** -0.25 / np.sqrt(1.5) - 3 * np.mean(
            stats.norm.pdf(x, *theta) ** 0.5
        )

    best = optimize.minimize(
        loss, [5, 1], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-14}
    ).x
    assert values(model.fit(x, "mle").params) == pytest.approx(best, rel=1e-6)
    assert values(model.fit(x).params) == pytest.approx(best, abs=0.1)


def test_the_gibbs_posterior_takes_the_loss_as_it_is():
    fit = models.bernoulli.with_criterion("(x - p)**2").fit([1] * 15 + [0] * 35, "posterior")
    assert fit.params["p"] == pytest.approx(0.3004437839, abs=1e-4)


def test_a_markov_chain_is_corrected_by_its_known_bias():
    x = np.zeros(100)
    for t, noise in enumerate(np.random.default_rng(0).normal(size=99)):
        x[t + 1] = 0.5 * x[t] + noise
    model, slope = models.ar1.fix(mu=0, sigma=1), x[1:] @ x[:-1] / (x[:-1] @ x[:-1])
    assert model.fit(x, "mle").params["rho"] == pytest.approx(slope)
    assert model.fit(x, "cox_snell").params["rho"] == pytest.approx(slope * (1 + 2 / 99))
    with pytest.raises(symgeo.ModelError, match="Markov"):
        models.ar1.with_equations(["x - mu"])


def test_pairs_of_observations():
    pairs = np.random.default_rng(0).multivariate_normal([1, 2], [[1, 0.6], [0.6, 2]], 40)
    r = np.corrcoef(pairs.T)[0, 1]
    assert models.bivariate_normal.fit(pairs, "mle").params["rho"] == pytest.approx(r)
    corrected = r + r * (1 - r**2) / 80
    assert models.bivariate_normal.fit(pairs, "cox_snell").params["rho"] == pytest.approx(corrected)
    assert models.bivariate_normal.fit(pairs).params["rho"] == pytest.approx(corrected, abs=0.002)


def test_a_given_metric_and_rate_define_the_process():
    model = symgeo.Model("r*exp(-r*x)", {"r": POSITIVE}, POSITIVE).with_metric(
        [["1/(2*r**2)"]], rate="1/sqrt(2*n)"
    )
    fit = model.fit(X[:10], "diffusion")
    assert fit.params["r"] == pytest.approx(9 / X[:10].sum(), rel=5e-4)
    assert fit.se["r"] == pytest.approx(fit.params["r"] / np.sqrt(10))


def test_a_normalising_constant_left_to_quadrature():
    model = symgeo.Model("exp(-x**4 - t*x**2)", {"t": "(-oo, oo)"}, "(-oo, oo)", normalize=True)
    x = np.linspace(-1, 1, 21)
    t = model.fit(x, "mle").params["t"]
    mass, second = (
        integrate.quad(lambda u, k=k: u**k * np.exp(-(u**4) - t * u**2), -9, 9)[0] for k in (0, 2)
    )
    assert second / mass == pytest.approx(np.mean(x**2))
