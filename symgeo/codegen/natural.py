"""The drift and the noise of (1.4) from a score and a metric, with few divisions and roots."""

from collections.abc import Sequence

import numpy as np
import sympy as sp


def drift_and_sigma(score: Sequence[sp.Expr], metric: np.ndarray) -> list[sp.Expr]:
    """Return g^-1 score / 2, then by rows a sigma with sigma sigma^T = g^-1.

    Plain scale factors are taken out first. What is left of g is often constant, and then its
    factors are numbers.
    """
    size = len(score)
    units = [_unit(metric[k, k]) for k in range(size)]
    rest = sp.Matrix(size, size, lambda j, k: metric[j, k] * units[j] * units[k])
    # Elimination, from the simplest pivot, so that little waits for a special function.
    order = sorted(range(size), key=lambda k: sp.count_ops(rest[k, k]))
    undo, pivots = sp.eye(size), [sp.S.One] * size
    for place, k in enumerate(order):
        pivots[k] = rest[k, k]
        for j in order[place + 1 :]:
            ratio = rest[j, k] / pivots[k]
            rest[j, :], undo[j, :] = (
                rest[j, :] - ratio * rest[k, :],
                undo[j, :] - ratio * undo[k, :],
            )
    scaled = sp.Matrix(
        [sp.Add(*(u * term for term in sp.Add.make_args(s))) for u, s in zip(units, score)]
    )
    weighted = sp.Matrix([entry / pivot for entry, pivot in zip(undo * scaled, pivots)])
    drift = [unit * entry / 2 for unit, entry in zip(units, undo.T * weighted)]
    roots = [sp.Pow(pivot, -sp.S.Half, evaluate=pivot.is_number) for pivot in pivots]
    return drift + [units[j] * undo[k, j] * roots[k] for j in range(size) for k in range(size)]


def _unit(entry: sp.Expr) -> sp.Expr:
    """The product of powers of symbols whose square best cancels those in `entry`."""
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(entry))
    return sp.Mul(*(b ** int(-e / 2) for b, e in powers if b.is_Symbol and e.is_Integer))
