"""Write the sources of the prebuilt models. Reinstall afterwards, so that they are compiled."""

from pathlib import Path

from symgeo.build.modules import PREBUILT, generate
from symgeo.catalogue import SPECS

for name in PREBUILT:
    path = Path(__file__).parents[1] / "generated" / f"{name}.pyx"
    path.write_text(generate(SPECS[name]), "ascii")
