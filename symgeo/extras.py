"""Libraries that are not installed with symgeo unless they are asked for."""

import importlib
from types import ModuleType

from symgeo.errors import SymgeoError


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise SymgeoError(
            f"This needs {package}, from symgeo's extra {extra!r}: run pip install {package}."
        ) from error
