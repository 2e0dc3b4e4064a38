"""From a Cython file to a library. The tools run in subprocesses, and leave this one as it was."""

import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
lazy from concurrent.futures import ThreadPoolExecutor

from symgeo.errors import BuildError
lazy from symgeo.build import toolchain

PACKAGE = Path(__file__).parents[1]
SUFFIX: str = sysconfig.get_config_var("EXT_SUFFIX")
#: In the name of the folder of a build that has not ended.
BUILDING = ".building-"


class MissingCompilerError(BuildError):
    """A model has to be compiled, and this machine has no compiler that works."""


class Builder(ExitStack):
    """The tools for one build. Leaving its `with` block ends any that are still running."""

    _translate: Callable[[bytes], str | None] | None = None

    def prepare(self) -> Callable[[bytes], str | None]:
        """Start Cython, if that is not yet done, so that it loads while the source is written."""
        if self._translate is None:
            folder = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            directives = ",".join(f"{name}={value}" for name, value in toolchain.DIRECTIVES.items())
            script = [sys.executable, "-P", str(PACKAGE / "build" / "translate.py")]
            command = [*script, "-X", directives, "-I", str(PACKAGE.parent)]
            self._translate = self.enter_context(toolchain.started(command, Path(folder)))
        return self._translate

    def build(self, source: Path, library: Path, portable: bool = False) -> Path:
        """Build `source` as `library`, which appears whole or not at all.

        The module is named as the library is, up to the first dot.
        """
        stem = library.name.removesuffix(SUFFIX) + BUILDING
        folder = tempfile.TemporaryDirectory("", stem, library.parent, ignore_cleanup_errors=True)
        with folder as scratch, ThreadPoolExecutor(1) as aside:
            draft = Path(scratch, library.name.partition(".")[0] + ".pyx").absolute()
            shutil.copyfile(source, draft)
            translation = aside.submit(self.prepare(), os.fsencode(draft))
            try:
                compiler = toolchain.find_compiler()
                flags = compiler.portable_flags if portable else compiler.native_flags
                if (failure := translation.result()) is not None:
                    raise BuildError(
                        f"Cython could not translate this model ({toolchain.cause_in(failure)}). "
                        "The C compiler is not at fault. Install symgeo and Cython again, and if "
                        "that does not help, report the model as a bug in symgeo."
                    )
                compiler.build(draft.with_suffix(".c"), draft.with_suffix(SUFFIX), flags)
            except toolchain.NoCompilerError as error:
                raise MissingCompilerError(f"This model has to be compiled. {error}") from None
            except toolchain.ToolError as error:
                raise BuildError(f"This model could not be compiled. {error}") from None
            return draft.with_suffix(SUFFIX).replace(library)


def compile_module(source: Path, library: Path, portable: bool = False) -> Path:
    """Build a source that is already written, as `Builder.build` does."""
    with Builder() as builder:
        return builder.build(source, library, portable)
