"""Collecting the evidence that the checks read."""
