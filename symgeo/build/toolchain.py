"""Which C compiler is used, and how. setup.py runs this file too, so it imports nothing of symgeo.

The compiler is called directly, since on Windows setuptools insists on Microsoft's.
"""

import importlib.util
import locale
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

#: Cython's directives, for the runtime and for every model.
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}
#: The environment's say in a build, besides CC.
FLAG_VARIABLES = ("CPPFLAGS", "CFLAGS", "LDFLAGS")
# Never -ffast-math: it disables the checks for NaN, and changes subnormals for the whole process.
_COMMON = [
    "-O3",
    "-g0",
    "-DNDEBUG",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    "-fno-wrapv",
]
# In each list the first choice that the compiler accepts is used.
_NATIVE = [["-march=native", "-mprefer-vector-width=512"], ["-march=native"], ["-mcpu=native"]]
# GCC's link-time optimiser can make the code of one file on several cores.
_SHARED_OUT = [["-flto=auto", "--param=lto-min-partition=100", "--param=lto-partitions=4"]]
_CLONED = "-DSYMGEO_CLONES=__attribute__((target_clones({})))"
_CLONES = [
    [_CLONED.format('"arch=x86-64-v4","arch=x86-64-v3","default"'), "-DSYMGEO_LEVELS"],
    [_CLONED.format('"avx512f","avx2","default"')],
]
# GCC's jamming pushes a regression's running sums out of registers.
_TUNING = [["-fno-loop-unroll-and-jam"]]
# Left to itself, Zig builds for this processor alone.
_ZIG_BASELINE = "-mcpu=baseline"
# Zig builds its own libraries once for each way of linking, and this way is the quickest by far.
_ZIG_LINKING = [_ZIG_BASELINE, "-O3", "-s"]
_PROBE = """
#include <stdlib.h>
#if defined(SYMGEO_LEVELS) && defined(__clang__)
#error Clang 14 compiles these clones, but never chooses them.
#endif
#ifndef SYMGEO_CLONES
#define SYMGEO_CLONES
#elif defined(__APPLE__) || !defined(__x86_64__)
#error The loader is not known to choose among clones here.
#endif
void probe(double* x);
static SYMGEO_CLONES void twice(double* x) { *x *= 2; }
void probe(double* x) { twice(x); }
"""
#: Zig links the probe in well under this time, once it has built its own libraries.
_SECONDS_BEFORE_NOTICE = 3.0
_NOTICE = (
    "symgeo: the Zig compiler is building its own C libraries. This happens once, and can take a "
    "minute or two.\n"
)


class ToolError(Exception):
    """A step of a build failed. The message gives the cause and a remedy."""


class NoCompilerError(ToolError):
    """No compiler can build even the probe."""


@dataclass(frozen=True)
class Compiler:
    """The command of a C compiler that takes GCC's options."""

    command: tuple[str, ...]

    @property
    def is_zig(self) -> bool:
        return any(Path(word).stem in ("zig", "ziglang", "python-zig") for word in self.command)

    @cached_property
    def portable_flags(self) -> list[str]:
        """Flags for any processor of this architecture, with the vector code chosen on loading."""
        baseline = [_ZIG_BASELINE] * self.is_zig
        return [*baseline, *self._first_accepted(_CLONES), *self._first_accepted(_TUNING)]

    @cached_property
    def native_flags(self) -> list[str]:
        """Flags for this processor alone, which build in a third of the time."""
        return [*self._first_accepted(_NATIVE), *self._first_accepted(_SHARED_OUT)]

    def build(self, source: Path, library: Path, flags: Sequence[str]) -> None:
        """Make an extension module of a C file that Cython wrote."""
        paths = sysconfig.get_paths()
        headers = [f"-I{paths[name]}" for name in ("include", "platinclude")]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, source.name).write_bytes(_with_forced_inlining(source.read_bytes()))
            compiling, linking = _python_flags()
            options = ["-w", *headers, *compiling, *flags]
            built = self._make(Path(folder, source.name), options, linking)
            shutil.move(built, library)

    def check(self, flags: Sequence[str] = ()) -> None:
        """Build a small library, which shows that these flags, the linker and the headers work."""
        notice = threading.Timer(_SECONDS_BEFORE_NOTICE, _announce)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, "probe.c").write_text(_PROBE)
            if self.is_zig:
                notice.start()
            try:
                self._make(Path(folder, "probe.c"), flags, [])
            finally:
                notice.cancel()

    def _first_accepted(self, choices: list[list[str]]) -> list[str]:
        for flags in choices:
            try:
                self.check([*flags, "-Werror"])
            except ToolError:
                continue
            return flags
        return []

    def _make(self, source: Path, compiling: Sequence[str], linking: Sequence[str]) -> Path:
        preprocessor, compiler, linker = map(_words, FLAG_VARIABLES)
        command = [*self.command, *self._target_flags(), *compiler]
        steps = (
            [*preprocessor, *_COMMON, *compiling, "-c", source.name, "-o", "module.o"],
            [
                *(_ZIG_LINKING if self.is_zig else [*_COMMON, *compiling]),
                "-shared",
                "module.o",
                *linking,
                *linker,
                "-o",
                "module.bin",
            ],
        )
        for step in steps:
            if (failure := run([*command, *step], source.parent)) is not None:
                raise ToolError(self._explain(failure))
        return source.with_name("module.bin")

    def _target_flags(self) -> list[str]:
        if sys.platform == "win32":
            # MinGW's GCC does not align the stack for the vectors that it spills there.
            is_gcc = "gcc" in Path(self.command[0]).stem
            return ["-Wa,-muse-unaligned-vector-move"] * is_gcc
        if sys.platform == "darwin" and not self.is_zig:
            return ["-fPIC", "-arch", platform.machine()]  # Python may be running under Rosetta
        return ["-fPIC"]

    def _explain(self, output: str) -> str:
        cause = cause_in(output)
        if "Python.h" in cause:
            return f"Python's C headers are missing ({cause}). {_headers_remedy()}"
        if re.search("No space left|NoSpaceLeft|quota exceeded", output):
            remedy = "Make room in the temporary folder and in the cache."
        elif re.search("Killed|signal 9|[Oo]ut ?[Oo]f ?[Mm]emory|memory exhausted", output):
            remedy = "It seems to have run out of memory. Free some, or simplify the model."
        elif given := [name for name in FLAG_VARIABLES if os.environ.get(name)]:
            remedy = f"Check {' and '.join(given)}, which are passed to it, or set CC to another."
        elif os.environ.get("CC", "").strip():
            remedy = "Either set CC to GCC or Clang, or unset it, and symgeo will find a compiler."
        elif self.is_zig:
            remedy = (
                "Check that Zig can write its cache, or name another folder in "
                "ZIG_GLOBAL_CACHE_DIR; or set CC to GCC or Clang."
            )
        else:
            remedy = "To try another, set CC to GCC or Clang."
        return f"The C compiler {self.command[0]!r} failed ({cause}). {remedy}"


def find_compiler() -> Compiler:
    """`CC` if it is set, or else the first compiler that works: the system's, and then Zig."""
    return _found(tuple(os.environ.get(name) for name in ("CC", "PATH", *FLAG_VARIABLES)))


@cache
def _found(environment: tuple[str | None, ...]) -> Compiler:
    failures = []
    for compiler in _candidates():
        try:
            compiler.check()
        except ToolError as failure:
            failures.append(failure)
        else:
            return compiler
    if _words("CC") or _zig():
        raise NoCompilerError(str(failures[0]))
    problem = failures[0] if failures else "No C compiler was found."
    raise NoCompilerError(f"{problem} {_compiler_remedy()}")


def _candidates() -> list[Compiler]:
    if words := _words("CC"):
        if (program := shutil.which(words[0])) is None:
            raise NoCompilerError(
                f"The C compiler {words[0]!r} was not found. Install GCC or Clang and set CC to "
                "it, or unset CC, and symgeo will find a compiler."
            )
        return [Compiler((os.path.abspath(program), *words[1:]))]
    names = ["gcc", "clang", "cc"]
    # On a Mac these are always there, and without Apple's tools they open a dialogue.
    if sys.platform == "darwin" and run(["/usr/bin/xcode-select", "--print-path"]) is not None:
        names = []
    programs = [os.path.abspath(path) for name in names if (path := shutil.which(name))]
    system = [Compiler((program,)) for program in programs]
    # On Windows a GCC on the path mostly came with R or Perl, and links another C library.
    return [*_zig(), *system] if sys.platform == "win32" else [*system, *_zig()]


def _zig() -> list[Compiler]:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        return []
    name = "zig.exe" if sys.platform == "win32" else "zig"
    return [Compiler((str(Path(package.origin).with_name(name)), "cc"))]


def _announce() -> None:
    if sys.stderr:  # a program with no console has none
        sys.stderr.write(_NOTICE)
        sys.stderr.flush()


def _compiler_remedy() -> str:
    others = {"win32": "", "darwin": ", or install Apple's with xcode-select --install"}
    other = others.get(sys.platform, ", or install GCC or Clang")
    return f"Run python -m pip install ziglang, which is symgeo's extra 'cc'{other}."


def _headers_remedy() -> str:
    if sys.platform == "linux":
        return "Install python3-dev (Debian, Ubuntu) or python3-devel (Fedora, SUSE)."
    return "Use a full Python, such as python.org's or conda's, which comes with them."


def _python_flags() -> tuple[list[str], list[str]]:
    """What an extension module needs on this platform, to compile and to link."""
    if sys.platform == "win32":
        version = f"{sys.version_info.major}{sys.version_info.minor}"
        # Python's header defines MS_WIN64 only for Microsoft's compiler.
        return ["-DMS_WIN64"], [str(Path(sys.base_prefix, "libs", f"python{version}.lib"))]
    return [], ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-lm"]


def _with_forced_inlining(source: bytes) -> bytes:
    """A call would stop a loop from vectorising. Some of Cython's own functions are recursive."""
    ours = rb"(?m)^static CYTHON_INLINE(?= [^(\n]*__pyx_f_\w*symgeo)"
    return re.sub(ours, b"static inline __attribute__((always_inline))", source)


def _words(variable: str) -> list[str]:
    """An environment variable, split as a shell would. On Windows a backslash escapes nothing."""
    text = os.environ.get(variable, "").strip()
    if os.path.isfile(text):  # a path with spaces, and no quotes
        return [text]
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.sep == "\\" else text)
    except ValueError as error:
        raise ToolError(f"Cannot read {variable}, {text!r}: {error}.") from None


def run(command: Sequence[str], folder: Path | None = None) -> str | None:
    """Run a tool. Give None if it succeeds, or else what it said."""
    with started(command, folder) as finish:
        return finish(b"")


@contextmanager
def started(command: Sequence[str], folder: Path | None) -> Iterator[Callable[[bytes], str | None]]:
    """Start a tool, and give a function that sends it its input and then returns as `run` does."""
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        reason = f"it could not be started: {error.strerror}"
        yield lambda _: reason
        return

    def finish(given: bytes) -> str | None:
        said = process.communicate(given)[0].decode(locale.getencoding(), "replace").strip()
        if process.returncode < 0:
            return f"it was ended by signal {-process.returncode}"
        if process.returncode:
            return said or f"exit code {process.returncode}, and no message"
        return None

    with process:
        try:
            yield finish
        finally:
            process.kill()


def cause_in(output: str) -> str:
    """The line of a tool's output that says what went wrong: the first error, or else the last."""
    lines = output.splitlines()
    marks = r"\.p[yx][xdi]:\d+:\d+: ", r"undefined|cannot find", r"(?i)(?<!ld: )\berror:"
    found = (x for mark in marks for x in lines if re.search(mark, x) and "warning" not in x)
    return next(found, lines[-1]).strip()[:300]
