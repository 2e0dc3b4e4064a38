"""A study's table as it is printed: each figure to the digits that its error allows."""

import math
import re

lazy import pandas as pd

lazy from symgeo.typeset.names import escaped


def cells(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """The header, and the rows. The first three columns are labels."""
    n = table["n"]
    columns = {
        "n": n.map(str),
        "method": table["method"],
        "target": table["target"],
        "n * bias": map(_with_error, n * table["bias"], n * table["bias_se"]),
        "predicted": map(_rounded, n * table["predicted_bias"], n * table["bias_se"]),
        "n * median bias": map(_with_error, n * table["median_bias"], n * table["median_bias_se"]),
        "RMSE": map(_with_error, table["rmse"], table["rmse_se"]),
        "coverage": map(_with_error, table["coverage"], table["coverage_se"]),
        "failures": table["failures"].map(str),
    }
    if table["coverage"].isna().all():
        del columns["coverage"]
    return list(columns), [list(row) for row in zip(*columns.values())]


def latex(table: pd.DataFrame) -> str:
    header, rows = cells(table)
    header = ["$n$", *(name.replace("n *", r"$n\times{}$") for name in header[1:])]
    body = [
        [
            row[0],
            *map(escaped, row[1:3]),
            *(f"${x}$".replace(" ", r"\ ") if x else "" for x in row[3:]),
        ]
        for row in rows
    ]
    table = pd.DataFrame(body, columns=header)
    text = table.style.hide().to_latex(column_format="rll" + "r" * (len(header) - 3), hrules=True)
    return re.sub(r"(?m)^\\(top|mid|bottom)rule$", r"\\hline", text)  # so that no package is needed


def _with_error(value: float, error: float) -> str:
    return f"{_rounded(value, error)} ({_rounded(error, error)})" if math.isfinite(value) else ""


def _rounded(value: float, error: float) -> str:
    """To the second digit of the error."""
    if not math.isfinite(value):
        return ""
    if not 0 < error < 1e6:
        return f"{value:.3g}"
    return f"{value:z.{max(0, 1 - math.floor(math.log10(error)))}f}"
