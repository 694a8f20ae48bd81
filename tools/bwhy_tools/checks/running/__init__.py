"""Checks for a job that the scheduler lists as running."""
