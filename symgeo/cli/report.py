"""A comparison of methods, for a person or for a program."""

import json
import math
from collections import defaultdict
from typing import Any

from symgeo.cli.comparison import Answer, Questions, SideBySide
from symgeo.cli.terminal import show, show_table, worded
from symgeo.errors import ArgumentError
from symgeo.results.coefficients import Entry
from symgeo.results.summary import censoring, rounded, title


def show_text(comparison: SideBySide, questions: Questions, source: str, notes: list[str]) -> None:
    """`notes` say how the data were read."""
    fit = comparison.leading
    show(f"{title(fit)} on {source}, n = {fit.n:.10g}\n")
    sections = [(name, "params") for name in fit.params]
    sections += [(target, "estimates") for target in questions.targets]
    labels = [answer.fit.method for answer in comparison.answers.values()]
    rows: list[tuple[str, ...]] = []
    for name, kind in sections:
        columns = [
            _cells(getattr(answer, kind).get(name), _ends(questions) * answer.has_intervals)
            for answer in comparison.answers.values()
        ]
        rows += zip([name, "  se", *_interval_labels(questions)], *columns)
        tests = [answer.p_values.get(name) for answer in comparison.answers.values()]
        if kind == "params" and any(p is not None for p in tests):
            rows.append(("  p-value", *("" if p is None else f"{p:.3g}" for p in tests)))
    show_table(["", *(name + "*" * (name == comparison.auto) for name in labels)], rows)
    show()
    if comparison.auto in labels:
        show("* Chosen by auto.")
    for (kind, text), methods in _remarks(comparison).items():
        if text not in notes:
            show(f"{kind} ({', '.join(methods)}): {worded(text)}")
    for text in notes:
        show(f"Note: {text}")


def _ends(questions: Questions) -> list[str]:
    """The ends of an interval that are shown. A one-sided bound has only one."""
    sides = ["lower", "upper"] if questions.side == "both" else [questions.side]
    return [] if questions.level is None else sides


def _interval_labels(questions: Questions) -> list[str]:
    words = {"lower": "low", "upper": "high"} if questions.side == "both" else {}
    share = 100 * (questions.level or 0)
    return [f"  {share:g}% {words.get(end, f'{end} bound')}" for end in _ends(questions)]


def _cells(entry: Entry | None, sides: list[str]) -> list[str]:
    if entry is None:
        return ["none", "", "", ""]
    ends = [getattr(entry, end) for end in sides]
    value, *limits = (
        "none" if math.isnan(x) else rounded(x, entry.se) for x in (entry.value, *ends)
    )
    return [value, f"{entry.se:.4g}", *limits, "", ""]


def _remarks(comparison: SideBySide) -> dict[tuple[str, str], list[str]]:
    """What several methods say alike is said once."""
    remarks = defaultdict(list)
    for name, error in comparison.refusals.items():
        remarks["Refused", str(error)].append(name)
    for name, answer in comparison.answers.items():
        for line in censoring(answer.fit):
            remarks["Censoring", line.removeprefix("Censoring: ")].append(name)
        for text in answer.warnings:
            remarks["Warning", text].append(name)
        for text in answer.fit.diagnostics["notes"]:
            remarks["Note", text].append(name)
    return remarks


def record_of(comparison: SideBySide, questions: Questions) -> dict[str, Any]:
    fit = comparison.leading
    return {
        "model": fit.model.spec.name,
        "links": dict(fit.model.spec.links),
        "n": fit.n,
        "auto": comparison.auto,
        "level": questions.level,
        "side": questions.side,
        "fits": {name: _record(answer) for name, answer in comparison.answers.items()},
        "refusals": {name: worded(error) for name, error in comparison.refusals.items()},
    }


def _record(answer: Answer) -> dict[str, Any]:
    fit, has_intervals = answer.fit, answer.has_intervals
    estimates = {
        target: {"value": entry.value, "se": entry.se, "mc_error": entry.mc_error}
        | ({"interval": [entry.lower, entry.upper]} if has_intervals else {})
        for target, entry in answer.estimates.items()
    }
    intervals = {name: [entry.lower, entry.upper] for name, entry in answer.params.items()}
    return {
        "method": fit.method,
        "reason": fit.reason,
        "tau": fit.tau,
        "params": fit.params,
        "se": fit.se,
        "mc_error": fit.mc_error,
        **({"intervals": intervals} if has_intervals else {}),
        **({"p_values": answer.p_values} if answer.p_values else {}),
        "estimates": estimates,
        "diagnostics": fit.diagnostics | {"warnings": answer.warnings},
    }


def save_figure(figure: Any, path: str) -> None:
    try:
        figure.savefig(path, dpi=150)
    except ValueError as error:
        raise ArgumentError(f"Cannot write {path}: {error}.") from None


def print_json(record: dict[str, Any]) -> None:
    """JSON has no NaN and no infinity, so they are written null."""
    finite = json.loads(json.dumps(record), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=2))
