"""The jobs that bwhy itself submits, which are never the user's.

They run in whatever folder bwhy was started from, so that folder must not become readable.
"""

import posixpath
from collections.abc import Iterable

from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.job import PROBE_NAME, Job
from bwhy_tools.schedulers.launch import is_plain

_LICENSE_PROGRAMS = ("lmstat", "lmutil", "rlmstat", "rlmutil")


def without_ours(jobs: Iterable[Job], settings: Settings) -> list[Job]:
    users_jobs = [job for job in jobs if job.name != PROBE_NAME]
    if not settings.license_prefix:
        return users_jobs
    # A prefix may be a site's script, whose job we cannot name.
    chosen = (*settings.lmstat[:1], *settings.rlmstat[:1])
    programs = {*_LICENSE_PROGRAMS, *map(posixpath.basename, chosen)}
    return [job for job in users_jobs if not _only_runs(job, programs)]


def _only_runs(job: Job, programs: set[str]) -> bool:
    program, _, arguments = (job.command or job.name).partition(" ")
    return posixpath.basename(program) in programs and all(map(is_plain, arguments.split()))
