"""Expressions as a graph. SymPy walks them as trees, which is slow when much is shared."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from symgeo.specification.moment import Moment


def subexpressions(roots: Iterable[sp.Basic]) -> list[sp.Basic]:
    """Each distinct node once, after its arguments. Moments and constants are leaves."""
    nodes: dict[sp.Basic, None] = {}

    def visit(node: sp.Basic) -> None:
        if node not in nodes:
            for argument in () if isinstance(node, Moment) or node.is_number else node.args:
                visit(argument)
            nodes[node] = None

    for root in roots:
        visit(sp.sympify(root, strict=True))
    return list(nodes)


def is_closed(expressions: Iterable[sp.Basic]) -> bool:
    """Whether none of the expressions holds a Moment."""
    return not any(isinstance(node, Moment) for node in subexpressions(expressions))
