"""Lift out of a formula the parts that need not be computed in its loop."""

from collections.abc import Set
from functools import cache

import sympy as sp

from symgeo.specification.moment import Moment, symbols_in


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
        self._replaced = cache(self._replace)

    def __missing__(self, part: sp.Expr) -> sp.Symbol:
        self[part] = sp.Dummy(describe(part) or f"{self.prefix}{len(self)}", real=True)
        return self[part]

    def out_of(self, formula: sp.Expr, inner: Set[sp.Basic]) -> sp.Expr:
        """Replace each largest part that is free of the `inner` symbols."""
        return self._replaced(formula, frozenset(inner))

    def _replace(self, node: sp.Expr, inner: frozenset[sp.Basic]) -> sp.Expr:
        symbols = symbols_in(node)
        if node.is_Symbol and node not in inner:
            return self.setdefault(node, node)
        if node.is_Atom or not symbols:
            return node
        if isinstance(node, sp.Expr) and symbols.isdisjoint(inner):
            number, rest = node.as_coeff_Mul()
            return number * (self._replaced(rest, inner) if rest.is_Symbol else self[rest])
        if isinstance(node, Moment):
            for symbol in sorted(symbols - inner, key=str):
                self.setdefault(symbol, symbol)
            return node
        parts = list(node.args)
        if node.is_Add or node.is_Mul:
            free = [part for part in parts if symbols_in(part).isdisjoint(inner)]
            if sum(not part.is_number for part in free) > 1:
                parts = [node.func(*free), *(part for part in parts if part not in free)]
        return node.func(*(self._replaced(part, inner) for part in parts))
