"""Three small data sets, from the R package boot 1.3-28.1, whose licence is "Unlimited".

aircondit, aircondit7: hours between failures of the air conditioning of two aircraft.
    Proschan (1963), Technometrics 5.
darwin: differences in height, in eighths of an inch, of crossed and self-fertilised plants.
    Darwin (1876); Fisher (1935).
"""

from importlib.resources import files

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array

NAMES = ("aircondit", "aircondit7", "darwin")


def load(name: str) -> Array:
    if name not in NAMES:
        raise ArgumentError(f"There is no data set {name!r}. Choose from {', '.join(NAMES)}.")
    return np.array(files(__name__).joinpath(f"{name}.csv").read_text().split()[1:], dtype=float)
