"""What a generated module says about itself, so that running it needs no SymPy."""

import json
import math
from dataclasses import asdict, dataclass, field

from symgeo.errors import BuildError

#: Raised whenever a module that was built earlier could not run on this runtime.
FORMAT = 2


@dataclass(frozen=True)
class Description:
    name: str
    #: For each routine, in the module's order, how many values it takes and gives.
    routines: dict[str, list[int]]
    parameters: list[str]
    lower: list[float]
    upper: list[float]
    circular: list[bool]

    density: str = ""
    variables: list[str] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)
    #: For each variable: "continuous", "discrete" or "circular".
    kinds: list[str] = field(default_factory=list)
    #: The row ends with the previous value of the variable.
    markov: bool = False
    #: The geometry is summed over rows, and the data are not reduced to statistics.
    by_rows: bool = False
    #: The parameters that stand for linear predictors.
    linked: list[str] = field(default_factory=list)
    #: The row goes on with (lower, upper, lumped), and then with the window (left, right).
    cells: bool = False
    truncated: bool = False
    is_likelihood: bool = True
    #: The one-form is the differential of a function that the routine `score` gives.
    has_potential: bool = True
    #: The user gave the metric, so only its Levi-Civita connection is known.
    given_metric: bool = False
    #: Some parameter values make an observation impossible.
    constrained: bool = False
    #: Of the values that the routine `columns` gives, this many come first and are averaged once.
    means: int = 0
    #: The quadratures that no table spares: in the one-form of a row, and in the metric.
    integrals: list[int] = field(default_factory=lambda: [0, 0])
    #: The parameter on which alone the sums over observations depend, if there is one.
    pivot: int | None = None
    #: Where the expectations exist; the routine `conditions` is positive there.
    conditions: list[str] = field(default_factory=list)
    #: The parameters' declared (lower, upper). `lower` and `upper` are cut to the conditions.
    ranges: list[list[float]] = field(default_factory=list)
    #: A full exponential family, whose likelihood has a single peak.
    is_exponential: bool = False
    #: An end of a continuous support that has a mass of its own, which `density` gives there.
    atom: float | None = None
    #: A point that satisfies the constraints, where those tie the parameters to each other.
    feasible: list[float] = field(default_factory=list)

    def to_json(self) -> str:
        items = {"format": FORMAT, **asdict(self)}
        return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in items.items())

    @classmethod
    def from_json(cls, text: str) -> Description:
        items = json.loads("{" + text + "}")
        if items.pop("format") != FORMAT:
            raise BuildError("This module is from another version of symgeo. Generate it again.")
        return cls(**items)

    def size(self, routine: str) -> int:
        """How many values a routine gives; 0 if the module has no need of it."""
        return self.routines.get(routine, [0, 0])[1]

    def ends(self, declared: bool = False) -> tuple[list[float], list[float]]:
        """Where the geometry exists, or else the declared ranges. Each circle is unrolled."""
        lower, upper = zip(*self.ranges) if declared else (self.lower, self.upper)
        return (
            [-math.inf if wraps else end for end, wraps in zip(lower, self.circular)],
            [math.inf if wraps else end for end, wraps in zip(upper, self.circular)],
        )
