"""Run many chains of a reflected process, in blocks, on threads."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

from symgeo.errors import ArgumentError, FitError
from symgeo.extras import require
from symgeo.numerics.arrays import Array
from symgeo.runtime.mixing import Mixing, batch_ends, mixing
from symgeo.runtime.process import Course
from symgeo.runtime.progress import progress_bar
from symgeo.runtime.stepper import BLOCK, Euler, SecondOrder
from symgeo.runtime.walls import Walls

MAX_BYTES = 2**32  # of a run's results
#: Times a model's own rate. Where sigma changes so fast, a limiting model is about 0.02 standard
#: errors away. Halving that distance doubles the moves that chains spend near it.
_HORIZON = 4000
_PAUSE = 0.05  # seconds between chances to stop


@dataclass(frozen=True)
class Pace:
    """A scheme and its step. The second-order scheme cuts steps as `SecondOrder` describes."""

    scheme: str
    step: float
    wall_step: float
    reach: float


@dataclass(frozen=True)
class Settings:
    #: One row, or one for each chain.
    start: Array
    pace: Pace
    chains: int
    steps: int
    burn_in: int = 0
    thin: int = 1
    key: int = 0
    threads: int = 1
    draws: bool = False
    progress: bool | None = False


@dataclass(frozen=True, eq=False)
class Run:
    """The chains of one simulation. Its summaries leave out the chains that failed."""

    #: (chains, p) averages over the steps after burn-in. NaN for a chain that failed.
    mean: Array
    #: Whether each chain met a drift or a noise that was not finite, or stuck at a limiting model.
    failed: Array
    #: For each chain, the steps taken back because they made an observation impossible.
    rejected: Array
    #: For each chain, the moves taken back on the way to a limiting model.
    curbed: Array
    #: The most moves that any chain took.
    moves: int
    mixing: Mixing
    course: Course
    settings: Settings
    recorded: Array | None

    @property
    def names(self) -> list[str]:
        return self.course.process.names

    @property
    def scheme(self) -> str:
        return self.settings.pace.scheme

    @property
    def step(self) -> float:
        """The time between two states."""
        return self.settings.pace.step

    @property
    def steps(self) -> int:
        """The number of states of each chain that count."""
        return self.settings.steps

    @property
    def burn_in(self) -> int:
        """The number of steps before those."""
        return self.settings.burn_in

    @property
    def estimate(self) -> dict[str, float]:
        """The average over all chains and steps, which estimates the invariant measure's mean."""
        return self._named(self.mixing.mean)

    @property
    def sd(self) -> dict[str, float]:
        """The standard deviation over all chains and steps."""
        return self._named(self.mixing.sd)

    @property
    def mc_error(self) -> dict[str, float]:
        """The standard error of `estimate`, from the spread of the chains' own averages."""
        return self._named(self.mixing.mc_error)

    @property
    def ess(self) -> dict[str, float]:
        """The number of independent draws whose average would have that error."""
        return self._named(self.mixing.ess)

    @property
    def r_hat(self) -> dict[str, float]:
        """Split R-hat, which is near 1 when each half of each chain has seen the whole measure."""
        return self._named(self.mixing.r_hat)

    def _named(self, values: Array) -> dict[str, float]:
        return dict(zip(self.names, values.tolist()))

    @cached_property
    def draws(self) -> Array:
        """(chains, steps // thin, p). Unless `draws=True` kept them, the run is replayed."""
        if self.recorded is not None:
            return self.recorded
        return run_blocks(self.course, replace(self.settings, draws=True)).draws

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
        width, found = max(map(len, self.names)), self.mixing
        with np.errstate(all="ignore"):  # enough to show the error of a mean that is far from zero
            digits = np.where(np.abs(found.mean) > 1e3 * found.sd, 11, 6)
        lines = [
            f"{len(self.mean):,} chains of {self.steps:,} steps of {self.step:g} ({self.scheme}), "
            f"after {self.burn_in:,} of burn-in",
            f"{'':{width}} {'estimate':>12} {'sd':>10} {'mc_error':>9} {'ess':>11} {'r_hat':>7}",
        ]
        lines += [
            f"{name:{width}} {found.mean[k]:12.{digits[k]}g} {found.sd[k]:10.4g} "
            f"{found.mc_error[k]:9.2g} {np.round(found.ess[k]):11,.7g} {found.r_hat[k]:7.3f}"
            for k, name in enumerate(self.names)
        ]
        if self.failed.any():
            lines.append(f"{self.failed.sum():,} chains failed, and are left out.")
        return "\n".join(lines)


def run_blocks(course: Course, settings: Settings) -> Run:
    """Run the chains exactly as `settings` say."""
    chains, size = settings.chains, len(course.lower)
    kept = settings.steps // settings.thin if settings.draws else 0
    ends = batch_ends(chains, settings.steps)
    if (needed := 8 * chains * (size * (1 + 2 * len(ends) + kept) + 2)) > MAX_BYTES:
        raise ArgumentError(
            f"The results would take {needed / 2**30:.1f} GiB, and the limit is "
            f"{MAX_BYTES / 2**30:.0f} GiB. Use fewer chains, or a larger `thin`."
        )
    start = np.broadcast_to(course.coordinates(settings.start), (chains, size))
    centre = np.median(settings.start, axis=0)
    totals = np.empty((chains, len(ends), 2 * size))
    rejected, failed = np.zeros((chains, 2), np.intp), np.zeros(chains, bool)
    draws = np.empty((chains, kept, size)) if settings.draws else None
    blocks, stop = range(0, chains, BLOCK), threading.Event()
    moves: list[int] = []

    def work(queue: Iterator[int]) -> None:
        stepper, stride = _stepper(course, settings, ends, centre), 1
        for first in queue:
            lanes, done = slice(first, first + BLOCK), 0.0
            stepper.begin(
                start[lanes], settings.key, first, totals[lanes], rejected[lanes],
                failed[lanes].view(np.uint8), None if draws is None else draws[lanes],
            )  # fmt: skip
            while done < 1:
                if stop.is_set():
                    return
                began, before, done = time.perf_counter(), done, stepper.advance(stride)
                if done < 1:
                    stride = max(1, int(stride * min(_PAUSE / (time.perf_counter() - began), 64)))
                report(done - before)
            moves.append(stepper.time)

    with progress_bar(settings.progress, len(blocks)) as report:
        in_threads(work, blocks, settings.threads, stop)
    totals[failed], rejected[failed] = np.nan, 0
    if draws is not None:
        draws[failed] = np.nan
    mean = totals[..., :size].sum(axis=1) / settings.steps
    found = mixing(totals[~failed], ends, centre)
    return Run(
        mean, failed, rejected[:, 0], rejected[:, 1], max(moves), found, course, settings, draws
    )


def _stepper(course: Course, settings: Settings, ends: Array, centre: Array) -> Any:
    process, pace = course.process, settings.pace
    provider = process.provider() if pace.scheme == "euler" else course.provider()
    walls = Walls(provider, course.lower, course.upper, process.circular, process.region)
    common = (provider, walls, process.constrained, pace.step, settings.burn_in, settings.thin)
    if pace.scheme == "euler":
        return Euler(*common, ends, centre)
    limits = {"wall_step": pace.wall_step, "reach": pace.reach}
    return SecondOrder(*common, ends, centre, **limits, horizon=_HORIZON * (process.rate or np.inf))


def in_threads(
    work: Callable[[Iterator[int]], None], jobs: range, threads: int, stop: threading.Event
) -> None:
    """Let each thread take jobs until none is left. An error or Ctrl-C sets `stop`."""
    queue, threads = iter(jobs), min(threads, len(jobs))
    if threads <= 1:
        return work(queue)
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, queue) for _ in range(threads - 1)]
        try:
            work(queue)
            for other in others:
                other.result()
        finally:
            stop.set()
