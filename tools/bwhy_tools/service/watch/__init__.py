"""Sampling the cluster continually. Nothing here changes a job."""
