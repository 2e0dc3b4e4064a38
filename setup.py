"""Build the runtime and the prebuilt models. Everything else is in pyproject.toml."""

import os
import runpy
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError
from setuptools.modified import newer_group

toolchain = runpy.run_path("symgeo/build/toolchain.py")
#: Cython's support for typed memory views is compiled once, here, and not into every module.
SUPPORT = "symgeo.numerics.cython_support"


class Build(build_ext):
    """Builds for any processor of this architecture, with the compiler that models will use."""

    def build_extensions(self) -> None:
        self.parallel = self.parallel or min(os.process_cpu_count() or 1, 16)
        try:
            self.c_compiler = toolchain["find_compiler"]()
            self.flags = self.c_compiler.portable_flags
            translated = cythonize(
                [Extension(x.name, x.sources) for x in self.extensions],
                compiler_directives=toolchain["DIRECTIVES"],
                shared_utility_qualified_name=SUPPORT,
                build_dir="build",
                nthreads=self.parallel if self.parallel > 1 else 0,
                force=self.force,
            )
            self.c_files = {x.name: Path(x.sources[0]) for x in translated}
            # With the largest first, no core is left to finish alone.
            self.extensions.sort(key=lambda x: -self.c_files[x.name].stat().st_size)
            super().build_extensions()
        except toolchain["ToolError"] as error:
            raise CompileError(str(error)) from None

    def build_extension(self, extension: Extension) -> None:
        source, library = self.c_files[extension.name], Path(self.get_ext_fullpath(extension.name))
        if self.force or newer_group([source, "symgeo/build/toolchain.py"], library):
            library.parent.mkdir(parents=True, exist_ok=True)
            self.c_compiler.build(source, library, self.flags)


def missing_compiler() -> list[str]:
    """On Linux, pip fetches Zig for the build only if the system has no compiler."""
    if sys.platform == "linux" and not os.environ.get("CC"):
        try:
            toolchain["find_compiler"]()
        except toolchain["NoCompilerError"]:
            return ["ziglang>=0.17"]
    return []


sources = {".".join(x.with_suffix("").parts): x for x in Path("symgeo").rglob("*.pyx")}
sources |= {f"symgeo.generated.{x.stem}": x for x in Path("generated").glob("*.pyx")}

# Where Cython's workers are spawned and not forked, each imports this file.
if __name__ == "__main__":
    setup(
        packages=[*find_packages(include=["symgeo*"]), "symgeo.generated", "symgeo.templates"],
        package_dir={"symgeo.generated": "generated", "symgeo.templates": "templates"},
        package_data={"": ["*.pxd", "*.pxi", "*.pyx", "*.jinja", "*.csv", "py.typed"]},
        exclude_package_data={"": ["*.c"]},
        ext_modules=[
            Extension(SUPPORT, []),
            *(Extension(name, [str(path)]) for name, path in sorted(sources.items())),
        ],
        setup_requires=missing_compiler(),
        cmdclass={"build_ext": Build},
    )
