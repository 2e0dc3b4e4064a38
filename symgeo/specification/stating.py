"""From a user's arguments to a specification, and from one specification to a variant of it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from symgeo.errors import ModelError
from symgeo.specification.spec import FORMS, SOFTMAX, Spec
from symgeo.specification.text import range_text, text_of
lazy from symgeo.specification.links import simplex_of
lazy from symgeo.specification.ranges import parse_range


def stated(
    functions: Mapping[str, Any],
    parameters: Any,
    support: Any,
    variable: Any,
    covariates: Any,
    name: str | None,
    normalize: bool,
    previous: str | None,
    stationary: Any,
) -> Spec:
    """`functions` has the density, the log density and each of `FORMS`; all but one are None."""
    given = [key for key, formula in functions.items() if formula is not None]
    if len(given) != 1:
        raise ModelError(f"Give a model just one of `{'`, `'.join(functions)}`.")
    (form,) = given
    if support is None and form == "quantile":
        support = ""  # It follows from the function.
    if not isinstance(parameters, Mapping):
        raise ModelError('`parameters` must map each name to its range, as in {"a": "(0, oo)"}.')
    if support is None:
        raise ModelError('Give the `support` of the variable, as in "(0, oo)" or "0..oo".')
    if not isinstance(normalize, bool):
        raise ModelError(f"`normalize` must be true or false, not {normalize!r}.")
    variables = _names(variable)
    if isinstance(support, Mapping):
        support = [support.get(name) for name in variables]
        support = support if len(support) > 1 else support[0]
    if len(variables) == 1 or not isinstance(support, list | tuple):
        support = [support] * len(variables)
    return Spec(
        text_of(functions[form]),
        tuple((str(key), range_text(allowed)) for key, allowed in parameters.items()),
        tuple(map(range_text, support)),
        variables,
        _names(covariates),
        "model" if name is None else str(name),
        is_log=form == "log_density",
        normalize=normalize,
        previous=None if previous is None else str(previous),
        stationary=None if stationary is None else text_of(stationary),
        form=form if form in FORMS else "density",
    )


def _names(names: Any) -> tuple[str, ...]:
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(map(str, names if several else [names]))


def with_link(spec: Spec, name: str, link: Any) -> Spec:
    """Link a parameter. Linked parameters move to the front."""
    if name == spec.shift:
        spec = replace(spec, fixed=tuple(pair for pair in spec.fixed if pair[0] != name))
    free = {name: allowed for name, allowed in spec.free if name not in dict(spec.links)}
    if name not in free:
        raise ModelError(
            f"{name!r} cannot be linked. Choose from: {', '.join(free) or 'none is left'}."
        )
    if group := simplex_with(spec, name):
        if link not in (None, "logit", SOFTMAX) or not free.keys() >= set(group):
            raise ModelError(
                f"{', '.join(group)} lie on a simplex, and are linked together by the multinomial "
                "logit: give no `link`, and hold none of them fixed."
            )
        links = (*spec.links, *((member, SOFTMAX) for member in group))
    elif name in _ties(spec):
        raise ModelError(f"{name} cannot be linked: its range is tied to another parameter.")
    else:
        links = (*spec.links, (name, _default_link(free[name]) if link is None else text_of(link)))
    order = [*dict(links), *dict(spec.parameters)]
    parameters = tuple(sorted(spec.parameters, key=lambda pair: order.index(pair[0])))
    return replace(spec, links=links, parameters=parameters)


def simplex_with(spec: Spec, name: str) -> list[str]:
    """The parameters on one simplex with this one, or none."""
    if name not in _ties(spec):
        return []
    return simplex_of(name, spec.parameters)


def _ties(spec: Spec) -> set[str]:
    """The parameters that are in another's range, or have another in theirs."""
    names = dict(spec.parameters).keys()
    held = {name: names & re.findall(r"\w+", allowed) for name, allowed in spec.parameters}
    return {tied for name, others in held.items() if others for tied in (name, *others)}


def _default_link(allowed: str) -> str:
    """One whose values fill the range."""
    usual = {"(-oo,oo)": "identity", "circle": "identity", "(0,oo)": "log", "(0,1)": "logit"}
    if (link := usual.get(allowed.replace(" ", ""))) is not None:
        return link
    limits = parse_range(allowed, {})
    lower, upper = limits.lower, limits.upper
    if (link := usual.get(f"({lower},{upper})")) is not None:
        return link
    if lower.is_finite and upper.is_finite:
        return f"{lower} + ({upper - lower})*expit(eta)"
    return f"{lower} + exp(eta)" if lower.is_finite else f"{upper} - exp(eta)"


def power_divergence(alpha: Any) -> str:
    """The criterion of Basu, Harris, Hjort and Jones (1998)."""
    power = text_of(alpha)
    return f"integral(density**(1 + {power})) - (1 + 1/({power}))*density**({power})"
