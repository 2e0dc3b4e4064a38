"""A specification, parsed into SymPy."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp


@dataclass(frozen=True)
class Range:
    """Where a parameter or a variable lives. A circle is (-pi, pi), and wraps."""

    lower: sp.Expr
    upper: sp.Expr
    circular: bool = False
    discrete: bool = False


@dataclass(frozen=True)
class Family:
    """A log density and its symbols, with fixed values and links already substituted."""

    log_density: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    #: Numbers, one range per parameter.
    ranges: tuple[Range, ...]
    variables: tuple[sp.Symbol, ...]
    #: One range per variable. The limits may hold parameters, covariates, Piecewise and oo.
    supports: tuple[Range, ...]
    #: Known columns: the user's covariates, then a Markov model's previous value.
    covariates: tuple[sp.Symbol, ...]
    #: Expressions that hold a parameter and are positive exactly where a row is possible:
    #: a support that moves, and the range of a parameter that its link does not enforce.
    constraints: tuple[sp.Expr, ...]
