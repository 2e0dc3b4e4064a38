"""The last guard against a hang. No limit on a formula's size bounds what SymPy does with it."""

import ctypes
import functools
import sys
import threading
import time
from collections.abc import Callable

from symgeo.errors import ModelError

_POLL = 0.2


class _Overdue(BaseException):
    """Not an Exception, so that no handler inside SymPy swallows it."""


def deadline[**P, T](seconds: float, task: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Refuse a call once it has taken this much time, both on the clock and in its own thread.

    A watching thread interrupts it, since signals are process-wide and reach only the main thread.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
            watch = _Watch(seconds)
            try:
                try:
                    watch.start()
                    return function(*args, **kwargs)
                finally:
                    watch.finished.set()
                    watch.join()
            except _Overdue:
                if not watch.fired:  # An enclosing deadline has passed.
                    raise
                raise ModelError(
                    f"{task} takes more than {seconds:g} seconds: write the formula more simply, "
                    "with fewer nested functions or fewer parameters."
                ) from None

        return guarded

    return decorate


def _processor_clock() -> Callable[[], float]:
    """This thread's processor time, as another thread can read it."""
    if sys.platform == "linux":
        clock = time.pthread_getcpuclockid(threading.get_ident())
        return functools.partial(time.clock_gettime, clock)
    return time.process_time  # Python shows no other thread's clock on these systems.


class _Watch(threading.Thread):
    def __init__(self, seconds: float) -> None:
        super().__init__(daemon=True)
        self.worker = ctypes.c_ulong(threading.get_ident())
        self.spent = _processor_clock()
        self.ends = time.monotonic() + seconds, self.spent() + seconds
        self.finished = threading.Event()
        self.fired = False

    def run(self) -> None:
        while not (self.fired or self.finished.wait(_POLL)):
            if time.monotonic() > self.ends[0] and self.spent() > self.ends[1]:
                self.fired = True
                ctypes.pythonapi.PyThreadState_SetAsyncExc(self.worker, ctypes.py_object(_Overdue))
