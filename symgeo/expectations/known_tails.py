"""A law's closed tails, written into its specification so that laws made from it have them too."""

from dataclasses import replace

import sympy as sp

from symgeo.expectations.tails import closed_tails
from symgeo.specification.family import family_of
from symgeo.specification.parser import to_text
from symgeo.specification.spec import Spec


def with_known_tails(spec: Spec) -> Spec:
    """The specification with `log_tails`, if they close and do not already follow from it."""
    if len(spec.variables) > 1 or spec.previous or spec.links or not spec.free:
        return spec
    family = family_of(spec)
    tails = {} if family.log_tails or family.atom else closed_tails(family)
    if not tails:
        return spec
    both = (
        tails[side] if side in tails else sp.log(1 - sp.exp(tails[1 - side])) for side in (0, 1)
    )
    return replace(spec, log_tails=tuple(map(to_text, both)))
