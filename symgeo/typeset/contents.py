"""What a page says of a geometry. A result is in full if it is short, and else in components."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import ArgumentError
from symgeo.expectations.algebra import adjugate, mapped
from symgeo.expectations.graph import subexpressions
from symgeo.expectations.trials import known_symbols, trial_points, where_positive
from symgeo.geometry.calculus import Calculus
from symgeo.geometry.geometry import Geometry
from symgeo.specification.loss import Loss
from symgeo.specification.moment import Moment
from symgeo.typeset.collection import Taste, collected, size
from symgeo.typeset.components import (
    INVERSE,
    METRIC,
    ByComponents,
    as_pattern,
    equations_of,
    label,
    lowered,
    names_of,
)
from symgeo.typeset.notation import Notation
from symgeo.typeset.sections import Equation, Section
from symgeo.typeset.statement import conditions_section, glossary, model_section

#: What a page can hold, in its order.
SECTIONS = (
    *("model", "metric", "inverse", "christoffel", "connections", "cumulants"),
    *("bias", "v_star", "curvature", "priors"),
)
#: The sections that define the components in which a long result is written.
_COMPONENTS = ("metric", "inverse", "connections")

# No clock decides what is short, so the text is the same on every machine.
#: The largest `size` of a derived entry that is written in full: about three lines.
_MAX_ENTRY = 90
#: The most distinct parts in a metric and a connection from which anything is derived in full.
_MAX_SOURCE = 200
#: Integrals never cancel, so only a few are worth multiplying out.
_MAX_INTEGRALS = 4
#: The most parameters for which that is done, and for which cofactors are written out.
_MAX_DIMENSION, _MAX_COFACTORS = 6, 4

_E = r"\mathrm{E}"
_FIELD = r"\mathsf{b}"
_BIAS = r"\mathcal{{B}}^{{{0}}}"

_NOTHING = Section("No formula", "What was asked for is too long to write, or does not apply.")

type Formula = Callable[[Calculus], Any]


@dataclass(frozen=True)
class Choices:
    """What a reader asked for."""

    sections: Iterable[str] | str | None = None
    functional: Any = None
    tau: Any = 1
    loss: Loss | str = "squared"


class Contents:
    """The sections of one text, which share a notation."""

    def __init__(self, geometry: Geometry, choices: Choices) -> None:
        self.geometry, self.choices = geometry, choices
        self.derivation = geometry.derivation
        self.notation = Notation((*geometry.parameters, *self.derivation.row))
        spec, family = self.derivation.spec, self.derivation.family
        is_independent = not (spec.previous or spec.metric or spec.gibbs)
        self.is_score = is_independent and spec.is_likelihood
        self.is_godambe = is_independent and not spec.is_likelihood
        self.uses_components = False
        points = where_positive(self.derivation.conditions, family, trial_points(family))
        typical = dict(zip(known_symbols(family), points[0] if points else ()))
        taste = Taste.of(typical, self.derivation.metric.flat)
        self._collected = cache(lambda entry, *most: collected(sp.sympify(entry), taste, *most))

    def sections(self) -> list[Section]:
        """Those that were chosen, and those that define the components in them."""
        asked = SECTIONS if self.choices.sections is None else self.choices.sections
        asked = [asked] if isinstance(asked, str) else list(asked)
        if not asked or not set(asked) <= set(SECTIONS):
            raise ArgumentError(f"Choose the sections from {', '.join(SECTIONS)}; not {asked}.")
        made = {name: getattr(self, f"_{name}")() for name in SECTIONS if name in asked}
        if self.choices.functional is not None:
            made["bias"] = [*(made.get("bias") or self._bias()), self._functional()]
        for name in _COMPONENTS if self.uses_components else ():
            made[name] = made.get(name) or getattr(self, f"_{name}")()
        if "inverse" in made and "metric" not in made and self._short_inverse is None:
            made["metric"] = self._metric()
        first, *others = [s for name in SECTIONS for s in made.get(name, ())] or [_NOTHING]
        return [replace(first, text=first.text + glossary([first, *others])), *others]

    def _model(self) -> list[Section]:
        conditions = conditions_section(self.derivation, self._written)
        return [model_section(self.derivation, self.notation), *conditions]

    def _metric(self) -> list[Section]:
        text = "Everything is per observation. Components that are zero, or that follow by "
        text += "symmetry, are left out. "
        if self.is_score:
            text += rf"With $\ell$ the log likelihood, $g_{{ij}} = {_E}[\partial_i \ell \, "
            text += r"\partial_j \ell]$."
        elif self.is_godambe:
            text += rf"With $H = {_E}[\partial U]$ and $J = \mathrm{{Cov}}(U)$, the one-form is "
            text += rf"$\Psi = H^\top J^{{-1}} U$, and $g_{{ij}} = {_E}[\partial_i \Psi_j]$."
        return [self._tensor("Metric", text, METRIC, self.derivation.metric)]

    def _inverse(self) -> list[Section]:
        text, metric = "The matrix $g^{ij}$ is the inverse of $g_{ij}$.", self.derivation.metric
        if self._short_inverse is not None:
            return [Section("Inverse metric", text, equations_of(INVERSE, self._short_inverse))]
        if len(metric) > _MAX_COFACTORS:
            return [Section("Inverse metric", text)]
        cofactors, determinant = adjugate(names_of(METRIC, metric, self.notation))
        equations = equations_of(INVERSE, cofactors / self.notation.symbol("|g|"), 2)
        return [Section("Inverse metric", text, [Equation("|g|", determinant), *equations])]

    def _christoffel(self) -> list[Section]:
        text = r"The Levi-Civita connection is $\Gamma^k_{ij} = \frac{1}{2} g^{kl} (\partial_i "
        text += r"g_{jl} + \partial_j g_{il} - \partial_l g_{ij})$."
        symbols = self._short(lambda c: np.moveaxis(c.christoffel, 0, -1))
        return [_listing("Christoffel symbols", text, r"\Gamma^{{{2}}}_{{{0}{1}}}", symbols)]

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
        d = self.derivation
        sections = [
            self._tensor("The connection $D^{(1)}$", first, lowered("(1)"), d.exponential),
            self._tensor("The connection $D^{(-1)}$", second, lowered("(-1)"), d.mixture),
        ]
        if (d.exponential != d.exponential.transpose(1, 0, 2)).any():
            text = r"$T_{ij,k} = \Gamma^{(1)}_{ij,k} - \Gamma^{(1)}_{ji,k}$."
            torsion = self._result(lambda c: c.torsion)
            sections.append(_listing("Torsion", text, "T_{{{0}{1},{2}}}", torsion, 2))
        if (d.covariance != d.exponential).any():
            text = r"$\Gamma^{B}_{ij,k} = \mathrm{Cov}(\partial_i \Psi_j, \Psi_k)$."
            sections.append(self._tensor("The connection $D^B$", text, lowered("B"), d.covariance))
        if self._has_field:
            text = rf"${_FIELD}^k = g^{{kj}} g^{{il}} (\Gamma^{{(1)}} - \Gamma^{{B}})_{{ij,l}}$."
            field = self._result(lambda c: c.raised(c.b_form))
            sections.append(_listing(f"The field ${_FIELD}$", text, r"\mathsf{{b}}^{{{0}}}", field))
        return sections

    def _cumulants(self) -> list[Section]:
        if not self.is_score:
            return []
        kappa = self.notation.fresh(r"\kappa", "K", "L")
        text = rf"Cox and Snell's cumulants are ${kappa}_{{ij}} = -g_{{ij}}$, ${kappa}_{{ijk}} = "
        text += rf"{_E}[\partial_i \partial_j \partial_k \ell]$ and ${kappa}_{{ij}}^{{(k)}} = "
        text += rf"\partial_k {kappa}_{{ij}}$."
        kappa = as_pattern(kappa)
        third, slopes = map(self._cumulant, (1, 2))
        equations = equations_of(kappa + "_{{{0}{1}{2}}}", third, 3)
        equations += equations_of(kappa + "_{{{0}{1}}}^{{({2})}}", slopes, 2)
        return [Section("Cumulants", text, equations)]

    def _cumulant(self, which: int) -> np.ndarray:
        """Each entry by itself: in full if it is short, and else as a sum of components."""
        formulas = self.geometry.calculus.cumulants[which]
        short = mapped(
            lambda e: None if _integrals([e]) > _MAX_INTEGRALS else self._brief(e), formulas
        )
        if None not in short.flat:
            return short
        self.uses_components = True
        return np.where(
            mapped(lambda entry: entry is None, short).astype(bool),
            self._components.cumulants[which],
            short,
        )

    def _bias(self) -> list[Section]:
        field = f"-{_FIELD}^k " if self._has_field else ""
        estimate = "maximum likelihood estimate" if self.is_score else "root"
        text = rf"The {estimate} has the bias $\mathcal{{B}}^k/n + o(1/n)$, where "
        text += rf"$\mathcal{{B}}^k = {field}-\frac{{1}}{{2}} g^{{kl}} g^{{ij}} "
        text += r"\Gamma^{(-1)}_{ij,l}$. Firth's drift is $-\mathcal{B}$."
        bias = self._derived("Bias", text, _BIAS, lambda c: -c.raised(c.drift_form(0)))
        text = rf"A hat marks the {estimate}, and a value at it. With the bias taken off,"
        return [bias, Section("The corrected estimator", text, list(self._corrections(bias)))]

    def _corrections(self, bias: Section) -> Iterable[Equation]:
        theta, show = self.geometry.parameters, self.notation.doprint
        hats = {symbol: self.notation.symbol(rf"\hat{{{show(symbol)}}}") for symbol in theta}
        n = self.notation.symbol("n" if "n" not in map(show, theta) else r"\mathsf{n}")
        values = {equation.left: equation.right for equation in bias.equations}
        for k, symbol in enumerate(theta):
            name = label(_BIAS, (k,), len(theta))
            value = sp.sympify(values.get(name, 0))
            if size(value) > _MAX_ENTRY // 8 or value.has(Moment) or value.free_symbols - {*theta}:
                value = self.notation.symbol(name.replace(r"\mathcal{B}", r"\hat{\mathcal{B}}"))
            yield Equation(rf"\tilde{{{show(symbol)}}}", hats[symbol] - value.xreplace(hats) / n)

    def _functional(self) -> Section:
        f, name = self.geometry.read(self.choices.functional), self.notation.fresh(*"fhF")
        text = rf"At the same estimate, ${name}$ has the bias $\mathcal{{B}}{name}/n + o(1/n)$, "
        text += rf"where $\mathcal{{B}}{name} = \mathcal{{B}}^k \partial_k {name} + "
        text += rf"\frac{{1}}{{2}} g^{{ij}} \partial_i \partial_j {name}$."
        zero = np.zeros(len(self.geometry.parameters), dtype=object)
        pattern = r"\mathcal{{B}}" + as_pattern(name)
        bias = self._derived("", text, pattern, lambda c: c.bias(f, sp.S.Zero, zero))
        return Section("The bias of a functional", bias.text, [Equation(name, f), *bias.equations])

    def _v_star(self) -> list[Section]:
        tau, loss = self.geometry.read(self.choices.tau), Loss.of(self.choices.loss)
        if not (tau.is_number and tau >= 0):
            raise ArgumentError(f"tau must be a number that is not negative, not {tau}.")
        geometry = None if loss.kind == "fisher_rao" else self.geometry.loss(loss)
        names = {"squared": "squared loss", "fisher_rao": "the squared distance of $g$"}
        text = rf"For {names.get(loss.kind, 'the loss below')} at $\tau = {sp.latex(tau)}$, the "
        text += "drift that removes the bias is "
        if (loss.kind, tau) == ("squared", 1):
            text += rf"$V^{{*k}} = {f'{_FIELD}^k + ' * self._has_field}g^{{ij}} \Gamma^k_{{ij}}$."
        else:
            text += rf"$V^* = \mathrm{{d}}m[{_FIELD}] + \{{\tau (\mathrm{{d}}m \circ \nabla - D^W)"
            text += r" + \frac{1 - \tau}{2} (\mathrm{d}m \circ D^{(-1)} - D^W)\}[g^{-1}]$, where "
            text += "$m$ is the best decision."
        star = self._derived(
            "The drift $V^*$", text, "V^{{*{0}}}", lambda c: c.v_star(tau, geometry)
        )
        if geometry is None or loss.kind == "squared":
            return [star]
        if geometry.expression is None:
            stated = equations_of("h^W_{{{0}{1}}}", np.asarray(geometry.metric))
        else:
            stated = [Equation("W", geometry.expression)]
            stated += equations_of("m^{{{0}}}", np.array(geometry.target, dtype=object))
        return [replace(star, equations=[*stated, *star.equations])]

    def _curvature(self) -> list[Section]:
        if len(self.derivation.metric) == 1 or not self._is_simple:
            return []
        curvature = self._short(lambda c: c.tidy(c.trace(c.ricci())))
        if curvature is None:
            return []
        return [
            Section("Curvature", "The scalar curvature of $g$ is", [Equation("R", curvature[()])])
        ]

    def _priors(self) -> list[Section]:
        if not self._is_simple:
            return []
        text = r"As a density in the coordinates, Jeffreys' prior is $\pi_{\mathrm{J}} \propto "
        text += r"\sqrt{\det g}$. "
        volume = sp.sqrt(self._written(self.geometry.jeffreys_prior() ** 2))
        equations = [Equation(r"\pi_{\mathrm{J}}", volume, r"\propto")]
        if (prior := self.geometry.unbiased_prior()) is not None:
            text += r"The posterior mean under $\pi^*$ has no bias of order $1/n$."
            return [Section("Priors", text, [*equations, Equation(r"\pi^*", prior, r"\propto")])]
        text += r"No prior removes the bias of the posterior mean, because $g V^*$ is not closed: "
        text += r"$C_{ij} = \partial_i (g V^*)_j - \partial_j (g V^*)_i$ is not zero."
        if (curl := self._short(lambda _: np.array(self.geometry.curl()))) is not None:
            equations += equations_of("C_{{{0}{1}}}", curl, 2)
        return [Section("Priors", text, equations)]

    def _tensor(self, title: str, text: str, pattern: str, array: np.ndarray) -> Section:
        return _listing(title, text, pattern, mapped(self._written, array))

    def _derived(self, title: str, text: str, pattern: str, formula: Formula) -> Section:
        """A result, after the definitions of whatever it is the first to use."""
        section = _listing(title, text, pattern, self._result(formula))
        if not self.uses_components:
            return section
        pending, self._components.pending = self._components.pending, []
        return replace(section, equations=[*pending, *section.equations])

    def _result(self, formula: Formula) -> np.ndarray:
        if (short := self._short(formula)) is not None:
            return short
        self.uses_components = True
        return np.asarray(formula(self._components), dtype=object)

    def _short(self, formula: Formula) -> np.ndarray | None:
        if not self._is_small:
            return None
        array = np.asarray(formula(self.geometry.calculus), dtype=object)
        is_long = any(self._brief(entry) is None for entry in array.flat)
        return None if is_long else mapped(self._brief, array)

    def _brief(self, entry: sp.Expr) -> sp.Expr | None:
        short = self._collected(entry, _MAX_ENTRY // 2)
        return None if short is None or size(short) > _MAX_ENTRY else short

    def _written(self, entry: sp.Expr) -> sp.Expr:
        """An entry that is printed however long it is."""
        short = None if _integrals([entry]) > _MAX_INTEGRALS else self._collected(entry)
        return entry if short is None else short

    @cached_property
    def _components(self) -> ByComponents:
        metric = self.derivation.metric
        # An entry of the inverse is zero unless a chain of entries of the metric links its indices.
        reach = np.linalg.matrix_power((metric != 0).astype(float), len(metric)) > 0
        inverse = reach.astype(int) if self._short_inverse is None else self._short_inverse
        return ByComponents(self.derivation, inverse, self.notation)

    @cached_property
    def _short_inverse(self) -> np.ndarray | None:
        return self._short(lambda c: c.inverse_metric)

    @cached_property
    def _has_field(self) -> bool:
        if (self.derivation.covariance == self.derivation.exponential).all():
            return False
        return not self._is_small or any(entry != 0 for entry in self.geometry.b)

    @cached_property
    def _is_small(self) -> bool:
        d = self.derivation
        entries = [*d.metric.flat, *d.exponential.flat, *d.mixture.flat]
        is_short = len(subexpressions([*d.metric.flat, *d.exponential.flat])) <= _MAX_SOURCE
        return (
            len(d.metric) <= _MAX_DIMENSION and is_short and _integrals(entries) <= _MAX_INTEGRALS
        )

    @cached_property
    def _is_simple(self) -> bool:
        """Whether a further derivative is cheap, and means something: one row's does not."""
        is_whole = self.geometry.closed_form and not self.derivation.spec.covariates
        return is_whole and self._short(lambda c: c.raised(c.drift_form(1))) is not None


def _integrals(entries: Iterable[sp.Expr]) -> int:
    return sum(isinstance(node, Moment) for node in subexpressions(entries))


def _listing(
    title: str, text: str, pattern: str, array: np.ndarray | None, symmetric: int | None = None
) -> Section:
    """A definition, and its components unless they are too long."""
    equations = [] if array is None else equations_of(pattern, np.atleast_1d(array), symmetric)
    if array is not None and not equations:
        text += " Every component is zero."
    return Section(title, text, equations)
