"""Expectations under a family: closed where a rule and quadrature agree, and otherwise moments."""

import functools
from collections.abc import Iterable

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import mapped, tidy
from symgeo.expectations.integrals import Quadrature
from symgeo.expectations.rules import rules_for
from symgeo.geometry.checks import agrees
from symgeo.specification.family import Family


class Means:
    """Takes expectations one by one, and gathers the conditions under which they exist."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.rules = list(rules_for(family))

    @property
    def conditions(self) -> tuple[sp.Expr, ...]:
        return tuple(condition for rule in self.rules for condition in rule.conditions)

    @functools.cached_property
    def quadrature(self) -> Quadrature:
        return Quadrature.of(self.family)

    def expect(self, expression: sp.Expr) -> sp.Expr:
        """The expectation of one expression."""
        if expression.free_symbols.isdisjoint(self.family.variables):
            return expression
        for rule in self.rules:
            mean = rule.expect(expression)
            if mean is not None and agrees(self.family, expression, mean, rule.conditions):
                return tidy(mean)
        return self.quadrature.expect(expression)

    def __call__(self, array: np.ndarray) -> np.ndarray:
        return mapped(self.expect, array)


def binding(conditions: Iterable[sp.Expr]) -> tuple[sp.Expr, ...]:
    """The conditions without repeats, and without 1 + 2 xi > 0 beside 1 + 3 xi > 0."""
    alike: dict[sp.Expr, list[tuple[sp.Expr, sp.Expr]]] = {}
    for condition in conditions:
        constant, rest = condition.as_coeff_Add()
        slope, rest = rest.as_content_primitive()
        alike.setdefault(rest, []).append((constant / slope, condition))
    return tuple(min(group, key=lambda pair: pair[0])[1] for group in alike.values())
