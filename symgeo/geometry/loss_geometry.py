"""The geometry that a loss induces (section 3.3). It does not depend on the model's density."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp

from symgeo.errors import ArgumentError, ModelError
from symgeo.expectations.algebra import gradient, inverse, mapped, tidy_all
from symgeo.expectations.precise import vectorised_all
from symgeo.expectations.trials import inside
from symgeo.geometry.metrics import parse_metric
from symgeo.geometry.precontrast import SMALL, levi_civita
from symgeo.specification.loss import Loss
from symgeo.specification.parser import check_names, parse
from symgeo.specification.ranges import Range


@dataclass(frozen=True, eq=False)
class LossGeometry:
    """A loss in symbols. Arrays are object arrays of expressions in the parameters."""

    decisions: tuple[sp.Symbol, ...]
    #: W(theta, z), or None if the loss is a squared distance in `metric`.
    expression: sp.Expr | None
    #: h[i, j], or None if the loss is `expression`.
    metric: np.ndarray | None
    #: m (3.11)
    target: tuple[sp.Expr, ...]
    #: g_W[a, b] (3.13)
    hessian: np.ndarray
    #: D^W[a, i, j] (3.16)
    derivative: np.ndarray


@lru_cache(maxsize=64)
def loss_geometry(loss: Loss, parameters: tuple[sp.Symbol, ...]) -> LossGeometry:
    """The geometry of any loss but Fisher-Rao, which belongs to a model."""
    scope = {symbol.name: symbol for symbol in parameters}
    if loss.kind == "fisher_rao":
        raise ArgumentError("The Fisher-Rao loss needs a model: ask its geometry instead.")
    if loss.kind == "metric":
        metric = parse_metric(loss.metric, scope, len(parameters))
        if not _is_positive_somewhere(metric, parameters):
            raise ModelError("The loss's metric is not positive definite: check its entries.")
        lowered = levi_civita(gradient(metric, parameters))
        christoffel = tidy_all(np.moveaxis(lowered @ inverse(metric, SMALL), -1, 0), SMALL)
        return distance_geometry(parameters, metric, christoffel)
    target = [parse(text, scope) for text in loss.target]
    if loss.kind == "squared":
        z = _decisions(parameters, len(parameters))
        squares = sp.Add(*((a - b) ** 2 for a, b in zip(z, parameters)))
        return _from_expression(squares, z, list(parameters), parameters)
    if loss.kind == "linex":
        z, c = _decisions(parameters, 1), parse(str(loss.constant), {})
        if c == 0:
            raise ArgumentError("LINEX needs a constant c other than 0: its limit is squared loss.")
        excess = c * (z[0] - target[0])
        return _from_expression((sp.exp(excess) - excess - 1) / c**2, z, target, parameters)
    check_names([*scope, *loss.decisions])
    z = tuple(sp.Symbol(name, real=True) for name in loss.decisions)
    expression = parse(str(loss.expression), scope | dict(zip(loss.decisions, z)))
    if not z or (target and len(target) != len(z)):
        raise ModelError("A loss needs at least one decision, and one target for each, or none.")
    return _from_expression(expression, z, target or _solve(expression, z, parameters), parameters)


def distance_geometry(
    parameters: tuple[sp.Symbol, ...], metric: np.ndarray, christoffel: np.ndarray
) -> LossGeometry:
    """Squared distance in a metric (3.19)."""
    decisions = _decisions(parameters, len(parameters))
    return LossGeometry(decisions, None, metric, parameters, 2 * metric, christoffel)


def _decisions(parameters: tuple[sp.Symbol, ...], count: int) -> tuple[sp.Symbol, ...]:
    """z, or z1, z2 and so on, lengthened until no parameter's name could be one of them."""
    stem = "z"
    while any(symbol.name.rstrip("0123456789") == stem for symbol in parameters):
        stem += "z"
    names = [stem] if count == 1 else [f"{stem}{place + 1}" for place in range(count)]
    return tuple(sp.Symbol(name, real=True) for name in names)


def _from_expression(
    expression: sp.Expr,
    z: tuple[sp.Symbol, ...],
    target: list[sp.Expr],
    parameters: tuple[sp.Symbol, ...],
) -> LossGeometry:
    if expression.has(sp.Abs, sp.Piecewise):
        raise ModelError("A loss must be smooth, and an absolute value or a step is not.")
    slopes = gradient(expression, z)
    if not _is_minimised(slopes, z, target, parameters):
        raise ModelError(
            f"The loss does not have a strict minimum at {', '.join(map(str, target))}: its "
            "gradient in the decisions must vanish there, and its Hessian be positive definite."
        )
    hessian = tidy_all(_at(gradient(slopes, z), z, target), SMALL)
    mixed = _at(gradient(gradient(slopes, parameters), parameters), z, target)
    derivative = tidy_all(np.moveaxis(-mixed @ inverse(hessian, SMALL), -1, 0), SMALL)
    return LossGeometry(z, expression, None, tuple(target), hessian, derivative)


def _at(array: np.ndarray, z: tuple[sp.Symbol, ...], target: list[sp.Expr]) -> np.ndarray:
    return mapped(lambda entry: entry.xreplace(dict(zip(z, target))), array)


def _solve(
    expression: sp.Expr, z: tuple[sp.Symbol, ...], parameters: tuple[sp.Symbol, ...]
) -> list[sp.Expr]:
    """The minimiser of a quadratic, or else a part of the loss that proves to be one."""
    slopes = gradient(expression, z)
    hessian = tidy_all(gradient(slopes, z), SMALL)
    if not sp.Tuple(*hessian.flat).has(*z):
        candidates = [list(tidy_all(z - inverse(hessian, SMALL) @ slopes, SMALL))]
    else:
        candidates = [list(parameters)] if len(z) == len(parameters) else []
        for node in sp.preorder_traversal(expression) if len(z) == 1 else ():
            part = node.as_independent(*z)[0] if isinstance(node, sp.Expr) else sp.S.Zero
            if part.has(*parameters):
                part = part.as_coeff_Mul()[1]
                candidates += [[part], [1 / part], [-part]]
    for candidate in candidates:
        if _is_minimised(slopes, z, candidate, parameters):
            return candidate
    raise ModelError("The loss's minimiser could not be found: state it as `target`.")


def _is_minimised(
    slopes: np.ndarray,
    z: tuple[sp.Symbol, ...],
    target: list[sp.Expr],
    parameters: tuple[sp.Symbol, ...],
) -> bool:
    hessian = _at(gradient(slopes, z), z, target)
    if sp.Tuple(*target).has(*z) or not _is_positive_somewhere(hessian, parameters):
        return False
    residuals = _samples(_at(slopes, z, target), parameters)
    return bool(
        np.all(np.abs(residuals) < 1e-8 * (1 + np.abs(_samples(hessian, parameters)).max()))
    )


def _is_positive_somewhere(matrix: np.ndarray, parameters: tuple[sp.Symbol, ...]) -> bool:
    return any(np.linalg.eigvalsh(value)[0] > 0 for value in _samples(matrix, parameters))


def _samples(array: np.ndarray, parameters: tuple[sp.Symbol, ...]) -> np.ndarray:
    """The array where it is finite, at points in (0, 1) and (1, oo): the ranges are not known."""
    ranges = (Range(sp.S.Zero, sp.S.One), Range(sp.S.One, sp.oo))
    columns = [
        [inside(allowed, row + place) for allowed in ranges for row in range(3)]
        for place in range(len(parameters))
    ]
    values = vectorised_all(array.flat, parameters)(*columns).T
    return values[np.isfinite(values).all(axis=1)].reshape(-1, *array.shape)
