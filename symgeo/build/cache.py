"""Generated source and built libraries, each stored under a hash of all that it depends on."""

import atexit
import hashlib
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from types import ModuleType

import platformdirs
lazy from filelock import FileLock

from symgeo.build.compiler import BUILDING, PACKAGE, SUFFIX, Builder, MissingCompilerError
from symgeo.errors import BuildError

_PREFIX = "symgeo_"


def cache_directory() -> Path:
    """`SYMGEO_CACHE`, or else the user's cache folder."""
    folder = os.environ.get("SYMGEO_CACHE") or platformdirs.user_cache_dir("symgeo")
    return Path(os.path.expanduser(folder)).absolute()


def cached_files() -> list[Path]:
    """Only what symgeo wrote, as the folder may be shared."""
    return sorted(cache_directory().glob(_PREFIX + "[0-9a-f]" * 24 + ".*"))


def clear() -> None:
    """Windows will not remove a library that is loaded, and the rest go all the same."""
    refusals = []
    for path in cached_files():
        try:
            if path.is_dir():  # of a builder that was killed
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except PermissionError as error:
            refusals.append(error)
    if refusals:
        raise BuildError(
            f"{len(refusals)} of the cache's files could not be removed ({refusals[0]}). Close any "
            "program that is using symgeo, and check that the folder can be written."
        )


def is_generated(recipe: object) -> bool:
    """Whether a recipe has been through the generator, and so has passed every check."""
    return _is_intact(cache_directory() / _source_name(recipe))


def source(recipe: object, generate: Callable[[], str]) -> Path:
    """The Cython source for `recipe`, whose `repr` is the key. A hit does not import SymPy."""
    return _stored(
        _source_name(recipe), lambda path: path.write_text(generate(), "ascii", newline="\n")
    )


def fact(key: object, derive: Callable[[], str]) -> str:
    """A short text that takes SymPy to derive, and so is kept beside the sources."""
    name = _name(_generator(), key) + ".txt"
    return _stored(name, lambda path: path.write_text(derive(), "utf-8")).read_text("utf-8")


def load(source: Path, builder: Builder | None = None) -> ModuleType:
    """Import the module for this source and this machine, building it if need be."""
    flags = [os.environ.get(name) for name in ("CFLAGS", "CPPFLAGS", "LDFLAGS")]
    name = _name(source.read_bytes(), _inlined(), flags, SUFFIX, _processor())
    if name not in sys.modules:
        with builder or Builder() as tools:
            sys.modules[name] = _imported(name, _library(name, source, tools))
    return sys.modules[name]


def _library(name: str, source: Path, builder: Builder) -> Path:
    """Each value of CC has a library of its own. Where there is no compiler, any of them serves."""
    stem = f"{name}.{_digest(os.environ.get('CC', '').strip())[:6]}"

    def build(library: Path) -> None:
        for abandoned in library.parent.glob(f"{stem}{BUILDING}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        builder.build(source, library)

    try:
        return _stored(stem + SUFFIX, build)
    except MissingCompilerError:
        for library in filter(_is_intact, cache_directory().glob(f"{name}.*{SUFFIX}")):
            return library
        raise


def _imported(name: str, library: Path) -> ModuleType:
    found = importlib.util.spec_from_file_location(name, library)
    assert found and found.loader
    try:
        module = importlib.util.module_from_spec(found)
    except ImportError as error:
        raise BuildError(
            f"Cannot load a compiled model ({error}). Set SYMGEO_CACHE to a folder from which "
            "programs may run, or check CC and CFLAGS."
        ) from None
    found.loader.exec_module(module)
    return module


def _stored(name: str, write: Callable[[Path], object]) -> Path:
    path = cache_directory() / name
    if _is_intact(path):
        return path
    with suppress(OSError):  # a cache that cannot be written costs time, and nothing else
        return _written(path, write)
    try:
        return _written(_scratch_directory(os.getpid()) / name, write)
    except OSError as error:
        raise BuildError(
            f"Cannot write to {path.parent}, nor to a temporary folder ({error}). Set "
            "SYMGEO_CACHE to a folder that can be written."
        ) from None


def _written(path: Path, write: Callable[[Path], object]) -> Path:
    """The lock is the kernel's, so it dies with a builder that is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not _is_intact(path):
            write(path)
            _seal(path).write_text(_digest(path.read_bytes()))
    return path


@cache
def _scratch_directory(process: int) -> Path:
    folder = tempfile.mkdtemp(prefix="symgeo-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:  # and not a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def _seal(path: Path) -> Path:
    return path.with_name(path.name + ".sha256")


def _is_intact(path: Path) -> bool:
    """Loading a truncated library would kill the process, so each file has a checksum."""
    try:
        return _seal(path).read_bytes() == _digest(path.read_bytes()).encode()
    except OSError:
        return False


def _digest(*parts: object) -> str:
    return hashlib.sha256(
        b"\0".join(p if isinstance(p, bytes) else ascii(p).encode() for p in parts)
    ).hexdigest()


def _name(*parts: object) -> str:
    return _PREFIX + _digest(*parts)[:24]


def _source_name(recipe: object) -> str:
    return _name(_generator(), recipe) + ".pyx"


@cache
def _generator() -> str:
    """Any change to the code that derives or prints a module gives its source a new key."""
    stages = ("numerics", "specification", "expectations", "geometry", "codegen")
    paths = [path for stage in stages for path in (PACKAGE / stage).glob("*.p[yx]*")]
    paths.append(PACKAGE / "runtime" / "description.py")
    template = files("symgeo.templates").joinpath("module.pyx.jinja")
    return _digest(template.read_bytes(), *(path.read_bytes() for path in sorted(paths)))


@cache
def _inlined() -> str:
    """What a library holds besides its own source: the headers, and the way it is compiled."""
    paths = [*PACKAGE.glob("numerics/*.pxd"), PACKAGE / "runtime" / "kernel.pxd"]
    paths.append(PACKAGE / "build" / "toolchain.py")
    return _digest(*(path.read_bytes() for path in sorted(paths)))


@cache
def _processor() -> str:
    """Libraries are built for one CPU's instructions, and caches are shared between machines."""
    with suppress(OSError, StopIteration, subprocess.SubprocessError):
        if sys.platform == "linux":
            with open("/proc/cpuinfo") as lines:
                return next(line for line in lines if re.match("flags|Features", line))
        if sys.platform == "darwin":  # whose host name changes with its network
            query = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(query, text=True) + platform.machine()
    return platform.node() + os.environ.get("PROCESSOR_IDENTIFIER", "")
