"""Lift out of a formula the parts that need not be computed in its loop."""

from __future__ import annotations

from collections.abc import Set

import sympy as sp

from symgeo.specification.moment import Moment


def describe(part: sp.Expr) -> str:
    """A name for a symbol, or a function or whole power of one; else nothing."""
    if part.is_Symbol:
        return str(part.name)
    if part.is_Pow and part.base.is_Symbol and part.exp.is_Integer:
        order = abs(part.exp) if abs(part.exp) > 1 else ""
        return f"{'inverse ' * bool(part.exp < 0)}{part.base.name}{order}"
    if part.is_Function and len(part.args) == 1 and (inner := describe(part.args[0])):
        return f"{type(part).__name__} {inner}"
    return ""


class Hoisted(dict[sp.Expr, sp.Symbol]):
    """Parts of formulas that are computed elsewhere, and the symbols that stand for them."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def __missing__(self, part: sp.Expr) -> sp.Symbol:
        self[part] = sp.Dummy(describe(part) or f"{self.prefix}{len(self)}", real=True)
        return self[part]

    def out_of(self, node: sp.Expr, inner: Set[sp.Basic]) -> sp.Expr:
        """Replace each largest part that is free of the `inner` symbols."""
        if node.is_Symbol and node not in inner:
            return self.setdefault(node, node)
        if node.is_Atom or not node.free_symbols:
            return node
        if isinstance(node, sp.Expr) and node.free_symbols.isdisjoint(inner):
            number, rest = node.as_coeff_Mul()
            return number * (self.out_of(rest, inner) if rest.is_Symbol else self[rest])
        if isinstance(node, Moment):
            for symbol in sorted(node.free_symbols - inner, key=str):
                self.setdefault(symbol, symbol)
            return node
        if node.is_Add or node.is_Mul:
            free = [part for part in node.args if part.free_symbols.isdisjoint(inner)]
            if sum(not part.is_number for part in free) > 1:
                parts = [node.func(*free), *(part for part in node.args if part not in free)]
                return node.func(*(self.out_of(part, inner) for part in parts))
        return node.func(*(self.out_of(part, inner) for part in node.args))
