"""Whose a file is, as far as its name tells."""

import posixpath
import re

from bwhy_tools.facts.job import Job


def bears_id(path: str, job: Job) -> bool:
    return set(job.id_numbers) <= set(re.findall(r"\d+", posixpath.basename(path)))


def is_anothers_output(path: str, job: Job) -> bool:
    """Tell whether the scheduler sends another job's output there, as to slurm-4710.out."""
    if path in (job.output_file, job.error_file):
        return False
    pattern, name = job.output_name_pattern, posixpath.basename(path)
    is_named_so = bool(pattern and re.fullmatch(pattern, name)) and not bears_id(path, job)
    return is_named_so or path in job.known_outputs
