"""symgeo latex"""

from symgeo.cli.options import UNCHANGED, Changes, ModelName, load_model
from symgeo.cli.terminal import progress, show


def latex(
    model: ModelName,
    /,
    *,
    document: bool = False,
    section: tuple[str, ...] = (),
    functional: str | None = None,
    tau: float = 1.0,
    loss: str = "squared",
    changes: Changes = UNCHANGED,
) -> None:
    """Print a model's geometry as LaTeX.

    For example:
      symgeo latex gamma
      symgeo latex my_model.toml --document > geometry.tex

    Parameters
    ----------
    document
        Print a whole document, ready for pdflatex.
    section
        Print only this, such as metric, cumulants, bias or v_star. Repeatable.
    functional
        A formula in the parameters, whose bias is added.
    tau
        The temperature of V*.
    loss
        The loss of V*: squared or fisher_rao.
    """
    chosen = load_model(model, changes)
    with progress(f"Deriving the geometry of {chosen.name}"):
        text = chosen.latex(
            document, sections=section or None, functional=functional, tau=tau, loss=loss
        )
    show(text)
