"""From formulas to the source of a Cython module."""
