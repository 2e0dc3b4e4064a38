"""A bar on standard error for work that turns out to be long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import Progress

#: Seconds before a bar that nobody asked for appears.
PATIENCE = 1.0


@contextmanager
def progress_bar(
    wanted: bool | None, total: float, label: str = "Simulating"
) -> Iterator[Callable[[float], None]]:
    """Yield a function that any thread may call with the work that it has just done.

    By default the bar is shown in a terminal or a notebook, once the work has lasted a while.
    """
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules if wanted is None else wanted):
        yield lambda _: None
        return
    due, lock = time.monotonic() + (0 if wanted else PATIENCE), threading.Lock()
    done = 0.0
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal bar, done, due
        with lock:
            done += amount
            if time.monotonic() < due:
                return
            if bar is None:
                # A thread that refreshed it would be running if a process pool forks.
                bar = stack.enter_context(
                    Progress(console=Console(stderr=True), auto_refresh=False)
                )
                bar.add_task(label, total=total)
            bar.update(bar.task_ids[0], completed=done, refresh=True)
            due = time.monotonic() + 0.1

    with ExitStack() as stack:
        yield advance
        if bar is not None:
            bar.update(bar.task_ids[0], completed=total, refresh=True)
