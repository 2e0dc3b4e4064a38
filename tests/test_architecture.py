import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from support import ROOT

from symgeo.build.modules import PREBUILT, generate
from symgeo.catalogue import SPECS

# As in docs/architecture.md: each imports only from those before it.
STAGES = """
    errors extras numerics datasets specification catalogue expectations geometry typeset runtime
    codegen build law data estimators inference results studies model_file model models ranking
    diffusion scoring cli __main__
""".split()  # noqa: SIM905
SOURCES = sorted(
    path
    for path in (ROOT / "symgeo").rglob("*.p*")
    if path.suffix in (".py", ".pyx", ".pxd", ".pxi")
)


def stage_of(path):
    return path.relative_to(ROOT / "symgeo").parts[0].removesuffix(".py")


def running_text(path):
    """An import for annotations alone is no dependency."""
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".py":
        return text
    tree = ast.parse(text)
    tree.body = [x for x in tree.body if "if TYPE_CHECKING" not in ast.unparse(x)]
    return ast.unparse(tree)


def stages_imported(path):
    text = running_text(path)
    names = re.findall(r"^\s*(?:lazy )?(?:from|import) symgeo\.(\w+)", text, re.MULTILINE)
    for line in re.findall(r"^\s*(?:lazy )?from symgeo import (.*)", text, re.MULTILINE):
        names += line.split(", ")
    return set(names) & set(STAGES)


def test_imports_run_one_way():
    backward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in SOURCES
        if stage_of(path) != "__init__"
        for name in stages_imported(path)
        if STAGES.index(name) > STAGES.index(stage_of(path))
    ]
    assert len(SOURCES) > len(STAGES)
    assert not backward


def test_no_module_is_in_a_circle_of_imports():
    graph = TopologicalSorter()
    for path in (x for x in SOURCES if x.suffix in (".py", ".pyx")):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for module, members in re.findall(r"from (symgeo[\w.]*) import (.*)", running_text(path)):
            graph.add(name, module, *(f"{module}.{x.split()[0]}" for x in members.split(", ")))
    assert len(list(graph.static_order())) > len(SOURCES)


def test_each_class_has_a_name_of_its_own():
    texts = (x.read_text(encoding="utf-8") for x in SOURCES if x.suffix in (".py", ".pyx"))
    names = Counter(re.findall(r"^(?:cdef )?class (\w+)", "\n".join(texts), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", PREBUILT)
def test_a_prebuilt_module_is_current(name):
    """If not, run tools/regenerate.py."""
    assert (ROOT / "generated" / f"{name}.pyx").read_text() == generate(SPECS[name])
