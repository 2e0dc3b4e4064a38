"""A user's own estimator, as one of the methods of a study."""

from collections.abc import Mapping

import numpy as np

from symgeo.errors import ArgumentError, FitError
from symgeo.inference.answers import Answers
from symgeo.numerics.arrays import Array
from symgeo.studies.experiment import Experiment
from symgeo.studies.plan import Contender


def estimated(experiment: Experiment, contender: Contender, values: Array) -> Answers:
    """Call it on each replicate. A target that it does not name is taken at its parameters."""
    assert contender.estimator is not None
    names, functionals = experiment.pilot.names, experiment.functionals
    result = Answers.empty(len(functionals), values.shape[1])
    points, named = np.full((len(names), values.shape[1]), np.nan), result.values.copy()
    for k in range(values.shape[1]):
        sample, options = experiment.design.as_given(values[:, k])
        try:
            found = contender.estimator(sample, **options)
        except (ArithmeticError, ValueError, RuntimeError, FitError) as error:
            result.fail(range(len(functionals)), k, FitError(str(error)))
            continue
        if isinstance(found, Mapping):
            named[:, k] = [found.get(f.label, np.nan) for f in functionals]
            found = [found.get(name, np.nan) for name in names]
        if np.size(found) != len(names):
            raise ArgumentError(f"The estimator {contender.label!r} must give {', '.join(names)}.")
        points[:, k] = np.ravel(found)
    with np.errstate(all="ignore"):
        at_points = [f(points, np.zeros(values.shape[1], int)) for f in functionals]
    result.values[:] = np.where(np.isnan(named), at_points, named)
    for j, k in np.argwhere(~np.isfinite(result.values)).tolist():
        if (j, k) not in result.failures:
            result.fail([j], k, FitError("The estimator gave no finite value."))
    return result
