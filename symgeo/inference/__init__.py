"""From a bound module to estimates: roots, invariant measures, decisions and intervals."""
