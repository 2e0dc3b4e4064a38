"""Rule C: a density whose mass stays closed when it is tilted. Its slopes are then moments."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import derivative_in, tidy
from symgeo.expectations.marginals import marginals
from symgeo.expectations.separation import multiply, separate
from symgeo.expectations.trials import values_at
from symgeo.specification.family import Family
from symgeo.specification.logarithm import sign
from symgeo.specification.products import exponentiated

_MAX_DEGREE = 12


@dataclass(frozen=True, eq=False)
class Tilting:
    """Integrals against a kernel times a `factor`, such as Lindley's 1 + x. The mass is any."""

    kernel: Family
    factor: sp.Expr
    log_mass: sp.Expr
    mass: sp.Expr
    conditions: list[sp.Expr] = field(default_factory=list)

    @classmethod
    def of(cls, family: Family) -> Tilting | None:
        """The rule for this family, if it applies."""
        terms = sp.Add.make_args(family.log_density)
        sums = [t for t in terms if isinstance(t, sp.log) and t.args[0].is_Add]
        for term in [sp.S.Zero, *(t for t in sums if t.has(*family.variables))]:
            kernel = replace(family, log_density=family.log_density - term)
            if found := marginals(kernel):
                log_mass = found.log_densities[0]
                return cls(kernel, sp.exp(term), log_mass, _mass(log_mass, family))
        return None

    def expect(self, expression: sp.Expr) -> sp.Expr | None:
        """The integral, or None unless each term is a polynomial in statistics times a tilt."""
        inside = frozenset(self.kernel.variables)
        terms = multiply(separate(part, inside) for part in (expression, self.factor))
        total, needs = [], []
        for f, c in terms.items():
            found = self._moment(f, False) or self._moment(f, True)
            if (found is None or found[1]) and tidy(c) == 0:
                continue
            if found is None:
                return None
            total.append(c * found[0])
            needs += found[1]
        self.conditions.extend(needs)
        return self.mass * sp.Add(*total)

    @functools.cache  # noqa: B019
    def _moment(self, f: sp.Expr, only_logs: bool) -> tuple[sp.Expr, list[sp.Expr]] | None:
        """E[f] under the kernel, and its conditions. `only_logs` makes all other powers tilts."""
        tilt, counts = sp.S.Zero, {}
        for part in sp.Mul.make_args(f):
            base, exponent = part.as_base_exp()
            is_natural = exponent.is_Integer and 0 < exponent <= _MAX_DEGREE
            if is_natural and part != 1 and (isinstance(base, sp.log) or not only_logs):
                counts[base] = int(exponent)
            else:
                tilt += exponent * sp.log(base)
        slopes = {base: sp.Dummy("t", dummy_index=k, real=True) for k, base in enumerate(counts)}
        tilted = self.kernel.log_density + tilt + sp.Add(*(t * base for base, t in slopes.items()))
        if (found := marginals(replace(self.kernel, log_density=tilted))) is None:
            return None
        cumulants, moment = found.log_densities[0], sp.S.One
        for base, count in counts.items():
            slope = derivative_in(slopes[base])
            for _ in range(count):
                moment = moment * slope(cumulants) + slope(moment)
        at_zero = dict.fromkeys(slopes.values(), sp.S.Zero)
        moment, needs = moment.xreplace(at_zero), []
        if tilt != 0:
            moment *= exponentiated(cumulants.xreplace(at_zero) - self.log_mass)
            needs = [_without_positive_factors(need.xreplace(at_zero)) for need in found.needs]
        signs = [-1 if need == 0 else sign(need, self.kernel.bounds) for need in needs]
        if -1 in signs or moment.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
            return None
        return tidy(moment), [need for need, known in zip(needs, signs) if not known]


def _without_positive_factors(need: sp.Expr) -> sp.Expr:
    return sp.Mul(*(factor for factor in sp.Mul.make_args(tidy(need)) if not factor.is_positive))


def _mass(log_mass: sp.Expr, family: Family) -> sp.Expr:
    """A whole law, or one side of a symmetric one, is known by number: algebra may not see it."""
    values = np.exp(values_at([log_mass], family))
    values = values[np.isfinite(values)]
    for share in (sp.S.One, sp.S.Half):
        if len(values) and np.allclose(values, float(share), rtol=1e-10, atol=0):
            return share
    return tidy(exponentiated(log_mass))
