"""Lowered formulas as Cython expressions, in names that are safe and still the user's."""

import keyword
import re
import textwrap
import unicodedata
from collections.abc import Mapping
from functools import reduce

import sympy as sp

from symgeo.codegen.primitives import PRIMITIVES, primitive_name

_WORDS = """
    cdef cpdef ctypedef cimport include extern inline nogil gil noexcept public api readonly const
    volatile struct union enum fused packed sizeof new namespace cppclass DEF IF ELIF ELSE NULL by
    int long short char float double void signed unsigned bint complex object size_t Py_ssize_t
    print exec range min max cython given out context count work i simd Lanes Block Routine padded
    fill bind routines DESCRIPTION Simulator
    INFINITY NAN choose polygamma quadrature average look_up Observations kernel simulate
"""
RESERVED = frozenset([*keyword.kwlist, *_WORDS.split(), *PRIMITIVES])


def identifier(name: str) -> str:
    """Spell a name in ASCII letters, digits and single underscores."""
    spelled = "".join(
        letter if letter.isascii() else unicodedata.name(letter, "u").split()[-1].lower()
        for letter in name
    )
    word = "_".join(re.findall(r"[A-Za-z0-9]+", spelled))[:40]
    return word if word[:1].isalpha() else f"v{word}"


class Names(dict[sp.Symbol, str]):
    """A distinct identifier for each symbol."""

    def __missing__(self, symbol: sp.Symbol) -> str:
        name = identifier(symbol.name)
        while name in RESERVED or name in self.values() or re.match(r"(part|table)_\d+$", name):
            name += "_"
        self[symbol] = name
        return name


def wrapped(left: str, right: str) -> list[str]:
    """An assignment, on as many lines as it needs."""
    if len(left) + len(right) < 88:
        return [f"{left} {right}"]
    glued = right.replace(" * ", "\0*\0").replace("+ ", "+\0").replace("- ", "-\0")
    lines = textwrap.wrap(glued, 84, break_long_words=False, break_on_hyphens=False)
    return [f"{left} (", *("    " + line.replace("\0", " ") for line in lines), ")"]


def cython(node: sp.Basic, names: Mapping[sp.Symbol, str]) -> str:
    def text(part: sp.Basic) -> str:
        return cython(part, names)

    def factor(part: sp.Basic) -> str:
        return f"({text(part)})" if part.is_Add else text(part)

    if node.is_Symbol:
        return names[node]
    if node.is_Number:
        return repr(float(node)).replace("inf", "INFINITY").replace("nan", "NAN")
    if node.is_Add:
        terms = sorted(map(text, node.args), key=lambda term: (term.startswith("-"), term))
        return " + ".join(terms).replace("+ -", "- ")
    if node.is_Mul:
        number, rest = node.as_coeff_Mul()
        product = " * ".join(sorted(map(factor, sp.Mul.make_args(rest))))
        return {1: "", -1: "-"}.get(float(number), f"{text(number)} * ") + product  # type: ignore[call-overload]
    if node.is_Pow:
        return " * ".join([factor(node.base)] * int(node.exp))
    if isinstance(node, sp.Piecewise):
        *cases, (last, otherwise) = node.args
        result = (
            text(last) if otherwise == sp.true else f"choose({text(otherwise)}, {text(last)}, NAN)"
        )
        for value, condition in reversed(cases):
            result = f"choose({text(condition)}, {text(value)}, {result})"
        return result
    if isinstance(node, sp.Min | sp.Max):
        name = type(node).__name__.lower()
        return reduce(lambda a, b: f"{name}({a}, {b})", sorted(map(text, node.args)))
    if isinstance(node, sp.And | sp.Or):
        return (" & " if isinstance(node, sp.And) else " | ").join(
            f"({text(a)})" for a in node.args
        )
    if isinstance(node, sp.Not):
        return f"(not ({text(node.args[0])}))"
    if isinstance(node, sp.ITE):
        return text(node.to_nnf())
    if node.is_Relational:
        return f"{text(node.lhs)} {node.rel_op} {text(node.rhs)}"
    name, _, order = str(primitive_name(node)).partition("polygamma_")
    return f"polygamma({order}, {text(node.args[0])})" if order else f"{name}({text(node.args[0])})"
