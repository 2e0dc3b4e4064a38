"""MODEL, the options that change it, and values that are written NAME=VALUE."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated, Any

from cyclopts import Parameter

from symgeo.catalogue import SIZED, SPECS
from symgeo.cli.terminal import progress
from symgeo.data.files.layout import places_of
from symgeo.errors import ArgumentError
from symgeo.model import Model

_TRUTHS: dict[str, float | str] = {"true": 1.0, "false": 0.0}

ModelName = Annotated[str, Parameter(help="A name from `symgeo models`, or a TOML file.")]


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Changes:
    """
    Parameters
    ----------
    fix
        NAME=VALUE: hold a parameter at a known value. Repeatable.
    formula
        A regression, as in "y ~ dose + sex". Repeat it for further parameters.
    parameter
        The parameter that each formula predicts; by default the first.
    link
        For each formula: logit, probit, cloglog, log, identity, inverse, or an expression in eta.
    """

    fix: tuple[str, ...] = ()
    formula: tuple[str, ...] = ()
    parameter: tuple[str, ...] = ()
    link: tuple[str, ...] = ()


UNCHANGED = Changes()


def load_model(name: str, changes: Changes = UNCHANGED) -> Model:
    model = _named(name)
    if changes.fix:
        model = model.fix(**assignments(changes.fix, "--fix"))
    for formula, parameter, link in zip_longest(changes.formula, changes.parameter, changes.link):
        model = model.regress(formula, parameter, link)
    return model


def _named(name: str) -> Model:
    if name in SPECS:
        return Model.of(SPECS[name])
    if (sized := re.fullmatch(r"(\w+)\(([0-9]{1,9})\)", name)) and sized[1] in SIZED:
        return Model.of(SIZED[sized[1]](int(sized[2])))
    if os.path.exists(name) or name.lower().endswith(".toml"):
        with progress(f"Checking {name}"):
            return Model.from_toml(name)
    near = "".join(f" Did you mean {x}?" for x in difflib.get_close_matches(name.lower(), SPECS, 1))
    raise ArgumentError(f"{name!r} is neither a file nor a model that `symgeo models` lists.{near}")


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts:
        name, _, value = map(str.strip, text.partition("="))
        if not (name and value):
            raise ArgumentError(f"{option} takes NAME=VALUE, not {text!r}.")
        if name in values:
            raise ArgumentError(f"{option} gives {name!r} twice.")
        values[name] = value
    return values


def place_of(texts: Iterable[str], table: Mapping[str, Any]) -> dict[str, Any] | None:
    """The values of --at, each of the type of its column."""
    place = {}
    for given, text in assignments(texts, "--at").items():
        if not (found := places_of(given, list(table))):
            raise ArgumentError(f"--at names {given!r}, but the model reads {', '.join(table)}.")
        name = list(table)[found[0]]
        if table[name].dtype.kind in "fb":
            place[name] = _TRUTHS.get(text.lower(), number_or_name(text))
            if isinstance(place[name], str):
                raise ArgumentError(f"--at needs a number for {given!r}, not {text!r}.")
        else:
            levels = getattr(table[name], "categories", ())
            place[name] = next((level for level in levels if str(level) == text), text)
    return place or None


def number_or_name(text: str) -> float | str:
    try:
        value = float(text)
    except ValueError:
        return text
    return text if math.isnan(value) else value


def sides(text: str, option: str) -> tuple[float | str | None, ...]:
    """LOW:HIGH, with None for a side that is left empty."""
    if text.count(":") != 1:
        raise ArgumentError(f"{option} takes LOW:HIGH, as in 0.5:20 or 0.5:, not {text!r}.")
    return tuple(number_or_name(side.strip()) if side.strip() else None for side in text.split(":"))


def box_of(texts: Iterable[str]) -> dict[str, tuple[float | str | None, ...]] | None:
    return {k: sides(text, "--box") for k, text in assignments(texts, "--box").items()} or None
