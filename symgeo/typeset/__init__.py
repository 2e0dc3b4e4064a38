"""A geometry as LaTeX: for a paper, or for a notebook."""

from symgeo.geometry.geometry import Geometry
from symgeo.typeset.contents import Choices, Contents
from symgeo.typeset.pages import formula_block, page

__all__ = ["Choices", "display", "latex"]


def latex(geometry: Geometry, document: bool = False, choices: Choices | None = None) -> str:
    """The whole geometry, as a fragment that needs only amsmath, or as a document."""
    contents = Contents(geometry, choices or Choices())
    title = f"The geometry of {geometry.derivation.spec.name}" if document else None
    return page(contents.sections(), contents.notation, title)


def display(geometry: Geometry) -> str:
    """The density, the metric, the bias and V*, as one formula for MathJax or KaTeX."""
    contents = Contents(geometry, Choices(("model", "metric", "bias", "v_star")))
    return formula_block(contents.sections(), contents.notation)
