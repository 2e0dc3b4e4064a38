"""A family of densities in SymPy, and integrals against it."""

import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.cases import cases_of, joined_cases, on_stretch, stretches
from symgeo.specification.limits import MAX_OUTCOMES
from symgeo.specification.logarithm import Bounds, logarithm
from symgeo.specification.moment import Crossing, Moment, bound_variable
from symgeo.specification.ranges import Range
from symgeo.specification.stable import LogSum

#: The probability of which a quantile function is a function.
LEVEL = sp.Dummy("u", positive=True, dummy_index=0)
#: Only infinity is larger. SymPy would deny that a real variable can equal infinity.
_LARGEST = sp.Float(sys.float_info.max / 2)


class PointMass(NamedTuple):
    """An atom of a law that is otherwise continuous. Its log mass is the log density there."""

    place: sp.Expr
    #: The logarithm of the mass that it leaves to the rest.
    log_rest: sp.Expr
    #: Whether it lies in the part of the support to which the family is restricted.
    counts: sp.Basic = sp.true

    def holds(self, x: sp.Expr) -> sp.Basic:
        """Whether x is at the atom."""
        return x > _LARGEST if self.place is sp.oo else sp.Eq(x, self.place)

    def within(self, lower: sp.Expr, upper: sp.Expr) -> PointMass:
        """The atom of the law restricted to (lower, upper]."""
        place = _LARGEST if self.place is sp.oo else self.place
        return self._replace(counts=self.counts & (lower < place) & (place <= upper))


class Latent(NamedTuple):
    """The variable as a function of another, z, whose density is known."""

    #: z as a function of the variable.
    crossing: Crossing
    #: The variable, and the log density of z, as functions of z.
    value: sp.Expr
    log_density: sp.Expr
    #: The ends of the whole support, and whether the variable rises with z.
    ends: sp.Tuple
    rises: bool = True


class Piece(NamedTuple):
    """A smooth part of a family, with the mass that it has there. Integrals add up over pieces."""

    family: Family
    #: Takes an integrand to its formula on this piece.
    local: Callable[[sp.Expr], sp.Expr]


@dataclass(frozen=True)
class Family:
    """A log density and its symbols, with fixed values and links already substituted."""

    log_density: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    #: Numbers, one range per parameter.
    ranges: tuple[Range, ...]
    variables: tuple[sp.Symbol, ...]
    #: One range per variable. The limits may hold parameters, covariates, earlier variables,
    #: Piecewise and oo.
    supports: tuple[Range, ...]
    #: Known columns: the user's covariates, then a Markov model's previous value.
    covariates: tuple[sp.Symbol, ...]
    #: Expressions that hold a parameter and are positive exactly where a row is possible: a
    #: support that moves, a range that holds another parameter, and one that no link enforces.
    constraints: tuple[sp.Expr, ...]
    #: What each declared name stands for: a symbol, a fixed value or an inverse link.
    meanings: tuple[tuple[str, sp.Expr], ...] = ()
    #: The equilibrium law of a Markov model, as a family whose variable is the previous value.
    stationary: Family | None = None

    #: log P(X > x) and log P(X <= x) inside the support, where they follow from what was stated.
    #: With an atom, they are those of `without_atom`.
    log_tails: tuple[sp.Expr, sp.Expr] | None = None
    #: The quantile function, in `LEVEL`, if it was stated.
    quantile: sp.Expr | None = None
    atom: PointMass | None = None
    #: For a quantile function that has no closed inverse.
    latent: Latent | None = None

    @property
    def scope(self) -> dict[str, sp.Expr]:
        """The symbols with which to parse another formula about this family."""
        return dict(self.meanings)

    @property
    def bounds(self) -> Bounds:
        """The limits of the parameters and then of the variables."""
        pairs = zip((*self.parameters, *self.variables), (*self.ranges, *self.supports))
        return {symbol: (r.lower, r.upper) for symbol, r in pairs if not r.circular}

    @functools.cached_property
    def outcomes(self) -> tuple[dict[sp.Symbol, sp.Expr], ...]:
        """Every value of the variables, or none unless they are few and fixed."""
        found: list[dict[sp.Symbol, sp.Expr]] = [{}]
        for x, support in zip(self.variables, self.supports):
            ends = [(at, support.lower.xreplace(at), support.upper.xreplace(at)) for at in found]
            if not (support.discrete and all(a.is_Integer and b.is_Integer for _, a, b in ends)):
                return ()
            if sum(max(b - a + 1, 0) for _, a, b in ends) > MAX_OUTCOMES:
                return ()
            found = [at | {x: value} for at, a, b in ends for value in sp.Range(a, b + 1)]
        return tuple(found)

    def rewritten(self, change: Callable[[sp.Expr], sp.Expr]) -> Family:
        """The family with `change` applied to each of its formulas."""
        latent = self.latent
        if latent:
            crossing, value, log_density, ends = map(change, latent[:4])
            latent = Latent(crossing, value, log_density, ends, latent.rises)
        return replace(
            self,
            log_density=change(self.log_density),
            supports=tuple(
                replace(s, lower=change(s.lower), upper=change(s.upper)) for s in self.supports
            ),
            constraints=tuple(map(change, self.constraints)),
            log_tails=self.log_tails and (change(self.log_tails[0]), change(self.log_tails[1])),
            quantile=None if self.quantile is None else change(self.quantile),
            latent=latent,
            atom=self.atom and self.atom._replace(log_rest=change(self.atom.log_rest)),
        )

    def with_density(self, log_density: sp.Expr) -> Family:
        """Another density on the same supports, of which nothing else is known."""
        latent = self.latent
        if latent:
            excess = (log_density - self.log_density).xreplace(self.in_latent)
            latent = latent._replace(log_density=latent.log_density + excess)
        return replace(self, log_density=log_density, log_tails=None, quantile=None, latent=latent)

    def integral(self, integrand: sp.Expr) -> sp.Expr:
        """The integral of `integrand` times the density over the supports, as it stands."""
        parts = (piece.smooth_integral(local(integrand)) for piece, local in self.pieces)
        return sp.Add(*parts, self.at_atom(integrand))

    def smooth_integral(self, integrand: sp.Expr) -> sp.Expr:
        """`integral`, for a family that is one piece."""
        if len(self.variables) > 2:
            if not self.outcomes:
                raise ModelError(
                    "Beyond two variables, the expectations must close, as for normal, gamma, "
                    f"Dirichlet and multinomial kernels, or be sums of up to {MAX_OUTCOMES} terms."
                )
            term = integrand * sp.exp(self.log_density)
            return sp.Add(*(term.xreplace(at) for at in self.outcomes))
        factor, weight = self.split_constant(self.log_density)
        result = integrand
        for variable, support in reversed(list(zip(self.variables, self.supports))):
            u = bound_variable(f"{variable.name}'", **variable.assumptions0)
            limits = (u, support.lower, support.upper, support.discrete)
            inner, log_weight = (sp.sympify(f).xreplace({variable: u}) for f in (result, weight))
            total = Moment(inner, log_weight, *limits)
            # The next variable out is weighted by its marginal density.
            marginal = Moment(1, log_weight, *limits)
            result, weight = total / marginal, sp.log(marginal)
        return sp.exp(factor) * total

    def at_atom(self, integrand: sp.Expr) -> sp.Expr:
        """What the atom, if there is one, adds to an integral."""
        if self.atom is None:
            return sp.S.Zero
        x = self.variables[0]
        value, log_mass = (
            formula.xreplace({self.atom.holds(x): sp.true}).xreplace({x: self.atom.place})
            for formula in (sp.sympify(integrand), self.log_density)
        )
        return sp.Piecewise((value * sp.exp(log_mass), self.atom.counts), (0, True))

    @functools.cached_property
    def pieces(self) -> tuple[Piece, ...]:
        """The family cut at its break points and into a mixture's parts, without its atom.

        Quadrature needs a smooth weight with one peak.
        """
        return tuple(
            Piece(replace(part, log_density=summand), local)
            for part, local in self._stretches()
            for summand in _summands(part.log_density, part.variables)
            if -sp.oo not in sp.Add.make_args(summand)
        )

    def split_constant(self, expression: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The terms that hold an integral but no variable, and the rest. Keeps nesting down."""
        constant = [
            term
            for term in sp.Add.make_args(expression)
            if term.has(Moment) and term.free_symbols.isdisjoint(self.variables)
        ]
        return sp.Add(*constant), expression - sp.Add(*constant)

    def log_mass(self) -> sp.Expr:
        """The logarithm of the density's integral over the supports."""
        return logarithm(self.integral(sp.S.One), {})

    def without_atom(self) -> Family:
        """The law of a value that is not at the atom."""
        assert self.atom
        off_atom = self.log_density.xreplace({self.atom.holds(self.variables[0]): sp.false})
        cases = [(v - self.atom.log_rest, c) for v, c in cases_of(off_atom, self.variables, {})]
        return replace(self, log_density=joined_cases(cases), atom=None)

    def normalised(self) -> Family:
        """The family divided by its mass."""
        return self.with_density(self.log_density - self.log_mass())

    def restricted(self, lower: sp.Expr, upper: sp.Expr) -> Family:
        """The same density on (lower, upper] only, so that its mass is that cell's probability."""
        atom = self.atom and self.atom.within(lower, upper)
        return replace(self, supports=(self.supports[0].cell(lower, upper),), atom=atom)

    @property
    def in_latent(self) -> dict[sp.Expr, sp.Expr]:
        """What takes a formula in the variable to one in the latent variable."""
        assert self.latent
        crossing = self.latent.crossing
        return {crossing: crossing.variable, self.variables[0]: self.latent.value}

    def _stretches(self) -> Iterator[Piece]:
        x, support = self.variables[0], self.supports[0]
        bare = replace(self, log_tails=None, quantile=None, atom=None, latent=None)
        if self.latent:
            crossing, _, log_density, whole, rises = self.latent
            far = (-sp.oo, sp.oo) if rises else (sp.oo, -sp.oo)
            ends = [
                limit if end == last else crossing.xreplace({x: end})
                for end, last, limit in zip((support.lower, support.upper), whole, far)
            ]
            line = Range(*(ends if rises else ends[::-1]))
            law = replace(bare, log_density=log_density, supports=(line,))
            yield Piece(
                replace(law, variables=(crossing.variable,)),
                lambda formula: sp.sympify(formula).xreplace(self.in_latent),
            )
        elif len(self.variables) > 1 or not self.log_density.has(sp.Piecewise):
            yield Piece(bare, sp.sympify)
        elif support.discrete:
            # A sum stops where its terms have died away, as they do just after an inflated count.
            is_inflated = support.upper is sp.oo and self.log_density.has(sp.Eq(x, support.lower))
            first = replace(support, upper=support.lower)
            parts = [first, replace(support, lower=support.lower + 1)] if is_inflated else [support]
            yield from (Piece(replace(bare, supports=(part,)), sp.sympify) for part in parts)
        else:
            off_atom = {self.atom.holds(x): sp.false} if self.atom else {}
            for part, sides in stretches(self.log_density.xreplace(off_atom), x, support):
                local = functools.partial(on_stretch, x=x, sides=sides, known=off_atom)
                law = replace(bare, log_density=local(self.log_density), supports=(part,))
                yield Piece(law, local)


def _summands(log_density: sp.Expr, variables: tuple[sp.Symbol, ...]) -> Iterator[sp.Expr]:
    terms = sp.Add.make_args(log_density)
    mixed = next((t for t in terms if isinstance(t, LogSum) and t.has(*variables)), None)
    if mixed is None:
        yield log_density
    else:
        for part in mixed.args:
            yield from _summands(log_density - mixed + part, variables)
