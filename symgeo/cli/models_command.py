"""symgeo models"""

from symgeo.build.modules import PREBUILT
from symgeo.catalogue import SIZED, SPECS
from symgeo.cli.terminal import show, show_table


def models(*, densities: bool = False) -> None:
    """List the catalogue of models.

    Parameters
    ----------
    densities
        Show each density too.
    """
    examples = {spec.name: spec for spec in (sized(3) for sized in SIZED.values())}
    rows = [
        [
            name + " *" * (name in PREBUILT),
            ", ".join(dict(spec.free)),
            " by ".join(spec.support),
            *[spec.statement] * densities,
        ]
        for name, spec in sorted((SPECS | examples).items())
    ]
    header = ["model", "parameters", "support", *["density"] * densities]
    show_table(header, rows, labels=len(header))
    show("\n* Prebuilt. The others are compiled on first use.")
    show("In place of the 3 in a name, give your own number of parts or categories.")
