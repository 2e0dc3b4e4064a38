"""No command writes over a file that it reads, by any path or link."""

import os
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from symgeo.errors import ArgumentError

#: A pipe hides which file it came from, so a file that is named like data is never replaced.
_DATA = {".csv", ".tsv", ".rdb", ".xls", ".xlsx", ".parquet"}


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str | None]) -> None:
    """Refuse before any work is done. `outputs` gives the path, if any, of each option."""
    read = {_identity(path) for path in inputs if path} | {_standard_input()}
    written: dict[object, str] = {}
    for option, given in outputs.items():
        if not given:
            continue
        # Matplotlib adds a suffix to a name that has none.
        path = Path(given + ".png" * (option == "--plot" and not Path(given).suffix.strip(".")))
        if (identity := _identity(path)) in read:
            raise ArgumentError(
                f"{option} {given} would write over a file that this command reads."
            )
        if option == "--save" and path.suffix.lower() in _DATA and path.exists():
            raise ArgumentError(f"{option} {given} would write JSON over a file of data.")
        if (other := written.setdefault(identity, option)) != option:
            raise ArgumentError(f"{other} and {option} name the same file, {given}.")


def _identity(path: str | Path) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def _standard_input() -> object:
    with suppress(OSError, AttributeError, ValueError):
        if stat.S_ISREG((status := os.fstat(sys.stdin.fileno())).st_mode):
            return status.st_dev, status.st_ino
    return None
