"""Learning from Bernoulli trials with a loss on the probability given to what happened.

Equations and propositions are those of "On Bayesian Learning from Bernoulli Observations".
"""

from symgeo.scoring.posterior import Posterior
from symgeo.scoring.rule import ScoringRule

__all__ = ["Posterior", "ScoringRule"]
