"""The B10 life of an aircraft's air conditioning, had each wait been cut off at 100 hours.

Data: Proschan (1963), Technometrics 5.
"""

import numpy as np

import symgeo

hours = symgeo.datasets.load("aircondit7")
observed, failed = np.minimum(hours, 100), hours <= 100

for method in ("mle", "auto"):
    fit = symgeo.models.weibull.fit(observed, method, event=failed, censor_times=100)
    b10 = fit.quantile(0.1)
    bound, _ = b10.interval(0.95, side="lower")
    print(f"{fit.method}: B10 is {b10.value:.2f} hours, and above {bound:.2f} with 95% confidence")
print(fit.summary())
