"""A model as the user stated it: plain text, so it hashes and pickles without SymPy."""

from dataclasses import dataclass, fields, replace
from typing import Any

type Pairs = tuple[tuple[str, str], ...]

#: The functions by which a law may be stated, besides its density.
FORMS = ("cdf", "survival", "hazard", "quantile")
#: The multinomial logit, which links all the parameters on a simplex at once.
SOFTMAX = "softmax"
#: Checkpoints of format 1 know a specification by a `repr` that has this many fields.
_FIRST_FIELDS = 19


@dataclass(frozen=True, repr=False)
class Spec:
    """Everything that a model's formulas and its compiled module depend on."""

    density: str
    #: (name, range) in order. A range is an interval such as "(0, oo)", or "circle".
    parameters: Pairs
    #: One entry per variable: an interval, "0..oo", "0..trials", "circle", or a condition.
    support: tuple[str, ...]
    variables: tuple[str, ...] = ("x",)
    covariates: tuple[str, ...] = ()
    name: str = "model"
    #: `density` is the logarithm of the density.
    is_log: bool = False
    #: Divide by the mass, which is left to quadrature.
    normalize: bool = False

    #: Markov models: `density` is the law of the variable given the value named `previous`,
    #: and `stationary` is the density of the variable in equilibrium.
    previous: str | None = None
    stationary: str | None = None

    #: (name, value) of parameters that are held fixed. They stay listed in `parameters`.
    fixed: Pairs = ()
    #: (name, link) of parameters that have a linear predictor, which takes their place.
    #: A link is a built-in name, or the parameter as an expression in `eta`.
    links: Pairs = ()

    #: Unbiased estimating functions, which replace the score (Appendix A).
    equations: tuple[str, ...] = ()
    #: A loss per observation. Its differential is normalised like `equations`...
    criterion: str | None = None
    #: ...unless this is set: the Gibbs posterior takes the loss as it is.
    gibbs: bool = False
    #: The limit metric (1.1) of an experiment whose geometry the user supplies, by rows.
    metric: tuple[tuple[str, ...], ...] = ()

    #: Known limits (left, right) outside which only the side is recorded. They shape the geometry.
    censored_at: tuple[str, str] | None = None
    #: Each row is a cell (lower, upper] of the support, either resolved exactly or lumped into
    #: one outcome. Any censoring scheme is a weighted sum of cells.
    cells: bool = False
    #: Each row is observed only inside its own window (left, right).
    truncated: bool = False

    #: What `density` states: "density", one of `FORMS`, or how the law is made from `parts`.
    #: Those ways are "transformed", "atom", "mixture" and "competing".
    form: str = "density"
    parts: tuple[Spec, ...] = ()
    #: log P(X > x) and log P(X <= x) of a part, where they were found in closed form.
    log_tails: tuple[str, ...] = ()
    #: A parameter that only moves others, like an ordinal law's cut points. It is held at 0 until
    #: a regression frees it, and its predictor then has no intercept.
    shift: str = ""

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in self.to_record())
        return f"Spec({', '.join(shown)})"

    def to_record(self) -> dict[str, Any]:
        """Plain data, which `from_record` reads. The later fields are there only if used."""
        record = {
            field.name: getattr(self, field.name)
            for place, field in enumerate(fields(self))
            if place < _FIRST_FIELDS or getattr(self, field.name) != field.default
        }
        return record | ({"parts": [part.to_record() for part in self.parts]} if self.parts else {})

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Spec:
        """The specification that `to_record` described."""
        parts = tuple(map(cls.from_record, record.get("parts", ())))
        return replace(cls(**record), parts=parts)

    @property
    def is_on_simplex(self) -> bool:
        """Whether the variables are all but the last of some shares of a whole."""
        left = ["-".join(["1", *self.variables[:k]]) for k in range(len(self.variables))]
        return ["".join(text.split()) for text in self.support] == [f"(0,{end})" for end in left]

    @property
    def statement(self) -> str:
        """The law in a line of text."""
        names = " and ".join(part.name for part in self.parts)
        return {
            "density": self.density,
            "transformed": f"{self.density}, where {self.variables[0]} is {names}",
            "atom": f"{names}, with an atom at {self.density}",
            "mixture": f"a mixture of {names}",
            "competing": f"the least of {names}",
        }.get(self.form, f"{self.form} = {self.density}")

    @property
    def free(self) -> Pairs:
        """The parameters that are estimated."""
        fixed = dict(self.fixed)
        return tuple(pair for pair in self.parameters if pair[0] not in fixed)

    @property
    def predicted(self) -> dict[str, str]:
        """For each linked parameter, what its linear predictor is, as in log(scale)."""
        rest = " - ".join(["1", *(name for name, link in self.links if link == SOFTMAX)])
        return {
            name: f"{link}({name})" if link.isidentifier() else f"eta, where {name} = {link}"
            for name, link in self.links
        } | {name: f"log({name}/({rest}))" for name, link in self.links if link == SOFTMAX}

    @property
    def is_likelihood(self) -> bool:
        """Whether the one-form is minus the score."""
        return not self.equations and self.criterion is None

    @property
    def by_rows(self) -> bool:
        """Whether the geometry differs from row to row."""
        return bool(self.covariates or self.links or self.cells or self.truncated)
