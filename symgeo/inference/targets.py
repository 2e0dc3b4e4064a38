"""What a user can ask to have estimated, as records that are parsed once."""

import ast
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from symgeo.errors import ArgumentError
from symgeo.specification.text import text_of
lazy from symgeo.expectations.numeric import numeric

#: The quantities of the fitted law, with how many arguments each may take.
ARGUMENTS = {
    "quantile": (1,), "return_level": (1, 2), "survival": (1,), "cdf": (1,), "hazard": (1,),
    "mean": (0,),
}  # fmt: skip
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_WITHIN = rf"""(?:{_QUOTED}|[^()'"`]|\([^()]*\))*"""
_PARTS = re.compile(
    rf"`(?P<name>[^`]*)`|\b(?P<kind>{'|'.join(ARGUMENTS)})\s*\((?P<given>{_WITHIN})\)"
)
_LONGEST = 5000


@dataclass(frozen=True)
class Quantity:
    """A quantity of the law of one observation, such as quantile(0.1)."""

    label: str
    kind: str
    arguments: tuple[float, ...] = ()
    #: (covariate, value), where the quantity names its own.
    at: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, kind: str, *arguments: Any) -> Quantity:
        label = f"{kind}({', '.join(map(str, arguments))})"
        try:
            return _checked(cls(label, kind, tuple(map(float, arguments))))
        except (TypeError, ValueError) as error:
            raise (error if isinstance(error, ArgumentError) else _unreadable(label)) from None

    @property
    def tails(self) -> tuple[float, float]:
        """The probabilities short of and beyond a quantile or a return level."""
        if self.kind == "quantile":
            return self.arguments[0], 1 - self.arguments[0]
        beyond = 1 / max(math.prod(self.arguments), 1)
        return 1 - beyond, beyond


@dataclass(frozen=True)
class Expression:
    """A formula in the parameters and in quantities. A bare name is one too."""

    label: str
    #: The text, with `slot(k)` in place of each of `parts`.
    formula: str
    #: Quantities, and names that were written between backticks.
    parts: tuple[Quantity | str, ...] = ()


@dataclass(frozen=True)
class Callback:
    """A user's vectorised function of the parameters."""

    label: str
    function: Callable[..., Any]


Target = Quantity | Expression | Callback


def slot(k: int) -> str:
    return f"part_{k}_"


def target_of(given: Any) -> Target:
    """`given` is text, a SymPy expression, or a function."""
    if isinstance(given, Target):
        return given
    if callable(given) and not hasattr(given, "free_symbols"):
        return Callback(getattr(given, "__name__", "function"), given)
    return _parsed(text_of(given))


def targets_of(given: Any) -> list[Target]:
    """One target or several, each with a label of its own."""
    targets = [target_of(item) for item in listed(given)]
    labels = [target.label for target in targets]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise ArgumentError(f"Two targets are called {twice[0]!r}. Give each once, or by name.")
    return targets


def listed(items: Any) -> list[Any]:
    """One item, or several."""
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


@lru_cache(maxsize=256)
def _parsed(text: str) -> Target:
    if len(text) > _LONGEST:
        raise ArgumentError(f"A target may have {_LONGEST} characters at most.")
    parts: list[Quantity | str] = []

    def taken(match: re.Match[str]) -> str:
        parts.append(match["name"] if match["kind"] is None else _quantity(match))
        return slot(len(parts) - 1)

    formula = _PARTS.sub(taken, text)
    if formula.strip() == slot(0) and parts and isinstance(only := parts[0], Quantity):
        return Quantity(text, only.kind, only.arguments, only.at)
    return Expression(text, formula, tuple(parts))


def _quantity(match: re.Match[str]) -> Quantity:
    """Python's grammar reads the arguments. Nothing is run."""
    names: dict[str, str] = {}

    def plain(quoted: re.Match[str]) -> str:
        if not quoted[0].startswith("`"):
            return quoted[0]
        names[slot(len(names))] = quoted[0][1:-1]
        return slot(len(names) - 1)

    try:
        call: Any = ast.parse(f"f({re.sub(_QUOTED, plain, match['given'])})", mode="eval").body
        arguments = tuple(float(_constant(node)) for node in call.args)
        at = tuple((names.get(x.arg, x.arg), _constant(x.value)) for x in call.keywords)
    except SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError:
        raise _unreadable(match[0]) from None
    return _checked(Quantity(match[0], match["kind"], arguments, at))


def _constant(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return float(numeric(ast.unparse(node), ())())


def _checked(quantity: Quantity) -> Quantity:
    arguments = quantity.arguments
    if len(arguments) not in ARGUMENTS[quantity.kind] or any(map(math.isnan, arguments)):
        raise _unreadable(quantity.label)
    if quantity.kind in ("quantile", "return_level") and not min(*quantity.tails, *arguments) > 0:
        raise ArgumentError(
            f"{quantity.label} needs a probability between 0 and 1, or a period above 1."
        )
    return quantity


def _unreadable(text: str) -> ArgumentError:
    return ArgumentError(
        f"Cannot read {text[:80]!r}: write as in quantile(0.1), return_level(100) or mean()."
    )
