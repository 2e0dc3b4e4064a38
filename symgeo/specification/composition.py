"""Specifications of laws that are made from other laws. Nothing here needs SymPy."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from symgeo.errors import ModelError
from symgeo.specification.spec import Pairs, Spec
from symgeo.specification.text import range_text, text_of

_UNIT = "(0, 1)"


def transformed(spec: Spec, formula: Any, parameters: Any = None, name: str | None = None) -> Spec:
    """The law of a monotone formula in the variable. Its new parameters come last."""
    if not isinstance(parameters, Mapping | None):
        raise ModelError('`parameters` must map each name to its range, as in {"g": "(-oo, oo)"}.')
    text = text_of(formula)
    added = tuple((str(key), range_text(allowed)) for key, allowed in (parameters or {}).items())
    support = f"{text} for {spec.variables[0]} in {spec.support[0]}"
    made = _made("transformed", [spec], text, spec.free + added, name or f"{spec.name}_transformed")
    return replace(made, support=(support,))


def with_atom(spec: Spec, place: Any, name: str | None = None) -> Spec:
    """The law that is at `place` with a probability w, its last parameter, and otherwise `spec`."""
    weight = "w"
    while weight in (*dict(spec.parameters), *spec.covariates, *spec.variables):
        weight += "w"
    parameters = (*spec.free, (weight, _UNIT))
    return _made("atom", [spec], text_of(place), parameters, name or f"{spec.name}_with_atom")


def mixture(first: Spec, second: Spec) -> Spec:
    """The first law with the probability w, its last parameter, and otherwise the second."""
    parameters = (*_suffixed([first, second]), ("w", _UNIT))
    return _made("mixture", [first, second], "w", parameters, f"{first.name}_{second.name}_mixture")


def competing(parts: list[Spec]) -> Spec:
    """The law of the least of independent variables, one from each part."""
    name = "_".join(part.name for part in parts) + "_competing"
    return _made("competing", parts, "", _suffixed(parts), name)


def outer_names(spec: Spec, place: int) -> dict[str, str]:
    """What a law that is made from parts calls the free parameters of one of them."""
    suffix = f"_{place + 1}" if len(spec.parts) > 1 else ""
    return {name: name + suffix for name, _ in spec.parts[place].free}


def _suffixed(parts: Iterable[Spec]) -> Pairs:
    def renamed(text: str, part: Spec, number: int) -> str:
        names = dict(part.free)
        return re.sub(r"\w+", lambda word: word[0] + f"_{number}" * (word[0] in names), text)

    return tuple(
        (f"{name}_{number}", renamed(allowed, part, number))
        for number, part in enumerate(parts, start=1)
        for name, allowed in part.free
    )


def _made(form: str, parts: list[Spec], text: str, parameters: Pairs, name: str) -> Spec:
    for part in parts:
        if len(part.variables) > 1 or part.previous:
            raise ModelError(f"{part.name} must be a law of independent values of one variable.")
        if part.links or part.censored_at or part.metric or not part.is_likelihood:
            raise ModelError(
                f"Make the new law from {part.name} first. Add a regression, censoring or "
                "another way of estimating to the result."
            )
    covariates = tuple(dict.fromkeys(name for part in parts for name in part.covariates))
    first = parts[0]
    return Spec(
        text, parameters, first.support, first.variables, covariates, name,
        form=form, parts=tuple(parts),
    )  # fmt: skip
