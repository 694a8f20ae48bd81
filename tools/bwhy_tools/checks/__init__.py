"""Checks: pure functions from evidence to a finding, or to None."""
