"""Changes of variable that take parameters out of a density. They leave the geometry as it is."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import tidy_all
from symgeo.expectations.separation import joined, separate
from symgeo.specification.family import Family
from symgeo.specification.logarithm import logarithm, sign
from symgeo.specification.moment import Moment
from symgeo.specification.peeling import image, peeled
from symgeo.specification.products import exponentiated


@dataclass(frozen=True, eq=False)
class Standard:
    """An integral against a density is `weight` times one against `law`, after `steps`."""

    law: Family
    #: Each has what a variable, and the formulas around it, equal in the next variable.
    steps: tuple[dict[sp.Expr, sp.Expr], ...] = ()
    weight: sp.Expr = sp.S.One
    #: Each step's new variable, as a formula in the one before, and whether the last rises with x.
    formulas: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    rises: bool = True

    @property
    def value(self) -> sp.Expr:
        """The variable of `law`, as a formula in the original one."""
        value = self.law.variables[0]
        for variable, formula in reversed(self.formulas):
            value = value.xreplace({variable: formula})
        return value

    @functools.cached_property
    def shapes(self) -> frozenset[sp.Symbol]:
        """The symbols on which the law depends."""
        ends = [end for s in self.law.supports for end in (s.lower, s.upper)]
        symbols = sp.Tuple(self.law.log_density, *ends).free_symbols
        return frozenset(symbols - set(self.law.variables))

    def moved(self, formula: sp.Expr) -> sp.Expr:
        """The formula in the variable of `law`."""
        return functools.reduce(_substituted, self.steps, formula)


@functools.lru_cache(maxsize=64)
def standards_of(family: Family) -> tuple[Standard, ...]:
    """The law without a location and a scale, and after a monotone formula too. Simplest first."""
    plain, (support, *others) = _without_weight(Standard(family)), family.supports
    if others or support.discrete:
        return (plain,)
    if not plain.shapes:  # No change is needed, but an empty step has integrands taken apart.
        return (replace(plain, steps=({},)),)
    if support.circular:
        return (_centred(plain),)
    affine = _simplest(plain, _placements(family))
    if not affine.shapes or (curved := _simplest(plain, _pivots(family), 1)) is plain:
        return (affine,)
    if curved.shapes:
        curved = _simplest(curved, _placements(curved.law))
    # On a tie the affine change comes first, as it costs no digits at the ends of the support.
    return tuple(sorted((affine, curved), key=lambda standard: len(standard.shapes)))


def _centred(start: Standard) -> Standard:
    """On a circle, a turn leaves the support as it is."""
    law, x = start.law, start.law.variables[0]
    for angle in (t for t, allowed in zip(law.parameters, law.ranges) if allowed.circular):
        turned = replace(law, log_density=law.log_density.xreplace({x: x + angle}))
        if not turned.log_density.has(angle):
            return Standard(turned, ({x: x + angle},), start.weight)
    return start


def _simplest(start: Standard, formulas: Iterator[sp.Expr], slack: int = 0) -> Standard:
    """`start`, unless a formula gives a law with fewer shapes than it has, plus `slack`."""
    best = start
    least: tuple[int, ...] = (len(start.shapes) + slack,)
    for formula in dict.fromkeys(formulas):
        with contextlib.suppress(NotImplementedError, TypeError, ValueError):  # from a limit
            if (other := _changed(start, formula)) and (size := _size(other)) < least:
                best, least = other, size
    return best


def _size(standard: Standard) -> tuple[int, ...]:
    """Fewer shapes come first. Floats cannot come close to an end other than 0, so those count."""
    support = standard.law.supports[0]
    awkward = sum(not (end.is_infinite or end == 0) for end in (support.lower, support.upper))
    used = sp.Tuple(*standard.steps[-1]).free_symbols
    return len(standard.shapes), awkward, len(used), sp.count_ops(standard.law.log_density)


def _nodes(family: Family) -> Iterator[sp.Expr]:
    walk = sp.preorder_traversal(family.log_density)
    for node in walk:
        if isinstance(node, Moment):
            walk.skip()
        elif isinstance(node, sp.Expr):
            yield node


def _placements(family: Family) -> Iterator[sp.Expr]:
    """x less a location that is subtracted from it, over a scale that holds one parameter."""
    x, known = family.variables[0], set(family.parameters)
    locations, scales = {sp.S.Zero: None}, {sp.S.One: None}
    for node in _nodes(family):
        symbols = node.free_symbols
        if node.is_Add and x in symbols and symbols & known:
            constant, rest = node.as_independent(x, as_Add=True)
            if (slope := rest / x).is_number and constant != 0:
                locations[-constant / slope] = None
        elif (node.is_Symbol or isinstance(node, sp.exp)) and symbols <= known and node.is_positive:
            scales |= dict.fromkeys([node, 1 / node, sp.sqrt(node)])
    return ((x - location) / scale for location in locations for scale in scales)


def _pivots(family: Family) -> Iterator[sp.Expr]:
    """The curved parts of the density that hold x once, but for multiples of logarithms."""
    x = family.variables[0]
    for node in _nodes(family):
        if node.count(x) == 1 and node.diff(x).has(x):
            inner = node.as_independent(x, as_Add=False)[1]
            if not isinstance(inner, sp.log) or not node.is_Mul:
                yield node.as_coeff_Mul()[1] if node.is_Mul else node


def _changed(start: Standard, formula: sp.Expr) -> Standard | None:
    family = start.law
    (x,), (support,), bounds = family.variables, family.supports, family.bounds
    slope = formula.diff(x)
    if formula == x or not (direction := sign(slope, bounds)):
        return None
    values = image(formula, x, support, direction > 0)
    ends = (sp.expand_mul(sp.expand_log(end)) for end in (values.lower, values.upper))
    values = replace(values, lower=next(ends), upper=next(ends))
    flip = -1 if values.upper.is_extended_nonpositive else 1
    if flip < 0:
        values = replace(values, lower=-values.upper, upper=-values.lower)
    u = sp.Dummy(x.name, dummy_index=len(start.steps), **values.assumptions)
    layers = peeled(formula, x, flip * u, bounds)
    if not layers or sp.Tuple(values.lower, values.upper).has(sp.nan, sp.zoo, sp.Limit, sp.I):
        return None
    log_density = _substituted(family.log_density - logarithm(direction * slope, bounds), layers)
    terms = separate(log_density, frozenset({u}))
    coefficients = tidy_all(np.array(list(terms.values()), dtype=object))
    law = replace(
        family,
        log_density=joined(dict(zip(terms, coefficients))),
        variables=(u,),
        supports=(values,),
        constraints=tuple(c for c in family.constraints if not c.has(x)),
    )
    steps, formulas = (*start.steps, layers), (*start.formulas, (u, flip * formula))
    rises = start.rises == (flip * direction > 0)
    return _without_weight(Standard(law, steps, start.weight, formulas, rises))


def _without_weight(standard: Standard) -> Standard:
    """Take out the constant terms whose symbols are nowhere else, as a mixture's weight is."""
    law = standard.law
    constant, rest = law.log_density.as_independent(*law.variables, as_Add=True)
    shapes = Standard(replace(law, log_density=rest)).shapes
    apart = sp.Add(*(t for t in sp.Add.make_args(constant) if t.free_symbols - shapes))
    if apart == 0 or apart.has(Moment) or not shapes.isdisjoint(apart.free_symbols):
        return standard
    law = replace(law, log_density=law.log_density - apart)
    return replace(standard, law=law, weight=standard.weight * exponentiated(apart))


def _substituted(formula: sp.Expr, layers: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    return formula.xreplace(layers).replace(sp.log, lambda z: sp.expand_log(sp.log(z), deep=False))
