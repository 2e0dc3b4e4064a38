"""Run many chains of a reflected process, in blocks, on threads."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from symgeo.errors import ArgumentError, FitError
from symgeo.extras import require
from symgeo.numerics.arrays import Array
from symgeo.runtime.domain import positive, read_points, whole
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.provider import Provider
from symgeo.runtime.stepper import BLOCK, Stepper

MAX_BYTES = 2**32  # of a run's results
_PAUSE = 0.05  # seconds between chances to stop


@dataclass(frozen=True)
class Process:
    """A provider of drift and noise, and the domain that reflects it."""

    provider: Callable[[], Provider]
    names: list[str]
    lower: Array
    upper: Array
    circular: Array
    region: Kernel | None = None
    #: Whether a point without dynamics is outside the domain, as where the support moves.
    #: Otherwise a chain that reaches one has failed.
    constrained: bool = False


@dataclass(frozen=True)
class Settings:
    start: Array
    chains: int
    steps: int
    step: float
    burn_in: int
    thin: int
    key: int
    threads: int
    draws: bool


@dataclass(frozen=True, eq=False)
class Run:
    """The chains of one simulation."""

    #: (chains, p) averages over the steps after burn-in. NaN for a chain that failed.
    mean: Array
    #: Whether each chain met a drift or a noise that was not finite.
    failed: Array
    #: For each chain, the steps taken back because they made an observation impossible.
    rejected: Array
    process: Process
    settings: Settings
    recorded: Array | None

    @property
    def names(self) -> list[str]:
        return self.process.names

    @cached_property
    def draws(self) -> Array:
        """(chains, steps // thin, p). Unless `draws=True` kept them, the run is replayed."""
        if self.recorded is not None:
            return self.recorded
        return _run(self.process, replace(self.settings, draws=True)).draws

    def to_arviz(self) -> Any:
        """The draws, as the posterior group of ArviZ's data."""
        arviz = require("arviz", "arviz")
        if self.failed.any():
            raise FitError(f"{self.failed.sum()} chains failed. Use a smaller step, or a box.")
        posterior = {name: self.draws[:, :, k] for k, name in enumerate(self.names)}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=posterior)
        return arviz.from_dict({"posterior": posterior})

    def __repr__(self) -> str:
        names = ", ".join(self.names)
        return f"<Run of {len(self.mean)} chains in {names}: {self.failed.sum()} failed>"


def run_chains(
    process: Process,
    start: Any,
    *,
    chains: int = 1024,
    steps: int = 10_000,
    step: float = 0.005,
    burn_in: int = 0,
    seed: int | None = 0,
    threads: int = 1,
    draws: bool = False,
    thin: int = 1,
) -> Run:
    """Take `burn_in` steps, then `steps` that count. `start` is one point, or one a chain."""
    chains, points = whole(chains, "chains"), read_points(start, process.names, "start")
    if points.shape[:-1] not in ((), (chains,)):
        raise ArgumentError(f"start must be one point, or one for each of the {chains} chains.")
    if ((points < process.lower) | (points > process.upper)).any():
        raise ArgumentError("start must lie inside the box, and in the parameters' ranges.")
    if process.region and not (process.region("region", *points.T)[0] >= 0).all():
        raise ArgumentError("start must lie inside the region.")
    entropy = np.random.SeedSequence(None if seed is None else whole(seed, "seed", 0))
    settings = Settings(
        points,
        chains,
        whole(steps, "steps"),
        positive(step, "step"),
        whole(burn_in, "burn_in", 0),
        whole(thin, "thin"),
        int(entropy.generate_state(1, np.uint64)[0]),
        whole(threads, "threads"),
        draws,
    )
    run = _run(process, settings)
    if run.failed.any():
        warnings.warn(
            f"{run.failed.sum()} of {chains} chains met a drift or noise that is not finite, and "
            "their results are NaN. Use a smaller step, or a box.",
            RuntimeWarning,
            stacklevel=3,
        )
    return run


def _run(process: Process, settings: Settings) -> Run:
    chains, size = settings.chains, len(process.names)
    kept = settings.steps // settings.thin if settings.draws else 0
    if (needed := 8 * chains * (size * (1 + kept) + 1)) > MAX_BYTES:
        raise ArgumentError(
            f"The results would take {needed / 2**30:.1f} GiB, and the limit is "
            f"{MAX_BYTES / 2**30:.0f} GiB. Use fewer chains, or a larger `thin`."
        )
    start = np.broadcast_to(settings.start, (chains, size))
    # A circle is unrolled about the first start, so that time averages mean something.
    lower = np.where(process.circular, start[0] - np.pi, process.lower)
    upper = np.where(process.circular, start[0] + np.pi, process.upper)
    mean, rejected = np.empty((chains, size)), np.empty(chains, int)
    draws = np.empty((chains, kept, size)) if settings.draws else None
    states, stop = settings.burn_in + settings.steps + 1, threading.Event()

    def work(blocks: Iterator[int]) -> None:
        stepper = Stepper(
            process.provider(), lower, upper, process.circular, process.region,
            settings.step, settings.burn_in, settings.thin,
        )  # fmt: skip
        stride = 1
        for first in blocks:
            lanes, done = slice(first, first + BLOCK), 0
            stepper.begin(
                start[lanes], settings.key, first, None if draws is None else draws[lanes]
            )
            while done < states:
                if stop.is_set():
                    return
                began, count = time.perf_counter(), min(stride, states - done)
                stepper.advance(count)
                done += count
                stride = max(1, int(count * min(_PAUSE / (time.perf_counter() - began), 64)))
            sums, taken_back = (lane[: chains - first] for lane in stepper.results())
            mean[lanes], rejected[lanes] = sums / settings.steps, taken_back

    in_threads(work, range(0, chains, BLOCK), settings.threads, stop)
    failed = rejected >= (states if process.constrained else 1)
    mean[failed], rejected[failed] = np.nan, 0
    if draws is not None:
        draws[failed] = np.nan
    return Run(mean, failed, rejected, process, settings, draws)


def in_threads(
    work: Callable[[Iterator[int]], None], jobs: range, threads: int, stop: threading.Event
) -> None:
    """Let each thread take jobs until none is left. An error or Ctrl-C sets `stop`."""
    queue, threads = iter(jobs), min(threads, len(jobs))
    if threads <= 1:
        return work(queue)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, queue) for _ in range(threads - 1)]
        try:
            work(queue)
            for other in others:
                other.result()
        finally:
            stop.set()
