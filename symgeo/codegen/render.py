"""A kernel plan as the text of a Cython module."""

import textwrap
from collections import defaultdict
from functools import cache
from importlib.resources import files

import jinja2

from symgeo.codegen.model_plan import Plan
from symgeo.codegen.primitives import PRIMITIVES


@cache
def template(name: str) -> jinja2.Template:
    return jinja2.Template(
        files("symgeo.templates").joinpath(name).read_text(encoding="utf-8"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(plan: Plan) -> str:
    program = plan.program
    imports = defaultdict(set)
    for name in program.primitives:
        imports[PRIMITIVES[name].module].add("polygamma" if "polygamma" in name else name)
    tables = {
        f"table_{number}": textwrap.wrap(str(table.values.tolist())[1:-1].replace("nan", "NAN"), 92)
        for number, table in enumerate(program.tables)
        if table.values is not None
    }
    return template("module.pyx.jinja").render(
        imports={module: sorted(names) for module, names in sorted(imports.items())},
        tables=tables,
        routines=program.routines,
        entries=list(plan.description.routines),
        # Users' text reaches the module only here, as ASCII string literals.
        description=[
            ascii(line[start : start + 90])
            for line in plan.description.to_json().splitlines()
            for start in range(0, len(line), 90)
        ],
        is_model="score" in plan.description.routines,
    )
