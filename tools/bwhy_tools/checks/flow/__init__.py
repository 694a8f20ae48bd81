"""Drivers: jobs that submit others, and wait for them."""
