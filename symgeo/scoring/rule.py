"""A loss f(p), and what the three propositions say about learning with it."""

import importlib
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import ArgumentError, ModelError
from symgeo.expectations.algebra import tidy
from symgeo.expectations.precise import precise
from symgeo.scoring import expressions
from symgeo.scoring.expressions import P, mirrored
from symgeo.scoring.posterior import Posterior, total_loss
from symgeo.specification.parser import to_text
from symgeo.typeset.notation import Notation
from symgeo.typeset.pages import formula_block, page
from symgeo.typeset.sections import Equation, Section

#: The second argument of the divergence.
Q = sp.Symbol("q", positive=True)


class ScoringRule:
    """The loss f(p) of having given the probability p to the outcome that happened."""

    def __init__(self, f: Any) -> None:
        self.f = expressions.read(f)
        self.text = f if isinstance(f, str) else to_text(self.f)
        if not self.f.has(P):
            raise ModelError(f"The loss {self.f} must depend on p.")
        if self.f.has(sp.Abs, sp.Piecewise):
            raise ModelError("The loss must be smooth, and an absolute value or a step is not.")
        if (p := expressions.first_where(~np.isfinite(expressions.on_grid(self.f)))) is not None:
            raise ModelError(f"The loss {self.f} must be finite on (0, 1), but is not at {p:g}.")
        self._slope = self.f.diff(P)

    @classmethod
    def log(cls, multiple: Any = 1) -> ScoringRule:
        """The loss -M log p. With M = 1 its posterior is Bayes'."""
        if not expressions.real(multiple, "M") > 0:
            raise ArgumentError(f"M must be positive, not {multiple}.")
        return cls(-expressions.read(multiple) * sp.log(P))

    @classmethod
    def brier(cls) -> ScoringRule:
        """The squared error of the forecast."""
        return cls("(1 - p)**2")

    @classmethod
    def spherical(cls) -> ScoringRule:
        """One minus the cosine between the forecast and the outcome."""
        return cls("1 - p/sqrt(p**2 + (1 - p)**2)")

    @cached_property
    def divergence(self) -> sp.Expr:
        """d(p, q) (6): the mean excess loss of forecasting p when the truth is q."""
        risk = Q * self.f + (1 - Q) * mirrored(self.f)
        excess = risk - risk.xreplace({P: Q})
        return min(tidy(excess), excess, key=sp.count_ops)

    @property
    def consistent(self) -> bool:
        """Whether the posterior concentrates at every true p (Proposition 1)."""
        return self.failure is None

    @cached_property
    def failure(self) -> str | None:
        """The condition of Proposition 1 that f breaks, or None."""
        if (p := expressions.where_unequal(P * self._slope, mirrored(P * self._slope))) is not None:
            return f"p f'(p) = (1 - p) f'(1 - p) fails at p = {p:g}"
        if (p := self._where_not_falling()) is not None:
            return f"f'(p) < 0 fails at p = {p:g}"
        return None

    def rate(self, p: float, epsilon: float) -> float:
        """delta (8): beyond epsilon of the true p, the mass falls as exp(-n delta) / sqrt(n)."""
        self._require_consistency("rate of concentration")
        p, epsilon = expressions.probability(p, "p"), expressions.real(epsilon, "epsilon")
        if epsilon <= 0:
            raise ArgumentError(f"epsilon must be positive, not {epsilon:g}.")
        divergence = precise([self.divergence], [P, Q])
        ends = [end for end in (p - epsilon, p + epsilon) if 0 < end < 1]
        return min((float(divergence([end, p])[0]) for end in ends), default=np.inf)

    @cached_property
    def variance_limit(self) -> sp.Expr:
        """The limit (9) of n times the posterior variance, as a formula in the true p."""
        self._require_consistency("limit of the variance")
        # The first pass turns squares of roots into polynomials, which the second can cancel.
        return tidy(tidy(-(1 - P) / self._slope))

    @cached_property
    def log_multiple(self) -> sp.Expr | None:
        """M if f is -M log p plus a constant, with M > 0, and otherwise None."""
        multiple = tidy(-P * self._slope)
        middle = multiple.xreplace({P: sp.S.Half})
        is_constant = middle.is_positive and expressions.where_unequal(multiple, middle) is None
        return middle if is_constant else None

    @property
    def is_bayes(self) -> bool:
        """Whether updating by this loss is Bayes' rule."""
        return self.log_multiple == 1

    def posterior(self, data: Any, prior: Any = "1") -> Posterior:
        """The law (5) after these trials. `prior` is a density in p, up to a constant."""
        posterior = Posterior(self.f, expressions.log_density(prior, "prior")).update(data)
        _ = posterior.log_mass  # An improper posterior is refused now, not at its first use.
        return posterior

    def loss(self, candidate: Any, data: Any, prior: Any = "1") -> float:
        """L_f (3) of a `Posterior`, or of a density in p up to a constant."""
        if not isinstance(candidate, Posterior):
            candidate = Posterior(self.f, expressions.log_density(candidate, "candidate"))
        before = self.posterior([], prior)
        excess = total_loss(self.f, data) + candidate.log_weight - before.log_weight
        return candidate.expect(excess) - candidate.log_mass + before.log_mass

    def stubborn_loss(self, belief: float, truth: float, data: Any) -> float:
        """The loss of a point mass at `belief` that is never updated, less that of one at `truth`.

        `data` are the trials, or a number n of them, for the expected loss. For f = -M log p, that
        is n M times the Kullback-Leibler divergence, which is why Bayes' rule has M = 1.
        """
        points = expressions.probability(belief, "belief"), expressions.probability(truth, "truth")
        if np.ndim(data) == 0:
            if not (trials := expressions.real(data, "The number of trials")) >= 0:
                raise ArgumentError(f"The number of trials cannot be {trials:g}.")
            return trials * float(precise([self.divergence], [P, Q])(points)[0])
        total = total_loss(self.f, data)
        return float(precise([total - total.xreplace({P: Q})], [P, Q])(points)[0])

    @property
    def criterion(self) -> str:
        """The loss of one trial x, as `Model.with_criterion` reads it."""
        return f"x*({to_text(self.f)}) + (1 - x)*({to_text(mirrored(self.f))})"

    @cached_property
    def model(self) -> Any:
        """The Bernoulli model with this loss, whose method "posterior" is (5) in compiled code."""
        # Imported only now, since quadrature needs none of the later stages.
        return importlib.import_module("symgeo.models").bernoulli.with_criterion(self.criterion)

    def latex(self, document: bool = False) -> str:
        """The loss, its divergence and its limits, as a fragment or a whole document."""
        return page(self._sections(), Notation([P, Q]), "A scoring rule" if document else None)

    def _repr_latex_(self) -> str:
        return formula_block(self._sections(), Notation([P, Q]))

    def __repr__(self) -> str:
        return f"ScoringRule({self.text!r})"

    def _require_consistency(self, quantity: str) -> None:
        if self.failure:
            raise ModelError(f"An inconsistent rule has no {quantity}: {self.failure}.")

    def _where_not_falling(self) -> float | None:
        rising = expressions.first_where(~(expressions.on_grid(self._slope) < 0))
        return expressions.algebraic_zero(self._slope) if rising is None else rising

    def _sections(self) -> list[Section]:
        text = r"After $n$ trials with a share $q$ of successes, the posterior is proportional to "
        text += r"$\mathrm{e}^{-n d(p, q)}$ times the prior."
        loss = Section(
            "Loss", text, [Equation("f(p)", self.f), Equation("d(p, q)", self.divergence)]
        )
        conditions = "$p f'(p) = (1 - p) f'(1 - p)$ and $f'(p) < 0$"
        if not self.consistent:
            text = f"The posterior is not consistent, which needs {conditions}. Instead,"
            sides = {"p f'(p)": P * self._slope, "(1 - p) f'(1 - p)": mirrored(P * self._slope)}
            equations = [Equation(left, tidy(right)) for left, right in sides.items()]
        else:
            text = f"The posterior is consistent, since {conditions}. "
            text += "It is Bayes' own. " if self.is_bayes else ""
            text += "At the true $p$, its variance $V_n$ has"
            equations = [Equation(r"\lim n V_n", self.variance_limit)]
        return [loss, Section("Consistency", text, equations)]
