"""The rules for closed forms, in the order in which they are tried. A new rule is listed here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import sympy as sp

from symgeo.expectations.exponential import ExponentialFamily
from symgeo.expectations.finite import FiniteSum
from symgeo.expectations.kernels import DensityKernel
from symgeo.expectations.standards import Standard, standards_of
from symgeo.expectations.tilting import Tilting
from symgeo.specification.family import Family
from symgeo.specification.moment import Moment
from symgeo.specification.stable import LogSum


class Rule(Protocol):
    """Expectations under one family."""

    @property
    def conditions(self) -> Sequence[sp.Expr]:
        """What must be positive for the expectations given so far to exist."""

    def expect(self, expression: sp.Expr) -> sp.Expr | None:
        """The expectation in closed form, or None."""


@dataclass(frozen=True, eq=False)
class ByPieces:
    """The rules for kernels, applied to each piece of a family in its standard form."""

    family: Family
    #: For each piece, the standard forms to which a rule applies, each with that rule.
    kernels: list[list[tuple[Standard, Rule]]]

    @classmethod
    def of(cls, family: Family) -> ByPieces | None:
        """The rule for this family, if every piece has a kernel."""
        kernels = [list(_kernels(law)) for law, _ in family.pieces]
        return cls(family, kernels) if all(kernels) else None

    @property
    def conditions(self) -> list[sp.Expr]:
        return [need for piece in self.kernels for _, rule in piece for need in rule.conditions]

    def expect(self, expression: sp.Expr) -> sp.Expr | None:
        """The expectation, or None unless it closes on every piece."""
        total = [self.family.at_atom(expression)]
        for (_, local), kernels in zip(self.family.pieces, self.kernels):
            for standard, rule in kernels:
                if (mean := rule.expect(standard.moved(local(expression)))) is not None:
                    total.append(standard.weight * mean)
                    break
            else:
                return None
        return sp.Add(*total)


def _kernels(piece: Family) -> Iterator[tuple[Standard, Rule]]:
    for standard in standards_of(piece):
        for recognise in (Tilting.of, DensityKernel.of):
            if (rule := recognise(standard.law)) is not None:
                yield standard, rule


_RULES = (ExponentialFamily.of, FiniteSum.of, DensityKernel.of, ByPieces.of)


def rules_for(family: Family) -> Iterator[Rule]:
    """The rules that apply. A mixture, or a density that holds an integral, has no closed forms."""
    if not family.log_density.has(Moment, LogSum):
        yield from (rule for recognise in _RULES if (rule := recognise(family)) is not None)
