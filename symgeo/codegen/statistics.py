"""Turn the mean of a formula over the data into a formula in statistics that are summed once.

Each function t of the data is written as its mean plus a deviation. Raw powers would give a
variance of 0 for data near 1e9.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symgeo.codegen.hoisting import Hoisted, describe
from symgeo.codegen.primitives import as_exponentials, lower
from symgeo.expectations.separation import Terms, collect, separate


class Mean(sp.Function):
    """A mean over the rows that has to be taken anew for each value of the parameters."""

    is_runtime_call = True


@dataclass(frozen=True)
class Reduction:
    #: The means that were asked for, in parameters, statistics and `Mean`s.
    results: list[sp.Expr]
    #: Functions of a row, and the symbols for their means.
    means: dict[sp.Expr, sp.Symbol]
    #: Functions of a row and of those means, and the symbols for their means in turn.
    moments: dict[sp.Expr, sp.Symbol]
    #: Functions of a row that the `Mean`s read, and their symbols there.
    columns: dict[sp.Expr, sp.Symbol]
    #: The one parameter that the `Mean`s hold, if there are any and they hold only one.
    pivot: sp.Symbol | None

    @property
    def statistics(self) -> list[sp.Symbol]:
        return [*self.means.values(), *self.moments.values()]


def reduce_data(expressions: Sequence[sp.Expr], parameters: Sequence[sp.Symbol]) -> Reduction:
    theta = set(parameters)
    statistics = Hoisted("statistic")
    summands = [sp.Add.make_args(as_exponentials(expression)) for expression in expressions]
    drafts = [[statistics.out_of(summand, theta) for summand in parts] for parts in summands]
    centres = {t: sp.Dummy(f"mean {describe(t) or k}", real=True) for k, t in enumerate(statistics)}
    deviations = {t: sp.Dummy("deviation", real=True) for t in statistics}
    centred = {symbol: centres[t] + deviations[t] for t, symbol in statistics.items()}
    restored = {deviations[t]: t - centres[t] for t in statistics}
    separated = [
        [separate(draft.xreplace(centred), frozenset(restored)) for draft in parts]
        for parts in drafts
    ]

    def held(terms: Terms) -> set[sp.Basic]:
        return {symbol for term in terms for symbol in term.free_symbols & theta}

    pivots = {symbol for parts in separated for terms in parts for symbol in held(terms)}
    moments, columns = Hoisted("moment"), Hoisted("column")

    def mean_of(term: sp.Expr) -> sp.Expr:
        if term in restored:
            return sp.S.Zero
        if term.free_symbols.isdisjoint(theta):
            return moments[term.xreplace(restored)] if term != 1 else term
        return Mean(columns.out_of(lower(term.xreplace(restored)), theta | set(centres.values())))

    results = []
    for parts, splits in zip(summands, separated):
        # Sums in several parameters gain nothing from being taken apart: take them together.
        whole = [len(pivots) > 1 and bool(held(terms)) for terms in splits]
        apart = collect(t for terms, keep in zip(splits, whole) if not keep for t in terms.items())
        together = sp.Add(*(part for part, keep in zip(parts, whole) if keep))
        results.append(
            sp.Add(*(coefficient * mean_of(term) for term, coefficient in apart.items()))
            + (mean_of(together) if any(whole) else 0)
        )
    used = sp.Tuple(*results, *moments).free_symbols
    means = {t: centre for t, centre in centres.items() if centre in used}
    pivot = pivots.pop() if len(pivots) == 1 else None
    return Reduction(results, means, dict(moments), dict(columns), pivot)
