"""Fits that `Fit.save` wrote."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike

from symgeo.model import Model
from symgeo.results import storage
from symgeo.results.fit import Fit


def load(path: str | PathLike[str]) -> Fit:
    """A fit with its stored numbers. Nothing is compiled or run until it is asked for more."""
    fit = storage.read(path)
    return replace(fit, model=Model.of(fit.model.spec, fit.model.formulas, fit.model.rate))
