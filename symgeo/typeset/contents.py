"""Which of a geometry's quantities are written out, and which are left as contractions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import adjugate
from symgeo.expectations.graph import subexpressions
from symgeo.geometry.geometry import Geometry
from symgeo.geometry.precontrast import build
from symgeo.typeset.notation import Notation
from symgeo.typeset.sections import Equation, Section
from symgeo.typeset.statement import conditions_section, model_section

# Sizes count distinct subexpressions. No clock decides, so the text is the same on every machine.
#: The largest entry and the largest array that are written out.
_MAX_ENTRY, _MAX_ARRAY = 70, 150
#: The largest metric and connection from which anything is derived. Integrals never cancel.
_MAX_SOURCE, _MAX_SOURCE_WITH_INTEGRALS = 150, 16
#: The most parameters for which that is done, and for which cofactors are written out.
_MAX_DIMENSION, _MAX_COFACTORS = 6, 3

_E = r"\mathrm{E}"
_FIELD = r"\mathsf{b}"


class Contents:
    """The sections of one text, which share a notation."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.derivation = geometry.derivation
        self.notation = Notation((*geometry.parameters, *self.derivation.row))
        spec = self.derivation.spec
        is_independent = not (spec.previous or spec.metric or spec.gibbs)
        self.is_score = is_independent and spec.is_likelihood
        self.is_godambe = is_independent and not spec.is_likelihood

    def summary(self) -> list[Section]:
        """What a notebook shows."""
        sections = [*self._statement(), self._metric(), *self._drifts()]
        return [section for section in sections if section.equations]

    def everything(self) -> list[Section]:
        """What a document holds."""
        return [
            *self._statement(),
            self._metric(),
            self._inverse(),
            self._christoffel(),
            *self._connections(),
            *self._field(),
            *self._drifts(),
            *self._curvature(),
            *self._priors(),
        ]

    def _statement(self) -> list[Section]:
        return [model_section(self.derivation, self.notation), *conditions_section(self.derivation)]

    def _metric(self) -> Section:
        text = "Everything is per observation. Components that are zero, or that follow by "
        text += "symmetry, are left out. "
        if self.is_score:
            text += rf"With $\ell$ the log likelihood, $g_{{ij}} = {_E}[\partial_i \ell \, "
            text += r"\partial_j \ell]$."
        elif self.is_godambe:
            text += rf"With $H = {_E}[\partial U]$ and $J = \mathrm{{Cov}}(U)$, the one-form is "
            text += rf"$\Psi = H^\top J^{{-1}} U$, and $g_{{ij}} = {_E}[\partial_i \Psi_j]$."
        return Section("Metric", text, _components("g_{{{0}{1}}}", self.derivation.metric))

    def _inverse(self) -> Section:
        text = "The matrix $g^{ij}$ is the inverse of $g_{ij}$."
        pattern, metric = "g^{{{0}{1}}}", self.derivation.metric
        equations = _components(pattern, self._short(lambda g: g.inverse_metric))
        if not equations and len(metric) <= _MAX_COFACTORS:

            def entry(i: int, j: int) -> sp.Expr:
                return self.notation.symbol(f"g_{{{i + 1}{j + 1}}}") if metric[i, j] != 0 else 0

            cofactors, determinant = adjugate(build(metric.shape, entry, symmetric=2))
            equations = _components(pattern, cofactors / self.notation.symbol("|g|"))
            equations.append(Equation("|g|", determinant))
        return Section("Inverse metric", text, equations)

    def _christoffel(self) -> Section:
        text = r"The Levi-Civita connection is $\Gamma^k_{ij} = \frac{1}{2} g^{kl} (\partial_i "
        text += r"g_{jl} + \partial_j g_{il} - \partial_l g_{ij})$."
        symbols = self._short(lambda g: np.moveaxis(np.array(g.christoffel.tolist()), 0, -1))
        return _derived("Christoffel symbols", text, r"\Gamma^{{{2}}}_{{{0}{1}}}", symbols)

    def _connections(self) -> list[Section]:
        first = "All its indices are lowered."
        if self.is_score:
            first = (
                rf"$\Gamma^{{(1)}}_{{ij,k}} = {_E}[\partial_i \partial_j \ell \, \partial_k \ell]$."
            )
        elif self.is_godambe:
            first = rf"$\Gamma^{{(1)}}_{{ij,k}} = -{_E}[\partial_i \Psi_j \, \partial_k \ell]$, "
            first += r"where $\ell$ is the log density."
        second = r"By duality, $\Gamma^{(-1)}_{ij,k} = \partial_i g_{jk} - \Gamma^{(1)}_{ik,j}$."
        exponential, mixture = self.derivation.exponential, self.derivation.mixture
        sections = [
            _derived("The connection $D^{(1)}$", first, _lowered("(1)"), exponential),
            _derived("The connection $D^{(-1)}$", second, _lowered("(-1)"), _if_short(mixture)),
        ]
        if (exponential != exponential.transpose(1, 0, 2)).any():
            text = r"$T_{ij,k} = \Gamma^{(1)}_{ij,k} - \Gamma^{(1)}_{ji,k}$."
            torsion = self._short(lambda g: g.torsion)
            sections.append(_derived("Torsion", text, "T_{{{0}{1},{2}}}", torsion))
        return sections

    def _field(self) -> list[Section]:
        if not self._has_field:
            return []
        text = rf"${_FIELD}^k = g^{{kj}} g^{{il}} (\Gamma^{{(1)}} - \Gamma^{{B}})_{{ij,l}}$, where "
        text += r"$\Gamma^{B}_{ij,k} = \mathrm{Cov}(\partial_i \Psi_j, \Psi_k)$."
        field = self._short(lambda g: list(g.b))
        return [_derived(f"The field ${_FIELD}$", text, r"\mathsf{{b}}^{{{0}}}", field)]

    @cached_property
    def _has_field(self) -> bool:
        if (self.derivation.covariance == self.derivation.exponential).all():
            return False
        return not self._is_small or any(entry != 0 for entry in self.geometry.b)

    def _drifts(self) -> list[Section]:
        field = f"{_FIELD}^k + " if self._has_field else ""
        firth = r"The root has the bias $-V_{\mathrm{F}}/n$, where $V_{\mathrm{F}}^k = "
        firth += field + r"\frac{1}{2} g^{kl} g^{ij} \Gamma^{(-1)}_{ij,l}$."
        star = r"For squared loss at $\tau = 1$, the drift that removes the bias of the invariant "
        star += rf"mean is $V^{{*k}} = {field}g^{{ij}} \Gamma^k_{{ij}}$."
        firth_drift = self._short(lambda g: list(g.firth_drift))
        return [
            _derived("Firth drift", firth, r"V_{{\mathrm{{F}}}}^{{{0}}}", firth_drift),
            _derived("The drift $V^*$", star, "V^{{*{0}}}", self._v_star),
        ]

    def _curvature(self) -> list[Section]:
        if len(self.derivation.metric) == 1 or not self._is_simple:
            return []
        curvature = self._short(lambda g: g.scalar_curvature)
        text = "The scalar curvature of $g$ is"
        return (
            []
            if curvature is None
            else [Section("Curvature", text, [Equation("R", curvature[()])])]
        )

    def _priors(self) -> list[Section]:
        if not self._is_simple:
            return []
        text = r"As a density in the coordinates, Jeffreys' prior is $\pi_{\mathrm{J}} \propto "
        text += r"\sqrt{\det g}$. "
        equations = [Equation(r"\pi_{\mathrm{J}}", self.geometry.jeffreys_prior(), r"\propto")]
        if (prior := self.geometry.unbiased_prior()) is not None:
            text += r"The posterior mean under $\pi^*$ has no bias of order $1/n$."
            return [Section("Priors", text, [*equations, Equation(r"\pi^*", prior, r"\propto")])]
        text += r"No prior removes the bias of the posterior mean, because $g V^*$ is not closed: "
        text += r"$C_{ij} = \partial_i (g V^*)_j - \partial_j (g V^*)_i$ is not zero."
        equations += _components("C_{{{0}{1}}}", self._short(lambda g: g.curl()))
        return [Section("Priors", text, equations)]

    @cached_property
    def _v_star(self) -> np.ndarray | None:
        return self._short(lambda g: list(g.v_star()))

    @cached_property
    def _is_small(self) -> bool:
        metric, exponential = self.derivation.metric, self.derivation.exponential
        size = len(subexpressions([*metric.flat, *exponential.flat]))
        most = _MAX_SOURCE if self.geometry.closed_form else _MAX_SOURCE_WITH_INTEGRALS
        return len(metric) <= _MAX_DIMENSION and size <= most

    @cached_property
    def _is_simple(self) -> bool:
        """Whether a further derivative is cheap, and means something: one row's does not."""
        is_whole = self.geometry.closed_form and not self.derivation.spec.covariates
        return is_whole and self._v_star is not None

    def _short(self, quantity: Callable[[Geometry], Any]) -> np.ndarray | None:
        return (
            _if_short(np.array(quantity(self.geometry), dtype=object)) if self._is_small else None
        )


def _if_short(array: np.ndarray) -> np.ndarray | None:
    fits = all(len(subexpressions([entry])) <= _MAX_ENTRY for entry in array.flat)
    return array if fits and len(subexpressions(array.flat)) <= _MAX_ARRAY else None


def _lowered(label: str) -> str:
    return r"\Gamma^{{" + label + "}}_{{{0}{1},{2}}}"


def _derived(title: str, text: str, pattern: str, array: np.ndarray | None) -> Section:
    """A definition, and its components unless they are too long."""
    equations = _components(pattern, array)
    if array is not None and not equations:
        text += " Every component is zero."
    return Section(title, text, equations)


def _components(pattern: str, array: np.ndarray | None) -> list[Equation]:
    """The entries that are not zero, and that swapping the first two indices does not give."""
    if array is None:
        return []
    swapped = array.swapaxes(0, 1) if array.ndim > 1 else None
    is_mirrored = swapped is not None and ((array == swapped).all() or (array == -swapped).all())
    space = r"\," if len(array) > 9 else ""
    return [
        Equation(pattern.format(*(f"{i + 1}{space}" for i in index)), sp.sympify(entry))
        for index, entry in np.ndenumerate(array)
        if entry != 0 and not (is_mirrored and index[0] > index[1])
    ]
