"""A user's words in LaTeX. Nothing that a user typed gets there by another way."""

import re
import string
import unicodedata

#: Without pi, psi and Gamma, which already have a meaning in the formulas.
GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "omega"),
    *("Delta", "Theta", "Lambda", "Xi", "Sigma", "Upsilon", "Phi", "Omega"),
)
#: Longer words are cut, since TeX cannot break them.
_LONGEST = 32
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}
_SPECIAL = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def escaped(text: str) -> str:
    """Any text, as ASCII that prints it in text mode."""
    return " ".join("".join(map(_text_character, _cut(word))) for word in text.split())


def verbatim(name: str) -> str:
    """An identifier as it is typed, in math mode."""
    spelt = "".join(c if c.isascii() else _greek(c) or _code_point(c) for c in name)
    return r"\mathtt{" + _cut(spelt).replace("_", r"\_") + "}"


def as_letter(name: str) -> str | None:
    """The letter that a name spells, with any subscript: mu, θ, sigma_x or b0."""
    match = re.fullmatch(r"([^\W\d_]+)(?:_([A-Za-z0-9]{1,4})|([0-9]{1,4}))?", name)
    if match is None:
        return None
    stem, subscript = _greek(match[1]) or match[1], match[2] or match[3]
    if stem not in GREEK and not (len(stem) == 1 and stem in string.ascii_letters):
        return None
    letter = "\\" + stem if stem in GREEK else stem
    return f"{letter}_{{{subscript}}}" if subscript else letter


def _greek(text: str) -> str | None:
    words = unicodedata.name(text, "").split() if len(text) == 1 else []
    if len(words) != 4 or words[0] != "GREEK":
        return None
    name = words[3].lower().replace("lamda", "lambda")
    return name.capitalize() if words[1] == "CAPITAL" else name


def _text_character(character: str) -> str:
    if character.isascii() and character.isprintable():
        return _SPECIAL.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0] in string.ascii_letters and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    letter = as_letter(character)
    return f"${letter}$" if letter else _code_point(character) + r"\allowbreak{}"


def _code_point(character: str) -> str:
    return f"(U+{ord(character):04X})"


def _cut(word: str) -> str:
    return word if len(word) <= _LONGEST else word[: _LONGEST - 3] + "..."
