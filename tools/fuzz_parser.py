"""Fuzz the formula parser: any text gives a formula or a ModelError, quickly, and runs nothing.

    python3.14 tools/fuzz_parser.py -max_total_time=600

It needs Atheris, which has no build for Python 3.15. Arguments go to libFuzzer, and override
the caps below.
"""

import sys
from pathlib import Path
from types import ModuleType

import atheris
import sympy as sp

# The package's own __init__ has lazy imports, which are new in Python 3.15. The parser has none.
sys.modules["symgeo"] = ModuleType("symgeo")
sys.modules["symgeo"].__path__ = [str(Path(__file__).parents[1] / "symgeo")]

with atheris.instrument_imports(include=["symgeo.specification"]):
    from symgeo.errors import ModelError
    from symgeo.specification.functions import CONSTANTS, FUNCTIONS
    from symgeo.specification.parser import parse, parse_condition
    from symgeo.specification.ranges import parse_support

CAPS = ["-rss_limit_mb=1500", "-timeout=20", "-max_len=200"]
SYMBOLS = {"a": sp.Symbol("a", positive=True), "b": sp.Symbol("b", real=True)}
SCOPE = SYMBOLS | {"x": sp.Symbol("x", real=True)}
#: Reaches `eval` only if the text does, since nothing else spells it.
CANARY = "canary_name"

ATOMS = [*SCOPE, *CONSTANTS, CANARY, "0", "1", "2", "9", "999", "0.5", "1e300", "1e-300", "oo"]
OPERATORS = ["+", "-", "*", "/", "**", "**-", ",", "<", ">=", "&", ".."]
WORDS = [*ATOMS, *OPERATORS, *(f"{name}(" for name in FUNCTIONS), "(", ")"]


def refuse_evaluation(event: str, arguments: tuple) -> None:
    if event == "compile" and CANARY in str(arguments[0]):
        raise SystemExit(f"The text was compiled as Python: {arguments[0]!r}")


def formula(choices: atheris.FuzzedDataProvider, depth: int = 0) -> str:
    """Well-formed text, which gets past the grammar and reaches SymPy."""
    kind = choices.ConsumeIntInRange(0, 4) if depth < 12 else 0
    if kind == 0:
        return choices.PickValueInList(ATOMS)
    first = formula(choices, depth + 1)
    if kind <= 2:
        return f"({first}{choices.PickValueInList(OPERATORS[:6])}{formula(choices, depth + 1)})"
    second = f", {formula(choices, depth + 1)}" if kind == 4 else ""
    return f"{choices.PickValueInList(list(FUNCTIONS))}({first}{second})"


def read(data: bytes) -> None:
    style, rest = data[:1], data[1:]
    if style < b"\x30":
        text = rest.decode(errors="replace")
    elif style < b"\x60":
        text = "".join(WORDS[byte % len(WORDS)] for byte in rest)
    else:
        text = formula(atheris.FuzzedDataProvider(rest))
    for reader in (
        lambda: parse(text, SCOPE),
        lambda: parse_condition(text, SCOPE),
        lambda: parse_support(text, "x", SYMBOLS, {}),
    ):
        try:
            reader()
        except ModelError as error:
            if "seconds" in str(error):
                print(f"Only the deadline stopped {text!r}", file=sys.stderr)
        except BaseException:
            print(f"The text was {text!r}", file=sys.stderr)
            raise


if __name__ == "__main__":
    sys.addaudithook(refuse_evaluation)
    atheris.Setup([sys.argv[0], *CAPS, *sys.argv[1:]], read)
    atheris.Fuzz()
