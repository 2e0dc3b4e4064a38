"""What is to be typeset, before any line is broken."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp


@dataclass(frozen=True)
class Equation:
    """`left` is finished LaTeX. So is `right`, unless it is an expression."""

    left: str
    right: sp.Expr | str
    relation: str = "="
    #: Finished LaTeX that follows: a value, or the case in which the equation holds.
    note: str = ""


@dataclass(frozen=True)
class Section:
    """A heading, a few sentences in LaTeX, and displayed equations."""

    title: str
    text: str
    equations: Sequence[Equation] = ()
