"""Models in TOML. A mistake is reported with its key."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symgeo.build.cache import is_generated
from symgeo.errors import ModelError
from symgeo.specification.spec import FORMS

if TYPE_CHECKING:
    from symgeo.model import Model

_LAWS = ("density", "log_density", *FORMS)
_TEXT = (str, "text in quotes")
_TEXTS = (str | list, "text in quotes, or a list of texts")
#: The type of each key, and how to say it.
_KEYS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(["name", *_LAWS, "previous", "stationary"], _TEXT),
    "parameters": (dict, 'a table of ranges, as in {a = "(0, oo)"}'),
    "support": (str | list | dict, 'a range in quotes, as in "(0, oo)"'),
    **dict.fromkeys(["variable", "covariates", "equations"], _TEXTS),
    "normalize": (bool, "true or false"),
    "criterion": _TEXT,
    "fixed": (dict, "a table of values, as in {a = 2}"),
}


def read_model(path: str | PathLike[str], kind: type[Model]) -> Model:
    keys = _keys(path)
    fixed, equations, criterion = (keys.pop(k, None) for k in ("fixed", "equations", "criterion"))
    with _blaming(path, keys, next(key for key in _LAWS if key in keys)):
        model = kind(**{"name": Path(path).stem, **keys})
    if fixed:
        with _blaming(path, {}, "fixed"):
            model = _checked(model.fix(**fixed))
    if equations is not None:
        with _blaming(path, {}, "equations"):
            model = model.with_equations(equations)
    if criterion is not None:
        with _blaming(path, {}, "criterion"):
            model = _checked(model.with_criterion(criterion))
    return model


def _keys(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        keys = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise ModelError(f"Cannot read the model file {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise ModelError(f"Cannot read the model file {path} as UTF-8 TOML: {error}.") from None
    for key, value in keys.items():
        if key not in _KEYS:
            near = difflib.get_close_matches(key.lower(), _KEYS, 1) or _KEYS
            raise ModelError(f"{path}: the key {key!r} is unknown. Use {', '.join(near)}.")
        if not isinstance(value, _KEYS[key][0]):
            raise ModelError(f"{path}: the key {key!r} must be {_KEYS[key][1]}.")
        if isinstance(value, dict) and (strays := value.keys() & _KEYS.keys()):
            raise ModelError(f"{path}: the key {min(strays)!r} must come above the table [{key}].")
    for choices in (_LAWS, ["parameters"], ["support", "quantile"]):
        if keys.keys().isdisjoint(choices):
            raise ModelError(f"{path}: the key {choices[0]!r} is missing.")
    if keys.keys() >= {"equations", "criterion"}:
        raise ModelError(f"{path}: give the key 'equations' or the key 'criterion', not both.")
    return keys


def _checked(model: Model) -> Model:
    if not is_generated(model.spec):
        model.geometry  # noqa: B018  refuses here, where the key is known
    return model


@contextmanager
def _blaming(path: str | PathLike[str], keys: dict[str, Any], otherwise: str) -> Iterator[None]:
    """A refusal quotes the text at fault: its key is that of the shortest value to hold it."""
    try:
        yield
    except ModelError as error:
        quoted = re.search("'([^']+)'", str(error))
        holders = [
            (len(str(value)), key)
            for key, value in _leaves(keys)
            if quoted and re.search(re.escape(quoted[1]) + r"(?!\w)", str(value))
        ]
        key = min(holders)[1] if holders else otherwise
        raise ModelError(f"{path}, key {key!r}: {error}") from None


def _leaves(keys: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in keys.items():
        if isinstance(value, dict):
            for name, item in value.items():
                yield from [(f"{key}.{name}", item), (f"{key}.{name}", name)]
        else:
            yield from ((key, item) for item in (value if isinstance(value, list) else [value]))
