"""Sections as finished lines of LaTeX."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files

import jinja2

from symgeo.typeset.abbreviations import Abbreviations
from symgeo.typeset.names import escaped
from symgeo.typeset.notation import Notation, ordered_terms
from symgeo.typeset.sections import Equation, Section
from symgeo.typeset.widths import LINE, width

_RELATION, _GUTTER = 14, 20
_MAX_COLUMNS = 3
_NEW_ROW = " \\\\\n"


def page(sections: Sequence[Section], notation: Notation, title: str | None) -> str:
    """A fragment, or with a title a whole document."""
    blocks = [
        {
            "title": section.title,
            "text": section.text,
            "equations": _NEW_ROW.join(_rows(equations, notation, _MAX_COLUMNS)),
            "definitions": _NEW_ROW.join(_rows(definitions, notation, _MAX_COLUMNS)),
        }
        for section, equations, definitions in abbreviated(sections, notation)
    ]
    template = jinja2.Template(
        files("symgeo.templates").joinpath("document.tex.jinja").read_text(encoding="utf-8"),
        # Jinja's own delimiters are common in LaTeX.
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(sections=blocks, title=title and escaped(title))


def formula_block(sections: Sequence[Section], notation: Notation) -> str:
    """The equations alone, in one display, with no text mode and no macro outside amsmath."""
    parts = list(abbreviated(sections, notation))
    equations = [equation for _, own, _ in parts for equation in own]
    definitions = [equation for _, _, own in parts for equation in own]
    rows = _rows(equations + definitions, notation, 1)
    if notation.legend:
        rows.append("&" + r", \quad ".join(notation.legend))
    return "$$\\begin{aligned}\n" + _NEW_ROW.join(rows) + "\n\\end{aligned}$$"


def abbreviated(
    sections: Sequence[Section], notation: Notation
) -> Iterator[tuple[Section, list[Equation], list[Equation]]]:
    """Each section, its shortened equations, and the definitions of the names new in them."""
    sides = [equation.right for section in sections for equation in section.equations]
    names = Abbreviations([side for side in sides if not isinstance(side, str)], notation)
    for section in sections:
        equations = [
            e if isinstance(e.right, str) else replace(e, right=names.shortened(e.right))
            for e in section.equations
        ]
        yield section, equations, names.definitions()


def _rows(equations: Sequence[Equation], notation: Notation, most: int) -> list[str]:
    """The rows of an alignment. Short equations stand side by side."""
    if not equations:
        return []
    margin = max(width(equation.left) for equation in equations) + _RELATION
    broken = [_lines(equation, notation, LINE - margin) for equation in equations]
    cells = [
        f"{equation.left} &{equation.relation} " + (_NEW_ROW + r"&\quad ").join(lines)
        for equation, lines in zip(equations, broken)
    ]
    widest = margin + max(width(" ".join(lines)) for lines in broken)
    columns = max(1, min(most, int(LINE // (widest + _GUTTER))))
    return [" & ".join(cells[start : start + columns]) for start in range(0, len(cells), columns)]


def _lines(equation: Equation, notation: Notation, room: float) -> list[str]:
    """A right-hand side and its note, broken between its terms."""
    if isinstance(equation.right, str):
        return [equation.right]
    first, *others = ordered_terms(equation.right)
    lines, texts = [notation.doprint(first)], []
    for term in others:
        is_negative = term.could_extract_minus_sign()
        size = -term if is_negative else term
        text = notation.doprint(size)
        text = rf"\left({text}\right)" if size.is_Add else text
        texts.append(("- " if is_negative else "+ ") + text)
    for text in filter(None, [*texts, equation.note]):
        if width(f"{lines[-1]} {text}") + width(r"\quad") <= room:
            lines[-1] += f" {text}"
        else:
            lines.append(text)
    return lines
