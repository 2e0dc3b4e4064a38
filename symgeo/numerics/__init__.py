"""Numerical groundwork that knows nothing of models: special functions, quadrature, tables."""
