"""A study at one sample size: its replicates, and what theory says about them."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from symgeo.data.binding import problem_of
from symgeo.data.collection import Read
from symgeo.data.dataset import observe
from symgeo.errors import ArgumentError
from symgeo.estimators.correction import corrected, root_bias
from symgeo.estimators.estimate import default_method
from symgeo.inference.reading import Reader
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import Method
from symgeo.runtime.problem import Problem
from symgeo.runtime.search import guide
from symgeo.studies.design import uniforms
from symgeo.studies.plan import Contender, StudyPlan

#: The geometry under random censoring is averaged over about this many times.
_TIMES = 2048
_FIRST = np.arange(1)


class Experiment:
    def __init__(self, plan: StudyPlan, n: int) -> None:
        self.plan, self.n, self.design = plan, n, plan.design.of_size(n)
        self.sampler = self.design.sampler(plan.truth, is_reused=True)
        copies = 1 if self.design.censoring is None else -(-_TIMES // n)
        self.pilot = pilot = self._pilot(copies)
        self.information = pilot.information / copies
        theta = plan.truth[:, None]
        self.inverse_metric = pilot.one_form().evaluate(theta, "inverse").reshape(len(theta), -1)
        if not np.isfinite(self.inverse_metric).all():
            raise ArgumentError(
                f"At n = {n} the information at the truth is singular or infinite. Check the "
                "truth, and that the first n rows of the design are not collinear."
            )
        self.covariance = self.inverse_metric[:, :, None] / self.information
        reader = Reader(self.design.definition, pilot, pilot.ranges, plan.place)
        self.functionals = [reader.functional(target) for target in plan.targets]
        jets = [f.jet(pilot.ranges, theta, self.covariance, _FIRST) for f in self.functionals]
        self.truths, self.bends, se, self.gradients = (
            np.array(part)[..., 0]
            for part in zip(*((x.value, x.bends.trace(), x.se, x.gradient) for x in jets))
        )
        for functional, value in zip(self.functionals, self.truths + self.bends):
            if not np.isfinite(value):
                raise ArgumentError(f"{functional.label} is not finite at the truth.")
        #: A unit for each target's errors: its asymptotic standard error, unless that is zero.
        self.units = se + np.abs(self.bends)
        self.units[self.units == 0] = 1.0
        angles = [name for name, wraps in zip(pilot.names, pilot.circular) if wraps]
        self.is_angle = np.array([f.label in angles for f in self.functionals])

    def _pilot(self, copies: int) -> Problem:
        """Any sample serves, since only the geometry is read."""
        key, shape = (self.plan.seed, self.n, 0, 1), (self.design.uniforms, self.n)
        values = self.design.draw(self.sampler, uniforms(key, 0, copies, shape))
        design = self.design.taken(np.arange(copies * self.n))
        dataset = design.dataset(values.reshape(len(values), -1), True)
        return problem_of(design.definition, observe(design.definition, dataset))

    def draw(self, first: int, count: int) -> Array:
        u = uniforms((self.plan.seed, self.n), first, count, (self.design.uniforms, self.n))
        return self.design.draw(self.sampler, u)

    def errors(self, values: Array, truths: Array) -> Array:
        """Of estimates by (target, replicate). An angle's is taken the short way round."""
        errors = values - truths[:, None]
        errors[self.is_angle] = (errors[self.is_angle] + np.pi) % (2 * np.pi) - np.pi
        return errors

    def first_order(self, sets: Read) -> Array:
        """The term in g^-1 Psi_n at the truth of each target's error. Its mean is exactly zero."""
        truth = self.plan.truth
        scores = np.zeros((len(truth), sets.count))
        for members, data in sets.groups:
            problem, points = (
                problem_of(sets.definition, data),
                truth[:, None].repeat(len(members), 1),
            )
            form = guide(problem, problem.ranges)
            scores[:, members] = form.evaluate(points, "score", np.arange(len(members)))[1:]
        scores[~np.isfinite(scores)] = 0.0
        return np.einsum("tj,jk->tk", self.gradients @ self.inverse_metric, scores)

    def predicted(self, contender: Contender) -> Array:
        """Each target's bias to order 1/n: from V less V* (4.16), and from its own curvature."""
        pilot, theta, request = self.pilot, self.plan.truth[:, None], contender.request
        method = request.row(default_method(self.design.definition, request))
        method.check(pilot.kernel.description)
        if contender.estimator is not None:
            return np.full(len(self.truths), np.nan)
        if contender.comparator or (method.corrects and method.field != "median"):
            return np.zeros(len(self.truths))
        is_gibbs = self.design.spec.criterion is not None and method.field in ("prior", "posterior")
        if is_gibbs or (pilot.kernel.description.given_metric and method.tau != 1):
            return np.full(len(self.truths), np.nan)
        own = pilot.form(method, request.own_field(pilot, method)).evaluate(theta, "field")
        star = pilot.form(Method("star", method.tau, "star")).evaluate(theta, "field")
        bias = (own - star) / self.information
        result = self.gradients @ bias[:, 0] + (1 + method.tau) / 2 * self.bends
        if method.corrects:
            problem = replace(pilot, information=self.information)
            bias = root_bias(problem, method, theta, _FIRST)
            for j, functional in enumerate(self.functionals):
                value = corrected(
                    problem, method, functional, theta, self.covariance, bias, _FIRST
                )[0]
                result[j] += value - self.truths[j]
        return result


@lru_cache(maxsize=8)
def experiment_of(plan: StudyPlan, n: int) -> Experiment:
    with np.errstate(all="ignore"):
        return Experiment(plan, n)
