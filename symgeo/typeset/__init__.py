"""A geometry as LaTeX: for a paper, or for a notebook."""

from __future__ import annotations

from symgeo.geometry.geometry import Geometry
from symgeo.typeset.contents import Contents
from symgeo.typeset.pages import formula_block, page

__all__ = ["display", "latex"]


def latex(geometry: Geometry, document: bool = False) -> str:
    """The whole geometry, as a fragment that needs only amsmath, or as a document."""
    contents = Contents(geometry)
    title = f"The geometry of {geometry.derivation.spec.name}" if document else None
    return page(contents.everything(), contents.notation, title)


def display(geometry: Geometry) -> str:
    """The density, the metric and the drifts, as one formula for MathJax or KaTeX."""
    contents = Contents(geometry)
    return formula_block(contents.summary(), contents.notation)
