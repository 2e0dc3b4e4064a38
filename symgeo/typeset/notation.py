"""One letter for each symbol, and formulas printed in those letters."""

import itertools
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symgeo.typeset.names import as_letter, verbatim
from symgeo.typeset.widths import width

#: What papers write for the usual words.
_CUSTOMARY = {
    "shape": (r"\alpha", "k"),
    "scale": (r"\sigma", "s"),
    "loc": (r"\mu",),
    "mean": (r"\mu", "m"),
    "rate": (r"\lambda", "r"),
    "trials": ("m",),
    "previous": ("y", "z"),
}
_SPARE = (*"uvszyqrhc", r"\eta", r"\kappa", r"\omega", r"\phi")
_MAX_DIGITS = 15
#: A wider exponent is hard to read as a superscript.
_MAX_EXPONENT_WIDTH = 45


def ordered_terms(total: sp.Expr) -> list[sp.Expr]:
    """SymPy's order, but x - mu and not -mu + x."""
    terms = total.as_ordered_terms()
    first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
    return [first, *(term for term in terms if term is not first)]


class Notation(LatexPrinter):
    """A printer that gives each symbol a letter of its own, and remembers it."""

    def __init__(self, symbols: Iterable[sp.Symbol]) -> None:
        super().__init__({"mul_symbol": r"\,"})
        self.letters: dict[sp.Symbol, str] = {}
        self._taken: set[str] = set()
        self._printed: dict[sp.Expr, str] = {}
        words = []
        for symbol in symbols:
            letter = as_letter(symbol.name)
            if letter and letter not in self._taken:
                self.letters[symbol] = self.fresh(letter)
            else:
                words.append(symbol)
        for symbol in words:
            self.letters[symbol] = self.fresh(*_CUSTOMARY.get(symbol.name, [symbol.name[0]]))
        #: Equations that say which name each chosen letter stands for.
        self.legend = [f"{self.letters[symbol]} = {verbatim(symbol.name)}" for symbol in words]

    def fresh(self, *preferred: str) -> str:
        """A letter that is not yet in use, with or without a subscript."""
        stems = {letter.partition("_")[0] for letter in self._taken}
        usable = (letter for letter in preferred if letter.isascii() and letter[0] != "_")
        numbered = (rf"\vartheta_{{{number}}}" for number in itertools.count(1))
        choices = itertools.chain(usable, _SPARE, numbered)
        letter = next(c for c in choices if c not in stems and c not in self._taken)
        self._taken.add(letter)
        return letter

    def symbol(self, letters: str) -> sp.Symbol:
        """A new symbol that prints as `letters`, after the model's own in a product."""
        symbol = sp.Symbol(f"~{len(self.letters):05}")
        self.letters[symbol] = letters
        return symbol

    def width(self, expression: sp.Basic) -> float:
        """How wide the expression prints, in points."""
        return width(self.doprint(expression))

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if symbol not in self.letters:  # A variable of integration, or a decision.
            self.letters[symbol] = self.fresh(*filter(None, [as_letter(symbol.name)]))
        return self.letters[symbol]

    def _print_Mul(self, product: sp.Expr) -> str:
        number, rest = product.as_coeff_Mul(rational=True)
        is_named = any(f.is_Symbol and f.name.startswith("~") for f in sp.Mul.make_args(rest))
        if number.q != 1 and is_named and sp.denom(rest) == 1:
            fraction = rf"\tfrac{{{abs(number.p)}}}{{{number.q}}}"
            return "-" * bool(number < 0) + rf"{fraction}\,{self._print(rest)}"
        # SymPy would test each negative exponent for constancy, slowly and with random numbers.
        powers = {
            factor: self.symbol(self._print(factor))
            for factor in sp.Mul.make_args(product)
            if (exponent := factor.as_base_exp()[1]).is_negative and not exponent.is_number
        }
        if powers:
            product = sp.Mul(*(powers.get(factor, factor) for factor in product.args))
        return super()._print_Mul(product)

    def _print_Rational(self, number: sp.Rational) -> str:
        if max(abs(number.p), number.q) < 10**_MAX_DIGITS:
            return super()._print_Rational(number)
        return self._print(number.evalf(_MAX_DIGITS))

    def _print(self, expression: Any, **options: Any) -> str:
        # A parameter may be called gamma or e.
        if expression is sp.EulerGamma or expression is sp.E:
            return r"\mathrm{e}" if expression is sp.E else r"\gamma_{\mathrm{E}}"
        if options or not isinstance(expression, sp.Expr):
            return super()._print(expression, **options)
        # Fitting a line measures each part many times.
        if expression not in self._printed:
            self._printed[expression] = super()._print(expression)
        return self._printed[expression]

    def _as_ordered_terms(self, total: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return ordered_terms(total)

    def _print_ExpBase(self, call: sp.exp, exp: str | None = None) -> str:
        exponent = self._print(call.exp)
        if exp or r"\frac" in exponent or width(exponent) > _MAX_EXPONENT_WIDTH:
            return self._call(r"\exp", call.exp, exp)
        return rf"\mathrm{{e}}^{{{exponent}}}"

    def _print_polygamma(self, call: sp.polygamma, exp: str | None = None) -> str:
        order, argument = call.args
        return self._call(rf"\psi_{{{order}}}" if order else r"\psi", argument, exp)

    def _print_AtOne(self, call: sp.Expr, exp: str | None = None) -> str:
        return self._print_polygamma(sp.polygamma(call.args[0], 1, evaluate=False), exp)

    def _print_Difference(self, call: sp.Expr, exp: str | None = None) -> str:
        first, second = call.args
        sign, second = ("+", -second) if second.could_extract_minus_sign() else ("-", second)
        whole = rf"\left[{self._print(first)} {sign} {self._print(second)}\right]"
        return f"{whole}^{{{exp}}}" if exp else whole

    def _print_Piecewise(self, choice: sp.Piecewise) -> str:
        rows = (
            rf"{self._print(value)} & "
            + (r"\mathrm{otherwise}" if holds == sp.true else self._print(holds))
            for value, holds in choice.args
        )
        return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"

    def _print_gamma(self, call: sp.gamma, exp: str | None = None) -> str:
        return self._call(r"\Gamma", call.args[0], exp)

    def _print_loggamma(self, call: sp.loggamma, exp: str | None = None) -> str:
        logarithm = self._call(r"\log \Gamma", call.args[0], None)
        return rf"\left({logarithm}\right)^{{{exp}}}" if exp else logarithm

    def _print_log(self, call: sp.log, exp: str | None = None) -> str:
        return self._call(rf"\log^{{{exp}}}" if exp else r"\log", call.args[0], None)

    def _call(self, head: str, argument: sp.Expr, exp: str | None) -> str:
        inside = self._print(argument)
        is_tall = r"\frac" in inside or r"\left" in inside
        call = rf"{head}{{\left({inside}\right)}}" if is_tall else f"{head}({inside})"
        return f"{call}^{{{exp}}}" if exp else call
