"""The 100-year level from annual maxima: python return_level.py FILE COLUMN

With no file, it finds the wait between an aircraft's failures that is passed once in 100 waits.
Data: Proschan (1963), Technometrics 5.
"""

import sys

import symgeo

if sys.argv[1:]:
    path, column = sys.argv[1:]
    model, values = symgeo.models.gev, symgeo.read_table(path, [column])[column]
else:
    model, values = symgeo.models.weibull, symgeo.datasets.load("aircondit7")

for method in ("mle", "auto"):
    fit = model.fit(values, method)
    level = fit.return_level(100)
    low, high = level.interval(0.95)
    print(f"{fit.method}: {level.value:.4g}, with a 95% interval from {low:.4g} to {high:.4g}")
