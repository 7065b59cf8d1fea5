"""Metrics of reconstructions, and comparisons of models."""
