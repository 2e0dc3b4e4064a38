"""An integral that has no closed form, kept visible in formulas and left to quadrature."""

import functools
from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from symgeo.specification.products import exponentiated


class Moment(sp.Expr):
    """The integral of `integrand * exp(log_weight)` over `variable` from `lower` to `upper`.

    If `discrete`, it is the sum over the integers from `lower` to `upper` inclusive. Quadrature
    places its nodes by the weight, so moments that share a weight and limits share one pass.
    """

    is_commutative = True
    #: Printers put brackets around it in a product or a power, as they do around a sum.
    precedence = PRECEDENCE["Add"]

    def __new__(
        cls, integrand: Any, log_weight: Any, variable: Any, lower: Any, upper: Any, discrete: Any
    ) -> Any:
        parts = sp.sympify((integrand, log_weight, variable, lower, upper, discrete), strict=True)
        return sp.S.Zero if parts[0] == 0 else super().__new__(cls, *parts)

    integrand = property(lambda self: self.args[0])
    log_weight = property(lambda self: self.args[1])
    variable = property(lambda self: self.args[2])
    lower = property(lambda self: self.args[3])
    upper = property(lambda self: self.args[4])
    discrete = property(lambda self: bool(self.args[5]))

    @property
    def measure(self) -> tuple[sp.Basic, ...]:
        """Everything but the integrand."""
        return tuple(self.args[1:])

    @property
    def free_symbols(self) -> set[sp.Basic]:
        inside = symbols_in(self.integrand) | symbols_in(self.log_weight)
        return set(inside - {self.variable} | symbols_in(self.lower) | symbols_in(self.upper))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        # No boundary term. A limit moves only as the end of a support, where a regular density
        # vanishes: the incomplete gamma and beta functions are written with fixed limits.
        tilt = self.integrand * self.log_weight.diff(symbol)
        return Moment(self.integrand.diff(symbol), *self.measure) + Moment(tilt, *self.measure)

    @property
    def _shown(self) -> sp.Symbol:
        """The bound variable as an ordinary symbol, under a name that nothing else here has."""
        name, taken = self.variable.name.rstrip("'"), {s.name for s in self.free_symbols}
        while name in taken:
            name += "1"
        return sp.Symbol(name, **self.variable.assumptions0)

    def _sympystr(self, printer: Any) -> str:
        variable = self._shown
        body = (self.integrand * exponentiated(self.log_weight)).xreplace({self.variable: variable})
        limits = (variable, self.lower, self.upper)
        return str(printer._print((sp.Sum if self.discrete else sp.Integral)(body, limits)))

    def _latex(self, printer: Any) -> str:
        parts = (self.variable, self.lower, self.upper)
        variable, lower, upper = map(printer._print, parts)
        factors = [f for f in (self.integrand, sp.exp(self.log_weight)) if f != 1] or [sp.S.One]
        body = r" \, ".join(printer.parenthesize(f, PRECEDENCE["Add"]) for f in factors)
        if self.discrete:
            return rf"\sum_{{{variable} = {lower}}}^{{{upper}}} {body}"
        return rf"\int_{{{lower}}}^{{{upper}}} {body} \, \mathrm{{d}}{variable}"


class Crossing(Moment):
    """The point of the line at which an increasing function, held as `log_weight`, passes zero.

    Like an integral it binds a variable and is found by number. It is infinite if there is none.
    """

    @classmethod
    def of(cls, residual: sp.Expr, variable: sp.Symbol) -> Crossing:
        """The zero of `residual`, which increases with `variable`."""
        return cls(variable, residual, variable, -sp.oo, sp.oo, False)

    residual = Moment.log_weight

    def _eval_is_extended_real(self) -> bool:
        return True

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        slope = -self.residual.diff(symbol) / self.residual.diff(self.variable)
        return slope.xreplace({self.variable: self})

    def _sympystr(self, printer: Any) -> str:
        residual = self.residual.xreplace({self.variable: self._shown})
        return f"root({printer._print(residual)}, {self._shown})"

    def _latex(self, printer: Any) -> str:
        variable, residual = map(printer._print, (self.variable, self.residual))
        return rf"\left\{{{variable} : {residual} = 0\right\}}"


@functools.lru_cache(maxsize=1 << 16)
def symbols_in(node: sp.Basic) -> frozenset[sp.Basic]:
    """`free_symbols`, once for each distinct node: SymPy walks a shared part again each time."""
    if node.is_Atom or isinstance(node, Moment):
        return frozenset(node.free_symbols)
    return frozenset().union(*map(symbols_in, node.args))


def bound_variable(name: str, *within: sp.Expr, **assumptions: bool) -> sp.Dummy:
    """A variable of integration that captures nothing in `within`, and is the same in every run."""
    used = [moment.variable for part in within for moment in part.atoms(Moment)]
    depth = len({variable for variable in used if variable.name == name})
    return sp.Dummy(name, dummy_index=depth, **assumptions)
