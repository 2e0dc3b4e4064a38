"""All that a study is, as one record that can be sent to another process."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from symgeo.data.place import Place
from symgeo.errors import ArgumentError
from symgeo.estimators.request import Request
from symgeo.inference.targets import Target, listed
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import METHODS
from symgeo.studies.design import StudyDesign

#: Corrections of the MLE that refit it to other data.
COMPARATORS = ("bootstrap", "jackknife")


@dataclass(frozen=True)
class Contender:
    label: str
    request: Request
    comparator: str | None = None
    #: A user's own function of a sample.
    estimator: Callable[..., Any] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class StudyPlan:
    design: StudyDesign = field(compare=False)
    truth: Array = field(compare=False)
    sizes: list[int] = field(compare=False)
    contenders: list[Contender] = field(compare=False)
    #: The MLE, with the options that all methods share.
    baseline: Request = field(compare=False)
    targets: list[Target] = field(compare=False)
    place: Place | None = field(compare=False)
    replicates: int
    baseline_replicates: int
    coverage_replicates: int
    resamples: int
    level: float
    seed: int
    #: By this a worker knows a plan that it has already set up.
    token: uuid.UUID = field(default_factory=uuid.uuid4)


def contenders_of(methods: Any, shared: Mapping[str, Any]) -> list[Contender]:
    """`methods` are names or functions, or a mapping from labels to those or to a fit's options."""
    entries = (
        methods.items()
        if isinstance(methods, Mapping)
        else [(getattr(x, "__name__", x), x) for x in listed(methods)]
    )
    contenders = []
    for label, entry in entries:
        if callable(entry):
            contenders.append(Contender(str(label), Request("mle"), "own", entry))
            continue
        options = dict(shared) | (dict(entry) if isinstance(entry, Mapping) else {"method": entry})
        name, known = options.get("method", "auto"), ("auto", *METHODS, *COMPARATORS)
        if name not in known:
            raise ArgumentError(f"There is no method {name!r}. Choose from {', '.join(known)}.")
        comparator = name if name in COMPARATORS else None
        request = Request.of(options | {"method": "mle" if comparator else name})
        contenders.append(Contender(str(label), request, comparator))
    if not contenders or len({x.label for x in contenders}) < len(contenders):
        raise ArgumentError("Give at least one method, and each only once.")
    return contenders
