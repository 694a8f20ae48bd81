"""Samples a job's processes on one host, and prints one line of JSON.

It runs as `python FOLDER WORDS...`, so it uses the standard library and relative imports
only. `node/inspection.py` builds the words and describes the result.
"""

MARKER = "BWHY-INSPECTION"
VERSION = 1
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK")
