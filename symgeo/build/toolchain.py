"""How Cython modules are compiled. setup.py runs this file too, so it imports nothing of symgeo.

As a script, `toolchain.py SOURCE INCLUDE DIRECTORY [portable]` builds one module.
"""

from __future__ import annotations

import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from setuptools import Distribution, Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}
# Never -ffast-math: it disables the checks for NaN, and changes subnormals for the whole process.
PORTABLE = [
    "-O3",
    "-g0",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    "-fno-wrapv",
    "-w",
]
# In each list the first choice that the compiler accepts is used.
NATIVE = [["-march=native", "-mprefer-vector-width=512"], ["-march=native"], ["-mcpu=native"]]
_CLONED = "-DSYMGEO_CLONES=__attribute__((target_clones({})))"
CLONES = [
    [_CLONED.format('"arch=x86-64-v4","arch=x86-64-v3","default"'), "-DSYMGEO_LEVELS"],
    [_CLONED.format('"avx512f","avx2","default"')],
]
# GCC's jamming pushes a regression's running sums out of registers.
TUNING = [["-fno-loop-unroll-and-jam"]]
PROBE = """
#if defined(SYMGEO_LEVELS) && defined(__clang__)
#error Clang 14 compiles these clones, but never chooses them.
#endif
#ifndef SYMGEO_CLONES
#define SYMGEO_CLONES
#endif
static SYMGEO_CLONES void twice(double* x) { *x *= 2; }
void probe(double* x) { twice(x); }
"""


class Build(build_ext):
    """Builds for any CPU of this architecture, with the vector code chosen on loading."""

    choices: tuple[list[list[str]], ...] = (CLONES, TUNING)

    def build_extensions(self) -> None:
        flags = PORTABLE + [
            flag for options in self.choices for flag in next(filter(self.accepts, options), [])
        ]
        for extension in self.extensions:
            extension.extra_compile_args = flags
        super().build_extensions()

    def accepts(self, flags: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(PROBE)
            try:
                self.compiler.compile([str(source)], folder, extra_postargs=[*flags, "-Werror"])
            except CCompilerError:
                return False
        return True


class NativeBuild(Build):
    """Builds for this CPU alone, in a third of the time."""

    choices = (NATIVE,)


def cythonized(sources: dict[str, str], include: str, **options: Any) -> list[Extension]:
    """Translate the modules in `sources`, a mapping from name to path."""
    from Cython.Build import cythonize

    extensions = [Extension(name, [path]) for name, path in sources.items()]
    extensions = cythonize(
        extensions, compiler_directives=DIRECTIVES, include_path=[include], **options
    )
    for extension in extensions:
        _force_inlining(Path(extension.sources[0]))
    return extensions


def _force_inlining(source: Path) -> None:
    """A call would stop a loop from vectorising. Some of Cython's own functions are recursive."""
    ours = rb"(?m)^static CYTHON_INLINE(?= [^(\n]*__pyx_f_\w*symgeo)"
    text, count = re.subn(
        ours, b"static inline __attribute__((always_inline))", source.read_bytes()
    )
    if count:
        source.write_bytes(text)


def build(source: str, include: str, directory: str, portable: str = "") -> None:
    extensions = cythonized({Path(source).stem: source}, include, quiet=True)
    command = (Build if portable else NativeBuild)(Distribution({"ext_modules": extensions}))
    command.build_lib = command.build_temp = directory
    command.ensure_finalized()
    command.run()


if __name__ == "__main__":
    build(*sys.argv[1:])
