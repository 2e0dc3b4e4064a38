"""The compiled module for each kind of recipe. SymPy is imported only when one is not cached."""

import importlib
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from symgeo.build import cache
from symgeo.build.compiler import Builder
from symgeo.build.notice import announced
from symgeo.catalogue import SPECS
from symgeo.specification.recipes import Recipe
from symgeo.specification.spec import Spec
lazy from symgeo.codegen.plans import plan
lazy from symgeo.codegen.render import render
lazy from symgeo.specification.deadline import deadline
lazy from symgeo.specification.limits import MAX_DERIVATION_SECONDS

PREBUILT = ("bernoulli", "gamma", "normal", "weibull")


def generate(recipe: Recipe) -> str:
    """Run every stage from a recipe to Cython source."""
    return deadline(MAX_DERIVATION_SECONDS, "Deriving the module")(lambda: render(plan(recipe)))()


def source_of(recipe: Recipe) -> Path:
    return cache.source(recipe, lambda: generate(recipe))


@lru_cache(maxsize=256)
def module_of(recipe: Recipe) -> ModuleType:
    if isinstance(recipe, Spec) and recipe.name in PREBUILT and recipe == SPECS[recipe.name]:
        return importlib.import_module(f"symgeo.generated.{recipe.name}")
    with announced(getattr(recipe, "name", "your formulas")), Builder() as builder:
        if not cache.is_generated(recipe):
            builder.prepare()
        return cache.load(source_of(recipe), builder)
