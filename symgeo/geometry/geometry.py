"""A model's geometry under the paper's names: in symbols, and in numbers at a point."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symgeo.errors import ArgumentError, DataError
from symgeo.expectations.algebra import adjugate, gradient
from symgeo.expectations.graph import is_closed, subexpressions
from symgeo.expectations.precise import vectorised_all
from symgeo.expectations.trials import trial_points, where_positive
from symgeo.geometry.arithmetic import Numbers, Symbols
from symgeo.geometry.autoparallel import along_geodesic
from symgeo.geometry.calculus import Calculus
from symgeo.geometry.derivation import Derivation
from symgeo.geometry.loss_geometry import LossGeometry, distance_geometry, loss_geometry
from symgeo.geometry.priors import exponential, potential
from symgeo.specification.loss import Loss
from symgeo.specification.moment import Moment
from symgeo.specification.parser import parse


class Curvature(NamedTuple):
    """The curvature of one connection, indexed as `riemann` and `ricci` are."""

    riemann: Any
    ricci: Any
    scalar: Any


class Quantities:
    """What `Geometry` gives as formulas and `Geometry.at` as numbers, all per observation.

    A function `f` is text or a SymPy expression in the parameters. A `drift` is one of those for
    each parameter, and defaults to zero. A `loss` is a `Loss`, "squared" or "fisher_rao".
    """

    def __init__(self, derivation: Derivation, arithmetic: Symbols | Numbers) -> None:
        self.derivation = derivation
        self.parameters = derivation.family.parameters
        self._arithmetic = arithmetic
        self.calculus = Calculus(derivation, arithmetic)

    @cached_property
    def metric(self) -> Any:
        """g[i, j] (3.5)."""
        return self._show(lambda c: c.metric)

    @cached_property
    def inverse_metric(self) -> Any:
        """The inverse of g."""
        return self._show(lambda c: c.inverse_metric)

    @cached_property
    def christoffel(self) -> Any:
        """The Levi-Civita connection, indexed [k, i, j] with k raised."""
        return self._show(lambda c: c.christoffel)

    def connection(self, alpha: Any) -> Any:
        """Gamma(alpha)[i, j, k], all lowered: (3.6) at 1, (3.7) at -1, and linear in alpha."""
        return self._show(lambda c: c.connection(self._scalar(alpha)))

    @cached_property
    def skewness(self) -> Any:
        """Gamma(-1) - Gamma(1), which for a likelihood is the third moment of the score."""
        return self._show(lambda c: c.skewness)

    @cached_property
    def torsion(self) -> Any:
        """Gamma(1)[i, j, k] - Gamma(1)[j, i, k]."""
        return self._show(lambda c: c.torsion)

    @cached_property
    def b(self) -> Any:
        """The vector field (3.30), which is zero for a likelihood."""
        return self._show(lambda c: c.raised(c.b_form))

    @cached_property
    def firth_drift(self) -> Any:
        """(4.16) at tau = 0. The root's bias is -firth_drift / n."""
        return self._show(lambda c: c.raised(c.drift_form(0)))

    @cached_property
    def median_drift(self) -> Any:
        """The drift that makes each component of a likelihood's root median-unbiased."""
        if not self.derivation.spec.is_likelihood:
            raise ArgumentError("The median drift needs a likelihood: use firth_drift instead.")
        return self._show(lambda c: c.median_drift)

    def v_star(self, tau: Any = 1, loss: Loss | str = "squared") -> Any:
        """V* (5.1), with one component for each decision."""
        return self._show(lambda c: c.v_star(self._scalar(tau), self._loss(loss)))

    def drift(self, tau: Any = 1, loss: Loss | str = "squared") -> Any:
        """The V of least norm that satisfies dm[V] = V* (5.5)."""
        return self._show(lambda c: c.drift(self._scalar(tau), self._loss(loss)))

    @cached_property
    def cumulants(self) -> tuple[Any, Any, Any]:
        """Cox and Snell's E[l_ij], E[l_ijk], and d_k E[l_ij] indexed [i, j, k]."""
        if not self.derivation.spec.is_likelihood:
            raise ArgumentError("Cox and Snell's cumulants need a likelihood.")
        with self._arithmetic.working():
            second, third, slopes = map(self._arithmetic.present, self.calculus.cumulants)
        return second, third, slopes

    @cached_property
    def riemann(self) -> Any:
        """R[l, i, j, k], the component l of R(d_i, d_j) d_k."""
        return self.curvature().riemann

    @cached_property
    def ricci(self) -> Any:
        """R[i, i, j, k], summed over i."""
        return self.curvature().ricci

    @cached_property
    def scalar_curvature(self) -> Any:
        """The trace of the Ricci tensor."""
        return self.curvature().scalar

    def curvature(self, alpha: Any = None) -> Curvature:
        """The curvature of the alpha-connection, or by default of Levi-Civita's."""
        weight = None if alpha is None else self.read(alpha)
        return Curvature(
            self._show(lambda c: c.riemann(weight)),
            self._show(lambda c: c.ricci(weight)),
            self._show(lambda c: c.tidy(c.trace(c.ricci(weight)))),
        )

    def laplacian(self, f: Any, alpha: Any = None) -> Any:
        """The Laplacian (3.1) of f for the alpha-connection, or by default for Levi-Civita's."""

        def formula(c: Calculus) -> Any:
            connection = c.levi_civita if alpha is None else c.connection(self._scalar(alpha))
            return c.tidy(c.trace(c.hessian(self.read(f), connection)))

        return self._show(formula)

    def loss_laplacian(self, gamma: Any, loss: Loss | str) -> Any:
        """(3.18) for a function of the decisions; of the parameters, if the loss is a distance."""
        return self._show(lambda c: self._of_decision(c, gamma, loss)[1])

    def bias(self, f: Any, tau: Any = 0, drift: Any = None, loss: Loss | str | None = None) -> Any:
        """B f (4.5): n times the bias of mu(f) under (tau, V). The default is f at the root.

        With a `loss`, f is a function of the decisions, and this is the bias (4.9) of its value
        at the best decision under mu.
        """
        return self._show(lambda c: self._bias(c, f, tau, drift, loss))

    def compare(self, f: Any, first: Sequence[Any], second: Sequence[Any]) -> Any:
        """n times the difference between the estimates of f under two choices.

        Each is (tau, drift), as in (4.10), or (tau, drift, loss), as in (4.12).
        """
        if len(first) != len(second) or len(first) not in (2, 3):
            raise ArgumentError("Give both choices as (tau, drift), or as (tau, drift, loss).")
        if len({self._target(loss) for loss in (*first[2:], *second[2:])}) > 1:
            raise ArgumentError("The two losses must have the same target.")
        return self._show(lambda c: c.tidy(self._bias(c, f, *first) - self._bias(c, f, *second)))

    def _bias(self, c: Calculus, f: Any, tau: Any, drift: Any, loss: Any = None) -> Any:
        at_target, bend = self._of_decision(c, f, loss)
        tau = self._scalar(tau)
        return c.tidy(c.bias(at_target, tau, self._vector(drift)) - tau * bend / 2)

    def _of_decision(self, c: Calculus, gamma: Any, loss: Loss | str | None) -> tuple[sp.Expr, Any]:
        """gamma at the target, and its Laplacian (3.18). With no loss, that is f and zero."""
        if loss is None:
            return self.read(gamma), 0
        if (geometry := self._loss(loss)) is None:
            f = self.read(gamma)
            return f, c.tidy(c.trace(c.hessian(f, c.levi_civita)))
        function = self.read(gamma, geometry.decisions)
        if geometry.target == self.parameters:
            function = function.xreplace(dict(zip(self.parameters, geometry.decisions)))
        elif function.has(*self.parameters):
            names = ", ".join(map(str, geometry.decisions))
            raise ArgumentError(f"With this loss, write {gamma!r} in its decisions: {names}.")
        at_target = function.xreplace(dict(zip(geometry.decisions, geometry.target)))
        return at_target, c.loss_laplacian(function, geometry)

    def _target(self, loss: Loss | str) -> tuple[sp.Expr, ...]:
        return self.parameters if (geometry := self._loss(loss)) is None else geometry.target

    def _show(self, formula: Callable[[Calculus], Any]) -> Any:
        with self._arithmetic.working():
            return self._arithmetic.present(np.asarray(formula(self.calculus), dtype=object))

    def read(self, f: Any, extra: Sequence[sp.Symbol] = ()) -> sp.Expr:
        """Text or a SymPy expression, as a formula in this geometry's own symbols."""
        scope = self.derivation.family.scope | {s.name: s for s in (*self.parameters, *extra)}
        for variable in self.derivation.family.variables:
            del scope[variable.name]
        if isinstance(f, sp.Expr):
            return f.xreplace({s: scope.get(s.name, s) for s in f.free_symbols})
        return parse(str(f), scope)

    def _scalar(self, number: Any) -> Any:
        return self._arithmetic.value(self.read(number))[()]

    def _vector(self, drift: Any) -> np.ndarray:
        entries = [0] * len(self.parameters) if drift is None else np.ravel(drift)
        if len(entries) != len(self.parameters):
            raise ArgumentError(f"A drift needs {len(self.parameters)} entries, one per parameter.")
        return self._arithmetic.value([self.read(entry) for entry in entries])

    def _loss(self, loss: Loss | str) -> LossGeometry | None:
        loss = Loss.of(loss)
        return None if loss.kind == "fisher_rao" else loss_geometry(loss, self.parameters)


class PointGeometry(Quantities):
    """The geometry at one point, as floats. Vectors are one-dimensional."""

    def __init__(self, derivation: Derivation, values: Mapping[sp.Symbol, float]) -> None:
        super().__init__(derivation, Numbers(list(values), list(values.values())))
        self._values = values

    def expansion(
        self, f: Any, data: Any, tau: Any = 0, drift: Any = None, loss: Loss | str | None = None
    ) -> float:
        """M_n f (4.2): mu(f) on these data to second order, if this point is the truth.

        `data` is one column, or a table with a column for each value of a row. With a `loss`, f
        is a function of the decisions, and this is its value (4.4) at the best one.
        """
        n, psi, slopes = self._mean_one_form(data)

        def formula(c: Calculus) -> Any:
            (at_target, bend), temperature = self._of_decision(c, f, loss), self._scalar(tau)
            mean = c.expansion(at_target, temperature, self._vector(drift), n, psi, slopes)
            return mean - temperature * bend / (2 * n)

        return float(self._show(formula))

    def zeta(self, data: Any) -> np.ndarray:
        """The standardised step to the root on these data: zeta_n of Definition 3.7."""
        n, psi, _ = self._mean_one_form(data)
        return self._show(lambda c: -c.raised(psi) * math.sqrt(n))

    def upsilon(self, data: Any) -> np.ndarray:
        """Upsilon_n of Definition 3.7, as the matrix that takes a vector X to Upsilon_n[X]."""
        _, psi, slopes = self._mean_one_form(data)
        return self._show(lambda c: c.inverse_metric @ c.upsilon(psi, slopes).T)

    def geodesic(self, velocity: Any, times: Any = 1.0, alpha: Any = None) -> np.ndarray:
        """The points at these times on a geodesic from here, of the alpha-connection or of g."""
        start = np.array([self._values[symbol] for symbol in self.parameters])
        known = {s: value for s, value in self._values.items() if s not in self.parameters}
        connection = self.calculus.formula(None if alpha is None else self.read(alpha))
        return along_geodesic(self.derivation, connection, known, start, velocity, times)

    def _mean_one_form(self, data: Any) -> tuple[int, np.ndarray, np.ndarray]:
        """n, Psi_n[j], and its derivatives [i, j]."""
        row = [symbol for symbol in self.derivation.row if symbol not in self._values]
        is_table = hasattr(data, "keys") and np.ndim(data) != 1
        if (len(row) > 1 and not is_table) or (is_table and any(s.name not in data for s in row)):
            raise DataError(
                f"The data must be a table with the columns {', '.join(map(str, row))}."
            )
        columns = [np.asarray(data[s.name] if is_table else data, dtype=float) for s in row]
        psi = self.derivation.psi
        formulas = np.vstack([psi, gradient(psi, self.parameters)])
        values = vectorised_all(formulas.flat, [*self._values, *row])(
            *self._values.values(), *columns
        )
        if not (values.size and np.isfinite(values).all()):
            raise DataError("The data are empty, or hold a value that is impossible at this point.")
        means = values.mean(axis=1).reshape(formulas.shape)
        return len(columns[0]), means[0], means[1:]


class Geometry(Quantities):
    """The geometry as SymPy objects, each derived on first use. Priors are Lebesgue densities."""

    def __init__(self, derivation: Derivation) -> None:
        super().__init__(derivation, Symbols())

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """Inequalities, beyond the ranges, under which the expectations exist."""
        return tuple(condition > 0 for condition in self.derivation.conditions)

    @cached_property
    def closed_form(self) -> bool:
        """False if an expectation is left to quadrature."""
        return is_closed(self._entries)

    def at(
        self, theta: Sequence[float] | Mapping[str, float], /, **covariates: float
    ) -> PointGeometry:
        """The same quantities as NumPy arrays, accurate even at a removable pole."""
        values = self._parameter_values(theta) | self._covariate_values(covariates)
        family = self.derivation.family
        margins = [c for c in family.constraints if c.free_symbols <= set(values)]
        margins += self.derivation.conditions
        for margin, value in zip(margins, vectorised_all(margins, list(values))(*values.values())):
            if not value > 0:
                raise ArgumentError(f"The geometry does not exist here: it needs {margin} > 0.")
        point = PointGeometry(self.derivation, values)
        if not np.isfinite(point.metric).all():
            raise ArgumentError("The metric is not finite here: its expectations do not converge.")
        return point

    def loss(self, loss: Loss | str) -> LossGeometry:
        """The target m, the Hessian g_W and the derivative D^W of a loss."""
        calculus = self.calculus
        return self._loss(loss) or distance_geometry(
            self.parameters, calculus.metric, calculus.christoffel
        )

    def jeffreys_prior(self) -> sp.Expr:
        """The volume element, sqrt(det g)."""
        return sp.sqrt(self._determinant)

    def unbiased_prior(self) -> sp.Expr | None:
        """The prior whose posterior mean has no first-order bias (4.22), if there is one."""
        return self._prior("unbiased_prior")

    def moment_matching_prior(self) -> sp.Expr | None:
        """The prior whose posterior mean is the MLE to second order (4.25), if there is one."""
        return self._prior("moment_matching_prior")

    def matching_prior(self, map_prior: Any = 1) -> sp.Expr | None:
        """The prior whose posterior mean matches the mode under `map_prior` (4.26), if any."""
        matching = self.moment_matching_prior()
        return None if matching is None else matching * self.read(map_prior)

    def firth_penalty(self) -> sp.Expr | None:
        """The penalty on the log likelihood whose maximum is Firth's estimate, if there is one."""
        return self._potential(self._form("firth_penalty"))

    def curl(self, name: str = "unbiased_prior") -> sp.Matrix:
        """d_i w_j - d_j w_i for the one-form w that the named prior or penalty must integrate.

        Where that method returns None, this is not zero, and is the reason.
        """
        slopes = gradient(self._form(name), self.parameters)
        return self._show(lambda c: c.tidy(slopes - slopes.T))

    def _repr_latex_(self) -> str:
        coordinates = sp.latex(self.parameters)
        return rf"$\displaystyle g{coordinates} = {sp.latex(self.metric)}$"

    def _form(self, name: str) -> np.ndarray:
        c = self.calculus
        forms: dict[str, Callable[[], np.ndarray]] = {
            "unbiased_prior": lambda: c.drift_form(1),
            "moment_matching_prior": lambda: c.tidy(c.drift_form(1) - c.drift_form(0)),
            "firth_penalty": lambda: c.drift_form(0),
        }
        if name not in forms:
            raise ArgumentError(f"There is no one-form {name!r}: use one of {', '.join(forms)}.")
        return forms[name]()

    def _prior(self, name: str) -> sp.Expr | None:
        # The forms are relative to the volume element, whose own form is a trace of Christoffels.
        c = self.calculus
        volume = c.trace(c.levi_civita.transpose(1, 2, 0))
        logarithm = self._potential(c.tidy(self._form(name) + volume))
        return None if logarithm is None else exponential(logarithm)

    def _potential(self, form: np.ndarray) -> sp.Expr | None:
        family = self.derivation.family
        points = where_positive(self.derivation.conditions, family, trial_points(family))
        return potential(form, [self._determinant], family, points)

    @cached_property
    def _determinant(self) -> sp.Expr:
        return self.calculus.tidy(adjugate(self.calculus.metric)[1])

    @cached_property
    def _entries(self) -> list[sp.Basic]:
        """Every node of the tensors."""
        d = self.derivation
        return subexpressions([*d.metric.flat, *d.exponential.flat, *d.covariance.flat])

    @cached_property
    def _columns(self) -> list[sp.Symbol]:
        """The values of a row on which the tensors depend."""
        leaves = [node for node in self._entries if node.is_Symbol or isinstance(node, Moment)]
        used = sp.Tuple(*leaves).free_symbols
        return [symbol for symbol in self.derivation.row if symbol in used]

    def _parameter_values(self, theta: Any) -> dict[sp.Symbol, float]:
        names = [symbol.name for symbol in self.parameters]
        try:
            given = [theta[name] for name in names] if hasattr(theta, "keys") else np.ravel(theta)
            values = dict(zip(self.parameters, map(float, given), strict=True))
        except KeyError, TypeError, ValueError:
            raise ArgumentError(f"Give one number for each of {', '.join(names)}.") from None
        for (symbol, value), allowed in zip(values.items(), self.derivation.family.ranges):
            ends = (-math.inf, math.inf) if allowed.circular else (allowed.lower, allowed.upper)
            if not float(ends[0]) < value < float(ends[1]):
                raise ArgumentError(f"{symbol} = {value:g} is outside its range, {ends}.")
        return values

    def _covariate_values(self, given: Mapping[str, float]) -> dict[sp.Symbol, float]:
        known = {symbol.name: symbol for symbol in self.derivation.row}
        if missing := [symbol.name for symbol in self._columns if symbol.name not in given]:
            raise ArgumentError(f"The geometry depends on {', '.join(missing)}: pass by keyword.")
        if unknown := [name for name in given if name not in known]:
            raise ArgumentError(f"The model has no covariate {', '.join(unknown)}.")
        try:
            return {known[name]: float(value) for name, value in given.items()}
        except TypeError, ValueError:
            raise ArgumentError("Give one number for each covariate.") from None
