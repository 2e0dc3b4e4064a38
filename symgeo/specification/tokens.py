"""A formula's text as numbers, names and operators, in ASCII or as a paper prints them."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from symgeo.errors import ModelError
from symgeo.specification.limits import MAX_LENGTH

NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([-+]?[0-9]+))?")
#: Each opening bracket, and the one that closes it.
BRACKETS = {"(": ")", "[": "]", "{": "}"}

_OPERATOR = re.compile(r"\*\*|[<>=!]=|[-+*/^()\[\]{},<>&|!√]")
_PRINTED = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*", "·": "*", "⋅": "*"}
    | {"≤": "<=", "≥": ">=", "≠": "!="}
)
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_LOWERED = str.maketrans(_RAISED, "0123456789-")
#: A longer word is not tried as a product of names.
_LONGEST_PRODUCT = 24


class Token(NamedTuple):
    text: str
    #: Whether white space comes before it.
    spaced: bool = False


def tokens(text: str, names: Collection[str], words: Collection[str]) -> Iterator[Token]:
    """`names` are declared, and may be run together as in λx. `words` have another meaning."""
    if len(text) > MAX_LENGTH:
        raise ModelError(f"it is longer than {MAX_LENGTH} characters")
    text = re.sub(
        f"[{_RAISED}]+", lambda run: f"^({run[0].translate(_LOWERED)})", text.translate(_PRINTED)
    )
    start = 0
    while start < len(text):
        end, spaced = start + 1, text[start - 1 : start].isspace()
        if match := NUMBER.match(text, start) or _OPERATOR.match(text, start):
            end = match.end()
            yield Token(match[0], spaced)
        elif text[start].isidentifier():
            while end < len(text) and ("_" + text[end]).isidentifier():
                end += 1
            word, is_raised = text[start:end], text[end:].lstrip().startswith(("^", "**"))
            is_known = word in names or word in words
            first, *others = [word] if is_known else _factors(word, {*names, "π"}, is_raised)
            yield from (Token(first, spaced), *map(Token, others))
        elif not text[start].isspace():
            raise ModelError(f"the character {text[start]!r} has no meaning in a formula")
        start = end


def _factors(word: str, names: set[str], is_raised: bool) -> list[str]:
    """The distinct names that spell the word, or else the word itself."""

    def spellings(rest: str, unused: set[str]) -> Iterator[list[str]]:
        if not rest or (rest == "e" and is_raised and "e" not in names):
            yield list(rest)
        for name in sorted(filter(rest.startswith, unused)):
            for tail in spellings(rest.removeprefix(name), unused - {name}):
                yield [name, *tail]

    found = spellings(word, names) if len(word) <= _LONGEST_PRODUCT else iter(())
    first, second = next(found, [word]), next(found, None)
    if second:
        raise ModelError(
            f"{word!r} is ambiguous: write {'*'.join(first)} or {'*'.join(second)}, as you mean"
        )
    return first
