"""symgeo compare"""

import math
from typing import Any

from symgeo import ranking
from symgeo.cli.options import load_model
from symgeo.cli.overwriting import check_outputs
from symgeo.cli.report import print_json, save_figure
from symgeo.cli.source import Reading, Roles, open_file, understood, with_lines
from symgeo.cli.terminal import show, show_table, worded
from symgeo.errors import ArgumentError
from symgeo.extras import require
lazy from symgeo.results.plots.axes import new_axes


def compare(
    file: str | None = None,
    /,
    *,
    model: tuple[str, ...] = (),
    estimate: tuple[str, ...] = (),
    level: float | None = None,
    seed: int = 0,
    json: bool = False,
    plot: str | None = None,
    roles: Roles = Roles(),  # noqa: B008
    reading: Reading = Reading(),  # noqa: B008
) -> int:
    """Fit several laws to the same data, and rank them by AICc.

    For example:
      symgeo compare aircondit7
      symgeo compare peaks.csv --model gev --model gumbel --estimate "return_level(100)"

    Parameters
    ----------
    file
        The data, as for `symgeo fit`.
    model
        A name in the catalogue, or a TOML file. Repeatable; by default the usual ones for the data.
    estimate
        A quantity, such as quantile(0.1), to estimate under each law. Repeatable.
    level
        Show the quantities' intervals at this level, such as 0.95.
    seed
        Of the random numbers behind each p-value; by default 0.
    json
        Print JSON in place of the table.
    plot
        Draw the fits over the data in this PNG, PDF or SVG file.
    """
    if roles.by is not None:
        raise ArgumentError("compare takes one data set: leave --by out.")
    check_outputs({"--plot": plot}, [file, *model])
    chosen = [load_model(name) for name in model]
    data = understood(
        open_file(file, reading), chosen[0] if chosen else load_model("normal"), roles
    )
    options: dict[str, Any] = dict(vars(data.whole.dataset))
    ax = None
    if plot:
        require("matplotlib", "plot")
        ax = new_axes()
    with with_lines(data.lines, data.whole.rows):
        table = ranking.compare(
            options.pop("data"),
            chosen or None,
            estimate=estimate,
            level=level,
            seed=seed,
            ax=ax,
            **options,
        )
    if plot and ax is not None:
        save_figure(ax.figure, plot)
    if json:
        print_json({"models": table.to_dict("records"), "notes": data.notes})
    else:
        show(f"Laws for {data.title}, best first\n")
        numbers = table.drop(columns="status")
        cells = [
            [name, *("" if math.isnan(x) else f"{x:.5g}" for x in rest)]
            for name, *rest in numbers.to_numpy()
        ]
        show_table(list(numbers), cells)
        show("\nA small p_value speaks against the law.")
        for name, status in zip(table["model"], table["status"]):
            if status != "ok":
                show(f"{name}: {worded(status)}")
        for note in data.notes:
            show(f"Note: {note}")
    return int(table["aicc"].isna().all())
