"""Text to SymPy by recursive descent. Nothing is ever handed to `eval`, so any name is safe."""

import difflib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from symgeo.errors import ModelError
from symgeo.specification import limits
from symgeo.specification.deadline import deadline
from symgeo.specification.functions import (
    CONSTANTS,
    FUNCTIONS,
    SYNONYMS,
    indicator,
    truth,
    with_complements,
)
from symgeo.specification.tokens import BRACKETS, NUMBER, Token, tokens

type Functions = Mapping[str, Callable[..., sp.Expr]]

_ORDERINGS = ("<", "<=", ">", ">=")
_COMPARISONS = (*_ORDERINGS, "==", "!=")
_LOGIC = ("and", "or", "True", "False")
_END = ""
_promptly = deadline(limits.MAX_READING_SECONDS, "Reading a formula")


@_promptly
def parse(text: str, symbols: Mapping[str, sp.Expr], functions: Functions = FUNCTIONS) -> sp.Expr:
    """The expression that `text` states. Declared names win over constants."""
    with _reading(text):
        reader = _Reader(text, symbols, functions)
        expression = reader.sum()
        reader.expect(_END)
        return with_complements(expression)


@_promptly
def parse_condition(text: str, symbols: Mapping[str, sp.Expr]) -> tuple[sp.Expr, ...]:
    """Expressions that are all positive where the inequalities in `text` hold."""
    with _reading(text):
        reader = _Reader(text, symbols, FUNCTIONS)
        margins = reader.conjunction()
        reader.expect(_END)
        return tuple(margins)


def to_text(expression: sp.Basic) -> str:
    """Text that `parse` or `parse_condition` reads back as `expression`."""
    return str(_Printer({str(symbol) for symbol in expression.free_symbols}).doprint(expression))


def check_names(names: Iterable[str]) -> None:
    """Refuse a name that a formula could not hold, or that is declared twice."""
    seen = set()
    for name in names:
        if not (isinstance(name, str) and name.isidentifier()):
            raise ModelError(f"{name!r} cannot be a name: use letters, digits and underscores.")
        if name in seen:
            raise ModelError(f"The name {name!r} is declared twice: rename one of them.")
        seen.add(name)


@contextmanager
def _reading(text: str) -> Iterator[None]:
    if not isinstance(text, str):
        raise ModelError(f"A formula must be text, not {type(text).__name__}.")
    shown = text if len(text) <= 80 else text[:77] + "..."
    try:
        yield
    except ModelError as error:
        raise ModelError(f"Cannot read {shown!r}: {str(error).rstrip('.')}.") from None
    except (ArithmeticError, RecursionError, TypeError, ValueError) as error:
        raise ModelError(f"Cannot read {shown!r}: part of it is undefined.") from error


def _unknown(kind: str, name: str, meant: Iterable[str], advice: str) -> ModelError:
    hint = "".join(f"did you mean {other!r}? Otherwise " for other in list(meant)[:1])
    return ModelError(f"the {kind} {name!r} is unknown; {hint}{advice}")


def _ambiguous(what: str, advice: str) -> ModelError:
    return ModelError(f"{what} is ambiguous: write {advice}, as you mean")


def _takes(function: Callable[..., sp.Expr], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


class _Reader:
    """One method for each level of precedence, loosest first. A condition is 1 or 0."""

    def __init__(self, text: str, symbols: Mapping[str, sp.Expr], functions: Functions) -> None:
        words = {*functions, *CONSTANTS, *SYNONYMS, *_LOGIC, "Piecewise"}
        self.tokens = [*tokens(text, symbols, words), Token(_END)]
        self.position = 0
        self.depth = 0
        self.symbols = symbols
        self.functions = functions
        #: What would close the innermost bracket or pair of bars.
        self.closer = _END
        #: The first and last tokens of the exponent that was read last, and where it ended.
        self.exponent = ("", "", -1)

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)].text

    def take(self, *wanted: str) -> str | None:
        if (token := self.peek()) not in wanted:
            return None
        self.position += 1
        return token

    def expect(self, wanted: str) -> None:
        if self.take(wanted) is None:
            raise self.unexpected(repr(wanted) if wanted else "an operator such as *")

    def unexpected(self, wanted: str) -> ModelError:
        found = self.peek()
        return ModelError(f"expected {wanted}, but found {repr(found) if found else 'the end'}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > limits.MAX_NESTING:
            raise ModelError(f"it is nested more than {limits.MAX_NESTING} deep")
        yield
        self.depth -= 1

    @contextmanager
    def enclosed(self) -> Iterator[None]:
        """Read what stands between the bracket or bar that is next, and its partner."""
        if (opener := self.take(*BRACKETS, "|")) is None:
            raise self.unexpected("a bracket")
        outer, self.closer = self.closer, BRACKETS.get(opener, opener)
        yield
        self.expect(self.closer)
        self.closer = outer

    def ahead(self) -> Iterator[tuple[str, int]]:
        """The tokens inside the bracket that opens here, each with its depth."""
        depth = 0
        for token, _ in self.tokens[self.position :]:
            depth += (token in BRACKETS) - (token in BRACKETS.values())
            if depth <= 0:
                return
            yield token, depth

    def conjunction(self) -> list[sp.Expr]:
        margins = self.chain()
        while self.take("&", "and"):
            margins += self.chain()
        return margins

    def chain(self) -> list[sp.Expr]:
        if any(token in _ORDERINGS for token, _ in self.ahead()):
            with self.nested(), self.enclosed():
                return self.conjunction()
        _, comparisons = self.comparisons(_ORDERINGS)
        if not comparisons:
            raise self.unexpected("< or >")
        return [a - b if operator.startswith(">") else b - a for a, b, operator in comparisons]

    def comparisons(
        self, operators: Iterable[str]
    ) -> tuple[sp.Expr, list[tuple[sp.Expr, sp.Expr, str]]]:
        """The first sum, and each pair of sums that is compared."""
        sums, found = [self.sum()], []
        while operator := self.take(*operators):
            sums.append(self.sum())
            found.append((sums[-2], sums[-1], operator))
        return sums[0], found

    def either(self) -> sp.Expr:
        value = self.both()
        while self.take("or", "|"):
            value = indicator(truth(value) | truth(self.both()))
        return value

    def both(self) -> sp.Expr:
        value = self.compared()
        while self.take("&", "and"):
            value = indicator(truth(value) & truth(self.compared()))
        return value

    def compared(self) -> sp.Expr:
        first, comparisons = self.comparisons(_COMPARISONS)
        return indicator(sp.And(*(sp.Rel(*c) for c in comparisons))) if comparisons else first

    def sum(self) -> sp.Expr:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign == "+" else -self.product())
        return terms[0] if len(terms) == 1 else limits.checked(sp.Add(*terms))

    def product(self) -> sp.Expr:
        result, operator = self.signed(), "*"
        while operator := self.take("*", "/") or self.juxtaposition(operator):
            factor = self.signed()
            result = limits.checked(result / factor if operator == "/" else result * factor)
        return result

    def juxtaposition(self, before: str) -> str:
        """A product sign if a factor follows without one, and there is only one way to read it."""
        token, spaced = self.tokens[self.position]
        is_name = token.isidentifier() and (token in self.symbols or token not in _LOGIC)
        is_power = spaced and NUMBER.fullmatch(token) and self.peek(1) in ("^", "**")
        is_bar = token == "|" != self.closer and not any(t in _COMPARISONS for t in self.to_bar())
        if not (is_name or is_power or is_bar or token in (*BRACKETS, "√")):
            return ""
        if before == "/":
            raise _ambiguous(f"a product after /, here before {token!r},", "a/(b*c) or (a/b)*c")
        first, last, end = self.exponent
        is_open = end == self.position and last not in BRACKETS.values()
        if is_open and (first in "+-" or (is_name and not spaced)):
            raise _ambiguous(f"a product after ^, here before {token!r},", "a^(b*c) or (a^b)*c")
        return "*"

    def to_bar(self) -> Iterator[str]:
        """The tokens from here to the next bar. Bars that hold a comparison mean "or"."""
        return itertools.takewhile("|".__ne__, (t for t, _ in self.tokens[self.position + 1 :]))

    def signed(self) -> sp.Expr:
        with self.nested():
            if sign := self.take("+", "-"):
                return self.signed() if sign == "+" else -self.signed()
            base = self.atom()
            if self.take("!"):
                base = self.applied("factorial", [base])
            if not self.take("**", "^"):
                return base
            first, exponent = self.peek(), self.signed()
            self.exponent = (first, self.peek(-1), self.position)
            return limits.checked(limits.power(base, exponent))

    def atom(self) -> sp.Expr:
        token = self.peek()
        if token in BRACKETS or token == "|":
            with self.enclosed():
                return sp.Abs(self.sum()) if token == "|" else self.either()
        number = NUMBER.fullmatch(token)
        if not (number or token.isidentifier() or token == "√"):
            raise self.unexpected("a number, a name or a bracket")
        self.position += 1
        if token == "√":
            return self.root()
        if not number:
            return self.call(token) if self.is_call(token) else self.name(token)
        if max(len(token), abs(int(number[1] or 0))) > limits.MAX_DIGITS:
            raise ModelError(f"it holds a number of more than {limits.MAX_DIGITS} digits")
        return limits.checked(sp.Rational(token))

    def root(self) -> sp.Expr:
        with self.nested():
            radicand = self.atom()
        token, spaced = self.tokens[self.position]
        if token.isidentifier() and not spaced and self.peek(-1) not in BRACKETS.values():
            raise _ambiguous("a product after √", "√(a*b) or √(a)*b")
        return self.applied("sqrt", [radicand])

    def name(self, name: str) -> sp.Expr:
        known = {**CONSTANTS, "True": sp.S.One, "False": sp.S.Zero, **self.symbols}
        if name in known:
            return known[name]
        # Alone, e is more likely a parameter that was not declared.
        if name == "e" and self.peek() in ("^", "**"):
            return sp.E
        if name in self.functions:
            raise ModelError(f"the function {name!r} needs brackets, as in {name}(x)")
        close = difflib.get_close_matches(name, [*CONSTANTS, *self.symbols], n=1)
        declared = ", ".join(self.symbols) or "none"
        raise _unknown("name", name, close, f"declare it (the names here are: {declared})")

    def is_call(self, name: str) -> bool:
        """Before a bracket, a declared name is a factor unless a function of that name fits."""
        if self.peek() not in BRACKETS:
            return False
        if name not in self.symbols and name not in CONSTANTS:
            return True
        count = 1 + sum(entry == (",", 1) for entry in self.ahead())
        if name not in self.functions or not (count > 1 or _takes(self.functions[name], 1)):
            return False
        if self.tokens[self.position].spaced and count == 1:
            raise _ambiguous(f"'{name} ('", f"{name}(...) or {name}*(...)")
        return True

    def call(self, name: str) -> sp.Expr:
        if name == "Piecewise":
            return self.piecewise()
        if name not in self.functions:
            # Only another spelling is offered: a name that is merely close is another function.
            meant = [f for f in self.functions if f.lower() == SYNONYMS.get(name, name).lower()]
            choices = ", ".join(sorted(self.functions))
            raise _unknown("function", name, meant, f"use one of: {choices}")
        return self.applied(name, self.listed(self.either))

    def piecewise(self) -> sp.Expr:
        """Zero where no condition holds, as papers leave it."""
        pieces = self.listed(lambda: self.listed(self.either))
        if any(len(piece) != 2 for piece in pieces):
            raise ModelError("each part of Piecewise must be (value, condition)")
        pairs = [(value, truth(condition)) for value, condition in pieces]
        return limits.checked(sp.Piecewise(*pairs, (0, True)))

    def listed[T](self, item: Callable[[], T]) -> list[T]:
        with self.enclosed():
            items = [item()]
            while self.take(","):
                items.append(item())
        return items

    def applied(self, name: str, arguments: list[sp.Expr]) -> sp.Expr:
        function = self.functions.get(name) or FUNCTIONS[name]
        if not _takes(function, len(arguments)):
            raise ModelError(f"{name} does not take {len(arguments)} argument(s)")
        limits.check_arguments(name, arguments)
        if name == "exp":
            return limits.checked(limits.power(sp.E, *arguments))
        return limits.checked(function(*arguments))


class _Printer(StrPrinter):
    """Spells a constant out where a symbol has taken its name."""

    def __init__(self, names: set[str]) -> None:
        super().__init__()
        self.names = names

    def _print_Pi(self, _: Any) -> str:
        return "acos(-1)" if "pi" in self.names else "pi"

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_Float(self, number: sp.Float) -> str:
        return repr(float(number))

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return str(symbol.name)

    def _print_Not(self, negation: sp.Not) -> str:
        return f"Not({self._print(negation.args[0])})"
