"""A simulation study: its jobs go to any executor, and their results are added in order."""

import os
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import islice, product
from os import PathLike
from typing import Any

import numpy as np

from symgeo.data.place import Place
from symgeo.errors import ArgumentError, SymgeoError
from symgeo.estimators.request import Request
from symgeo.inference.intervals import checked_level
from symgeo.inference.targets import listed, targets_of
from symgeo.runtime.domain import cores, whole
from symgeo.runtime.progress import progress_bar
from symgeo.specification.definition import Definition
from symgeo.studies.checkpoint import Checkpoint
from symgeo.studies.chunks import Chunk, chunks_of, empty_tally, run_chunk
from symgeo.studies.cluster import Cluster
from symgeo.studies.design import StudyDesign
from symgeo.studies.findings import Study, predictions, report, side_by_side
from symgeo.studies.plan import StudyPlan, contenders_of
from symgeo.studies.tally import Tally

_SECONDS_BETWEEN_CHECKPOINTS = 2.0


def study(
    model: Definition,
    truth: Any,
    n: Any = None,
    replicates: int = 1000,
    baseline_replicates: int | None = None,
    methods: Any = ("mle", "auto"),
    seed: int = 0,
    executor: Any = None,
    *,
    targets: Any = None,
    at: Any = None,
    design: Any = None,
    X: Any = None,
    offset: Any = None,
    censor_times: Any = None,
    level: float = 0.95,
    coverage_replicates: int | None = None,
    resamples: int = 200,
    box: Any = None,
    tol: float = Request.tol,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Study:
    """Measure the bias, RMSE and coverage of each method on samples drawn at `truth`.

    `truth` is a point, a list of points, or a mapping whose values are crossed into a grid. A
    method may be a function of a sample, which gives the parameters in order, or a mapping by name.
    `baseline_replicates` are extra replicates of the MLE alone, with which the others are paired.
    `targets` are as for `Fit.estimate`, and by default the parameters. `design`, `X` and `offset`
    fix the covariates. `censor_times` are numbers, or a law: a SciPy distribution or a pair
    (model, truth). Intervals are found for the first `coverage_replicates`, by default all.
    `executor` is a `concurrent.futures.Executor` or a Dask client, and never changes the result.
    `n` is one sample size or several, `level` that of the intervals, and `resamples` the size of a
    bootstrap. `box` and `tol` are as for `fit`. A study resumes from the file `checkpoint`.
    """
    if not isinstance(model, Definition):
        raise ArgumentError(f"A study needs a Model, such as symgeo.models.gamma, not {model!r}.")
    fixed = StudyDesign.of(model, design, X, offset, censor_times)
    sizes = [
        whole(x, "n", 1 + bool(model.spec.previous)) for x in listed(fixed.size if n is None else n)
    ]
    if not sizes or len(set(sizes)) < len(sizes):
        raise ArgumentError("Give at least one sample size n, and each only once.")
    outline, baseline = fixed.outline(), Request("mle", box=box, tol=tol).checked()
    contenders = [
        replace(x, request=baseline) if repr(x.request) == repr(baseline) else x
        for x in contenders_of(methods, {"box": box, "tol": tol})
    ]
    if any(x.comparator == "jackknife" for x in contenders) and (model.spec.previous or 1 in sizes):
        raise ArgumentError(
            "The jackknife needs several independent observations. Use 'bootstrap'."
        )
    replicates = whole(replicates, "replicates", 2)
    tested = replicates if coverage_replicates is None else coverage_replicates
    truths = [fixed.read_truth(point) for point in _grid(truth, outline.names)]
    plan = StudyPlan(
        fixed,
        truths[0],
        sizes,
        contenders,
        baseline,
        targets_of(() if targets is None else targets) or targets_of(outline.names),
        None if at is None else Place.of(model, outline, design, at),
        replicates,
        whole(baseline_replicates or 0, "baseline_replicates", 0),
        min(replicates, whole(tested, "coverage_replicates", 0)),
        whole(resamples, "resamples"),
        checked_level(level),
        whole(seed, "seed", 0),
    )
    plans = [replace(plan, truth=point, token=uuid.uuid4()) for point in truths]
    predicted = list(
        map(predictions, plans)
    )  # it meets most refusals before any work is handed out
    parts = []
    for k, each in enumerate(plans):
        path = (
            None
            if checkpoint is None
            else f"{os.fspath(checkpoint)}{f'.{k + 1}' * (len(plans) > 1)}"
        )
        store = None if path is None else Checkpoint(path, each)
        parts.append(report(each, _tallies(each, executor, store, progress), predicted[k]))
    return parts[0] if len(parts) == 1 else side_by_side(parts, truths, outline.names)


def _grid(truth: Any, names: list[str]) -> list[Any]:
    """One point, a list of points, or every combination of a mapping's values."""
    if isinstance(truth, Mapping):
        points = [dict(zip(truth, point)) for point in product(*map(listed, truth.values()))]
    else:
        is_several = (
            isinstance(truth, list | tuple | np.ndarray) and np.iterable(truth) and len(truth) > 0
        )
        is_several = is_several and (
            isinstance(truth[0], Mapping) or np.ndim(truth[0]) > 0 or len(names) == 1
        )
        points = list(truth) if is_several else [truth]
    if not points:
        raise ArgumentError(f"The truth needs a finite value for each of {', '.join(names)}.")
    return points


def _tallies(
    plan: StudyPlan, executor: Any, store: Checkpoint | None, progress: bool | None
) -> dict[int, Tally]:
    tallies = (store and store.read()) or {n: empty_tally(plan) for n in plan.sizes}
    done = {n: tally.replicates for n, tally in tallies.items()}
    total = len(plan.sizes) * (plan.replicates + plan.baseline_replicates)
    if sum(done.values()) == total:
        return tallies
    if store:
        store.write(tallies)
    results, saved = _in_order(plan, chunks_of(plan, done), executor), time.monotonic()
    try:
        with closing(results), progress_bar(progress, total) as advance:
            advance(sum(done.values()))
            for n, tally in results:
                tallies = tallies | {n: tallies[n] + tally}
                if store and time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                    store.write(tallies)
                    saved = time.monotonic()
                advance(tally.replicates)
    except BrokenExecutor as error:
        raise SymgeoError(
            "A worker process ended abruptly. With a checkpoint, the same call resumes the study."
        ) from error
    finally:
        if store:
            store.write(tallies)
    return tallies


def _in_order(
    plan: StudyPlan, chunks: Iterable[Chunk], executor: Any
) -> Generator[tuple[int, Tally]]:
    if executor is None:
        yield from ((chunk.n, run_chunk(plan, chunk)) for chunk in chunks)
        return
    if not hasattr(executor, "submit"):
        raise ArgumentError(f"executor must be an Executor or a Dask client, not {executor!r}.")
    if isinstance(executor, ProcessPoolExecutor):
        _check_picklable(plan)
    if hasattr(executor, "nthreads"):
        cluster = Cluster(executor)
        with cluster.explained():
            yield from _submitted(plan, iter(chunks), cluster.submit, cluster.threads)
    else:
        workers = getattr(executor, "_max_workers", 0)
        yield from _submitted(plan, iter(chunks), executor.submit, workers)


def _submitted(
    plan: StudyPlan, chunks: Iterator[Chunk], submit: Callable[..., Any], workers: int
) -> Iterator[tuple[int, Tally]]:
    """Only a few jobs for each worker are in flight at a time."""
    flying: deque[tuple[int, Any]] = deque()
    try:
        while True:
            for chunk in islice(chunks, 8 + 4 * max(workers, cores()) - len(flying)):
                flying.append((chunk.n, submit(run_chunk, plan, chunk)))
            if not flying:
                return
            yield flying[0][0], flying[0][1].result()
            flying.popleft()
    finally:
        for _, future in flying:
            if not future.done():  # as all are once a scheduler is lost, and cannot be asked
                future.cancel()


def _check_picklable(plan: StudyPlan) -> None:
    try:
        pickle.dumps(plan)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ArgumentError(
            f"The study cannot be sent to other processes: {error}. Give each target as text, or "
            "as a function at the top level of a module."
        ) from None
