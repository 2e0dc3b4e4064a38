"""Check the settings of a simulation, choose those that were left out, and run it."""

import math
import warnings
from typing import Any

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.runtime.chains import Pace, Run, Settings, run_blocks
from symgeo.runtime.domain import positive, read_points, whole
from symgeo.runtime.pacing import AIM, SCHEMES, fastest_pace, moves_per_step, pace_of
from symgeo.runtime.pilot import Pilot, rate_at, run_pilot
from symgeo.runtime.process import Process, course_of

SETTINGS = (
    "chains", "steps", "step", "burn_in", "scheme", "seed", "threads", "draws", "thin", "progress",
)  # fmt: skip
CHAINS, STEPS = 1024, 10_000
#: A chosen length gives each chain this many independent draws, within these numbers of steps.
#: The usual chains then have a Monte Carlo error of 0.0015 standard deviations.
_DRAWS, _FEWEST, _MOST = 450, 1000, 30_000
#: Roughly the nanoseconds that a chosen length may take. No clock is read, so results repeat.
_MOST_WORK = 5e9
_UNMIXED = 1.1  # R-hat


def run_chains(
    process: Process,
    start: Any,
    *,
    chains: int = CHAINS,
    steps: int | None = None,
    step: float | None = None,
    burn_in: int | None = None,
    scheme: str = SCHEMES[0],
    seed: int | None = 0,
    threads: int = 1,
    draws: bool = False,
    thin: int = 1,
    progress: bool | None = None,
    **unknown: Any,
) -> Run:
    """Take `burn_in` steps, then `steps` that count. `start` is one point, or one a chain.

    Whoever gives both `start` and `step` gets the paths from there, with no burn-in unless asked.
    """
    if unknown:
        raise ArgumentError(
            f"`simulate` has no option {min(unknown)!r}. Its settings are {', '.join(SETTINGS)}."
        )
    if not isinstance(scheme, str) or scheme not in SCHEMES:
        raise ArgumentError(f"There is no scheme {scheme!r}. Choose from {', '.join(SCHEMES)}.")
    chains, thin, threads = whole(chains, "chains"), whole(thin, "thin"), whole(threads, "threads")
    steps = None if steps is None else whole(steps, "steps")
    step = None if step is None else positive(step, "step")
    burn_in = None if burn_in is None else whole(burn_in, "burn_in", 0)
    entropy = np.random.SeedSequence(None if seed is None else whole(seed, "seed", 0))
    points = _checked_start(process, process.start() if start is None else start, chains)

    course = course_of(process, points, in_chart=True)
    rate, pilot = rate_at(course, points), None
    if step is None:
        pilot = run_pilot(course, points, rate)
        # Heavy tails make for a longer run, whose smaller error would show the bias.
        pace = fastest_pace(scheme, pilot.rates, rate, AIM / min(2, math.sqrt(pilot.tail_weight)))
        steps = steps or _length(process, pilot, pace)
    else:
        pace = pace_of(scheme, step, rate)
        if start is None and burn_in is None:
            pilot = run_pilot(course, points, rate)
    if burn_in is None:
        burn_in = _burn_in(process, pilot, pace.step) if pilot else 0
    key = int(entropy.generate_state(1, np.uint64)[0])
    settings = Settings(
        points, pace, chains, steps or STEPS, burn_in, thin, key, threads, draws, progress
    )
    run = run_blocks(course_of(process, points, False) if scheme == "euler" else course, settings)
    _warn(run, pilot)
    return run


def _checked_start(process: Process, start: Any, chains: int) -> Array:
    points = read_points(start, process.names, "start")
    if points.shape[:-1] not in ((), (chains,)):
        raise ArgumentError(f"start must be one point, or one for each of the {chains} chains.")
    if ((points < process.lower) | (points > process.upper)).any():
        raise ArgumentError("start must lie inside the box, and in the parameters' ranges.")
    if process.region and not (process.region("region", *points.T)[0] >= 0).all():
        raise ArgumentError("start must lie inside the region.")
    return np.atleast_2d(points)


def _length(process: Process, pilot: Pilot, pace: Pace) -> int:
    time = _DRAWS * pilot.memory * pilot.tail_weight
    wanted = STEPS if pilot.settling is None else time / pace.step
    affordable = _MOST_WORK / (3 * CHAINS * process.cost * moves_per_step(pace, pilot.rates))
    return _FEWEST * max(1, math.ceil(min(wanted, affordable, _MOST) / _FEWEST))


def _burn_in(process: Process, pilot: Pilot, step: float) -> int:
    """A user's own process that never settles may have no invariant law, and keeps its start."""
    usual = 0.0 if process.rate is None else 20 / process.rate
    return min(math.ceil((pilot.settling or usual) / step), 10 * _MOST)


def _warn(run: Run, pilot: Pilot | None) -> None:
    if run.failed.any():
        message = (
            f"{run.failed.sum()} of {len(run.failed)} chains met a drift or noise that is not "
            "finite, or ran off to a limiting model, and their results are NaN. Use a smaller "
            "step, or a box."
        )
    elif run.curbed.any():
        message = (
            f"{np.count_nonzero(run.curbed)} of {len(run.curbed)} chains were turned back on their "
            "way to a limiting model, as under separation. The summaries leave out that far tail, "
            "where a mean may be infinite. Give a box, or use `fit`."
        )
    elif pilot and pilot.rates.is_sticky:
        message = (
            "The process comes to rest on a wall, as `diffusion` does when there are no successes. "
            "Only the step keeps the chains from it, so their averages mean nothing."
        )
    elif pilot and pilot.settling is None and (run.mixing.r_hat > _UNMIXED).any():
        message = (
            f"The chains have not settled (R-hat is {np.nanmax(run.mixing.r_hat):.2f}), so their "
            "averages may mean nothing. Give a box, or `burn_in` and more `steps`."
        )
    else:
        return
    warnings.warn(message, RuntimeWarning, stacklevel=4)
