"""Type a density; get its information geometry, a compiled simulator and bias-reduced estimates."""

from symgeo.errors import (
    ArgumentError,
    BuildError,
    DataError,
    FitError,
    ModelError,
    SymgeoError,
    SymgeoWarning,
)
lazy from symgeo import datasets, models
lazy from symgeo.data.files.reading import read_table
lazy from symgeo.diffusion import Diffusion
lazy from symgeo.model import Model, competing, load, mixture
lazy from symgeo.ranking import compare
lazy from symgeo.results.estimate import Estimate
lazy from symgeo.results.fit import Fit
lazy from symgeo.results.many import fit_many
lazy from symgeo.scoring import ScoringRule
lazy from symgeo.specification.loss import Loss
lazy from symgeo.studies.run import study

__version__ = "0.1.0"
__all__ = [
    "ArgumentError",
    "BuildError",
    "DataError",
    "Diffusion",
    "Estimate",
    "Fit",
    "FitError",
    "Loss",
    "Model",
    "ModelError",
    "ScoringRule",
    "SymgeoError",
    "SymgeoWarning",
    "compare",
    "competing",
    "datasets",
    "fit_many",
    "load",
    "mixture",
    "models",
    "read_table",
    "study",
]
