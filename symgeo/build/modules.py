"""The compiled module for each kind of recipe. SymPy is imported only when one is not cached."""

from __future__ import annotations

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

PREBUILT = ("bernoulli", "gamma", "normal", "weibull")


def generate(recipe: Recipe) -> str:
    """Run every stage from a recipe to Cython source."""
    from symgeo.codegen.plans import plan
    from symgeo.codegen.render import render
    from symgeo.specification.deadline import deadline
    from symgeo.specification.limits import MAX_DERIVATION_SECONDS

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
