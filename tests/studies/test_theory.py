"""The paper's expansions, against simulation."""

from functools import cache

import numpy as np
import pytest
from support import POSITIVE, values

import symgeo
from symgeo import models

N, TRUTH = 400, np.array([2.0, 1.0])


@cache
def scaled_bias_of_mle(name):
    table = symgeo.study(getattr(models, name), TRUTH, N, 2, 100_000, ["mle"]).table
    return N * table["bias"].to_numpy()


@pytest.mark.parametrize("tau", [0.5, 1, 2])
@pytest.mark.parametrize("name", ["gamma", "weibull"])
def test_the_first_order_bias_is_as_predicted_and_the_correction_removes_it(name, tau):
    model, gaps = getattr(models, name), []
    for x in model.sample(TRUTH, N, replicates=60):
        plain = model.fit(x, tau=tau, drift=[0, 0], loss="fisher_rao")
        corrected = [values(model.fit(x, way, tau).params) for way in ("frechet", "diffusion")]
        estimates = [plain.measure.mean(), values(plain.decision), *corrected]
        gaps.append(np.array(estimates) - values(model.fit(x, "mle").params))
    mean, decision, frechet, diffusion = N * np.mean(gaps, axis=0) + scaled_bias_of_mle(name)

    geometry = model.geometry.at(TRUTH)
    predicted = np.array([geometry.bias(f, tau, [0, 0]) for f in model.parameters])
    laplacians = np.array([geometry.loss_laplacian(f, "fisher_rao") for f in model.parameters])
    allowed = 0.06 * np.abs(scaled_bias_of_mle(name)).max()
    assert mean == pytest.approx(predicted, abs=allowed)  # (4.8)
    assert decision == pytest.approx(predicted - tau / 2 * laplacians, abs=allowed)  # (4.9)
    assert frechet == pytest.approx([0, 0], abs=allowed)  # (5.6)
    assert diffusion == pytest.approx([0, 0], abs=2 * allowed)


def biases(model, truth, methods, replicates=20_000):
    study = symgeo.study(model, truth, 100, replicates, methods=methods, coverage_replicates=0)
    return study.table.pivot(index="target", columns="method", values="bias")


def test_the_default_removes_the_bias_of_the_method_of_moments():
    model = models.gamma.with_equations(["x - shape*scale", "x**2 - shape*(shape + 1)*scale**2"])
    table = biases(model, TRUTH, ["mle", "auto"])
    assert (table["auto"].abs() < 0.2 * table["mle"].abs()).all()


def test_the_default_removes_the_bias_of_an_autoregression():
    rho = biases(models.ar1, [0, 0.5, 1], ["mle", "auto"], 2000).loc["rho"]
    assert abs(rho["auto"]) < 0.2 * abs(rho["mle"])


def test_leaving_b_out_leaves_the_bias_that_it_stands_for():
    model = symgeo.Model("exp(-x/t)/t", {"t": POSITIVE}, POSITIVE).with_equations("exp(-x/t) - 1/2")
    methods = {"mle": "mle", "auto": "auto", "without b": {"tau": 0, "drift": ["-2*t/3"]}}
    scaled = 100 * biases(model, [1], methods, 100_000).loc["t"]
    assert scaled[list(methods)].tolist() == pytest.approx([4 / 9, 0, -2 / 9], abs=0.02)
