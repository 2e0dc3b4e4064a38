"""Timing two things side by side, and the row of the table that results."""

from __future__ import annotations

import subprocess
import time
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


def race(*runners: Callable[[], Any], rounds: int = 7) -> tuple[list[float], list[Any]]:
    """The least time of each, and its result. They take turns, after one untimed call."""
    results, seconds = [run() for run in runners], np.empty((rounds, len(runners)))
    for times in seconds:
        for k, run in enumerate(runners):
            start = time.perf_counter()
            run()
            times[k] = time.perf_counter() - start
    return seconds.min(axis=0).tolist(), results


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
