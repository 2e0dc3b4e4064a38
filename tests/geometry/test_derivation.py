from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats
from support import operations, reference
from unseen import CLOSED, POINTS, UNSEEN

from symgeo.catalogue import SPECS
from symgeo.errors import ModelError
from symgeo.expectations.exponential import ExponentialFamily
from symgeo.expectations.precise import vectorised, vectorised_all
from symgeo.geometry.derivation import derive
from symgeo.geometry.geometry import Geometry
from symgeo.specification.moment import Moment
from symgeo.specification.spec import Spec

#: From mpmath quadrature to 20 digits.
REAL, POSITIVE, UNIT = "(-oo, oo)", "(0, oo)", "(0, 1)"
#: By the number of parameters, half as much again as the largest. Swelling makes derivation slow.
MOST_OPERATIONS = {1: 25, 2: 225, 3: 340}


def typed(density, support, /, **parameters):
    return Spec(density, tuple(parameters.items()), (support,))


def positive(density, support, names):
    """A model whose parameters are all positive, but for a location m."""
    return typed(density, support, **{n: REAL if n == "m" else POSITIVE for n in names})


def geometry(spec, **changes):
    return Geometry(derive(replace(spec, **changes)))


def close(expected, tolerance=1e-8):
    return pytest.approx(np.array(expected), rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("entry", reference("geometry"))
def test_a_reference_family_stays_small_and_matches_quadrature(entry):
    geo = geometry(typed(entry["density"], entry["support"], **entry["parameters"]))
    assert geo.closed_form == entry["closed_form"]
    assert operations(geo.derivation.mixture.flat) <= MOST_OPERATIONS[len(entry["parameters"])]
    for point in entry["points"]:
        at = geo.at(point["theta"])
        assert at.metric == close(point["metric"])
        assert at.connection(1) == close(point["gamma1"])
        assert at.skewness == close(point["skewness"])
        assert at.firth_drift == close(point["firth_drift"])
        assert at.v_star() == close(point["v_star"])


@np.errstate(all="ignore")
def score_moments_by_scipy(family, theta):
    """E[s s] and E[s s s], with scores by differences and no help from the package's rules."""
    log_density = vectorised(family.log_density, family.variables + family.parameters)
    support, steps = family.supports[0], 1e-5 * np.eye(len(theta))
    ends = vectorised_all([support.lower, support.upper], family.parameters)(*theta)

    def terms(x):
        s = np.array([log_density(x, *(theta + h)) - log_density(x, *(theta - h)) for h in steps])
        s = np.append(s / 2e-5, 1)
        cube = np.einsum("i,j,k->ijk", s, s, s) * np.exp(log_density(x, *theta))
        return np.where(np.isfinite(cube), cube, 0)

    if support.discrete:
        total = sum(map(terms, np.arange(ends[0], min(ends[1], 300) + 1)))
    else:
        total = integrate.quad_vec(terms, *ends, epsabs=1e-7, epsrel=1e-7)[0]
    return total[:-1, :-1, -1], total[:-1, :-1, :-1]


@pytest.mark.parametrize("name", UNSEEN)
def test_an_unseen_density_agrees_with_scipy(name):
    geo, theta = geometry(UNSEEN[name]), POINTS[name]
    metric, skewness = score_moments_by_scipy(geo.derivation.family, np.array(theta, dtype=float))
    assert geo.closed_form == (name in CLOSED)
    assert geo.at(theta).metric == close(metric, 1e-5)
    assert geo.at(theta).skewness == close(skewness, 1e-5)


@pytest.mark.parametrize("name", ["skew_normal", "birnbaum_saunders", "gompertz"])
def test_moments_share_one_measure_that_holds_only_the_shape(name):
    moments = sp.Tuple(*derive(SPECS[name]).mixture.flat).atoms(Moment)
    assert len({moment.measure for moment in moments}) == 1
    assert {symbol.name for m in moments for symbol in m.free_symbols} == {"shape"}


@pytest.mark.parametrize(
    ("spec", "condition"),
    [
        (SPECS["gev"], "3*xi + 1"),
        (SPECS["gpd"], "3*xi + 1"),
        (UNSEEN["shifted_weibull"], "k - 3"),
    ],
)
def test_the_conditions_for_the_moments_to_exist_are_recorded(spec, condition):
    assert list(map(str, derive(spec).conditions)) == [condition]


def test_a_wrong_closed_form_is_not_used(monkeypatch):
    right = ExponentialFamily.information
    monkeypatch.setattr(ExponentialFamily, "information", lambda r: (right(r)[0], right(r)[1] + 1))
    geo = geometry(SPECS["poisson"], name="with a faulty rule")
    assert geo.at([2]).connection(1) == close([[[-1 / 4]]])


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (positive("1/t", "(0, t)", "t"), "not regular"),
        (positive("exp(m - x)", "x > m", "m"), "not regular"),
        (positive("2*(t - x)/t**2", "(0, t)", "t"), "not regular"),
        (replace(positive("exp(-x/t)", "(0, t)", "t"), normalize=True), "not regular"),
        (positive("exp(-abs(x - m)/b)/(2*b)", REAL, "mb"), "not regular"),
        (positive("x**(a - 1)*exp(-x)", POSITIVE, "a"), r"mass 90\.026.*a = 5\.83.*normalize=True"),
        (positive("0.39894*exp(-(x - m)**2/2)", REAL, "m"), r"mass 0\.99999"),
        (positive("a/(1 + x)", POSITIVE, "a"), "no finite mass"),
        (positive("a*b*exp(-a*b*x)", POSITIVE, "ab"), "singular: a, b "),
        (
            typed("w*a*exp(-a*x) + (1 - w)*a*exp(-a*x)", POSITIVE, w=UNIT, a=POSITIVE),
            "singular: w ",
        ),
        (replace(SPECS["exponential"], equations=("x - rate",)), "not unbiased"),
        (replace(SPECS["cauchy"], equations=("x - loc", "x - scale")), "not finite"),
        (replace(SPECS["normal"], equations=("x - mu",)), "cannot identify"),
        (replace(SPECS["normal"], equations=("x - mu", "2*x - 2*mu")), "linearly dependent"),
        (replace(SPECS["normal"], equations=("x - mu", "(x - mu)**3")), "singular: sigma "),
        (replace(SPECS["ar1"], equations=("x - mu",)), "Markov"),
        (replace(SPECS["ar1"], stationary=SPECS["normal"].density), "not stationary"),
        (replace(SPECS["bernoulli"], criterion="(x - p)**2", cells=True), "need the likelihood"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_outside_the_theory_is_refused_with_the_cause(spec, reason):
    with pytest.raises(ModelError, match=reason):
        derive(spec)


@pytest.mark.parametrize(
    ("spec", "theta", "metric"),
    [
        (typed("exp(-x/s)/s", POSITIVE, s="(1e12, 1e15)"), [1e13], 1e-26),
        (replace(SPECS["beta"], fixed=(("b", "0.5"),)), [0.5], np.pi**2 / 3),
        (replace(positive("exp(-abs(x - m)/b)/(2*b)", REAL, "mb"), fixed=(("m", "0"),)), [2], 0.25),
        (
            replace(SPECS["gev"], fixed=(("loc", "0"), ("xi", "-0.25"))),
            [1],
            16 * (1 - 2 * special.gamma(1.75) + 0.75**2 * special.gamma(0.5)),
        ),
    ],
)
def test_an_awkward_but_valid_model_is_accepted(spec, theta, metric):
    assert geometry(spec).at(theta).metric[0, 0] == pytest.approx(metric, rel=1e-6, abs=0)


def test_a_density_with_a_pole_at_one_for_some_parameters_is_accepted():
    text = "x**(u*f - 1)*(1 - x)**((1 - u)*f - 1)/beta(u*f, (1 - u)*f)"
    metric = geometry(typed(text, UNIT, u=UNIT, f=POSITIVE)).at([0.5, 2]).metric
    assert metric[0, 0] == pytest.approx(4 * np.pi**2 / 3)


def test_one_row_need_not_identify_a_slope():
    spec = typed("exp(-(x - a - b*z)**2/2)/sqrt(2*pi)", REAL, a=REAL, b=REAL)
    assert geometry(spec, covariates=("z",)).at([0, 0], z=3).metric == close([[1, 3], [3, 9]])


def test_a_normalising_constant_can_be_left_to_quadrature():
    geo = geometry(typed("exp(-x**4 - t*x**2)", REAL, t=REAL), normalize=True)
    # At t = 0, x**4 has the law gamma(1/4).
    assert geo.at([0]).metric == close([[stats.gengamma(1 / 4, 2).var()]])


def test_the_probit_information_is_right_far_into_the_tail():
    geo = geometry(SPECS["binomial"], links=(("p", "probit"),))
    expected = 5 * stats.norm.pdf(12) ** 2 / stats.norm.sf(12)
    assert geo.at([12], trials=5).metric[0, 0] == pytest.approx(expected, rel=1e-10, abs=0)


def test_the_bivariate_normal_has_the_textbook_information():
    metric = geometry(SPECS["bivariate_normal"]).at([0, 0, 1, 2, 0.5]).metric
    assert metric[:2, :2] == close(np.linalg.inv([[1, 1], [1, 4]]))
    assert metric[4, 4] == pytest.approx(1.25 / 0.75**2)


def test_ar1_has_the_classical_bias():
    centred = geometry(SPECS["ar1"], fixed=(("mu", "0"), ("sigma", "1")))
    (rho,) = centred.parameters
    assert sp.cancel(centred.metric[0, 0] - 1 / (1 - rho**2)) == 0
    assert centred.firth_drift[0] == 2 * rho
    assert geometry(SPECS["ar1"]).firth_drift[1] == 3 * rho + 1


def test_the_gamma_method_of_moments_has_torsion_and_the_classical_bias():
    geo = geometry(
        SPECS["gamma"], equations=("x - shape*scale", "x**2 - shape*(shape + 1)*scale**2")
    )
    a, b = geo.parameters
    assert geo.metric == sp.Matrix([[(2 * a + 3) / (2 * a) / (a + 1), 1 / b], [1 / b, a / b**2]])
    assert geo.b == sp.zeros(2, 1)
    assert geo.firth_drift == sp.Matrix([-3 * (a + 1), b * (a + 1) / a])
    assert geo.v_star() == sp.Matrix([-3 * a - 2, -b * (a + 3) / a])
    assert geo.torsion[0, 1, 0] == 1 / (a * b * (a + 1))


def test_a_bounded_estimating_function_has_a_field_b():
    geo = geometry(positive("exp(-x/t)/t", POSITIVE, "t"), equations=("exp(-x/t) - 1/2",))
    (t,) = geo.parameters
    found = (geo.metric[0], geo.b[0], geo.firth_drift[0], geo.v_star()[0])
    assert found == (3 / (4 * t**2), 2 * t / 9, -4 * t / 9, -10 * t / 9)


def test_score_equations_left_to_quadrature_give_back_the_likelihoods_geometry():
    scores = ("1/shape + 1 - exp(rate*x)", "1/rate + x - shape*x*exp(rate*x)")
    by_equations = geometry(SPECS["gompertz"], equations=scores).at([0.3, 2.5])
    assert by_equations.v_star() == close(geometry(SPECS["gompertz"]).at([0.3, 2.5]).v_star())


def test_density_power_divergence_has_the_known_efficiency():
    geo = geometry(SPECS["normal"], criterion="integral(density**1.5) - 3*density**0.5")
    assert geo.closed_form
    assert geo.at([0, 1]).inverse_metric[0, 0] == pytest.approx((1 + 0.5**2 / 2) ** 1.5)


@pytest.mark.parametrize(
    ("criterion", "gibbs", "metric"),
    [("(x - p)**2", False, 6.25), ("(x - p)**2", True, 2), ("x*(1 - p) + (1 - x)*p", True, 6.25)],
)
def test_a_gibbs_loss_keeps_its_own_scale_where_it_has_one(criterion, gibbs, metric):
    geo = geometry(SPECS["bernoulli"], criterion=criterion, gibbs=gibbs)
    assert geo.at([0.2]).metric == close([[metric]])


def test_a_supplied_metric_has_only_its_levi_civita_connection():
    geo = geometry(SPECS["normal"], metric=(("1/sigma**2", "0"), ("0", "1/sigma**2")))
    assert geo.scalar_curvature == -2
    assert geo.connection(1) == geo.connection(-1)


def test_the_censored_weibull_matches_the_reference():
    at = geometry(SPECS["weibull"], censored_at=("-oo", "0.9")).at([2, 1])
    assert at.metric == close([[0.18984999, 0.23337532], [0.23337532, 2.22056774]])
    assert at.firth_drift == close([-3.33535589, -0.41235478])


def test_the_shares_of_cells_add_up_to_the_censored_geometry():
    cells = geometry(SPECS["weibull"], cells=True)
    shares = [
        cells.at([2, 1], lower=lower, upper=upper, lumped=lumped)
        for lower, upper, lumped in [(-np.inf, 0.9, 0), (0.9, np.inf, 1), (-2, -1, 1)]
    ]
    whole = geometry(SPECS["weibull"], censored_at=("-oo", "0.9")).at([2, 1])
    for alpha in (1, -1):
        assert sum(share.connection(alpha) for share in shares) == close(whole.connection(alpha))


def test_truncating_a_poisson_at_zero_gives_the_zero_truncated_family():
    at = geometry(SPECS["poisson"], truncated=True).at([1.5], left=0, right=np.inf)
    expected = geometry(SPECS["zero_truncated_poisson"]).at([1.5])
    assert at.metric == close(expected.metric)
    assert at.v_star(tau=0.3) == close(expected.v_star(tau=0.3))


def test_left_truncation_only_shifts_a_censored_exponential():
    derivation = derive(replace(SPECS["exponential"], cells=True, truncated=True))
    row = [3.0, 3.0, np.inf, 1.0, 1.0, np.inf]
    symbols = (*derivation.family.parameters, *derivation.row)
    formulas = [derivation.potential, derivation.psi[0], derivation.metric[0, 0]]
    assert vectorised_all(formulas, symbols)(0.5, *row) == close([-1, 2, 4 / np.e])


@pytest.mark.parametrize(
    "names",
    [("lambda", "beta"), ("gamma", "pi"), ("N", "S"), ("E", "I"), ("yield", "in"), ("double", "θ")],
)
def test_awkward_names_give_the_same_numbers(names):
    density = "x^({0} - 1)*exp(-x/{1})/(gamma({0})*{1}^{0})".format(*names)
    found = geometry(positive(density, POSITIVE, names)).at([2, 3])
    assert found.v_star() == close(geometry(SPECS["gamma"]).at([2, 3]).v_star())


def test_an_unnormalised_density_has_its_mass_reported():
    with pytest.raises(ModelError, match=r"has mass [0-9.]+, not 1"):
        derive(typed("exp(-x**4 - t*x**2)", REAL, t=REAL))


def test_two_positive_variables_have_the_information_of_their_factors():
    density = "a*exp(-a*x)*b*x*exp(-b*x*y)"
    spec = Spec(density, (("a", POSITIVE), ("b", POSITIVE)), (POSITIVE,) * 2, ("x", "y"))
    assert geometry(spec).at([2, 3]).metric == close([[1 / 4, 0], [0, 1 / 9]])
