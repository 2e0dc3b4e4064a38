"""The generators of a formula, made independent so that a zero is recognised as one."""

from collections.abc import Callable, Iterable

import sympy as sp

from symgeo.expectations.graph import subexpressions
from symgeo.specification.functions import erfc
from symgeo.specification.moment import Moment

_MAX_POWER = 24
_MAX_SHIFT = 12

#: base**(multiple * exponent)
type _Piece = tuple[sp.Expr, sp.Expr, sp.Rational]


def is_special(atom: sp.Expr) -> bool:
    """Whether the atom is one by which long formulas are grouped."""
    return isinstance(atom, sp.gamma | sp.polygamma | sp.besseli | sp.besselk | sp.log | Moment)


class Atoms:
    """What some expressions are built from by sums, products and small integer powers."""

    def __init__(self, expressions: Iterable[sp.Expr]) -> None:
        #: Atoms that a recurrence expresses in others.
        self.rewritten: dict[sp.Expr, sp.Expr] = {}
        self._pieces: dict[sp.Expr, list[_Piece]] = {}
        self._seen: set[sp.Expr] = set()
        expressions = list(expressions)
        calls = [n for n in subexpressions(expressions) if isinstance(n, sp.gamma | sp.polygamma)]
        self._arguments = {call.args[-1] for call in calls}
        for expression in expressions:
            self._collect(expression)
        # exp(t) and exp(t/2) are powers of one generator, and so are n and sqrt(n).
        units: dict[tuple[sp.Expr, sp.Expr], sp.Rational] = {}
        for pieces in self._pieces.values():
            for base, exponent, multiple in pieces:
                units[base, exponent] = abs(multiple).gcd(units.get((base, exponent), multiple))
        #: Each other atom as a product of powers of generators.
        self.powers = {
            atom: [_as_power(*piece, units[piece[:2]]) for piece in pieces]
            for atom, pieces in self._pieces.items()
        }
        found = {generator for powers in self.powers.values() for generator, _ in powers}
        self.generators = sorted(found, key=sp.default_sort_key)
        #: Sums of coefficient * generator**power that vanish.
        self.relations = [r for generator in self.generators if (r := _relation(generator, found))]

    def _collect(self, node: sp.Expr) -> None:
        if node.is_Rational or node in self._seen:
            return
        self._seen.add(node)
        if node.is_Add or node.is_Mul:
            parts = node.args
        elif node.is_Pow and node.exp.is_Integer and abs(node.exp) <= _MAX_POWER:
            parts = (node.base,)
        elif (other := _recurrence(node, self._arguments)) != node:
            self.rewritten[node] = other
            parts = (other,)
        else:
            self._pieces[node], parts = _pieces(node), ()
        for part in parts:
            self._collect(part)


def _pieces(atom: sp.Expr) -> list[_Piece]:
    base, exponent = atom.as_base_exp()
    pieces = []
    for term in sp.Add.make_args(exponent):
        multiple, rest = term.as_coeff_Mul(rational=True)
        if max(abs(multiple.p), multiple.q) > _MAX_POWER:
            multiple, rest = sp.S.One, term
        # exp(-t) for a positive t is the generator that cannot overflow.
        if base is sp.E and rest.is_nonnegative:
            multiple, rest = -multiple, -rest
        pieces.append((base, rest, multiple))
    return pieces


def _as_power(
    base: sp.Expr, exponent: sp.Expr, multiple: sp.Rational, unit: sp.Rational
) -> tuple[sp.Expr, int]:
    if abs(multiple / unit) > _MAX_POWER:
        unit = multiple
    return base ** (unit * exponent), int(multiple / unit)


def _recurrence(atom: sp.Expr, arguments: set[sp.Expr]) -> sp.Expr:
    if isinstance(atom, sp.gamma | sp.polygamma):
        return _shifted(atom, arguments)
    if isinstance(atom, sp.besseli | sp.besselk) and atom.order >= 2:
        return lower_orders(atom.func, atom.order, atom.argument, isinstance(atom, sp.besselk))
    if atom.is_Pow and atom.base.is_Mul and all(f.is_positive for f in atom.base.args):
        return sp.expand_power_base(atom, deep=False)
    return atom


def lower_orders(bessel: Callable[..., sp.Expr], n: int, z: sp.Expr, is_k: bool) -> sp.Expr:
    """A modified Bessel function, I or K, from those of the two orders below."""
    return bessel(n - 2, z) + (2 if is_k else -2) * (n - 1) / z * bessel(n - 1, z)


def _shifted(call: sp.Expr, arguments: set[sp.Expr]) -> sp.Expr:
    """Move the argument one step to its base: z, unless only 1 + z avoids a needless pole."""
    z = call.args[-1]
    constant, rest = z.as_coeff_Add()
    is_base = rest.is_positive or (rest != 0 and rest in arguments)
    steps = sp.floor(constant) if is_base else sp.ceiling(constant) - 1
    if not 0 < abs(steps) <= _MAX_SHIFT:
        return call
    lower, direction = (z - 1, 1) if steps > 0 else (z, -1)
    if isinstance(call, sp.gamma):
        return sp.gamma(z - direction) * lower**direction
    order = call.args[0]
    jump = (-1) ** order * sp.factorial(order) / lower ** (order + 1)
    return sp.polygamma(order, z - direction) + direction * jump


def _relation(atom: sp.Expr, present: set[sp.Expr]) -> list[tuple[int, sp.Expr, int]]:
    if isinstance(atom, sp.sin) and (cosine := sp.cos(*atom.args)) in present:
        return [(1, atom, 2), (1, cosine, 2), (-1, atom, 0)]
    if isinstance(atom, erfc) and (other := erfc(-atom.args[0])) in present:
        return [(1, atom, 1), (1, other, 1), (-2, atom, 0)]
    if atom.is_Pow and atom.base.is_Integer and atom.exp.is_Rational and atom.exp.p == 1:
        return [(1, atom, atom.exp.q), (-int(atom.base), atom, 0)]
    return []
