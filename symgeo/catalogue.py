"""Well-known families. Each is only a specification: everything else is derived from it."""

from collections.abc import Callable
from itertools import pairwise
from numbers import Integral

from symgeo.errors import ModelError
from symgeo.specification.composition import transformed, with_atom
from symgeo.specification.spec import Pairs, Spec

REAL = "(-oo, oo)"
POSITIVE = "(0, oo)"
UNIT = "(0, 1)"
CORRELATION = "(-1, 1)"
COUNTS = "0..oo"
#: The module for more would take most of a minute to derive, or longer.
MAX_CATEGORIES, MAX_SHARES = 8, 6


def _family(name: str, density: str, support: str, **parameters: str) -> Spec:
    return Spec(density, tuple(parameters.items()), (support,), name=name)


# fmt: off
_SPECS = (
    _family("normal", "exp(-(x - mu)**2/(2*sigma**2))/(sqrt(2*pi)*sigma)",
            REAL, mu=REAL, sigma=POSITIVE),
    _family("lognormal", "exp(-(log(x) - mu)**2/(2*sigma**2))/(sqrt(2*pi)*sigma*x)",
            POSITIVE, mu=REAL, sigma=POSITIVE),
    _family("exponential", "rate*exp(-rate*x)",
            POSITIVE, rate=POSITIVE),
    _family("gamma", "x**(shape - 1)*exp(-x/scale)/(gamma(shape)*scale**shape)",
            POSITIVE, shape=POSITIVE, scale=POSITIVE),
    _family("gamma_mean_shape",
            "(shape/mean)**shape*x**(shape - 1)*exp(-shape*x/mean)/gamma(shape)",
            POSITIVE, mean=POSITIVE, shape=POSITIVE),
    _family("inverse_gamma", "scale**shape*x**(-shape - 1)*exp(-scale/x)/gamma(shape)",
            POSITIVE, shape=POSITIVE, scale=POSITIVE),
    _family("beta", "x**(a - 1)*(1 - x)**(b - 1)/beta(a, b)",
            UNIT, a=POSITIVE, b=POSITIVE),
    _family("weibull", "(shape/scale)*(x/scale)**(shape - 1)*exp(-(x/scale)**shape)",
            POSITIVE, shape=POSITIVE, scale=POSITIVE),
    _family("frechet", "(shape/scale)*(x/scale)**(-1 - shape)*exp(-(x/scale)**(-shape))",
            POSITIVE, shape=POSITIVE, scale=POSITIVE),
    _family("gumbel", "exp(-(x - loc)/scale - exp(-(x - loc)/scale))/scale",
            REAL, loc=REAL, scale=POSITIVE),
    _family("logistic", "exp(-(x - loc)/scale)/(scale*(1 + exp(-(x - loc)/scale))**2)",
            REAL, loc=REAL, scale=POSITIVE),
    _family("log_logistic", "(shape/scale)*(x/scale)**(shape - 1)/(1 + (x/scale)**shape)**2",
            POSITIVE, scale=POSITIVE, shape=POSITIVE),
    _family("cauchy", "1/(pi*scale*(1 + ((x - loc)/scale)**2))",
            REAL, loc=REAL, scale=POSITIVE),
    _family("student_t", "gamma((nu + 1)/2)/(gamma(nu/2)*sqrt(nu*pi)*scale)"
            "*(1 + ((x - loc)/scale)**2/nu)**(-(nu + 1)/2)",
            REAL, loc=REAL, scale=POSITIVE, nu=POSITIVE),
    _family("lomax", "(shape/scale)*(1 + x/scale)**(-shape - 1)",
            POSITIVE, shape=POSITIVE, scale=POSITIVE),
    # The threshold must be known. It is 1: divide the data by theirs.
    _family("pareto", "shape/x**(shape + 1)",
            "(1, oo)", shape=POSITIVE),
    _family("gpd", "(1 + xi*x/scale)**(-1/xi - 1)/scale",
            "(x > 0) & (1 + xi*x/scale > 0)", scale=POSITIVE, xi=REAL),
    _family("gev", "(1 + xi*(x - loc)/scale)**(-1/xi - 1)"
            "*exp(-(1 + xi*(x - loc)/scale)**(-1/xi))/scale",
            "1 + xi*(x - loc)/scale > 0", loc=REAL, scale=POSITIVE, xi=REAL),
    _family("inverse_gaussian", "sqrt(shape/(2*pi*x**3))*exp(-shape*(x - mean)**2/(2*mean**2*x))",
            POSITIVE, mean=POSITIVE, shape=POSITIVE),
    _family("rayleigh", "x/sigma**2*exp(-x**2/(2*sigma**2))",
            POSITIVE, sigma=POSITIVE),
    _family("nakagami", "2*m**m/(gamma(m)*omega**m)*x**(2*m - 1)*exp(-m*x**2/omega)",
            POSITIVE, m=POSITIVE, omega=POSITIVE),
    _family("kumaraswamy", "a*b*x**(a - 1)*(1 - x**a)**(b - 1)",
            UNIT, a=POSITIVE, b=POSITIVE),
    _family("burr_xii", "(c*k/scale)*(x/scale)**(c - 1)*(1 + (x/scale)**c)**(-k - 1)",
            POSITIVE, c=POSITIVE, k=POSITIVE, scale=POSITIVE),
    _family("lindley", "theta**2/(1 + theta)*(1 + x)*exp(-theta*x)",
            POSITIVE, theta=POSITIVE),
    _family("generalised_gamma", "p/(scale**d*gamma(d/p))*x**(d - 1)*exp(-(x/scale)**p)",
            POSITIVE, scale=POSITIVE, d=POSITIVE, p=POSITIVE),
    _family("von_mises", "exp(kappa*cos(x - mu))/(2*pi*besseli(0, kappa))",
            "circle", mu="circle", kappa=POSITIVE),
    _family("bernoulli", "p**x*(1 - p)**(1 - x)",
            "0..1", p=UNIT),
    _family("poisson", "rate**x*exp(-rate)/factorial(x)",
            COUNTS, rate=POSITIVE),
    _family("geometric", "p*(1 - p)**x",
            COUNTS, p=UNIT),
    _family("negative_binomial", "gamma(x + r)/(gamma(r)*factorial(x))*p**r*(1 - p)**x",
            COUNTS, r=POSITIVE, p=UNIT),
    _family("zero_truncated_poisson", "rate**x*exp(-rate)/((1 - exp(-rate))*factorial(x))",
            "1..oo", rate=POSITIVE),
    _family("skew_normal", "2*exp(-((x - loc)/scale)**2/2)/(scale*sqrt(2*pi))"
            "*Phi(shape*(x - loc)/scale)",
            REAL, loc=REAL, scale=POSITIVE, shape=REAL),
    _family("birnbaum_saunders", "(sqrt(x/scale) + sqrt(scale/x))/(2*shape*x*sqrt(2*pi))"
            "*exp(-(x/scale + scale/x - 2)/(2*shape**2))",
            POSITIVE, shape=POSITIVE, scale=POSITIVE),
    _family("gompertz", "rate*shape*exp(shape + rate*x - shape*exp(rate*x))",
            POSITIVE, shape=POSITIVE, rate=POSITIVE),
    _family("negative_binomial_mean", "gamma(x + size)/(gamma(size)*factorial(x))"
            "*(size/(size + mean))**size*(mean/(size + mean))**x",
            COUNTS, mean=POSITIVE, size=POSITIVE),
    _family("beta_mean_precision", "x**(mean*precision - 1)*(1 - x)**((1 - mean)*precision - 1)"
            "/beta(mean*precision, (1 - mean)*precision)",
            UNIT, mean=UNIT, precision=POSITIVE),
    # A gamma law, shifted and perhaps mirrored. The remainders keep it exact through skew = 0.
    _family("pearson3", "exp(((x - mean)/sd)**2*log_remainder(skew*(x - mean)/(2*sd))"
            " - stirling_remainder(skew**2/4))/((1 + skew*(x - mean)/(2*sd))*sqrt(2*pi)*sd)",
            "1 + skew*(x - mean)/(2*sd) > 0", mean=REAL, sd=POSITIVE, skew=REAL),
    Spec("1/(1 + (1 + xi*(x - loc)/scale)**(-1/xi))",
         (("loc", REAL), ("scale", POSITIVE), ("xi", REAL)), ("1 + xi*(x - loc)/scale > 0",),
         name="generalised_logistic", form="cdf"),
    Spec("binomial(trials, x)*p**x*(1 - p)**(trials - x)",
         (("p", UNIT),), ("0..trials",), covariates=("trials",), name="binomial"),
    Spec("exp(-(((x - mu_x)/sigma_x)**2 - 2*rho*(x - mu_x)*(y - mu_y)/(sigma_x*sigma_y)"
         " + ((y - mu_y)/sigma_y)**2)/(2*(1 - rho**2)))/(2*pi*sigma_x*sigma_y*sqrt(1 - rho**2))",
         (("mu_x", REAL), ("mu_y", REAL), ("sigma_x", POSITIVE), ("sigma_y", POSITIVE),
          ("rho", CORRELATION)),
         (REAL, REAL), variables=("x", "y"), name="bivariate_normal"),
    Spec("exp(-(x - mu - rho*(previous - mu))**2/(2*sigma**2))/(sqrt(2*pi)*sigma)",
         (("mu", REAL), ("rho", CORRELATION), ("sigma", POSITIVE)), (REAL,), name="ar1",
         previous="previous",
         stationary="sqrt(1 - rho**2)*exp(-(1 - rho**2)*(x - mu)**2/(2*sigma**2))"
         "/(sqrt(2*pi)*sigma)"),
)
# fmt: on

SPECS: dict[str, Spec] = {spec.name: spec for spec in _SPECS}
_MADE = (
    transformed(SPECS["weibull"], "threshold + x", {"threshold": REAL}, "weibull3"),
    transformed(SPECS["lognormal"], "threshold + x", {"threshold": REAL}, "lognormal3"),
    transformed(SPECS["pearson3"], "10**x", name="log_pearson3"),
    with_atom(SPECS["poisson"], 0, "zero_inflated_poisson"),
)
SPECS |= {spec.name: spec for spec in _MADE}


def dirichlet(k: int) -> Spec:
    """Shares x1, x2, ... of a whole that has k parts. The last share is what the others leave."""
    shares, shapes = _numbered("x", _size(k, MAX_SHARES) - 1), _numbered("alpha", k)
    powers = zip([*shares, f"({_left_by(shares)})"], shapes)
    density = "*".join(f"{share}**({shape} - 1)/gamma({shape})" for share, shape in powers)
    return Spec(
        f"gamma({' + '.join(shapes)})*{density}",
        tuple((shape, POSITIVE) for shape in shapes),
        tuple(allowed for _, allowed in _simplex(shares)),
        tuple(shares),
        name=f"dirichlet({k})",
    )


def categorical(k: int) -> Spec:
    """One of 0, 1, ..., k - 1. Category j has the probability pj, and 0 has what they leave."""
    chances = _numbered("p", _size(k) - 1)
    density = _listed([_left_by(chances), *chances])
    return Spec(density, _simplex(chances), (f"0..{k - 1}",), name=f"categorical({k})")


def ordinal(k: int) -> Spec:
    """One of 0, 1, ..., k - 1, with P(X < j) = expit(cutj - shift). A regression moves `shift`."""
    cuts = _numbered("cut", _size(k) - 1)
    # As a product, the difference of two logistic functions keeps its digits.
    between = [
        f"expit({b} - shift)*expit(shift - {a})*(1 - exp({a} - {b}))" for a, b in pairwise(cuts)
    ]
    density = _listed([f"expit({cuts[0]} - shift)", *between, f"expit(shift - {cuts[-1]})"])
    ordered = ((cut, f"({before}, oo)") for before, cut in pairwise(["-oo", *cuts]))
    return Spec(
        density, (("shift", REAL), *ordered), (f"0..{k - 1}",), name=f"ordinal({k})",
        fixed=(("shift", "0"),), shift="shift",
    )  # fmt: skip


#: The families that take a number of parts or categories.
SIZED: dict[str, Callable[[int], Spec]] = {f.__name__: f for f in (dirichlet, categorical, ordinal)}


def _size(k: int, most: int = MAX_CATEGORIES) -> int:
    if not (isinstance(k, Integral) and 2 <= k <= most):
        raise ModelError(f"k must be a whole number from 2 to {most}, not {k!r}.")
    return k


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number + 1}" for number in range(count)]


def _left_by(shares: list[str]) -> str:
    return " - ".join(["1", *shares])


def _simplex(shares: list[str]) -> Pairs:
    return tuple((name, f"(0, {_left_by(shares[:k])})") for k, name in enumerate(shares))


def _listed(chances: list[str]) -> str:
    return f"Piecewise({', '.join(f'({p}, x == {j})' for j, p in enumerate(chances))})"


#: For messages: the model that a family becomes as a parameter runs to infinity.
LIMITS = {
    "student_t": {"nu": "normal"},
    "negative_binomial": {"r": "poisson"},
    "negative_binomial_mean": {"size": "poisson"},
    "weibull3": {"shape": "Gumbel law of minima"},
    "lognormal3": {"threshold": "normal"},
    "lomax": {"shape": "exponential"},
    "gompertz": {"shape": "exponential"},
    "burr_xii": {"k": "weibull", "c": "pareto"},
    "generalised_gamma": {"d": "lognormal", "p": "power-function"},
    "skew_normal": {"shape": "half-normal"},
}
