import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from symgeo.catalogue import SPECS
from symgeo.errors import ModelError
from symgeo.expectations.precise import vectorised, vectorised_all
from symgeo.specification.family import family_of


def log_density(spec, *values):
    family = family_of(spec)
    return vectorised(family.log_density, family.variables + family.parameters)(*values)


@pytest.mark.parametrize(
    ("link", "eta", "expected"),
    [("logit", 50, -50), ("probit", 20, special.log_ndtr(-20)), ("cloglog", 5, -np.exp(5))],
)
def test_a_linked_probability_keeps_its_far_tail(link, eta, expected):
    spec = replace(SPECS["bernoulli"], links=(("p", link),))
    assert log_density(spec, 0, eta) == pytest.approx(expected, rel=1e-12)


def test_a_link_typed_by_hand_keeps_its_far_tail_too():
    text = "(1/(1 + exp(-p)))**x*(1 - 1/(1 + exp(-p)))**(1 - x)"
    spec = replace(SPECS["bernoulli"], density=text, parameters=(("p", "(-oo, oo)"),))
    assert log_density(spec, 0, 50) == pytest.approx(-50)


@pytest.mark.parametrize(("link", "count"), [("logit", 0), ("log", 1), ("identity", 2)])
def test_only_the_ends_that_a_link_does_not_enforce_become_constraints(link, count):
    assert len(family_of(replace(SPECS["bernoulli"], links=(("p", link),))).constraints) == count


def test_a_large_fixed_shape_does_not_overflow():
    spec = replace(SPECS["gamma"], fixed=(("shape", "2000000.5"),))
    expected = stats.gamma.logpdf(4e6, 2000000.5, scale=2)
    assert log_density(spec, 4e6, 2) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(("xi", "ends"), [(0.25, [-7, np.inf]), (-0.25, [-np.inf, 9])])
def test_a_condition_gives_limits_on_the_side_that_its_slope_decides(xi, ends):
    family = family_of(SPECS["gev"])
    limits = [family.supports[0].lower, family.supports[0].upper]
    assert list(vectorised_all(limits, family.parameters)(1, 2, xi)) == ends


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"support": ("x**2 < 1",)}, "not linear"),
        ({"support": ("positive",)}, "write an interval"),
        ({"support": ("(1, 0)",)}, "empty"),
        ({"variables": ("xi",)}, "declared twice"),
        ({"fixed": (("scale", "-1"),)}, "cannot be fixed"),
        ({"fixed": (("xi", "0"),)}, "undefined when xi = 0"),
        ({"fixed": (("shape", "1"),)}, "not a parameter"),
        ({"links": (("scale", "logg"),)}, "link 'logg' is unknown"),
        ({"previous": "y"}, "stationary"),
    ],
)
def test_a_malformed_specification_is_refused(change, reason):
    with pytest.raises(ModelError, match=reason):
        family_of(replace(SPECS["gpd"], **change))


def test_specifications_and_losses_load_without_sympy():
    code = (
        "import sys, symgeo.catalogue, symgeo.specification.loss; assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
