"""The classical corrections of the MLE, which estimate its bias by fitting it again."""

import numpy as np

from symgeo.data.collection import Read
from symgeo.errors import FitError, ModelError
from symgeo.estimators.estimate import estimate
from symgeo.inference.answers import Answers, Wanted, answer
from symgeo.inference.targets import targets_of
from symgeo.numerics.arrays import Array
from symgeo.studies.design import uniforms
from symgeo.studies.experiment import Experiment
from symgeo.studies.plan import Contender


def resampled(experiment: Experiment, contender: Contender, values: Array, first: int) -> Answers:
    """For the replicates `values`, of which the first has the number `first`."""
    plan, request, size = experiment.plan, contender.request, len(experiment.plan.targets)
    wanted = Wanted(plan.targets, plan.place)
    found = estimate(experiment.design.sets(values), request)
    result = answer(found, wanted)
    if contender.comparator == "bootstrap":
        roots = answer(found, Wanted(targets_of(experiment.pilot.names)))
    for k in np.flatnonzero(np.isfinite(result.values).any(axis=0)).tolist():
        try:
            if contender.comparator == "bootstrap":
                others, gain = _bootstrap(experiment, roots.values[:, k], first + k), 1
            else:
                others, gain = _jackknife(experiment, values[:, k]), experiment.n - 1
        except ModelError as error:
            result.fail(range(size), k, FitError(str(error)))
            continue
        refits = answer(estimate(others, request), wanted)
        changes = experiment.errors(refits.values, result.values[:, k])
        result.values[:, k] -= gain * changes.mean(axis=1)
        for (j, _), (cause, message) in refits.failures.items():
            result.failures.setdefault((j, k), (f"{cause} in a resample", message))
    return result


def _bootstrap(experiment: Experiment, theta: Array, replicate: int) -> Read:
    plan, design, n = experiment.plan, experiment.design, experiment.n
    u = uniforms((plan.seed, n, replicate, 2), 0, plan.resamples, (design.uniforms, n))
    return design.sets(design.draw(design.sampler(theta), u))


def _jackknife(experiment: Experiment, values: Array) -> Read:
    design, rest = experiment.design, np.arange(experiment.n - 1)
    kept = rest + (rest >= np.arange(experiment.n)[:, None])
    return design.sets(values[:, kept], kept)
