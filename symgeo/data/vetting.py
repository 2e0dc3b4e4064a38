"""Formulaic runs the factors of a formula as Python, so each is vetted first."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from symgeo.errors import ModelError
from symgeo.runtime.problem import MAX_COEFFICIENTS

_NUMPY = ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt", "tanh")
CONTEXT = {"offset": lambda values: values} | {name: getattr(np, name) for name in _NUMPY}
_TRANSFORMS = ("C", "I", "Q", "bs", "cc", "cr", "center", "poly", "scale", "standardize")
_CONTRASTS = ("Diff", "Helmert", "Poly", "Sum", "Treatment")
_CALLS = {*CONTEXT, *_TRANSFORMS, *_CONTRASTS}
_CALLS |= {f"np.{name}" for name in _NUMPY} | {f"contr.{name.lower()}" for name in _CONTRASTS}
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.BitAnd, ast.BitOr)
#: Names that Python keeps for itself but that a formula has no use for, as in log(yield).
_KEYWORDS = set(keyword.kwlist) - {"True", "False", "None", "in", "not", "is", "and", "or"}
#: A name in backticks, or a label in quotes.
QUOTED = r"""`[^`]*`|'[^']*'|"[^"]*\""""


def as_python(text: str) -> str:
    """Inside a call, R's ^ is a power, and its names may hold dots or be keywords."""
    parts, is_call = [], [False]
    for token in re.findall(rf"(?s){QUOTED}|[^\W\d][\w.]*(?:\s*\()?|\d[\w.]*|.", text):
        if token[-1] in "({":
            is_call.append(is_call[-1] or token != "(")
        elif token in ")}" and len(is_call) > 1:
            is_call.pop()
        elif is_call[-1] and token == "^":
            token = "**"
        elif is_call[-1] and token.strip("`") in _KEYWORDS:
            token = f"Q({token.strip('`')!r})"
        elif is_call[-1] and re.fullmatch(r"(?!contr\.|np\.)[^\W\d]\w*(\.[^\W_]\w*)+", token):
            token = f"`{token}`"
        parts.append(token)
    return unicodedata.normalize("NFC", "".join(parts))


def columns_in(terms: Any) -> set[str]:
    """The columns that some terms read. Anything but arithmetic and known calls is refused."""
    return {name for factor, tree in _trees(terms) for name in _vetted(tree, factor)}


def _trees(terms: Any) -> Iterator[tuple[str, ast.expr]]:
    for factor in {factor for term in terms for factor in term.factors}:
        if factor.eval_method.value == "lookup":
            yield factor.expr, ast.Call(ast.Name("Q"), [ast.Constant(factor.expr)], [])
        elif factor.eval_method.value == "python":
            code = re.sub(r"`([^`]*)`", lambda quoted: f"Q({quoted[1]!r})", factor.expr)
            yield factor.expr, ast.parse(code, mode="eval").body


def _vetted(node: ast.expr, factor: str) -> set[str]:
    def within(*parts: ast.expr) -> set[str]:
        return {name for part in parts for name in _vetted(part, factor)}

    match node:
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return {name}
        case ast.Name(name):
            return set() if name in _CONTRASTS else {name}
        case ast.Constant():
            return set()
        case ast.Attribute() if ast.unparse(node) in _CALLS:
            return set()
        case ast.List(items) | ast.Tuple(items):
            return within(*items)
        case ast.UnaryOp(_, operand):
            return within(operand)
        case ast.Compare(left, _, others):
            return within(left, *others)
        case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC):
            names = within(left, right)
            # Python would take 9**9**9, or a long multiple of a list, at its word.
            if (
                _is_numeric(left)
                and _is_numeric(right)
                and (names or type(operator) is not ast.Pow)
            ):
                return names
        case ast.Call(ast.Name("poly" | "bs" | "cr" | "cc")) if _is_too_wide(node):
            raise ModelError(f"{factor[:80]!r} must have at most {MAX_COEFFICIENTS} columns.")
        case ast.Call(function, arguments, keywords) if ast.unparse(function) in _CALLS:
            return within(*arguments, *(keyword.value for keyword in keywords))
    raise ModelError(
        f"The factor {factor[:80]!r} is not allowed in a formula. Use columns, arithmetic, and "
        f"{', '.join(sorted([*CONTEXT, *_TRANSFORMS]))}; or compute it as a column first."
    )


def _is_numeric(node: ast.expr) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return not (is_text or isinstance(node, ast.List | ast.Tuple))


def _is_too_wide(call: ast.Call) -> bool:
    sizes = call.args[1:2] + [x.value for x in call.keywords if x.arg in ("degree", "df")]
    return not all(
        isinstance(size, ast.Constant) and size.value in (None, *range(MAX_COEFFICIENTS + 1))
        for size in sizes
    )


def roles_in(terms: Any) -> tuple[set[str], set[str]]:
    """The columns that are only ever made into levels, and those that are combined as truths."""
    levels, others, truths = set(), set(), set()
    for factor, tree in _trees(terms):
        match tree:
            case ast.Call(ast.Name("C"), [ast.Name() | ast.Call(ast.Name("Q")), *_]):
                levels |= _vetted(tree, factor)
            case _:
                others |= _vetted(tree, factor)
        for node in ast.walk(tree):
            if isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert):
                for part in ast.iter_child_nodes(node):
                    truths |= (
                        _vetted(part, factor) if isinstance(part, ast.Name | ast.Call) else set()
                    )
    return levels - others, truths
