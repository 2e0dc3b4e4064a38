"""Limits on a formula, far above real use. SymPy evaluates eagerly, and would hang beyond them."""

from collections.abc import Mapping, Sequence

import sympy as sp

from symgeo.errors import ModelError
from symgeo.specification.moment import Moment

MAX_LENGTH = 5000
MAX_NESTING = 30
MAX_NODES = 3000
MAX_PARAMETERS = 24
MAX_VARIABLES = 12
#: Of a formula that is given by cases, once they are multiplied out.
MAX_CASES = 64
#: Of a finite law of three or more variables whose sums do not close.
MAX_OUTCOMES = 256
#: Of a numerator or a denominator.
MAX_DIGITS = 310
#: Of a constant exponent, and of a constant argument of a function other than a root or a log.
MAX_EXPONENT = 1000
#: A root of a number beyond this order is rounded to 30 digits.
MAX_ROOT = 12
MAX_READING_SECONDS = 5
MAX_DERIVATION_SECONDS = 60

_CHEAP = ("log", "ln", "sqrt", "min", "max", "eq", "ne")
_MAX_EXACT_FACTORIAL = 30
_MAX_EXACT_NODES = 30
_LARGEST = 10**MAX_DIGITS
_UNDEFINED = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)


def checked(expression: sp.Expr) -> sp.Expr:
    """The expression, if it is real, finite and of a workable size."""
    for count, node in enumerate(sp.preorder_traversal(expression)):
        if count > MAX_NODES:
            raise ModelError(f"it expands to more than {MAX_NODES} operations")
        if node.is_Rational and max(abs(node.p), node.q) > _LARGEST:
            raise ModelError(f"it holds a number of more than {MAX_DIGITS} digits")
        if isinstance(node, sp.Pow | sp.exp):
            _check_exponent(node.exp)
        if count == 0 and expression.is_number:
            _check_constant(expression)
    if not expression.is_number and _is_undefined(expression):
        raise ModelError("part of it is infinite, undefined or not real")
    # SymPy evaluates a constant anew for each question about its sign, at every level of nesting.
    is_long = expression.is_number and count > _MAX_EXACT_NODES
    return sp.Rational(str(expression.evalf(30))) if is_long else expression


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """base**exponent, unless working it out exactly would take too long."""
    _check_exponent(exponent)
    for factor in sp.Mul.make_args(base):  # A power of a power multiplies the exponents.
        _check_exponent(factor.as_base_exp()[1] * exponent)
    if base is sp.E:
        return _exponential(exponent)
    if exponent.is_Rational and exponent.q > MAX_ROOT:
        number, rest = base.as_independent(*base.free_symbols, as_Add=False)
        if number.is_negative:
            number, rest = -number, -rest
        if number.is_positive and number != 1:
            return _rounded(number.evalf(40) ** exponent.evalf(40)) * rest**exponent
    return base**exponent


def substituted(expression: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Put numbers in place of symbols, without working out a huge power or factorial exactly."""
    if expression in values or not expression.has(*values):
        return values.get(expression, expression)
    arguments = [substituted(argument, values) for argument in expression.args]
    if expression.is_Pow:
        return power(*arguments)
    is_factorial = isinstance(expression, sp.gamma | sp.loggamma) and arguments[0].is_number
    if is_factorial and arguments[0] > _MAX_EXACT_FACTORIAL:
        return _rounded(expression.func(arguments[0].evalf(40)))
    return expression.func(*arguments)


def check_arguments(name: str, arguments: Sequence[sp.Expr]) -> None:
    """Refuse the likes of factorial(10**9), which SymPy would work out digit by digit."""
    if name.lower().startswith(_CHEAP) and name != "loggamma":
        return
    for argument in arguments:
        if argument.is_number and abs(argument.evalf()) > MAX_EXPONENT:
            raise ModelError(f"a constant argument of {name} is larger than {MAX_EXPONENT}")


def _rounded(number: sp.Expr) -> sp.Expr:
    return sp.Rational(str(checked(number).evalf(30)))


def _exponential(exponent: sp.Expr) -> sp.Expr:
    """SymPy turns exp(c*log(b)) into a power, so such terms pass through `power`."""
    powers, others = [], []
    for term in sp.Add.make_args(exponent):
        factor, rest = term.as_coeff_Mul()
        if isinstance(rest, sp.log):
            powers.append(power(rest.args[0], factor))
        else:
            others.append(term)
    return sp.Mul(*powers) * sp.exp(sp.Add(*others))


def _check_exponent(exponent: sp.Expr) -> None:
    for term in sp.Add.make_args(exponent):
        factor, rest = term.as_coeff_Mul()
        size = term.evalf() if term.is_number else factor if isinstance(rest, sp.log) else 0
        if abs(size) > MAX_EXPONENT:
            raise ModelError(f"an exponent is larger than {MAX_EXPONENT}")


def _check_constant(constant: sp.Expr) -> None:
    value = constant.evalf()
    if not (value.is_Float or value == 0):
        raise ModelError("part of it is infinite, undefined or not real")
    if value != 0 and not sp.Rational(1, _LARGEST) <= abs(value) <= _LARGEST:
        raise ModelError(f"it holds a number of more than {MAX_DIGITS} digits")


def _is_undefined(node: sp.Basic) -> bool:
    # The limits of a Moment may be infinite.
    parts = node.args[:2] if isinstance(node, Moment) else node.args
    return node in _UNDEFINED or any(map(_is_undefined, parts))
