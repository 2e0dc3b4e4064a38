"""Expressions as a graph. SymPy walks them as trees, which is slow when much is shared."""

from collections.abc import Iterable

import sympy as sp

from symgeo.specification.moment import Moment


def subexpressions(roots: Iterable[sp.Basic], into_moments: bool = False) -> list[sp.Basic]:
    """Each distinct node once, after its arguments. Constants are leaves, and usually Moments."""
    nodes: dict[sp.Basic, None] = {}

    def visit(node: sp.Basic) -> None:
        if node not in nodes:
            is_leaf = node.is_number or (isinstance(node, Moment) and not into_moments)
            for argument in () if is_leaf else node.args:
                visit(argument)
            nodes[node] = None

    for root in roots:
        visit(sp.sympify(root, strict=True))
    return list(nodes)


def is_closed(expressions: Iterable[sp.Basic]) -> bool:
    """Whether none of the expressions holds a Moment."""
    return not any(isinstance(node, Moment) for node in subexpressions(expressions))


def is_nested(expression: sp.Basic) -> bool:
    """Whether the expression holds an integral inside an integral."""
    moments = (node for node in subexpressions([expression]) if isinstance(node, Moment))
    return not is_closed(part for moment in moments for part in moment.args[:2])
