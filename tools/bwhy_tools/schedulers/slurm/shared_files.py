"""Telling a job's files from those of its user's other jobs, which often run in the same folder."""

import math
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from bwhy_tools.facts.job import Job


def with_owners(jobs: list[Job], users_jobs: Iterable[Job]) -> list[Job]:
    writers, visitors = defaultdict(list), defaultdict(list)
    for other in sorted(users_jobs, key=_last_ran, reverse=True):
        for path in _outputs(other):
            writers[path].append(other)
        for folder in {other.cwd, *map(posixpath.dirname, _outputs(other))}:
            visitors[folder].append(other)
    all_outputs = frozenset(writers)

    def with_owner(job: Job) -> Job:
        is_shared = any(_overlaps_any(job, writers[path]) for path in _outputs(job))
        return job._replace(
            output_is_own=job.output_is_own or not is_shared,
            known_outputs=all_outputs,
            shares_folder=_overlaps_any(job, visitors[job.cwd]),
        )

    return [with_owner(job) if job.started_at else job for job in jobs]


def _outputs(job: Job) -> set[str]:
    return {path for path in (job.output_file, job.error_file) if path}


def _last_ran(job: Job) -> float:
    if job.started_at is None:
        return -math.inf
    return job.ended_at.timestamp() if job.ended_at else math.inf


def _overlaps_any(job: Job, others: list[Job]) -> bool:
    """`others` has the last to run first. A later job may have written over this one's files."""
    last = next((_last_ran(other) for other in others if other.id != job.id), -math.inf)
    return job.started_at is not None and last > job.started_at.timestamp()
