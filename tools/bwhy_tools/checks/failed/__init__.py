"""The checks of a job that has ended."""
