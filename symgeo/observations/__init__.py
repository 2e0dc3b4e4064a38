"""From users' data to a problem: formulas, censoring, truncation and weights."""
