"""Measurements for the docs. Run each from the root of a clone: python -m benchmarks.NAME --help."""
