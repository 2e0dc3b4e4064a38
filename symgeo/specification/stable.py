"""Functions that float64 would ruin if they were written out, each with a form that it does not."""

import math
from collections.abc import Iterable
from typing import Any

import sympy as sp

#: Below this size of its argument, a remainder is summed as a series.
_SERIES_BELOW = sp.Rational(1, 10)
#: Euler and Maclaurin's formula is good to 1e-15 with this many terms and corrections.
_SUMMED, _CORRECTIONS = 10, 7


class Stable(sp.Function):
    """A function that is differentiated as itself, and written out only to be used."""

    def plain(self) -> sp.Expr:
        """Exactly, as a paper would print it."""
        raise NotImplementedError

    def in_floats(self) -> sp.Expr:
        """In functions that kernels have, and accurate in float64."""
        return self.plain()

    def _eval_evalf(self, precision: int) -> Any:
        return self.plain()._eval_evalf(precision) if self.is_number else None

    def _eval_is_extended_real(self) -> bool:
        return True

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.plain())})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left({printer._print(self.plain())}\right)" + (f"^{{{exp}}}" if exp else "")


class LogSum(Stable):
    """log(exp(a) + exp(b)), which stays finite where both underflow."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Share(self.args[argindex - 1] - self.args[2 - argindex])

    def plain(self) -> sp.Expr:
        return sp.log(sp.Add(*map(sp.exp, self.args)))

    def in_floats(self) -> sp.Expr:
        a, b = self.args
        gap = sp.Abs(a - b, evaluate=False)
        return sp.Max(a, b, evaluate=False) + sp.log(1 + sp.exp(-gap))


class Share(Stable):
    """The logistic function, which is a part's share of a `LogSum`."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * Share(-self.args[0])

    def plain(self) -> sp.Expr:
        return 1 / (1 + sp.exp(-self.args[0], evaluate=False))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = f"^{{{exp}}}" if exp else ""
        return rf"\mathrm{{expit}}{power}\left({printer._print(self.args[0])}\right)"


class _Remainder(Stable):
    """The arguments are the order of a derivative, and a point. At 0 the plain form is 0/0."""

    @staticmethod
    def formula(t: sp.Symbol) -> sp.Expr:
        raise NotImplementedError

    @staticmethod
    def series(t: sp.Symbol) -> Iterable[sp.Expr]:
        raise NotImplementedError

    @classmethod
    def eval(cls, order: sp.Integer, point: sp.Expr) -> Any:
        return cls._near_zero(order, point) if point.is_zero else None

    @classmethod
    def _near_zero(cls, order: sp.Integer, point: sp.Expr) -> sp.Expr:
        t = sp.Dummy()
        return sp.horner(sp.Add(*cls.series(t)).diff(t, order), t).xreplace({t: point})

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return self.func(self.args[0] + 1, self.args[1])

    def plain(self) -> sp.Expr:
        t = sp.Dummy()
        return self.formula(t).diff(t, self.args[0]).xreplace({t: self.args[1]})

    def in_floats(self) -> sp.Expr:
        is_small = sp.Lt(self.args[1] ** 2, _SERIES_BELOW**2, evaluate=False)
        pieces = (self._near_zero(*self.args), is_small), (self.plain(), True)
        return sp.Piecewise(*pieces, evaluate=False)


def without_remainders(expression: sp.Expr) -> sp.Expr:
    """The expression with each remainder written out, as the rules for closed forms need it."""
    return expression.replace(lambda node: isinstance(node, _Remainder), lambda node: node.plain())


class LogRemainder(_Remainder):
    """(log(1 + t) - t) / t**2."""

    @staticmethod
    def formula(t: sp.Symbol) -> sp.Expr:
        return (sp.log(1 + t) - t) / t**2

    @staticmethod
    def series(t: sp.Symbol) -> Iterable[sp.Expr]:
        return (-((-t) ** k) / (k + 2) for k in range(17))


class StirlingRemainder(_Remainder):
    """log Gamma(1/t), less Stirling's formula for it."""

    @staticmethod
    def formula(t: sp.Symbol) -> sp.Expr:
        return sp.loggamma(1 / t) + (1 / t - sp.S.Half) * sp.log(t) + 1 / t - sp.log(2 * sp.pi) / 2

    @staticmethod
    def series(t: sp.Symbol) -> Iterable[sp.Expr]:
        return (sp.bernoulli(k) * t ** (k - 1) / (k * (k - 1)) for k in range(2, 18, 2))


class Zeta(Stable):
    """The sum of (k + a)**-s over k >= 0. It takes the order of a derivative in s, then s and a."""

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        order, s, a = self.args
        if argindex == 2:
            return Zeta(order + 1, s, a)
        return -s * Zeta(order, s + 1, a) - (order and order * Zeta(order - 1, s + 1, a))

    def plain(self) -> sp.Expr:
        return self

    def in_floats(self) -> sp.Expr:
        order, point, a = self.args
        s, last = sp.Dummy(), a + _SUMMED
        corrections = (
            sp.bernoulli(k) / math.factorial(k) * sp.rf(s, k - 1) / last ** (k - 1)
            for k in range(2, 2 * _CORRECTIONS + 1, 2)
        )
        factor = last / (s - 1) + sp.S.Half + sp.Add(*map(sp.expand_mul, corrections))
        for _ in range(order):
            factor = factor.diff(s) - sp.log(last) * factor
        head = ((-sp.log(a + k)) ** order * (a + k) ** -s for k in range(_SUMMED))
        return sp.Add(*head, last**-s * factor).xreplace({s: point})

    def _eval_evalf(self, precision: int) -> Any:
        return self.in_floats()._eval_evalf(precision) if self.is_number else None

    def _eval_is_positive(self) -> bool | None:
        return bool(self.args[0] % 2 == 0) if self.args[2] == 1 or self.args[0] == 0 else None

    def _sympystr(self, printer: Any) -> str:
        order, *arguments = self.args[: 2 if self.args[2] == 1 else 3]
        return "zeta" + "'" * order + f"({printer.stringify(arguments, ', ')})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        order, *arguments = self.args[: 2 if self.args[2] == 1 else 3]
        call = r"\zeta" + "'" * order + f"({', '.join(map(printer._print, arguments))})"
        return f"{call}^{{{exp}}}" if exp else call
