"""A logistic regression whose MLE does not exist.

Was a wait between failures 230 hours or more? On one aircraft none was, so its log odds run to
minus infinity. Data: Proschan (1963), Technometrics 5.
"""

import pandas as pd

import symgeo

waits = pd.concat(
    pd.DataFrame({"aircraft": name, "long": symgeo.datasets.load(name) >= 230})
    for name in ("aircondit", "aircondit7")
)
model = symgeo.models.bernoulli.regress("long ~ aircraft")

try:
    model.fit(waits, "mle")
except symgeo.FitError as refusal:
    print(refusal)

fit = model.fit(waits)
print(fit.summary())
print(fit.predict({"aircraft": ["aircondit", "aircondit7"]}))
