"""Timing two things side by side, and the row of the table that results."""

import subprocess
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Row:
    work: str
    against: str
    #: Seconds, for the same work.
    ours: float
    theirs: float
    target: float


def race(
    *runners: Callable[[], Any], rounds: int = 7, burst: int = 1
) -> tuple[list[float], list[Any]]:
    """The least time of each, and its result. After one untimed call they take turns of `burst`."""
    results = [run() for run in runners]
    seconds = [
        [min(timeit.repeat(run, number=1, repeat=burst)) for run in runners] for _ in range(rounds)
    ]
    return np.min(seconds, axis=0).tolist(), results


def check_same(ours: Any, theirs: Any, allowed: Any) -> None:
    """A ratio means nothing unless both sides computed the same thing."""
    if not (np.abs(np.subtract(ours, theirs)) <= allowed).all():
        raise SystemExit(f"The two sides disagree: {ours} and {theirs}, beyond {allowed}.")


def check_same_chains(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Time averages by chain, which have different noise: compare their means and spreads."""
    error = np.sqrt(ours.var(axis=0) / len(ours) + theirs.var(axis=0) / len(theirs))
    check_same(ours.mean(axis=0), theirs.mean(axis=0), 5 * error)
    check_same(ours.std(axis=0), theirs.std(axis=0), 0.25 * theirs.std(axis=0))


def output(command: list[Any], **options: Any) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def values(mapping: dict[str, float]) -> np.ndarray:
    return np.array(list(mapping.values()))
