"""The kernel plan of each kind of recipe."""

import math

import numpy as np
import sympy as sp

from symgeo.codegen.model_plan import Plan, finished, plan_model
from symgeo.codegen.routines import Program
from symgeo.errors import ModelError
from symgeo.expectations.algebra import adjugate, gradient
from symgeo.geometry.derivation import derive
from symgeo.geometry.loss_geometry import LossGeometry, loss_geometry
from symgeo.geometry.precontrast import build
from symgeo.numerics.arrays import Array
from symgeo.runtime.description import Description
from symgeo.specification.logarithm import logarithm
from symgeo.specification.parser import parse, parse_condition
from symgeo.specification.recipes import OwnField, OwnProcess, Recipe, Region
from symgeo.specification.spec import Spec


def plan(recipe: Recipe) -> Plan:
    if isinstance(recipe, Spec):
        return plan_model(derive(recipe))
    positive = recipe.positive if isinstance(recipe, OwnField) else ()
    scope = {n: sp.Symbol(n, real=True, positive=n in positive or None) for n in recipe.names}
    program, size = Program(), len(scope)
    if isinstance(recipe, OwnField):
        _add_field(program, recipe, scope)
    elif isinstance(recipe, Region):
        _add_region(program, recipe, scope)
    else:
        _add_process(program, recipe, scope)
    ranges = [-math.inf] * size, [math.inf] * size, [False] * size
    return finished(program, Description(type(recipe).__name__, {}, list(scope), *ranges))


def _add_field(program: Program, recipe: OwnField, scope: dict[str, sp.Symbol]) -> None:
    theta = tuple(scope.values())
    given = build((len(theta),), lambda k: sp.Dummy(f"v{k}", real=True))
    inverse = build((len(theta),) * 2, lambda i, j: sp.Dummy(f"inverse{i}{j}", real=True))
    field = given
    if recipe.drift:
        field = field + np.array([parse(text, scope) for text in recipe.drift])
    if recipe.prior is not None:
        log_prior = logarithm(parse(recipe.prior, scope), {})
        field = field + inverse @ np.array([log_prior.diff(t) for t in theta])
    if recipe.loss is not None:
        field = _star(loss_geometry(recipe.loss, theta), recipe.tau, theta, field, inverse)
    program.add("field", "The vector field V.", [*theta, *given, *inverse.flat], list(field))


def _star(
    loss: LossGeometry, tau: float, theta: tuple[sp.Symbol, ...], squared: Array, inverse: Array
) -> Array:
    """The least V that has the V* of this loss (5.5), from the V* of squared loss."""
    bend = np.tensordot(loss.derivative, inverse, 2)
    if loss.target == theta:
        return squared - (1 + tau) * bend / 2
    slopes = gradient(loss.target, theta)
    directions = inverse @ slopes
    cofactors, determinant = adjugate(slopes.T @ directions)
    return directions @ (cofactors @ (squared @ slopes - (1 + tau) * bend / 2)) / determinant


def _add_region(program: Program, recipe: Region, scope: dict[str, sp.Symbol]) -> None:
    margins = parse_condition(recipe.inequality, scope)
    if len(margins) != 1:
        raise ModelError("A region is one inequality. Give further limits as a box.")
    theta = list(scope.values())
    outputs = [margins[0], *(margins[0].diff(t) for t in theta)]
    program.add("region", "Positive inside the region; then its gradient.", theta, outputs)


def _add_process(program: Program, recipe: OwnProcess, scope: dict[str, sp.Symbol]) -> None:
    formulas = [parse(text, scope) for row in (recipe.drift, *recipe.sigma) for text in row]
    program.add("dynamics", "The drift; then sigma, by rows.", list(scope.values()), formulas)
