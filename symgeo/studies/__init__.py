"""Many data sets: drawing them from a model, fitting them all, and measuring each method."""
