"""Text to SymPy by recursive descent. Nothing is ever handed to `eval`, so any name is safe."""

from __future__ import annotations

import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from symgeo.errors import ModelError
from symgeo.specification import limits
from symgeo.specification.deadline import deadline
from symgeo.specification.functions import CONSTANTS, FUNCTIONS, with_complements

Functions = Mapping[str, Callable[..., sp.Expr]]

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([-+]?[0-9]+))?")
_OPERATOR = re.compile(r"\*\*|<=|>=|[-+*/^(),<>&]")
_COMPARISONS = ("<", "<=", ">", ">=")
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


def _tokens(text: str) -> Iterator[str]:
    if len(text) > limits.MAX_LENGTH:
        raise ModelError(f"it is longer than {limits.MAX_LENGTH} characters")
    start = 0
    while start < len(text):
        end = start + 1
        if match := _NUMBER.match(text, start) or _OPERATOR.match(text, start):
            end = match.end()
        elif text[start].isidentifier():
            while end < len(text) and ("_" + text[end]).isidentifier():
                end += 1
        elif not text[start].isspace():
            raise ModelError(f"the character {text[start]!r} has no meaning in a formula")
        if not text[start].isspace():
            yield text[start:end]
        start = end


def _unknown(kind: str, name: str, known: Iterable[str], advice: str) -> ModelError:
    close = difflib.get_close_matches(name, list(known), n=1)
    hint = f"did you mean {close[0]!r}? Otherwise " if close else ""
    return ModelError(f"the {kind} {name!r} is unknown; {hint}{advice}")


class _Reader:
    """One method for each level of precedence, loosest first."""

    def __init__(self, text: str, symbols: Mapping[str, sp.Expr], functions: Functions) -> None:
        self.tokens = [*_tokens(text), _END]
        self.position = 0
        self.depth = 0
        self.symbols = symbols
        self.functions = functions

    def take(self, *wanted: str) -> str | None:
        token = self.tokens[self.position]
        if token not in wanted:
            return None
        self.position += 1
        return token

    def expect(self, wanted: str) -> None:
        if self.take(wanted) is None:
            raise self.unexpected(repr(wanted) if wanted else "an operator such as *")

    def unexpected(self, wanted: str) -> ModelError:
        found = self.tokens[self.position]
        return ModelError(f"expected {wanted}, but found {repr(found) if found else 'the end'}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > limits.MAX_NESTING:
            raise ModelError(f"it is nested more than {limits.MAX_NESTING} deep")
        yield
        self.depth -= 1

    def conjunction(self) -> list[sp.Expr]:
        margins = self.chain()
        while self.take("&", "and"):
            margins += self.chain()
        return margins

    def chain(self) -> list[sp.Expr]:
        if self.opens_condition():
            with self.nested():
                self.expect("(")
                margins = self.conjunction()
                self.expect(")")
            return margins
        margins, left = [], self.sum()
        while comparison := self.take(*_COMPARISONS):
            right = self.sum()
            margins.append(left - right if comparison.startswith(">") else right - left)
            left = right
        if not margins:
            raise self.unexpected("< or >")
        return margins

    def opens_condition(self) -> bool:
        """Whether a bracket opens here and holds a comparison."""
        depth = 0
        for token in self.tokens[self.position :]:
            depth += (token == "(") - (token == ")")
            if depth <= 0 or token in _COMPARISONS:
                return depth > 0
        return False

    def sum(self) -> sp.Expr:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign == "+" else -self.product())
        return terms[0] if len(terms) == 1 else limits.checked(sp.Add(*terms))

    def product(self) -> sp.Expr:
        result = self.signed()
        while operator := self.take("*", "/"):
            factor = self.signed()
            result = limits.checked(result * factor if operator == "*" else result / factor)
        return result

    def signed(self) -> sp.Expr:
        with self.nested():
            if sign := self.take("+", "-"):
                return self.signed() if sign == "+" else -self.signed()
            base = self.atom()
            if self.take("**", "^"):
                return limits.checked(limits.power(base, self.signed()))
            return base

    def atom(self) -> sp.Expr:
        token = self.tokens[self.position]
        if self.take("("):
            inner = self.sum()
            self.expect(")")
            return inner
        if number := _NUMBER.fullmatch(token):
            self.position += 1
            if max(len(token), abs(int(number[1] or 0))) > limits.MAX_DIGITS:
                raise ModelError(f"it holds a number of more than {limits.MAX_DIGITS} digits")
            return limits.checked(sp.Rational(token))
        if not token.isidentifier():
            raise self.unexpected("a number, a name or a bracket")
        self.position += 1
        return self.call(token) if self.take("(") else self.name(token)

    def name(self, name: str) -> sp.Expr:
        known = {**CONSTANTS, **self.symbols}
        if name not in known:
            declared = ", ".join(self.symbols) or "none"
            raise _unknown("name", name, known, f"declare it (the names here are: {declared})")
        return known[name]

    def call(self, name: str) -> sp.Expr:
        if name not in self.functions:
            if name in self.symbols:
                raise ModelError(f"{name!r} is not a function; write {name}*(...) to multiply")
            choices = ", ".join(sorted(self.functions))
            raise _unknown("function", name, self.functions, f"use one of: {choices}")
        arguments = [self.sum()]
        while self.take(","):
            arguments.append(self.sum())
        self.expect(")")
        function = self.functions[name]
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError:
            raise ModelError(f"{name} does not take {len(arguments)} argument(s)") from None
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
