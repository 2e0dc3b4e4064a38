"""The classical corrections of the MLE, which estimate its bias by fitting it again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symgeo.errors import FitError, ModelError
from symgeo.numerics.arrays import Array
from symgeo.studies.design import uniforms
from symgeo.studies.estimates import Estimates, Sets, Wanted, estimate
from symgeo.studies.experiment import Experiment
from symgeo.studies.plan import Contender


def resampled(experiment: Experiment, contender: Contender, values: Array, first: int) -> Estimates:
    """For the replicates `values`, of which the first has the number `first`."""
    plan, request, size = experiment.plan, contender.request, len(experiment.plan.targets)
    wanted = Wanted(plan.targets, plan.place)
    sets = experiment.design.sets(values)
    result = estimate(sets, request, wanted)
    if contender.comparator == "bootstrap":
        roots = estimate(sets, request, replace(wanted, targets=experiment.pilot.names, place=None))
    for k in np.flatnonzero(np.isfinite(result.values).any(axis=0)).tolist():
        try:
            if contender.comparator == "bootstrap":
                others, gain = _bootstrap(experiment, roots.values[:, k], first + k), 1
            else:
                others, gain = _jackknife(experiment, values[:, k]), experiment.n - 1
        except ModelError as error:
            result.fail(range(size), k, FitError(str(error)))
            continue
        refits = estimate(others, request, wanted)
        changes = experiment.errors(refits.values, result.values[:, k])
        result.values[:, k] -= gain * changes.mean(axis=1)
        for (j, _), (cause, message) in refits.failures.items():
            result.failures.setdefault((j, k), (f"{cause} in a resample", message))
    return result


def _bootstrap(experiment: Experiment, theta: Array, replicate: int) -> Sets:
    plan, design, n = experiment.plan, experiment.design, experiment.n
    u = uniforms((plan.seed, n, replicate, 2), 0, plan.resamples, (design.uniforms, n))
    return design.sets(design.draw(design.sampler(theta), u))


def _jackknife(experiment: Experiment, values: Array) -> Sets:
    design, rest = experiment.design, np.arange(experiment.n - 1)
    kept = rest + (rest >= np.arange(experiment.n)[:, None])
    sets = design.sets(values[:, kept])
    sets.dataset = lambda k: design.taken(kept[k]).dataset(values[:, kept[k]])
    return sets
