"""A Dask client as an executor that trusts only workers with this very symgeo."""

import hashlib
import importlib
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from symgeo.build.compiler import PACKAGE
from symgeo.errors import SymgeoError
from symgeo.extras import require

_RESUME = "With a checkpoint, what was done is kept, and the same call resumes the study."


class Cluster:
    """Submits jobs to a Dask client's workers, and puts its failures in plain words."""

    def __init__(self, client: Any) -> None:
        self.client, self.guarded = client, _guard(fingerprint())
        with self.explained():
            verdicts = client.run(self.guarded, None, on_error="return")
            self.threads: int = sum(client.nthreads().values())
        if strangers := [name for name, verdict in verdicts.items() if _is_stranger(verdict)]:
            raise _refusal(f"{len(strangers)} of {len(verdicts)}, such as {min(strangers)}")

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The job travels as bytes, which only a worker that has passed the check opens."""
        job = require("cloudpickle", "dask").dumps((function, arguments))
        return self.client.submit(self.guarded, job, pure=False)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except SymgeoError:
            raise
        except Exception as error:
            if _is_stranger(error):
                raise _refusal("one joined during the study") from None
            if isinstance(error, require("distributed", "dask").KilledWorker):
                raise SymgeoError(f"Dask's workers keep dying on one job. {_RESUME}") from error
            if self.client.status != "running" or _is_broken_connection(error):
                raise SymgeoError(
                    f"The connection to Dask's scheduler was lost. {_RESUME}"
                ) from error
            if isinstance(error, CancelledError):
                raise SymgeoError(f"The scheduler cancelled the study's jobs. {_RESUME}") from error
            raise


@cache
def fingerprint() -> str:
    """A hash of symgeo's source, since two checkouts can share a version and not their results."""
    paths = [x for x in PACKAGE.rglob("*.p*") if x.suffix in (".py", ".pyx", ".pxd", ".pxi")]
    named = {x.relative_to(PACKAGE).parts: x for x in paths}
    # These two lie outside the package in a checkout, and inside it once installed.
    own = [named[name] for name in sorted(named) if name[0] not in ("generated", "templates")]
    own.append(Path(str(files("symgeo.templates").joinpath("module.pyx.jinja"))))
    # Reading as text makes a checkout on Windows agree with one on Linux.
    return hashlib.sha256("\0".join(x.read_text("utf-8") for x in own).encode()).hexdigest()


def _guard(expected: str) -> Callable[[bytes | None], Any]:
    """A nested function is sent whole, so it runs on a worker with any symgeo, or with none."""
    home = __name__

    def symgeo_study(job: bytes | None) -> Any:
        try:
            found = importlib.import_module(home).fingerprint()
        except ImportError:
            found = None
        if found != expected:
            raise ImportError("This worker has another symgeo.", name="symgeo")
        if job is None:
            return None
        function, arguments = pickle.loads(job)
        return function(*arguments)

    return symgeo_study


def _is_stranger(outcome: object) -> bool:
    return isinstance(outcome, ImportError) and outcome.name == "symgeo"


def _is_broken_connection(error: BaseException) -> bool:
    closed = require("distributed.comm", "dask").CommClosedError
    return isinstance(error, closed) or getattr(error, "reason", "") == "scheduler-connection-lost"


def _refusal(which: str) -> SymgeoError:
    return SymgeoError(
        f"Some of Dask's workers have another symgeo than this one, or none ({which}), and their "
        "results could differ. Install the same release or commit on each, and restart them."
    )
