"""The kernel plan of a model: which routines its module has, and the formulas of each."""

from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from symgeo.codegen.law_plan import Ends, add_law, declared, impossible, regular
from symgeo.codegen.likelihood_plan import add_likelihood, is_exponential
from symgeo.codegen.natural import drift_and_sigma
from symgeo.codegen.routines import Program
from symgeo.codegen.statistics import Mean, Reduction, reduce_data
from symgeo.codegen.tabulation import Table, with_partial_integrals, with_tables
from symgeo.expectations.trials import feasible_point
from symgeo.geometry.derivation import Derivation
from symgeo.geometry.precontrast import build, levi_civita
from symgeo.runtime.description import Description
from symgeo.specification.moment import Moment
from symgeo.specification.ranges import Range


@dataclass(frozen=True)
class Plan:
    """`description` lists the routines of `program` that the runtime may call."""

    program: Program
    description: Description


def finished(program: Program, description: Description) -> Plan:
    inner = set(program.parts.values())
    sizes = {r.name: [r.inputs, r.outputs] for r in program.routines if r.name not in inner}
    return Plan(program, replace(description, routines=sizes))


def plan_model(derivation: Derivation) -> Plan:
    family, spec = derivation.family, derivation.spec
    theta, size = list(family.parameters), len(family.parameters)
    ends = _ends(derivation)
    program = Program()

    one_form = _one_form(derivation)
    tensors = (derivation.exponential, derivation.mixture, derivation.covariance)
    groups = [one_form if spec.by_rows else [], _flat(derivation.metric), _flat(*tensors)]
    if spec.cells:
        groups[1:], table = with_partial_integrals(groups[1:])
        program.tables += [table] if table else []
    for t, (lower, upper) in zip(theta, ends):
        groups, table = with_tables(groups, t, lower, upper)
        program.tables += [table] if table else []
    one_form, metric, connections = (
        regular(group, derivation, ends) for group in (groups[0] or one_form, *groups[1:])
    )
    one_form[1] += impossible(derivation)
    integrals = [len({m.measure for m in sp.Tuple(*x).atoms(Moment)}) for x in (one_form, metric)]

    reduction = None if spec.by_rows else reduce_data(one_form, theta)
    given = theta + (reduction.statistics if reduction else list(derivation.row))
    one_form = _add_reduction(program, derivation, reduction) if reduction else one_form
    program.add("score", "The log likelihood, then -Psi_n (1.6), per observation.", given, one_form)
    program.add("metric", "The metric g (1.1), by rows.", given, metric)
    if reduction:
        outputs = drift_and_sigma(one_form[1:], np.reshape(metric, (size, size)))
        purpose = "The drift of (1.4), g^-1 score / 2; then sigma, with sigma sigma^T = g^-1."
        program.add("dynamics", purpose, given, outputs)
        program.add("sigma", "That sigma alone.", given, outputs[size:])
    else:
        program.add("information", "The score, then the metric.", given, one_form[1:] + metric)
    _add_connection(program, given, np.reshape(connections, (3, size, size, size)))
    add_law(program, derivation)
    add_likelihood(program, derivation)
    if derivation.conditions:
        program.add(
            "conditions", "Positive where the geometry exists.", theta, derivation.conditions
        )
    return finished(program, replace(_describe(derivation, ends, reduction), integrals=integrals))


def _flat(*arrays: np.ndarray) -> list[sp.Expr]:
    return [sp.sympify(entry) for array in arrays for entry in array.flat]


def _ends(derivation: Derivation) -> Ends:
    """The declared ranges, cut to where the expectations exist as far as that is an interval."""
    ends = []
    for t, (lower, upper) in zip(derivation.family.parameters, declared(derivation)):
        for condition in derivation.conditions:
            if condition.free_symbols == {t} and (slope := condition.diff(t)).is_number:
                end = float(-condition.subs(t, 0) / slope)
                lower, upper = (max(lower, end), upper) if slope > 0 else (lower, min(upper, end))
        ends.append((lower, upper))
    return ends


def _one_form(derivation: Derivation) -> list[sp.Expr]:
    potential = sp.S.Zero if derivation.potential is None else derivation.potential
    return [potential, *(-psi for psi in derivation.psi)]


def _add_reduction(program: Program, derivation: Derivation, data: Reduction) -> list[sp.Expr]:
    row, program.columns = list(derivation.row), list(data.columns.values())
    purpose = "What is averaged once, then what is kept for the sums at each step."
    program.add("columns", purpose, row, [*data.means, *data.columns])
    if data.moments:
        given = [*row, *data.means.values()]
        program.add("moments", "What is averaged about those means.", given, list(data.moments))
    if data.pivot is None:
        return data.results
    sums = sorted(sp.Tuple(*data.results).atoms(Mean), key=sp.default_sort_key)
    given = [*derivation.family.parameters, *data.statistics]
    program.add("sums", "The means that a long run tabulates.", given, sums)
    symbols = [sp.Dummy(f"sum{k}", real=True) for k in range(len(sums))]
    program.tables.append(Table(data.pivot, symbols, sums, None))
    return [result.xreplace(dict(zip(sums, symbols))) for result in data.results]


def _add_connection(program: Program, given: list[sp.Symbol], tensors: np.ndarray) -> None:
    """The parts are those that runtime/provider.pxd names."""
    size = tensors.shape[1]
    # Placeholders keep the combinations from being multiplied out.
    names = {entry: sp.Dummy() for entry in tensors.flat if entry != 0}
    exponential, mixture, covariance = (
        build(tensor.shape, lambda *at, tensor=tensor: names.get(tensor[at], sp.S.Zero))
        for tensor in tensors
    )
    slopes = exponential + mixture.transpose(0, 2, 1)  # (3.9)
    parts = {
        "levi_civita": levi_civita(slopes),
        "mixture": mixture,
        "bias": (exponential - covariance).transpose(0, 2, 1),
        "force": slopes.transpose(1, 2, 0) / 2,
        "skew": mixture / 3 + exponential / 6,
    }
    h = build((size, size), lambda i, j: sp.Dummy(f"h{i}{j}", real=True))
    weights = [sp.Dummy(name, real=True) for name in parts]

    def contracted(matrix: np.ndarray) -> sp.Expr:
        # With many parameters most entries are zero, and SymPy adds term by term in square time.
        return sp.Add(*(h[min(at), max(at)] * matrix[at] for at in zip(*np.nonzero(matrix))))

    total = [np.dot(weights, [contracted(p[..., k]) for p in parts.values()]) for k in range(size)]
    entries = {symbol: entry for entry, symbol in names.items()}
    program.add(
        "connection",
        "A weighted sum of connections, contracted with the tensor h. V* (4.16) is one such.",
        [*given, *h.flat, *weights],
        [sp.sympify(covector).xreplace(entries) for covector in total],
    )


def _kind(support: Range) -> str:
    return "circular" if support.circular else "discrete" if support.discrete else "continuous"


def _describe(derivation: Derivation, ends: Ends, data: Reduction | None) -> Description:
    family, spec = derivation.family, derivation.spec
    return Description(
        name=spec.name,
        routines={},
        parameters=[name for name, _ in spec.free],
        lower=[lower for lower, _ in ends],
        upper=[upper for _, upper in ends],
        circular=[allowed.circular for allowed in family.ranges],
        density=spec.density,
        variables=list(spec.variables),
        covariates=list(spec.covariates),
        kinds=[_kind(support) for support in family.supports],
        markov=spec.previous is not None,
        by_rows=spec.by_rows,
        linked=[name for name, _ in spec.links],
        cells=spec.cells,
        truncated=spec.truncated,
        is_likelihood=spec.is_likelihood,
        has_potential=derivation.potential is not None,
        given_metric=bool(spec.metric),
        constrained=bool(family.constraints),
        means=len(data.means) if data else 0,
        pivot=family.parameters.index(data.pivot) if data and data.pivot else None,
        conditions=[f"{condition} > 0" for condition in derivation.conditions],
        ranges=[list(pair) for pair in declared(derivation)],
        is_exponential=is_exponential(derivation),
        atom=float(family.atom.place) if family.atom else None,
        feasible=feasible_point(family),
    )
