"""symgeo study"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from symgeo.cli.options import (
    UNCHANGED,
    Changes,
    ModelName,
    assignments,
    box_of,
    load_model,
    number_or_name,
    place_of,
)
from symgeo.cli.overwriting import check_outputs
from symgeo.cli.report import print_json
from symgeo.cli.source import with_lines
from symgeo.cli.terminal import show, show_table, worded
from symgeo.data.files.reading import open_sheet
from symgeo.data.gathering import formulas_of
from symgeo.errors import ArgumentError
from symgeo.estimators.request import Request
from symgeo.extras import require
from symgeo.model import Model
from symgeo.runtime import intake
from symgeo.runtime.domain import cores, whole
from symgeo.studies import run
from symgeo.studies.design import StudyDesign
from symgeo.studies.findings import Study
from symgeo.studies.printing import cells

_SEVERAL = Parameter(consume_multiple=True, allow_repeating=True)
Words = Annotated[tuple[str, ...], _SEVERAL]

#: Windows cannot wait on more processes than this.
_MOST_WORKERS_ON_WINDOWS = 61


@Parameter(name="*", group="Samples")
@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    """
    Parameters
    ----------
    truth
        The true parameters: numbers in order, or each as NAME=VALUE.
    n
        The sample sizes; by default 50, or the rows of --design.
    replicates
        Samples to which every method is fitted; by default 1000.
    baseline_replicates
        Further samples for the MLE alone, which sharpen every bias.
    design
        A file of covariates, whose rows are used in order and repeated as needed.
    censor_times
        A number, or a column of --design: when each unit is censored.
    censor_model
        The model of random censoring times.
    censor_truth
        Its parameters.
    seed
        Of the random numbers; by default 0.
    """

    truth: Words
    n: Annotated[Words, Parameter(name=("--n", "-n"))] = ()
    replicates: int = 1000
    baseline_replicates: int = 0
    design: str | None = None
    censor_times: str | None = None
    censor_model: str | None = None
    censor_truth: Words = ()
    seed: int = 0


@Parameter(name="*", group="Methods")
@dataclass(frozen=True, kw_only=True)
class Methods:
    """
    Parameters
    ----------
    method
        Those of `symgeo fit`, bootstrap or jackknife; by default mle and auto.
    estimate
        A function of the parameters, studied as well as them. Repeatable.
    at
        NAME=VALUE: a covariate's value, for estimates in a regression. Repeatable.
    level
        Of the intervals; by default 0.95.
    coverage_replicates
        Find intervals for only so many replicates. They cost more than the fits.
    resamples
        Of the bootstrap; by default 200.
    box
        NAME=LOW:HIGH: walls for a parameter. Repeatable.
    tol
        The numerical error allowed, in standard errors; by default 0.001.
    """

    method: Annotated[Words, Parameter(name=("--method", "--methods"))] = ("mle", "auto")
    estimate: tuple[str, ...] = ()
    at: tuple[str, ...] = ()
    level: float = 0.95
    coverage_replicates: int | None = None
    resamples: int = 200
    box: tuple[str, ...] = ()
    tol: float = Request.tol


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Running:
    """
    Parameters
    ----------
    workers
        Processes; by default one for each core.
    scheduler
        The address of a Dask scheduler, whose workers run the study.
    checkpoint
        A file in which progress is kept. The same command resumes from it.
    """

    workers: int | None = None
    scheduler: str | None = None
    checkpoint: str | None = None


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class StudyOutput:
    """
    Parameters
    ----------
    json
        Print JSON in place of the table.
    csv
        Write the whole table to this file.
    latex
        Write a LaTeX tabular to this file.
    plot
        Draw n times the bias against n in this PNG, PDF or SVG file.
    """

    json: bool = False
    csv: str | None = None
    latex: str | None = None
    plot: str | None = None


def study(
    model: ModelName,
    /,
    *,
    samples: SampleOptions,
    changes: Changes = UNCHANGED,
    methods: Methods = Methods(),
    running: Running = Running(),
    output: StudyOutput = StudyOutput(),
) -> None:
    """Measure the bias of each method by simulation.

    For example:
      symgeo study gamma --truth 2 1 --n 20 50 --method mle firth frechet
      symgeo study weibull --truth 2 1 --censor-times 0.9 --estimate "quantile(0.1)"
      symgeo study bernoulli --formula "y ~ dose" --design doses.csv --truth -1 0.5
    """
    _check_writable(output)
    written = {"--csv": output.csv, "--latex": output.latex, "--plot": output.plot}
    check_outputs(
        written | {"--checkpoint": running.checkpoint},
        [model, samples.censor_model, samples.design],
    )
    chosen = load_model(model, changes)
    table = _design(chosen, samples)
    names = StudyDesign.of(chosen, table if chosen.spec.by_rows else None).outline().names
    at = place_of(methods.at, table or {})
    with _executor(running) as executor:
        result = run.study(
            chosen,
            _truth(samples.truth),
            [number_or_name(text) for text in _split(samples.n)] or (None if table else 50),
            samples.replicates,
            samples.baseline_replicates,
            _split(methods.method),
            samples.seed,
            executor,
            targets=list(dict.fromkeys([*names, *methods.estimate])),
            at=at,
            design=table,
            censor_times=_censoring(samples),
            level=methods.level,
            coverage_replicates=methods.coverage_replicates,
            resamples=methods.resamples,
            box=box_of(methods.box),
            tol=methods.tol,
            checkpoint=running.checkpoint,
        )
    _deliver(result, output)


def _split(words: tuple[str, ...]) -> list[str]:
    return [part.strip() for word in words for part in word.split(",") if part.strip()]


def _truth(words: tuple[str, ...]) -> Any:
    if any("=" in word for word in words):
        return assignments(_split(words), "--truth")
    return _split(words)


def _design(model: Model, samples: SampleOptions) -> dict[str, Any] | None:
    if samples.design is None:
        return None
    names = [*model.spec.covariates]
    names += [name for formula in formulas_of(model) for name in sorted(formula.covariates)]
    if isinstance(times := number_or_name(samples.censor_times or "0"), str):
        names.append(times)
    sheet = open_sheet(samples.design)
    with with_lines(sheet.lines):
        for name in names:
            intake.refuse_rows(intake.is_missing(sheet[name]), f"of {name} missing")
    return {name: sheet[name] for name in names}


def _censoring(samples: SampleOptions) -> Any:
    if samples.censor_model is None and not samples.censor_truth:
        return None if samples.censor_times is None else number_or_name(samples.censor_times)
    if samples.censor_model is None or samples.censor_times is not None:
        raise ArgumentError("Give --censor-times, or else --censor-model with --censor-truth.")
    return load_model(samples.censor_model), _truth(samples.censor_truth)


@contextmanager
def _executor(running: Running) -> Iterator[Any]:
    if running.scheduler is not None:
        if running.workers is not None:
            raise ArgumentError("A scheduler has its own workers: leave --workers out.")
        try:
            client = require("distributed", "dask").Client(running.scheduler)
        except (OSError, ValueError) as error:
            raise ArgumentError(f"Cannot reach the scheduler: {error}") from None
        with client:
            yield client
    elif (workers := cores() if running.workers is None else running.workers) == 1:
        yield None
    else:
        count = whole(workers, "--workers")
        if sys.platform == "win32":
            count = min(count, _MOST_WORKERS_ON_WINDOWS)
        with ProcessPoolExecutor(count, initializer=_serve_parent) as pool:
            yield pool


def _serve_parent() -> None:
    """Leave Ctrl-C to the command, and do not outlive it if it is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _check_writable(output: StudyOutput) -> None:
    """Before the work, and not after it."""
    if output.plot:
        require("matplotlib", "plot")
    for path in filter(None, (output.csv, output.latex, output.plot)):
        if Path(path).is_dir() or not Path(path).parent.is_dir():
            raise ArgumentError(f"Cannot write {path}: it is a folder, or its folder is missing.")


def _deliver(result: Study, output: StudyOutput) -> None:
    if output.json:
        print_json(
            {name: getattr(result, name).to_dict("records") for name in ("table", "failures")}
        )
    else:
        show_table(*cells(result.table), labels=3)
        show("\nMonte Carlo standard errors are in parentheses.")
        causes = result.failures.groupby(["n", "method", "cause"], sort=False)
        for (n, method, cause), rows in causes:
            message = worded(rows["message"].iloc[0])
            show(f"n = {n}, {method}: {rows['count'].max()} with {cause}. The first: {message}")
    if output.csv:
        result.to_csv(output.csv)
    if output.latex:
        result.to_latex(output.latex)
    if output.plot:
        try:
            result.plot()[0].figure.savefig(output.plot, dpi=150)
        except ValueError as error:
            raise ArgumentError(f"Cannot write {output.plot}: {error}.") from None
