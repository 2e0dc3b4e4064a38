"""Build the runtime and the prebuilt models. Everything else is in pyproject.toml."""

import os
import runpy
from pathlib import Path

from setuptools import find_packages, setup

toolchain = runpy.run_path("symgeo/build/toolchain.py")
sources = {
    ".".join(path.with_suffix("").parts): str(path) for path in Path("symgeo").rglob("*.pyx")
}
sources |= {f"symgeo.generated.{path.stem}": str(path) for path in Path("generated").glob("*.pyx")}

setup(
    packages=[*find_packages(include=["symgeo*"]), "symgeo.generated", "symgeo.templates"],
    package_dir={"symgeo.generated": "generated", "symgeo.templates": "templates"},
    package_data={"": ["*.pxd", "*.pxi", "*.pyx", "*.jinja", "*.csv", "py.typed"]},
    exclude_package_data={"": ["*.c"]},
    ext_modules=toolchain["cythonized"](sources, ".", build_dir="build"),
    cmdclass={"build_ext": toolchain["Build"]},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
