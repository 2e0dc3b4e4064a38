"""symgeo fit"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from cyclopts import Parameter

from symgeo.cli.comparison import Questions, SideBySide, compare, is_large
from symgeo.cli.options import (
    UNCHANGED,
    Changes,
    ModelName,
    box_of,
    load_model,
    place_of,
)
from symgeo.cli.overwriting import check_outputs
from symgeo.cli.report import print_json, record_of, save_figure, show_text
from symgeo.cli.source import Group, Input, Reading, Roles, open_file, understood, with_lines
from symgeo.cli.terminal import progress, say, show, worded
from symgeo.errors import ArgumentError, DataError, FitError
from symgeo.estimators.request import Request
from symgeo.inference.intervals import checked_level
from symgeo.results.fit import Fit
from symgeo.results.plots import Kind


@Parameter(name="*", group="Method")
@dataclass(frozen=True, kw_only=True)
class Tuning:
    """
    Parameters
    ----------
    method
        auto, rstar, mle, cox_snell, firth, median, map, jeffreys, posterior, diffusion, frechet.
        Repeatable; by default all that apply.
        With covariates, censoring or truncation, the last three run only if named.
    tau
        The temperature of diffusion and frechet; by default 1.
    prior
        A density for the parameters, for map and posterior.
    box
        NAME=LOW:HIGH: walls for a parameter. Repeatable.
    tol
        The numerical error allowed, in standard errors; by default 0.001.
    seed
        Of the random numbers; by default 0.
    """

    method: tuple[str, ...] = ()
    tau: float | None = None
    prior: str | None = None
    box: tuple[str, ...] = ()
    tol: float = Request.tol
    seed: int = Request.seed


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """
    Parameters
    ----------
    estimate
        A function of the parameters. Repeatable.
        Also quantile(0.1), return_level(100), survival(500) and mean().
    at
        NAME=VALUE: a covariate's value, for estimates in a regression. Repeatable.
    level
        Show intervals at this level. With no --method, the default's are shown at 0.95 anyway.
    side
        Show a one-sided bound, "lower" or "upper". The level is then 0.95 by default.
    json
        Print JSON in place of the table.
    save
        Write the fit of auto, or of the first --method, to this JSON file.
    plot
        Draw that fit in this PNG, PDF or SVG file.
    kind
        The plot to draw; by default fit.
    """

    estimate: tuple[str, ...] = ()
    at: tuple[str, ...] = ()
    level: float | None = None
    side: Literal["both", "lower", "upper"] = "both"
    json: bool = False
    save: str | None = None
    plot: str | None = None
    kind: Kind = "fit"


def fit(
    model: ModelName,
    file: str | None = None,
    /,
    *,
    roles: Roles = Roles(),  # noqa: B008
    changes: Changes = UNCHANGED,
    tuning: Tuning = Tuning(),
    output: Output = Output(),
    reading: Reading = Reading(),  # noqa: B008
) -> int:
    """Fit a model to data, by several methods side by side.

    For example:
      symgeo fit gamma
      symgeo fit gamma rain.xlsx --column mm --estimate "mean()" --level 0.95
      symgeo fit weibull fans.csv --event failed --estimate "quantile(0.1)"
      symgeo fit weibull life.csv --column hours --event "state == 'F'" --by plant
      symgeo fit gpd daily.csv --column mm --threshold 30 --missing drop
      symgeo fit bernoulli trial.csv --formula "cured ~ dose" --method firth
      echo 12 30 55 90 140 | symgeo fit my_model.toml --json

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet or a list of numbers; "-" for standard input.
        Or an embedded data set: aircondit, aircondit7, darwin.
        By default, what is piped in, or else aircondit7.
    """
    request = Request(
        "auto", tuning.tau, box_of(tuning.box), tuning.tol, tuning.seed, prior=tuning.prior
    )
    level = None if output.level is None else checked_level(output.level)
    if roles.by is not None and (output.save or output.plot):
        raise ArgumentError("--save and --plot take one fit, and --by gives several.")
    check_outputs({"--save": output.save, "--plot": output.plot}, [model, file])
    chosen = load_model(model, changes)
    data = understood(open_file(file, reading, roles.by), chosen, roles)
    at = place_of(output.at, data.whole.dataset.data)
    linked = [name for name, _ in chosen.spec.links] if at else []
    targets = list(dict.fromkeys(output.estimate)) or linked
    is_for_all = level is not None or bool(tuning.method)
    if output.side != "both" or not (tuning.method or is_large(data.whole.dataset)):
        level = level or 0.95
    questions = Questions(targets, at, level, output.side, is_for_all)

    def compared(group: Group) -> SideBySide:
        with with_lines(data.lines, group.rows), progress(f"Fitting {chosen.name}") as announce:
            return compare(data.model, group.dataset, request, tuning.method, questions, announce)

    if roles.by is None:
        comparisons = [comparison := compared(data.whole)]
        _keep(comparison.leading, output, at, data.notes)
        record = record_of(comparison, questions)
        if not output.json:
            show_text(comparison, questions, data.title, data.notes)
    else:
        comparisons, record = _by_group(data, roles.by, compared, questions, output.json)
    if output.json:
        print_json(record | {"notes": data.notes})
        for note in data.notes:
            say(f"{data.label}: {note}")
    refused = [name for each in comparisons for name in each.refusals] if tuning.method else []
    if refused:
        say(f"Error: no fit by {', '.join(dict.fromkeys(refused))}.")
    if (failed := len(data.groups) - len(comparisons)) > 0:
        say(f"Error: no fit for {failed} of the {len(data.groups)} groups.")
    return int(bool(refused) or failed > 0)


def _by_group(
    data: Input,
    by: str,
    compared: Callable[[Group], SideBySide],
    questions: Questions,
    is_silent: bool,
) -> tuple[list[SideBySide], dict[str, Any]]:
    """The comparisons of the groups that have one, and the record of all."""
    comparisons, records = [], {}
    for label, group in data.groups.items():
        title = f"{data.title}, {by} = {label}"
        try:
            if not len(group.rows):
                raise DataError("None of its rows is left.")
            comparisons.append(comparison := compared(group))
        except (DataError, FitError) as error:
            records[label] = {"error": worded(error)}
            if not is_silent:
                show(f"{data.model.name} on {title}\n\nRefused: {worded(error)}\n")
            continue
        records[label] = record_of(comparison, questions)
        if not is_silent:
            show_text(comparison, questions, title, [])
            show()
    for note in [] if is_silent else data.notes:
        show(f"Note: {note}")
    return comparisons, {"by": by, "groups": records}


def _keep(fit: Fit, output: Output, at: dict[str, Any] | None, notes: list[str]) -> None:
    """`notes` say how the data were read, which was before they were fitted."""
    if output.save:
        every = list(dict.fromkeys([*notes, *fit.diagnostics["notes"]]))
        replace(fit, diagnostics=fit.diagnostics | {"notes": every}).save(output.save)
    if output.plot:
        with progress(f"Drawing {output.plot}"):
            _draw(fit, output.kind, output.plot, at)


def _draw(fit: Fit, kind: Kind, path: str, at: dict[str, Any] | None) -> None:
    drawn = fit.plot(kind, **{"at": at} if kind == "return_level" else {})
    save_figure((drawn[0] if kind == "trace" else drawn).figure, path)
