import pytest
import sympy as sp

from symgeo.expectations.algebra import tidy
from symgeo.specification.functions import erfc

a, b = sp.symbols("a b", positive=True)


@pytest.mark.parametrize(
    "zero",
    [
        sp.gamma(a + 2) - a * (a + 1) * sp.gamma(a),
        sp.polygamma(1, a + 1) - sp.polygamma(1, a) + 1 / a**2,
        sp.polygamma(1, sp.Rational(3, 2)) - sp.pi**2 / 2 + 4,
        sp.besseli(2, a) - sp.besseli(0, a) + 2 * sp.besseli(1, a) / a,
        1 / (1 + sp.exp(a)) + 1 / (1 + sp.exp(-a)) - 1,
        (sp.sqrt(a) + 1) * (sp.sqrt(a) - 1) - a + 1,
        sp.sin(a) ** 2 + sp.cos(a) ** 2 - 1,
        erfc(a) + erfc(-a) - 2,
    ],
    ids=str,
)
def test_an_identity_between_atoms_is_recognised(zero):
    assert tidy(zero) == 0


def test_common_factors_cancel_and_the_rest_is_factored():
    assert tidy((a**3 - a * b**2) / (a**2 - a * b) * (a + b)) == (a + b) ** 2


def test_a_formula_that_would_explode_is_left_alone():
    huge = (1 + sum(sp.symbols("c:8"))) ** 20 + 1
    assert tidy(huge) == huge
