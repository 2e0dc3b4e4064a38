"""What every method gives, for the data sets that it has solved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimators.measure.stationary import Stationary
from symgeo.estimators.potential import Potential
from symgeo.estimators.setting import Setting
from symgeo.estimators.summit import Summit
from symgeo.numerics.arrays import Array
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.methods import Method
from symgeo.runtime.problem import Problem
from symgeo.runtime.search import Roots, maxima

#: In standard errors: a small step, and a difference that is only rounding error.
_ASIDE, _ROUNDING = 0.03, 1e-11


@dataclass(frozen=True, eq=False)
class Solution:
    """Data sets lie along the last axis. `problem.reported` gives points as the user sees them."""

    setting: Setting
    method: Method
    sets: Array
    #: The estimates of the parameters, and their covariance.
    params: Array
    covariance: Array
    #: The point at which a quantity is taken before its bias is removed, and the covariance there.
    centre: Array
    centre_covariance: Array
    #: The root of the method's own equations.
    root: Roots
    #: The root of the plain one-form, unless the method had no need of it.
    known_mle: Roots | None
    #: The first-order bias of `centre`, where the method removes one.
    bias: Array | None = None
    #: The compiled part of V that is the user's own.
    own: Kernel | None = None
    #: At tau > 0, the invariant measure of the one data set.
    stationary: Stationary | None = None
    #: For some of the data sets, by their place here: why `auto` did not do as it usually does.
    reasons: Mapping[int, str] = field(default_factory=dict)
    #: Of those reasons, the ones that must not go unread.
    alarms: frozenset[int] = frozenset()
    #: The likelihood's summit, if the method has already surveyed it.
    known_summit: Summit | None = None
    #: The share of each correction by r* that is made, which is less than 1 where the theory frays.
    trust: Array | None = None

    @property
    def problem(self) -> Problem:
        return self.setting.problem

    @property
    def members(self) -> Array:
        """The positions of the data sets among those that the caller gave."""
        return self.setting.members[self.sets]

    def taken(self, kept: Array) -> Solution:
        """The solution of the data sets where a mask holds. None of them may have a reason."""
        if kept.all():
            return self
        parts: dict[str, Any] = {
            k: x[..., kept] for k, x in vars(self).items() if isinstance(x, np.ndarray)
        }
        mle = self.known_mle and self.known_mle.taken(kept)
        if mle is not None and self.known_summit is not None:
            parts["known_summit"] = Summit.of(self.problem, self.setting.ranges, mle)
        return replace(self, **parts, root=self.root.taken(kept), known_mle=mle)

    @cached_property
    def mle(self) -> Roots:
        """The root of the plain one-form, or where the search for it ended."""
        with np.errstate(all="ignore"):
            return self.known_mle or maxima(self.problem, self.setting.ranges, self.sets)

    @cached_property
    def summit(self) -> Summit:
        """The top of the likelihood, from which intervals and tests are found."""
        return self.known_summit or Summit.of(self.problem, self.setting.ranges, self.mle)

    @cached_property
    def is_penalised(self) -> Array:
        """Whether intervals come from a penalised likelihood.

        They do where g V is a gradient, and wherever the likelihood itself has no maximum.
        """
        if self.method.tau or (self.method.field == "zero" and self.own is None):
            return np.zeros(len(self.sets), bool)
        if self._is_jeffreys:
            return self.root.is_interior
        form, root, chart = self.problem.form(self.method, self.own), self.root, self.setting.domain
        information = self.problem.information[self.sets]
        potential = Potential(
            form, chart, information, chart.coordinates(root.theta), sets=self.sets
        )
        is_closed = potential.is_closed(root.covariance)
        return root.is_interior & (
            is_closed if is_closed.all() else is_closed | ~self.mle.is_interior
        )

    @cached_property
    def penalised_summit(self) -> Summit:
        form = partial(self.problem.form, self.method, self.own)
        return Summit.of(self.problem, self.setting.domain, self.root, form, self._is_jeffreys)

    @cached_property
    def _is_jeffreys(self) -> bool:
        """Whether g V is the gradient of log sqrt(det g), as Firth's is under a canonical link."""
        if not self.problem.model.is_likelihood or self.own is not None:
            return False
        root, form = self.root, self.problem.form(self.method)
        se = np.sqrt(root.covariance.diagonal().T)
        theta = root.theta + _ASIDE * se  # at a root, the two might agree by symmetry alone
        own = form.evaluate(theta, "force", self.sets)
        form.set_field(0.0, (0.0, 0.0, 0.0, 1.0))
        gap = np.abs(own - form.evaluate(theta, "force", self.sets)) * se
        gap = gap.compress(root.is_interior, 1)
        return bool(gap.size and gap.max() < _ROUNDING)

    @property
    def is_on_the_curve(self) -> bool:
        """Whether its intervals and tests are by default those of the modified signed root."""
        return self.known_summit is not None

    @property
    def off_edges(self) -> Array:
        """The parameters, a hair inside their ranges: a formula may have no value on an edge."""
        if not np.count_nonzero(self.root.ends):
            return self.params
        lower, upper = self.problem.ranges.lower[:, None], self.problem.ranges.upper[:, None]
        return np.clip(
            self.params, np.nextafter(lower + 1e-300, upper), np.nextafter(upper - 1e-300, lower)
        )

    @property
    def mc_error(self) -> Array:
        """The numerical error of the parameters, as the user sees them."""
        if self.stationary is None:
            return np.zeros(self.params.shape)
        error, basis = self.stationary.params.mc_error[:, None], self.problem.basis
        return error if basis is None else np.abs(basis) @ error

    @cached_property
    def reported(self) -> tuple[Array, Array]:
        """The parameters and their covariance, as the user sees them."""
        problem, basis = self.problem, self.problem.basis
        params = self.wrapped(problem.reported(self.params))
        if basis is None:
            return params, self.covariance
        return params, np.einsum("aj,jlk,bl->abk", basis, self.covariance, basis, optimize=True)

    def wrapped(self, theta: Array) -> Array:
        """Angles are given in [0, 2 pi), or about 0 if the data hold negative ones."""
        problem, data = self.problem, self.problem.observations
        if not np.count_nonzero(problem.circular):
            return theta
        first = -np.pi * (data.totals(data.values[0] < 0)[self.sets] > 0)
        return np.where(problem.circular[:, None], first + (theta - first) % (2 * np.pi), theta)


class Refusal(NamedTuple):
    """Why a data set, at this position among the caller's, has no solution."""

    member: int
    error: SymgeoError


#: What a method makes of some data sets: each is in one solution, or one refusal.
type Outcomes = Iterator[Solution | Refusal]
