"""A word to a person who is waiting for a build. Scripts and logs get none."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

#: In seconds.
PATIENCE = 1.0


@contextmanager
def announced(name: str) -> Iterator[None]:
    """Say that `name` is being built, if that takes long and a terminal or a notebook shows it."""
    stream = sys.stderr
    if not (stream and (stream.isatty() or type(stream).__module__.startswith("ipykernel"))):
        yield
        return
    text = f"symgeo: deriving and compiling {name!r}. This is done once, and then cached."
    timer = threading.Timer(PATIENCE, print, [text], {"file": stream, "flush": True})
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
