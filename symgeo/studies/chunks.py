"""The jobs of a study. They are fixed by its plan, so that any executor gives the same table."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from symgeo.estimators.estimate import default_method, estimate
from symgeo.inference.answers import Answers, Wanted, answer
from symgeo.studies.comparators import resampled
from symgeo.studies.experiment import experiment_of
from symgeo.studies.outsiders import estimated
from symgeo.studies.plan import Contender, StudyPlan
from symgeo.studies.tally import Tally

#: Replicates in one job: where they are fitted one by one, and as a batch. Then its values.
_ALONE, _TOGETHER, _VALUES = 50, 2048, 2**20


class Chunk(NamedTuple):
    n: int
    first: int
    size: int


def chunks_of(plan: StudyPlan, done: Mapping[int, int]) -> Iterator[Chunk]:
    """The jobs that are left, once so many replicates are `done` at each n.

    At each n, the replicates of all methods come first, and then those of the MLE alone.
    """
    ends = plan.replicates, plan.replicates + plan.baseline_replicates
    for n in plan.sizes:
        steps = _step(plan, n, plan.contenders), _step(plan, n, [Contender("mle", plan.baseline)])
        for start, end, step in zip((0, *ends), ends, steps):
            firsts = range(max(start, done[n]), end, step)
            yield from (Chunk(n, k, min(step, end - k)) for k in firsts)


def _step(plan: StudyPlan, n: int, contenders: list[Contender]) -> int:
    definition = plan.design.definition
    is_slow = any(
        x.comparator or x.request.row(default_method(definition, x.request)).tau for x in contenders
    )
    return max(1, min(_ALONE if is_slow else _TOGETHER, _VALUES // n))


def slot_of(plan: StudyPlan, contender: Contender) -> int:
    """Its place in a tally."""
    is_baseline = contender.comparator is None and contender.request is plan.baseline
    return 0 if is_baseline else 1 + [x.label for x in plan.contenders].index(contender.label)


def empty_tally(plan: StudyPlan) -> Tally:
    return Tally.empty(1 + len(plan.contenders), len(plan.targets))


def run_chunk(plan: StudyPlan, chunk: Chunk) -> Tally:
    experiment, tally = experiment_of(plan, chunk.n), empty_tally(plan)
    values = experiment.draw(chunk.first, chunk.size)
    sets, truths, units = (
        experiment.design.sets(values),
        experiment.truths,
        experiment.units[:, None],
    )
    first_order = experiment.first_order(sets) / units
    intervals = max(0, plan.coverage_replicates - chunk.first)
    wanted = Wanted(plan.targets, plan.place, plan.level, "both", intervals)

    found: dict[int, Answers] = {}
    for contender in plan.contenders if chunk.first < plan.replicates else []:
        if contender.estimator is not None:
            result = estimated(experiment, contender, values)
        elif contender.comparator:
            result = resampled(experiment, contender, values, chunk.first)
        else:
            result = answer(estimate(sets, contender.request), wanted)
        found[slot_of(plan, contender)] = result
    if plan.baseline_replicates and 0 not in found:
        found[0] = answer(estimate(sets, plan.baseline), Wanted(plan.targets, plan.place))

    errors = {slot: experiment.errors(x.values, truths) for slot, x in found.items()}
    mle = errors[0] / units if 0 in errors else np.zeros_like(first_order)
    for slot, result in found.items():
        truth = result.values - errors[slot]  # for an angle, the nearest copy of it
        margin = np.minimum(truth - result.low, result.high - truth)
        tally.record(slot, errors[slot] / units, first_order, mle, np.heaviside(margin, 1))
        for (target, _), (cause, message) in sorted(result.failures.items()):
            count, first = tally.failures.get((slot, target, cause), (0, message))
            tally.failures[slot, target, cause] = count + 1, first
    return tally
