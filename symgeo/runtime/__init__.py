"""What generated modules run on: data sums, the stepper, roots and geodesics. No SymPy."""
