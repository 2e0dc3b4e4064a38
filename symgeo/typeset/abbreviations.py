"""Names for integrals, for factors that recur, and for parts too wide for a line."""

import functools
import re
from collections import Counter
from collections.abc import Iterable

import sympy as sp

from symgeo.expectations.atoms import is_special
from symgeo.expectations.graph import subexpressions
from symgeo.expectations.precise import vectorised
from symgeo.specification.family import TINY
from symgeo.specification.moment import Crossing, Moment
from symgeo.specification.products import exponentiated
from symgeo.typeset.collection import Difference
from symgeo.typeset.notation import Notation
from symgeo.typeset.sections import Equation
from symgeo.typeset.widths import LINE

#: What a term may take of a line, beside the left-hand side and its own sign.
TERM = LINE - 75
#: In points. A narrower factor reads better than a name for it.
_WORTH_A_NAME = 70


class Abbreviations:
    """Shortens the expressions of one text, in the order in which they appear."""

    def __init__(self, expressions: Iterable[sp.Expr], notation: Notation) -> None:
        self.notation = notation
        nodes = subexpressions(expressions)
        self._uses = Counter(argument for node in nodes for argument in node.args)
        for power in (node for node in nodes if node.is_Pow):
            self._uses[power.base] += max(self._uses[power] - 1, 0)
        self._stems = {"part": notation.fresh(*"ABCK"), "integral": notation.fresh(*"MJLN")}
        self._stems["weight"] = notation.fresh(*"wW")
        self._counts: Counter[str] = Counter()
        self._names: dict[sp.Expr, sp.Symbol] = {}
        #: The variables of integration on which each name depends.
        self._arguments: dict[sp.Basic, set[sp.Symbol]] = {}
        self._pending: list[Equation] = []
        self._rebuilt = functools.cache(self._rebuild)

    def shortened(self, expression: sp.Expr) -> sp.Expr:
        """The expression with names in it, so that each of its terms fits a line."""
        return self._fitted(self._rebuilt(expression))

    def definitions(self) -> list[Equation]:
        """The meanings of the names that are new since the last call."""
        pending, self._pending = self._pending, []
        return pending

    def _rebuild(self, node: sp.Basic) -> sp.Basic:
        if node.is_Atom:
            return sp.S.Zero if node == TINY else node
        if isinstance(node, Crossing):
            zero = Crossing.of(self._rebuilt(node.residual), node.variable)
            return self._name(zero, "part")
        if isinstance(node, Moment):
            weight = self._rebuilt(exponentiated(node.log_weight))
            weight = weight if weight.is_Atom else self._name(weight, "weight")
            integrand, lower, upper = map(self._rebuilt, (node.integrand, node.lower, node.upper))
            integral = Moment(integrand, sp.log(weight), node.variable, lower, upper, node.discrete)
            note = "" if node.free_symbols else rf"\approx {float(vectorised(node, [])()):.8g}"
            return self._name(integral, "integral", re.sub(r"e(.*)", _power_of_ten, note))
        arguments = tuple(map(self._rebuilt, node.args))
        short = node if arguments == node.args else node.func(*arguments)
        if isinstance(short, Difference):
            return short
        if isinstance(short, sp.Piecewise | sp.Max | sp.Min) or (
            self._uses[node] > 1 and self._deserves_a_name(short)
        ):
            return self._name(short, "part")
        return short

    def _deserves_a_name(self, node: sp.Basic) -> bool:
        if not (node.is_Add or node.is_Function):
            return False
        is_heavy = node.is_Add and any(map(is_special, node.atoms(sp.Function)))
        return is_heavy or self.notation.width(node) > _WORTH_A_NAME

    def _fitted(self, expression: sp.Expr) -> sp.Expr:
        return sp.Add(*map(self._narrowed, sp.Add.make_args(expression)))

    def _narrowed(self, term: sp.Expr) -> sp.Expr:
        while self.notation.width(term) > TERM:
            widths = {part: self.notation.width(part) for part in _parts(term)}
            wide = [part for part in widths if widths[part] > _WORTH_A_NAME]
            if term.is_Mul and not wide and len(term.args) > 2:
                half = len(term.args) // 2
                term = self._name(sp.Mul(*term.args[:half]), "part") * sp.Mul(*term.args[half:])
            elif widths:
                # A sum is the best part to name, since its definition can run over lines.
                part = max(wide or widths, key=lambda part: (part.is_Add, widths[part]))
                term = term.xreplace({part: self._name(part, "part")})
            else:
                break
        return term

    def _name(self, expression: sp.Expr, kind: str, note: str = "") -> sp.Expr:
        if expression not in self._names:
            meaning = self._fitted(expression)
            self._counts[kind] += 1
            letters = f"{{{self._stems[kind]}}}_{{{self._counts[kind]}}}"
            arguments = self._variables(expression)
            if arguments:
                letters += f"({', '.join(sorted(map(self.notation.doprint, arguments)))})"
            name = self._names[expression] = self.notation.symbol(letters)
            self._arguments[name] = arguments
            self._pending.append(Equation(letters, meaning, note=note))
        return self._names[expression]

    def _variables(self, expression: sp.Expr) -> set[sp.Symbol]:
        found = set()
        for symbol in expression.free_symbols:
            found |= {symbol} if symbol.is_Dummy else self._arguments.get(symbol, set())
        return found - {expression.variable} if isinstance(expression, Moment) else found


def _power_of_ten(exponent: re.Match[str]) -> str:
    return rf" \times 10^{{{int(exponent[1])}}}"


def _parts(term: sp.Expr) -> list[sp.Expr]:
    inner = list(sp.preorder_traversal(term))[1:]
    return [node for node in inner if isinstance(node, sp.Expr) and not node.is_Atom]
