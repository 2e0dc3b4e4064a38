"""The state of a study in a file, from which it resumes: NumPy's npz, with no pickles."""

import hashlib
import json
import os
import warnings
import zipfile
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from symgeo.errors import ArgumentError, SymgeoWarning
from symgeo.studies.experiment import experiment_of
from symgeo.studies.plan import StudyPlan
from symgeo.studies.tally import Tally

#: Raised whenever the random streams or the tallies change their meaning.
FORMAT = 2
#: A unit that is rounded for a fingerprint may have come out this much different, as a share.
_WOBBLE = 3e-5


class Checkpoint:
    """The tallies at each sample size. They say themselves how many replicates are done."""

    def __init__(self, path: str | os.PathLike[str], plan: StudyPlan) -> None:
        self.path, self.plan, self.study = Path(path), plan, _identity(plan)

    def read(self) -> dict[int, Tally] | None:
        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as stream, np.load(stream) as arrays:
                header = json.loads(arrays["header"].item())
                if header["format"] <= FORMAT:
                    tallies = _tallies(header, arrays["products"], arrays["histograms"])
                    changed = [
                        k for k, forms in self.study.items() if header["study"][k] not in forms
                    ]
        except OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile:
            raise self._refusal("is not a checkpoint, or is damaged") from None
        if header["format"] > FORMAT:
            raise self._refusal(f"has format {header['format']}, and this version reads {FORMAT}")
        if changed:
            raise self._refusal(f"is of another study, which differs in its {changed[0]}")
        if header["format"] == 1:
            self._check_auto(tallies)
        return tallies

    def _check_auto(self, tallies: dict[int, Tally]) -> None:
        """In format 1 `auto` had another rule. Such results open, but are never added to."""
        if not any(contender.request.is_open for contender in self.plan.contenders):
            return
        problem = "has results of `auto` by the rule of symgeo 0.1.0, which has since changed"
        total = self.plan.replicates + self.plan.baseline_replicates
        if any(tally.replicates < total for tally in tallies.values()):
            raise self._refusal(f"{problem}, so it cannot be carried on. It is left as it is")
        warnings.warn(f"The file {str(self.path)!r} {problem}.", SymgeoWarning, stacklevel=5)

    def write(self, by_size: dict[int, Tally]) -> None:
        tallies = by_size.values()
        header = {
            "format": FORMAT,
            "study": {name: forms[0] for name, forms in self.study.items()},
            "sizes": list(by_size),
            "failures": [list(tally.failures.items()) for tally in tallies],
        }
        draft = self.path.with_name(self.path.name + ".part")
        try:
            with draft.open("wb") as stream:
                np.savez_compressed(
                    stream,
                    header=json.dumps(header),
                    products=[tally.products for tally in tallies],
                    histograms=[tally.histogram for tally in tallies],
                )
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(self.path)
        except OSError as error:
            raise self._refusal(f"cannot be written ({error.strerror})") from None

    def _refusal(self, problem: str) -> ArgumentError:
        return ArgumentError(f"The file {str(self.path)!r} {problem}. Choose another checkpoint.")


def _tallies(header: dict[str, Any], products: Any, histograms: Any) -> dict[int, Tally]:
    failures = [{tuple(key): tuple(value) for key, value in items} for items in header["failures"]]
    tallies = map(Tally, products, histograms, failures)
    return dict(zip(header["sizes"], tallies, strict=True))


def _identity(plan: StudyPlan) -> dict[str, list[str]]:
    """Fingerprints of each part of a study. The first is written, and any is accepted.

    A function or a law has no lasting name, so it is known by its values.
    """
    design, first = plan.design, experiment_of(plan, plan.sizes[0])
    columns = [x for p in design.predictors.values() for x in (p.matrix, p.offset)]
    columns += [*design.covariates.values(), design.censor_times]
    if design.censoring is not None:
        columns.append(design.censoring.ppf(np.linspace(0.01, 0.99, 9)[None]).astype(np.float32))
    targets = [
        dict.fromkeys(f"{f.label} {truth:.9g} {unit * (1 + k * _WOBBLE):.4g}" for k in (0, -1, 1))
        for f, truth, unit in zip(first.functionals, first.truths, first.units)
    ]
    parts = {
        "truth": plan.truth.tolist(),
        "sample sizes": plan.sizes,
        "seed": plan.seed,
        "replicates": (plan.replicates, plan.baseline_replicates, plan.coverage_replicates),
        "methods": (plan.contenders, plan.baseline, plan.resamples),
        "level": plan.level,
        "design": [None if x is None else x.tolist() for x in columns],
    }
    model = ascii(design.definition)
    texts = {
        # In format 1 the catalogue's tail index had a narrower range.
        "model": [model, model.replace("('xi', '(-oo, oo)')", "('xi', '(-1/3, oo)')")],
        **{name: [ascii(part)] for name, part in parts.items()},
        "targets": [ascii(list(forms)) for forms in islice(product(*targets), 64)],
    }
    return {
        k: [hashlib.sha256(x.encode()).hexdigest() for x in forms] for k, forms in texts.items()
    }
