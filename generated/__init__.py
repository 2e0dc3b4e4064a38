"""Prebuilt simulators. They need no compiler, and import no SymPy."""
