"""Numbers from formulas: to full accuracy with mpmath, or quickly with NumPy.

A formula becomes a list of steps, one for each distinct subexpression. No text is generated, so
nothing that a user typed is ever executed.
"""

import functools
import importlib
import math
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from mpmath import libmp

from symgeo.errors import ModelError
from symgeo.expectations.graph import is_closed, subexpressions
from symgeo.expectations.polygamma import polygamma
from symgeo.numerics.crossing import find_crossings
from symgeo.numerics.quadrature import integrate
from symgeo.specification.moment import Crossing, Moment
from symgeo.specification.stable import LogSum, Share, Stable, Zeta

type Operations = dict[type, Callable[..., Any]]

_DIGITS = (30, 60, 120, 240, 480, 960)
_AGREEMENT = 1e-17
#: With fewer digits than this, an exact zero may be a value that cancelled entirely.
_TRUSTED_ZERO = 240
#: How far to step off a removable pole. The error is of this order.
_STEP = 1e-25
#: A log weight this far below the peak has an exponential of zero.
_UNDERFLOW = 800.0
#: How many arguments of a special function, and how large, mpmath evaluates quickly.
_FEW, _PLAIN = 24, 1e3
#: mpmath keeps its working precision in one global.
_PRECISION_LOCK = threading.RLock()


def precise(
    expressions: Iterable[sp.Expr], symbols: Sequence[sp.Symbol], fixed_digits: int | None = None
) -> Callable[[Sequence[float]], list[mpmath.mpf]]:
    """A function from a point to the values, right to double precision however much cancels.

    At a removable pole it gives the limit. A value that does not exist is NaN. Moments are only
    as accurate as their quadrature. With `fixed_digits`, the caller checks the accuracy.
    """
    expressions = list(expressions)
    program = _Program(expressions, symbols, _MPMATH)

    def attempt(point: Sequence[float], moments: list[float], digits: int, step: float) -> Any:
        with working_digits(digits):
            # Unequal steps also leave a pole such as a = b.
            shifted = [
                mpmath.mpf(value) + mpmath.mpf(step) * (abs(value) or 1) / math.sqrt(2 + place)
                for place, value in enumerate(point)
            ]
            try:
                constants = program.constants(digits)
                return program.run([*shifted, *map(mpmath.mpf, moments), *constants])
            except ArithmeticError, ValueError, TypeError:
                return [mpmath.nan] * len(program.outputs)

    def evaluate(point: Sequence[float]) -> list[mpmath.mpf]:
        point = [float(value) for value in point]
        moments = [float(value) for value in program.moments(point)]
        usual = (fixed_digits,) if fixed_digits else _DIGITS
        for step, schedule in ((0.0, usual), (_STEP, _DIGITS[2:])):
            fine = attempt(point, moments, schedule[0], step)
            for digits in schedule[1:]:
                coarse, fine = fine, attempt(point, moments, digits, step)
                vanished = any(value == 0 and e != 0 for value, e in zip(fine, expressions))
                if all(map(_settled, coarse, fine)) and (digits >= _TRUSTED_ZERO or not vanished):
                    break
            if all(map(_is_finite, fine)) or not all(map(math.isfinite, moments)):
                break
        return [value if _is_finite(value) else mpmath.nan for value in fine]

    return evaluate


def vectorised(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> Callable[..., np.ndarray]:
    """A float64 function of one array for each symbol, which broadcast together."""
    evaluate = vectorised_all([expression], symbols)
    return lambda *arrays: evaluate(*arrays)[0]


def vectorised_all(
    expressions: Iterable[sp.Expr], symbols: Sequence[sp.Symbol], more: Operations | None = None
) -> Callable[..., np.ndarray]:
    """`vectorised` for expressions that share work. They lie along the result's first axis.

    With `more`, which defines further functions, each formula is computed just as it is written.
    """
    program = _Program(expressions, symbols, _NUMPY if more is None else _NUMPY | more)
    constants = [np.float64(constant) for constant in program.constants(_DIGITS[0])]

    def evaluate(*arrays: Any) -> np.ndarray:
        inputs = [np.asarray(array, dtype=float)[()] for array in arrays]
        result = np.empty((len(program.outputs), *np.broadcast(0.0, *inputs).shape))
        with np.errstate(all="ignore"):
            values = program.run([*inputs, *program.moments(inputs), *constants])
        for place, value in enumerate(values):
            result[place] = value
        return result

    return evaluate


@contextmanager
def working_digits(digits: int) -> Iterator[None]:
    """Work in mpmath at this precision, undisturbed by other threads."""
    with _PRECISION_LOCK, mpmath.workdps(digits):
        yield


def _is_finite(value: Any) -> bool:
    return isinstance(value, mpmath.mpf) and bool(mpmath.isfinite(value))


def _settled(coarse: Any, fine: Any) -> bool:
    if not (_is_finite(coarse) and _is_finite(fine)):
        return not (_is_finite(coarse) or _is_finite(fine))
    # A value that is really zero shows as rounding noise, which shrinks with each round.
    return bool(abs(coarse - fine) <= _AGREEMENT * abs(fine) or abs(fine) < 1e-100 > abs(coarse))


class _Program:
    """Steps over a list of values: the symbols, the moments, the constants, then each result."""

    def __init__(
        self, expressions: Iterable[sp.Expr], symbols: Sequence[sp.Symbol], operations: Operations
    ) -> None:
        roots = [sp.sympify(expression, strict=True) for expression in expressions]
        nodes = subexpressions(roots)
        if forms := {n: _form(n, operations) for n in nodes if isinstance(n, Stable)}:
            roots = [root.xreplace(forms) for root in roots]
            nodes = subexpressions(roots)
        if unknown := {node for node in nodes if node.is_Symbol} - set(symbols):
            raise ModelError(f"No value was given for {', '.join(sorted(map(str, unknown)))}.")
        measures: dict[tuple[sp.Basic, ...], list[Moment]] = {}
        for node in nodes:
            if isinstance(node, Moment):
                measures.setdefault(node.measure, []).append(node)
        self.passes = [
            (_crossing if isinstance(moments[0], Crossing) else _quadrature)(moments, symbols)
            for moments in measures.values()
        ]
        numbers = [node for node in nodes if _is_constant(node)]
        self.constants = functools.cache(lambda digits: [_number(n, digits) for n in numbers])
        given = [*symbols, *(m for moments in measures.values() for m in moments), *numbers]
        slots = {node: place for place, node in enumerate(given)}
        self.steps: list[tuple[Callable[..., Any], list[int]]] = []
        for node in nodes:
            if node not in slots:
                slots[node] = len(given) + len(self.steps)
                function, arguments = _step(node, operations)
                self.steps.append((function, [slots[argument] for argument in arguments]))
        self.outputs = [slots[root] for root in roots]

    def moments(self, inputs: Sequence[Any]) -> list[Any]:
        return [value for quadrature in self.passes for value in quadrature(inputs)]

    def run(self, values: list[Any]) -> list[Any]:
        for function, slots in self.steps:
            values.append(function(*[values[slot] for slot in slots]))
        return [values[slot] for slot in self.outputs]


def _is_constant(node: sp.Basic) -> bool:
    return node is sp.true or node is sp.false or bool(node.is_number)


def _number(constant: sp.Basic, digits: int) -> Any:
    with working_digits(digits):
        if not isinstance(constant, sp.Expr):
            return mpmath.mpf(bool(constant))
        value = constant.evalf(digits)
        return mpmath.mpf(
            value if value.is_Float else float(value) if value.is_extended_real else "nan"
        )


def _form(node: Stable, operations: Operations) -> sp.Expr:
    if type(node) in operations:
        return node
    return node.in_floats() if operations is _NUMPY else node.plain()


def _step(node: sp.Basic, operations: Operations) -> tuple[Callable[..., Any], Sequence[sp.Basic]]:
    """A function and its arguments. Floats need expm1 and log1p."""
    total = node.args[0] if isinstance(node, sp.log) else node
    if operations is _NUMPY and total.is_Add and len(total.args) == 2:
        constant, rest = total.as_coeff_Add()
        factor, call = rest.as_coeff_Mul()
        if total is node and isinstance(call, sp.exp) and factor == -constant:
            return (lambda z, c=float(factor): c * np.expm1(z)), call.args
        is_one_less = isinstance(call, sp.exp) and factor == -1
        if total is not node and constant == 1 and is_one_less:
            return _log_one_less, call.args
        if total is not node and constant == 1:
            return np.log1p, [rest]
    if len(node.args) == 2 and (node.is_Add or node.is_Mul):
        return operator.add if node.is_Add else operator.mul, node.args
    if node.is_Pow and node.exp in _SHORT_POWERS:
        return _SHORT_POWERS[node.exp], [node.base]
    return _operation(node, operations), node.args


def _log_one_less(z: Any) -> Any:
    return np.where(z < -1, np.log1p(-np.exp(z)), np.log(-np.expm1(z)))[()]


def _operation(node: sp.Basic, operations: Operations) -> Callable[..., Any]:
    for kind in type(node).__mro__:
        if kind in operations:
            return operations[kind]
    raise ModelError(f"The function {type(node).__name__} cannot be evaluated.")


def _crossing(nodes: list[Moment], symbols: Sequence[sp.Symbol]) -> Callable[..., np.ndarray]:
    """A function from the symbols' values to the one crossing in `nodes`."""
    (node,) = nodes
    places = [place for place, symbol in enumerate(symbols) if symbol in node.free_symbols]
    z, residual = node.variable, node.log_weight
    both = vectorised_all([residual, residual.diff(z)], [z, *(symbols[k] for k in places)])

    def evaluate(inputs: Sequence[Any]) -> np.ndarray:
        given = np.array(np.broadcast_arrays(0.0, *(inputs[place] for place in places)))
        zeros = find_crossings(both, given.reshape(len(given), -1)[1:])
        return zeros.reshape(1, *given.shape[1:])

    return evaluate


def _quadrature(moments: list[Moment], symbols: Sequence[sp.Symbol]) -> Callable[..., np.ndarray]:
    """A function from the symbols' values to moments that share a measure, in one pass."""
    first = moments[0]
    free = set().union(*(moment.free_symbols for moment in moments))
    places = [place for place, symbol in enumerate(symbols) if symbol in free]
    used = [symbols[place] for place in places]
    limits = vectorised_all([first.lower, first.upper], used)
    log_weight = vectorised(first.log_weight, [first.variable, *used])
    integrands = vectorised_all([moment.integrand for moment in moments], [first.variable, *used])
    is_nested = not is_closed([first.log_weight])

    # An enclosing integral asks for the same point at each of its own nodes.
    @functools.lru_cache(maxsize=256)
    def at(*point: float) -> np.ndarray:
        lower, upper = limits(*point)
        if any(map(math.isnan, point)):
            return np.full(len(moments), np.nan)
        if lower > upper or (lower == upper and not first.discrete):
            return np.zeros(len(moments))
        peak = -math.inf

        def weigh(x: np.ndarray) -> np.ndarray:
            nonlocal peak
            values = log_weight(x, *point)
            peak = max(peak, values.max(initial=-math.inf, where=np.isfinite(values)))
            return values

        def evaluate_at(x: np.ndarray) -> np.ndarray:
            if is_nested:  # An inner integral is slowest far out, where it counts for nothing.
                x = np.where(weigh(x) > peak - _UNDERFLOW, x, np.nan)
            return integrands(x, *point)

        return integrate(weigh, evaluate_at, lower, upper, first.discrete)

    def evaluate(inputs: Sequence[Any]) -> np.ndarray:
        points = np.broadcast(0.0, *(inputs[place] for place in places))
        values = np.array([at(*map(float, point[1:])) if places else at() for point in points])
        return values.T.reshape(len(moments), *points.shape)

    return evaluate


def _special(kind: type, name: str) -> Callable[..., Any]:
    """A function of scipy.special. That is slow to import, so mpmath serves a few plain values."""

    @functools.lru_cache(maxsize=1024)
    def one(*values: float) -> float:
        with working_digits(17):
            return float(_MPMATH[kind](*values))

    def evaluate(*values: Any) -> Any:
        *order, z = values
        if np.size(z) <= _FEW and np.all((z > 0) & (z < _PLAIN)):
            return np.reshape([one(*order, entry) for entry in np.ravel(z)], np.shape(z))[()]
        return getattr(importlib.import_module("scipy.special"), name)(*values)

    return evaluate


def _fold(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: functools.reduce(function, values)


def _product(*factors: Any) -> Any:
    """With one rounding: a table's time goes mostly into long products."""
    negative, mantissa, exponent = 0, 1, 0
    for factor in factors:
        sign, digits, power, _ = getattr(factor, "_mpf_", libmp.fnan)
        if not digits:  # It is zero, complex or not finite.
            return functools.reduce(operator.mul, factors)
        negative, mantissa, exponent = negative ^ sign, mantissa * digits, exponent + power
    rounded = libmp.normalize(
        negative, mantissa, exponent, mantissa.bit_length(), mpmath.mp.prec, "n"
    )
    return mpmath.mp.make_mpf(rounded)


def _first_true(*pieces: tuple[Any, Any]) -> Any:
    return next((value for value, holds in pieces if holds), mpmath.nan)


def _select(*pieces: tuple[Any, Any]) -> Any:
    values, conditions = zip(*pieces)
    return np.select([np.asarray(holds, dtype=bool) for holds in conditions], values, np.nan)[()]


#: A general power takes many times as long as these.
_SHORT_POWERS: dict[int, Callable[[Any], Any]] = {
    2: lambda z: z * z,
    3: lambda z: z * z * z,
    -1: lambda z: 1 / z,
    -2: lambda z: 1 / (z * z),
    -3: lambda z: 1 / (z * z * z),
}

_ARITHMETIC: Operations = {
    sp.Add: _fold(operator.add),
    sp.Mul: _fold(operator.mul),
    sp.Pow: operator.pow,
    sp.Abs: abs,
    sp.StrictGreaterThan: operator.gt,
    sp.GreaterThan: operator.ge,
    sp.StrictLessThan: operator.lt,
    sp.LessThan: operator.le,
    sp.Equality: operator.eq,
    sp.Unequality: operator.ne,
    sp.Not: np.logical_not,
    sp.And: _fold(operator.and_),
    sp.Or: _fold(operator.or_),
    sp.Tuple: lambda *pair: pair,
}

_MPMATH: Operations = _ARITHMETIC | {
    sp.Add: lambda *terms: mpmath.fsum(terms),
    sp.Mul: _product,
    sp.exp: mpmath.exp,
    sp.log: mpmath.log,
    sp.sin: mpmath.sin,
    sp.cos: mpmath.cos,
    sp.atan: mpmath.atan,
    sp.gamma: mpmath.gamma,
    sp.loggamma: lambda z: mpmath.loggamma(z).real,
    sp.polygamma: lambda order, z: polygamma(int(order), z),
    sp.erf: mpmath.erf,
    sp.erfc: mpmath.erfc,
    sp.besseli: mpmath.besseli,
    sp.besselk: mpmath.besselk,
    Zeta: lambda order, s, a: mpmath.zeta(s, a, int(order)),
    sp.Min: min,
    sp.Max: max,
    sp.Piecewise: _first_true,
}

_NUMPY: Operations = _ARITHMETIC | {
    sp.exp: np.exp,
    sp.log: np.log,
    sp.sin: np.sin,
    sp.cos: np.cos,
    sp.atan: np.arctan,
    sp.gamma: _special(sp.gamma, "gamma"),
    sp.loggamma: _special(sp.loggamma, "gammaln"),
    sp.polygamma: _special(sp.polygamma, "polygamma"),
    sp.erf: _special(sp.erf, "erf"),
    sp.erfc: _special(sp.erfc, "erfc"),
    sp.besseli: _special(sp.besseli, "iv"),
    sp.besselk: _special(sp.besselk, "kv"),
    LogSum: np.logaddexp,
    Share: lambda z: 1 / (1 + np.exp(-z)),
    sp.Min: _fold(np.minimum),
    sp.Max: _fold(np.maximum),
    sp.Piecewise: _select,
}
