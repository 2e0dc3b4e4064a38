"""A statistical model. It holds a definition, and delegates all work to the stages."""

import math
from dataclasses import replace
from functools import cached_property
from numbers import Real
from os import PathLike
from types import ModuleType
from typing import Any

from symgeo.build import cache
from symgeo.build.modules import module_of
from symgeo.data.binding import problem_of
from symgeo.data.collection import read
from symgeo.data.dataset import OPTIONS, Dataset
from symgeo.errors import ArgumentError, ModelError
from symgeo.estimators.measure.geodesics import Geodesics
from symgeo.estimators.request import Request
from symgeo.results.fit import Fit
from symgeo.runtime.chains import Run
from symgeo.runtime.simulator import simulate
from symgeo.specification import composition, stating
from symgeo.specification.definition import Definition
from symgeo.specification.loss import Loss
from symgeo.specification.spec import Spec
from symgeo.specification.text import text_of
lazy from symgeo.data.formulas import read_formula
lazy from symgeo.expectations.known_tails import with_known_tails
lazy from symgeo.geometry.checks import check_density
lazy from symgeo.geometry.derivation import derive
lazy from symgeo.geometry.geometry import Geometry
lazy from symgeo.geometry.movers import movers
lazy from symgeo.model_file import read_model
lazy from symgeo.numerics.arrays import Array
lazy from symgeo.results import storage
lazy from symgeo.results.many import Fits, fit_many
lazy from symgeo.specification.family import family_of
lazy from symgeo.studies.design import sample
lazy from symgeo.typeset import Choices, display, latex


class Model(Definition):
    """A family of densities. Text is parsed, never evaluated.

    `parameters` maps each name, in order, to an interval or "circle". `support` is an interval,
    "0..oo", "0..trials", "circle" or a condition. In place of the `density`, give its logarithm,
    the `cdf`, the `survival` function, the `hazard`, or the `quantile` function in u. A Markov
    model also names the `previous` value, which its density reads, and gives the `stationary`
    density. `variable` names the observed value, and `covariates` any known values of each row.
    With `normalize`, the density need only be given up to a constant.
    """

    def __init__(
        self,
        density: Any = None,
        parameters: Any = None,
        support: Any = None,
        variable: Any = "x",
        covariates: Any = (),
        name: str | None = None,
        *,
        log_density: Any = None,
        cdf: Any = None,
        survival: Any = None,
        hazard: Any = None,
        quantile: Any = None,
        normalize: bool = False,
        previous: str | None = None,
        stationary: Any = None,
    ) -> None:
        functions = {"density": density, "log_density": log_density, "cdf": cdf}
        functions |= {"survival": survival, "hazard": hazard, "quantile": quantile}
        spec = stating.stated(
            functions, parameters, support, variable, covariates, name, normalize, previous,
            stationary,
        )  # fmt: skip
        super().__init__(_checked(spec))

    @classmethod
    def of(cls, spec: Spec, formulas: Any = (), rate: str | None = None, held: Any = ()) -> Model:
        """The model with this definition. It is checked when it is first used."""
        model = cls.__new__(cls)
        Definition.__init__(model, spec, formulas, rate, held)
        return model

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Model:
        """A file with the keys of `Model`, and also `fixed`, `equations` or `criterion`."""
        return read_model(path, cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.of, (self.spec, self.formulas, self.rate, self.held)

    def __repr__(self) -> str:
        return f"<Model {self.name}({', '.join(self.parameters)}): {self.spec.statement}>"

    def _repr_latex_(self) -> str:
        return display(self.geometry)

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def parameters(self) -> dict[str, str]:
        """The range of each parameter that is estimated."""
        return dict(self.spec.free)

    @cached_property
    def geometry(self) -> Geometry:
        """The metric, connections and drifts as SymPy objects, derived on first use."""
        return Geometry(derive(self.spec))

    @cached_property
    def geodesics(self) -> Geodesics:
        """Compiled exp, log, distance and Frechet mean in the model's metric."""
        return Geodesics.of(module_of(self.spec).kernel)

    def latex(
        self,
        document: bool = False,
        *,
        sections: Any = None,
        functional: Any = None,
        tau: Any = 1,
        loss: Loss | str = "squared",
    ) -> str:
        """The geometry, the bias and V* as a LaTeX fragment, or as a whole `document`.

        `sections` chooses among model, metric, inverse, christoffel, connections, cumulants, bias,
        v_star, curvature and priors. `functional` adds the bias of a formula in the parameters.
        `tau` and `loss` are those of V*.
        """
        return latex(self.geometry, document, Choices(sections, functional, tau, loss))

    def compile(self) -> ModuleType:
        """The generated module, built once and cached. Its `simulate` runs the process."""
        return module_of(self.spec)

    def fit(
        self,
        data: Any,
        method: str = "auto",
        tau: float | None = None,
        box: Any = None,
        tol: float = 1e-3,
        seed: int = 0,
        *,
        drift: Any = None,
        loss: Loss | str | None = None,
        prior: Any = None,
        region: Any = None,
        **observed: Any,
    ) -> Fit:
        """Estimate the parameters. `tol` is the numerical error allowed, in standard errors.

        `method` names an estimator; or `tau`, `drift`, `prior` and `loss` define one. `box` maps
        parameters to the ends of their ranges, and `region` is an inequality that they satisfy.
        `seed` fixes the random numbers of measures, checks and predictions.
        `observed` describes the data: column, X, offset, weights, event, upper, censor_times,
        truncation, below, threshold, minima, missing, missing_codes and label.
        """
        request = Request(method, tau, box, tol, seed, drift, loss, prior, region).checked()
        return Fit.of(self, dataset_of(data, observed), request)

    def fit_many(self, data: Any, method: str = "auto", **options: Any) -> Fits:
        """Fit many data sets in one call, with a status for each: see `symgeo.fit_many`."""
        return fit_many(self, data, method, **options)

    def sample(
        self,
        truth: Any,
        n: int | None = None,
        seed: int = 0,
        *,
        replicates: int | None = None,
        design: Any = None,
        X: Any = None,
        offset: Any = None,
    ) -> Array:
        """Draw n values at the parameters `truth`, before any censoring.

        With `replicates` there are so many rows of them. A table `design`, or a matrix `X`, and an
        `offset` give the covariates.
        """
        return sample(self, truth, n, replicates, seed, table=design, X=X, offset=offset)

    def simulate(self, data: Any, start: Any = None, method: str = "auto", **options: Any) -> Run:
        """The module's `simulate`, for all data and all choices of (tau, V) that `fit` takes."""
        asked = {
            k: options.pop(k, None) for k in ("tau", "box", "drift", "loss", "prior", "region")
        }
        observed = {name: options.pop(name) for name in OPTIONS if name in options}
        request = Request(method, **asked)
        resolved, observations = read(request.applied_to(self), Dataset(data, **observed))
        problem = problem_of(resolved.definition, observations)
        row = request.row("diffusion")
        own, walls = request.own_field(problem, row), request.walls(problem)
        return simulate(problem, row, start, request.box, own, walls, **options)

    def regress(
        self, formula: str | None = None, parameter: str | None = None, link: Any = None
    ) -> Model:
        """Give a parameter a linear predictor. Without a formula, `fit` takes a matrix X.

        By default `parameter` is the one that shifts or stretches the variable, or is its mean,
        and `link` is one that fills its range. Call it again to link a further parameter. Those
        on a simplex are linked together, by the multinomial logit.
        """
        name = _natural_parameter(self.spec) if parameter is None else str(parameter)
        spec = stating.with_link(self.spec, name, link)
        if formula is None:
            return self._with(spec)
        read_formula(formula)
        added = ((linked, formula) for linked, _ in spec.links[len(self.spec.links) :])
        return Model.of(spec, (*self.formulas, *added), self.rate, self.held)

    def fix(self, /, **values: Any) -> Model:
        """Hold parameters, or the coefficients of a regression, at known values."""
        own = {name: text_of(x) for name, x in values.items() if name in dict(self.spec.parameters)}
        others = {name: value for name, value in values.items() if name not in own}
        if others and not self.spec.links:
            raise ModelError(
                f"{min(others)!r} is not a parameter: choose from {', '.join(self.parameters)}."
            )
        if not all(isinstance(value, Real) and math.isfinite(value) for value in others.values()):
            raise ModelError("A coefficient must be held at a finite number.")
        held = dict(self.held) | {name: float(value) for name, value in others.items()}
        spec = replace(self.spec, fixed=tuple((dict(self.spec.fixed) | own).items()))
        return Model.of(spec, self.formulas, self.rate, tuple(held.items()))

    def transformed(self, formula: Any, parameters: Any = None) -> Model:
        """The law of a monotone formula in the variable, such as "g + x", "-x" or "10**x".

        `parameters` maps each new name in the formula to its range. They come last.
        """
        return Model.of(_checked(composition.transformed(self.spec, formula, parameters)))

    def with_atom(self, place: Any) -> Model:
        """The law that is exactly at `place` with the probability `w`, and is otherwise this one.

        `with_atom(0)` gives dry days or extra zeros, and `with_atom("oo")` a cured fraction.
        """
        return Model.of(_checked(composition.with_atom(self.spec, place)))

    def censored(self, right: Any = None, left: Any = None) -> Model:
        """Censored at known limits: numbers, or the names of covariates."""
        limits = ("-oo" if left is None else left, "oo" if right is None else right)
        return self._with(replace(self.spec, censored_at=(text_of(limits[0]), text_of(limits[1]))))

    def with_equations(self, equations: Any) -> Model:
        """Estimate from unbiased estimating functions, in place of the score (Appendix A)."""
        texts = tuple(
            map(text_of, equations if isinstance(equations, list | tuple) else [equations])
        )
        if not texts:
            raise ModelError("Give at least one estimating function for each parameter.")
        model = self._with(replace(self.spec, equations=texts))
        if not cache.is_generated(model.spec):
            model.geometry  # noqa: B018  refuses biased equations here, and not at the first fit
        return model

    def with_criterion(self, loss: Any) -> Model:
        """Minimise a loss per observation. It may use `density` and `integral(...)`."""
        return self._with(replace(self.spec, criterion=text_of(loss)))

    def with_power_divergence(self, alpha: float) -> Model:
        """Density power divergence: robust to outliers, and the likelihood as alpha nears 0."""
        if not alpha > 0:
            raise ArgumentError(f"alpha must be positive, not {alpha!r}.")
        return self.with_criterion(stating.power_divergence(alpha))

    def with_metric(self, metric: Any, rate: Any = None) -> Model:
        """Any other experiment: its limit metric (1.1) by rows, and a_n as an expression in n."""
        rows = tuple(
            tuple(map(text_of, row)) for row in getattr(metric, "tolist", lambda: metric)()
        )
        spec = replace(self.spec, metric=rows)
        return Model.of(spec, self.formulas, None if rate is None else text_of(rate), self.held)

    def _with(self, spec: Spec) -> Model:
        return Model.of(spec, self.formulas, self.rate, self.held)


def mixture(first: Model, second: Model) -> Model:
    """`first` with the probability `w`, and otherwise `second`. Parameters end in _1 and _2."""
    return Model.of(_checked(composition.mixture(*_parts(first, second))))


def competing(first: Model, second: Model, *others: Model) -> Model:
    """The law of the first of several independent failures. Parameters end in _1, _2 and so on."""
    return Model.of(_checked(composition.competing(_parts(first, second, *others))))


def _parts(*models: Any) -> list[Spec]:
    if strays := [model for model in models if not isinstance(model, Model)]:
        raise ModelError(f"A law is made from models, and {strays[0]!r} is not one.")
    return [with_known_tails(model.spec) for model in models]


def _checked(spec: Spec) -> Spec:
    if not cache.is_generated(spec):
        check_density(spec)
    return spec


def load(path: str | PathLike[str]) -> Fit:
    """What `Fit.save` wrote. Nothing is compiled or run until it is asked for more."""
    stored = storage.read(path)
    model = Model.of(**vars(stored.model))
    return replace(Fit(**vars(stored)), model=model)


def _natural_parameter(spec: Spec) -> str:
    free = [name for name, _ in spec.free if name not in dict(spec.links)]
    if spec.shift in dict(spec.fixed):
        return spec.shift
    if len(free) < 2 or stating.simplex_with(spec, free[0]) == free:
        return "".join(free[:1])

    def derive() -> str:
        return " ".join(movers(family_of(plain)))

    # An atom's weight aside, the covariates act on the law that the atom was added to.
    plain = spec.parts[0] if spec.form == "atom" else replace(spec, links=())
    for name in cache.fact(("movers", plain), derive).split():
        if name in free:
            return name
    raise ModelError(
        "No parameter of this model shifts or stretches the variable, or is its mean. Say which "
        f"one the covariates act on: `parameter=` one of {', '.join(free)}."
    )


def dataset_of(data: Any, observed: dict[str, Any]) -> Dataset:
    """Data with the options that describe them."""
    if unknown := [name for name in observed if name not in OPTIONS]:
        raise ArgumentError(
            f"There is no option {unknown[0]!r}. The data take {', '.join(OPTIONS)}."
        )
    return Dataset(data, **observed)
