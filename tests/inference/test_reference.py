"""Fits of real data, against values from R packages and from an independent Galerkin solver."""

from pathlib import Path

import numpy as np
import pytest
from support import reference, table, values

import symgeo

pytestmark = pytest.mark.filterwarnings("ignore::symgeo.SymgeoWarning")


@pytest.mark.parametrize("case", reference("fits"))
def test_roots_match_r(case):
    frame = table(Path(case["data"]).stem)
    model = symgeo.Model(
        case["density"],
        case["parameters"],
        case["support"],
        case["variable"],
        case.get("covariates", ()),
    )
    if "formula" in case:
        model = model.regress(case["formula"], parameter="eta", link="identity")
    for method, expected in case["fits"].items():
        fit = model.fit(frame, method, event=case.get("event"))
        assert values(fit.params) == pytest.approx(expected["estimate"], rel=1e-6), method
        if "se" in expected:
            assert values(fit.se) == pytest.approx(expected["se"], rel=1e-6), method


@pytest.mark.parametrize("case", reference("diffusion"))
def test_invariant_means_match(case):
    x = table(Path(case["data"]).stem)[case["column"]]
    model = symgeo.Model(case["density"], case["parameters"], case["support"])
    allowed = (0.02 if case["box"] else 0.005) * np.array(case["diffusion_sd"])
    for method in {"diffusion", "jeffreys", "frechet"} & case.keys():
        fit = model.fit(x, method, tau=case["tau"], box=case["box"])
        found = fit.decision if method == "frechet" else fit.params
        assert (np.abs(values(found) - case[method]) < allowed).all(), method
        if f"functional_{method}" in case:
            estimate = fit.estimate(case["functional"])
            assert abs(estimate.value - case[f"functional_{method}"]) < 0.005 * estimate.se
