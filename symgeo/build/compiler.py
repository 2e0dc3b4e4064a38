"""Compile one module in a subprocess, so that the user's process is left as it was."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from symgeo.errors import BuildError

PACKAGE = Path(__file__).parents[1]
SUFFIX: str = sysconfig.get_config_var("EXT_SUFFIX")
#: In the name of the folder of a build that has not ended.
BUILDING = ".building-"


def compiler_command() -> str:
    return str(os.environ.get("CC", "").strip() or sysconfig.get_config_var("CC") or "cc")


def compiler_program() -> str:
    try:
        return shlex.split(compiler_command())[0]
    except ValueError as error:
        raise BuildError(f"Cannot read CC, {compiler_command()!r}: {error}.") from None


def compile_module(source: Path, directory: Path, portable: bool = False) -> Path:
    """Build `source` into `directory`. The library appears there whole, or not at all."""
    with tempfile.TemporaryDirectory(
        prefix=source.stem + BUILDING, dir=directory, ignore_cleanup_errors=True
    ) as scratch:
        shutil.copy(source, scratch)
        script = Path(__file__).with_name("toolchain.py")
        command = [sys.executable, "-P", script, source.name, PACKAGE.parent, "."]
        result = subprocess.run(
            [*map(str, command), *["portable"] * portable],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        if result.returncode:
            raise BuildError(_explain(result.stderr))
        return Path(scratch, source.stem + SUFFIX).replace(directory / (source.stem + SUFFIX))


def _explain(output: str) -> str:
    program = compiler_program()
    if shutil.which(program) is None:
        return (
            f"This model has to be compiled, and the C compiler {program!r} was not found. "
            "Install GCC or Clang, or set CC to one."
        )
    lines = output.strip().splitlines() or ["no message"]
    cause = next((line for line in lines if "error" in line.lower()), lines[-1])
    return (
        f"The C compiler {program!r} could not build this model ({cause.strip()[:300]}). "
        "Check that Python's headers are installed, or set CC to GCC or Clang."
    )
