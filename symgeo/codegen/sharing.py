"""Rewrite a routine's lowered formulas so that they need fewer costly primitives."""

from itertools import permutations

import sympy as sp

from symgeo.codegen.primitives import SHIFT, call, primitive_name
from symgeo.expectations.graph import subexpressions


def shared(formulas: list[sp.Expr]) -> list[sp.Expr]:
    return list(_merged_logarithms(_split_logarithms(_one_exponential(sp.Tuple(*formulas)))))


def _arguments(formulas: sp.Basic, name: str) -> list[sp.Expr]:
    found = (node.args[0] for node in subexpressions([formulas]) if primitive_name(node) == name)
    return sorted(found, key=sp.default_sort_key)


def _one_exponential(formulas: sp.Tuple) -> sp.Tuple:
    """A logistic has both exp(u) and exp(-u). Each is finite, and so is its inverse."""
    for u in (arguments := _arguments(formulas, "finite_exp")):
        if -u in arguments and not u.could_extract_minus_sign():
            rising, falling = call("finite_exp", u), call("finite_exp", -u)
            sums = {
                call("inverse", total): rising * call("inverse", a * rising + b)
                for total in _arguments(formulas, "inverse")
                for a, rest in [total.as_independent(falling, as_Add=True)]
                if (b := rest / falling).is_number and a.is_number
            }
            formulas = formulas.xreplace(sums).xreplace({falling: 1 / rising})
            formulas = formulas.replace(
                lambda node: node.is_Pow and node.exp.is_negative,
                lambda node: call("inverse", node.base) ** -node.exp,
            )
    return formulas


def _split_logarithms(formulas: sp.Tuple) -> sp.Tuple:
    """The logarithm of a ratio is a difference, where both of its terms are needed anyway."""
    logs, differences = _arguments(formulas, "log"), {}
    for top, bottom in permutations(logs, 2):
        if (ratio := top * call("inverse", bottom)) in logs:
            differences[call("log", ratio)] = call("log", top) - call("log", bottom)
    return formulas.xreplace(differences)


def _merged_logarithms(formulas: sp.Tuple) -> sp.Tuple:
    """Join the logarithm inside a digamma to another that only ever stands beside it."""
    for z in _arguments(formulas, "digamma_less_log"):
        for other in _arguments(formulas, "log"):
            first, second = call("log", z + SHIFT), call("log", other)
            for power, factor in ((1, other), (-1, call("inverse", other))):
                both = call("log", (z + SHIFT) * factor)
                merged = formulas.xreplace({first: both - power * second})
                if first != second and formulas.has(first) and not merged.has(second):
                    formulas = merged
    return formulas
