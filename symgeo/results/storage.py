"""A fit as versioned JSON: its numbers, and all that is needed to find its solution anew."""

import hashlib
import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

lazy import pandas as pd

from symgeo import __version__
from symgeo.data.dataset import Dataset
from symgeo.data.files.writing import replacing
from symgeo.errors import DataError
from symgeo.estimators.request import Request
from symgeo.results.encoding import decoded, encoded
from symgeo.results.fitted import Fitted
from symgeo.specification.definition import Definition
from symgeo.specification.loss import Loss
from symgeo.specification.spec import Spec
lazy from symgeo.data.formulas import read_formula

#: Raised whenever an earlier symgeo could not read the file.
FORMAT = 2
_KIND = "symgeo fit"


def save(fit: Fitted, path: str | PathLike[str]) -> None:
    """The file appears whole, or stays as it was."""
    content = encoded(_record(fit))
    header = {"kind": _KIND, "format": FORMAT, "symgeo": __version__, "sha256": _checksum(content)}
    with replacing(path) as draft:
        draft.write_text(json.dumps(header | {"fit": content}) + "\n", "ascii")


def read(path: str | PathLike[str]) -> Fitted:
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["kind"] == _KIND and stored["format"] > FORMAT:
            why = (
                f"it has format {stored['format']}, and this symgeo reads format {FORMAT}. "
                "Upgrade symgeo"
            )
        elif stored["sha256"] != _checksum(stored["fit"]):
            why = "it is damaged: its contents have changed since it was saved"
        else:
            record = json.loads(json.dumps(stored["fit"]), object_hook=decoded)
            return _fit(_from_format_1(record) if stored["format"] == 1 else record)
    except OSError as error:
        why = str(error.strerror)
    except ValueError, TypeError, LookupError, AttributeError, RecursionError:
        why = "it is damaged, or was not written by `fit.save`"
    raise DataError(f"Cannot load {path}: {why}.")


def _record(fit: Fitted) -> dict[str, Any]:
    model, loss = fit.model, fit.request.loss
    inputs = {
        "model": {
            "spec": model.spec.to_record(),
            "formulas": model.formulas,
            "rate": model.rate,
            "held": model.held,
        },
        "request": _given(fit.request) | {"loss": _given(loss) if isinstance(loss, Loss) else loss},
        "dataset": _described(fit.dataset),
    }
    return {name: value for name, value in _given(fit).items() if name not in inputs} | inputs


def _given(record: Any) -> dict[str, Any]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: value for name, value in values.items() if value is not None}


def _described(dataset: Dataset) -> dict[str, Any]:
    """Options at their defaults are left out, as are the codes, which a fit's own copy has lost."""
    plain = _given(Dataset(None, missing_codes=()))
    return {k: x for k, x in _given(dataset).items() if k not in plain or x != plain[k]}


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its `auto` had another rule, so the fit keeps the method that was chosen then."""
    _as_read_then(record["dataset"], record["model"]["formulas"])
    if not Request(**record["request"]).is_open:
        return record | {"reason": "The method was asked for."}
    request = record["request"] | {"chosen": record["method"]}
    return record | {"request": request, "reason": "It was the default when this fit was saved."}


def _as_read_then(dataset: dict[str, Any], formulas: list[list[str]]) -> None:
    """Format 1 kept the table as it was given. Some columns would now be refused, or renamed."""
    table = dataset["data"]
    if isinstance(event := dataset.get("event"), str):
        dataset["event"] = table[event]
    for _, text in formulas:
        formula = read_formula(text)
        for name in formula.covariates:
            column = pd.Series(table[name]).infer_objects()
            if column.dtype.kind == "O" or name in formula.level_columns:
                table[name] = column.astype("category")


def _fit(record: dict[str, Any]) -> Fitted:
    model, request = _frozen(record["model"]), record["request"]
    if isinstance(request.get("loss"), dict):
        request["loss"] = Loss(**_frozen(request["loss"]))
    parts = {
        "model": Definition(
            Spec.from_record(model["spec"]),
            model["formulas"],
            model.get("rate"),
            model.get("held", ()),
        ),
        "dataset": Dataset(**record["dataset"], missing_codes=()),
        "request": Request(**request),
        "box": _frozen(record["box"]),
    }
    return Fitted(**record | parts)


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
