"""Finds the flaws of a recording, and repairs them in a list of steps."""
