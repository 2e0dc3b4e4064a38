"""The paper's formulas, each written once over object arrays, for symbols and numbers alike."""

from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import gradient
from symgeo.geometry.derivation import Derivation
from symgeo.geometry.loss_geometry import LossGeometry
from symgeo.geometry.precontrast import levi_civita, neat


class Arithmetic(Protocol):
    """What differs between working in symbols and working in numbers."""

    def value(self, expressions: Any) -> np.ndarray:
        """An array of expressions in the parameters, in this arithmetic."""

    def tidy(self, array: Any) -> np.ndarray:
        """The same array, in the form that is best to go on with."""

    def inverse(self, matrix: np.ndarray) -> np.ndarray:
        """The inverse of a positive definite matrix."""


class Calculus:
    """Connections are [i, j, k] with all indices lowered, unless they are said to be raised."""

    def __init__(self, derivation: Derivation, arithmetic: Arithmetic) -> None:
        self.derivation = derivation
        self.theta = derivation.family.parameters
        self.value, self.tidy, self.inverse = arithmetic.value, arithmetic.tidy, arithmetic.inverse
        self.riemann = cache(self._riemann)

    @cached_property
    def metric(self) -> np.ndarray:
        return self.value(self.derivation.metric)

    @cached_property
    def inverse_metric(self) -> np.ndarray:
        return self.inverse(self.metric)

    @cached_property
    def exponential(self) -> np.ndarray:
        return self.value(self.derivation.exponential)

    @cached_property
    def mixture(self) -> np.ndarray:
        return self.value(self.derivation.mixture)

    def connection(self, alpha: Any) -> np.ndarray:
        if alpha in (1, -1):
            return self.exponential if alpha == 1 else self.mixture
        return self.tidy(((1 + alpha) * self.exponential + (1 - alpha) * self.mixture) / 2)

    @cached_property
    def skewness(self) -> np.ndarray:
        return self.tidy(self.mixture - self.exponential)

    @cached_property
    def torsion(self) -> np.ndarray:
        return self.tidy(self.exponential - self.exponential.transpose(1, 0, 2))

    @cached_property
    def levi_civita(self) -> np.ndarray:
        return self.tidy(_levi_civita(self.exponential, self.mixture))

    @cached_property
    def christoffel(self) -> np.ndarray:
        """Raised: [k, i, j]."""
        return self.tidy(np.moveaxis(self.levi_civita @ self.inverse_metric, -1, 0))

    def trace(self, array: np.ndarray) -> Any:
        """Contract the first two indices with the inverse metric."""
        return np.tensordot(self.inverse_metric, array, 2)[()]

    def drift_form(self, tau: Any) -> np.ndarray:
        """V* for squared loss (4.16), with its index lowered."""
        connection = self.tidy(tau * self.levi_civita + (1 - tau) * self.mixture / 2)
        return self.tidy(self.b_form + self.trace(connection))

    @cached_property
    def b_form(self) -> np.ndarray:
        """(3.30), with its index lowered. The equations are unbiased, so beta is zero."""
        difference = self.tidy(self.exponential - self.value(self.derivation.covariance))
        return self.tidy(self.trace(difference.transpose(0, 2, 1)))

    def raised(self, form: np.ndarray) -> np.ndarray:
        return self.tidy(self.inverse_metric @ form)

    @cached_property
    def median_drift(self) -> np.ndarray:
        cumulants = self.skewness / 3 + self.exponential / 2
        shifts = [
            row @ (cumulants @ row) @ row / row[r] for r, row in enumerate(self.inverse_metric)
        ]
        return self.tidy(self.raised(self.drift_form(0)) - shifts)

    @cached_property
    def cumulants(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """E[l_ij], E[l_ijk] and d_k E[l_ij] of a likelihood, by (3.9) and Bartlett's rules."""
        slopes = self.tidy(-np.moveaxis(self.exponential + self.mixture.transpose(0, 2, 1), 0, -1))
        return -self.metric, self.tidy(slopes - self.exponential), slopes

    def formula(self, alpha: sp.Expr | None) -> np.ndarray:
        """The alpha-connection in symbols. Here and below, None is Levi-Civita's."""
        exponential, mixture = self.derivation.exponential, self.derivation.mixture
        if alpha is None:
            return neat(_levi_civita(exponential, mixture))
        return neat(((1 + alpha) * exponential + (1 - alpha) * mixture) / 2)

    def _riemann(self, alpha: sp.Expr | None) -> np.ndarray:
        """R[l, i, j, k], the component l of R(d_i, d_j) d_k."""
        formula = self.formula(alpha)
        connection = self.value(formula)
        # Lowering an index inside the derivative brings in the dual connection (3.9).
        dual = self.exponential + self.mixture.transpose(0, 2, 1) - connection
        products = np.tensordot(
            self.tidy(connection @ self.inverse_metric), self.tidy(dual), (2, 1)
        )
        half = self.value(gradient(formula, self.theta)) - products.transpose(2, 0, 1, 3)
        lowered = self.tidy(half - half.transpose(1, 0, 2, 3))
        return self.tidy(np.moveaxis(lowered @ self.inverse_metric, -1, 0))

    def ricci(self, alpha: sp.Expr | None = None) -> np.ndarray:
        return self.tidy(np.trace(self.riemann(alpha)))

    def jet(self, f: Any) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of an expression or an array, along new first axes."""
        slopes = gradient(f, self.theta)
        return self.value(slopes), self.value(gradient(slopes, self.theta))

    def hessian(self, f: sp.Expr, connection: np.ndarray) -> np.ndarray:
        """D df for a connection D."""
        first, second = self.jet(f)
        return self.tidy(second - connection @ self.raised(first))

    def bias(self, f: sp.Expr, tau: Any, drift: np.ndarray) -> Any:
        """The operator B (4.5), rearranged about the drift (4.16) that it vanishes at for theta."""
        first, second = self.jet(f)
        excess = drift - self.raised(self.drift_form(tau))
        return self.tidy(first @ excess + (1 + tau) * self.trace(second) / 2)

    def upsilon(self, psi: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """(3.24) as [i, j], given the mean one-form Psi_n[j] and its derivatives [i, j]."""
        return self.metric - slopes + self.exponential @ self.raised(psi)

    def expansion(
        self, f: sp.Expr, tau: Any, drift: np.ndarray, n: int, psi: np.ndarray, slopes: np.ndarray
    ) -> Any:
        """M_n f (4.2), given the mean one-form Psi_n[j] and its derivatives [i, j]."""
        step = -self.raised(psi)  # a_n zeta_n
        upsilon = self.upsilon(psi, slopes)
        first, _ = self.jet(f)
        spread = np.outer(step, step) - self.inverse_metric / n
        random = first @ (step + self.raised(step @ upsilon))
        random += np.sum(self.hessian(f, self.mixture) * spread) / 2
        fixed = self.bias(f, tau, drift + self.raised(self.b_form)) / n
        return self.value(f)[()] + random + fixed

    def loss_derivative(self, loss: LossGeometry | None) -> np.ndarray:
        """D^W[a, i, j]. Here and below, None is the Fisher-Rao loss."""
        return self.christoffel if loss is None else self.value(loss.derivative)

    def v_star(self, tau: Any, loss: LossGeometry | None) -> np.ndarray:
        """(5.1)"""
        if loss is None:
            return self.raised(self.drift_form(tau) - (1 + tau) * self.trace(self.levi_civita) / 2)
        pushed = self.raised(self.drift_form(tau)) @ self.value(gradient(loss.target, self.theta))
        bend = self.trace(np.moveaxis(self.loss_derivative(loss), 0, -1))
        return self.tidy(pushed - (1 + tau) * bend / 2)

    def drift(self, tau: Any, loss: LossGeometry | None) -> np.ndarray:
        """The V of least norm that has dm[V] = V* (5.5)."""
        if loss is None or loss.target == self.theta:
            return self.v_star(tau, loss)
        slopes = self.value(gradient(loss.target, self.theta))
        directions = self.raised(slopes)
        gram = self.tidy(slopes.T @ directions)
        return self.tidy(directions @ (self.inverse(gram) @ self.v_star(tau, loss)))

    def loss_laplacian(self, gamma: sp.Expr, loss: LossGeometry) -> Any:
        """(3.18), for a function of the decisions."""
        at_target = dict(zip(loss.decisions, loss.target))
        slopes = self.value([gamma.diff(z).xreplace(at_target) for z in loss.decisions])
        _, second = self.jet(gamma.xreplace(at_target))
        return self.tidy(self.trace(second - np.tensordot(slopes, self.loss_derivative(loss), 1)))


def _levi_civita(exponential: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    """From d g by (3.9). With torsion it is not the mean of the two connections."""
    return levi_civita(exponential + mixture.transpose(0, 2, 1))
