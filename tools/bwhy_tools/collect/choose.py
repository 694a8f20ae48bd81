"""Choosing which jobs to diagnose. Of many, a few are taken from each set that looks alike."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.errors import BwhyError, UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.checks.activity import assess
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.results.diagnosis import Diagnosis
from bwhy_tools.sources.cache import Sources

MAX_JOBS = 20
MAX_JOB_IDS = 100
MAX_JOBS_READ = 1000
LEAST_SAMPLES = 5


class Selection(NamedTuple):
    jobs: list[Job]
    look_alikes: list[list[str]]  # ids that share their state, request and reasons
    total: int
    errors: list[BwhyError]


async def choose_jobs(sources: Sources, job_ids: Sequence[str]) -> Selection:
    """No id means the caller's own jobs. One bad id loses no other job."""
    if not job_ids:
        scheduler = sources.scheduler
        listed = await sources.callers_jobs()
        ranked = sorted(listed, key=lambda job: job.phase in WAITING)[:MAX_JOBS_READ]
        jobs = await scheduler.read_jobs([job.id for job in ranked]) if ranked else []
        return Selection(*_representatives(jobs, MAX_JOBS), len(listed), [])
    if len(job_ids) > MAX_JOB_IDS:
        raise UsageError(say("error.too_many_jobs", limit=MAX_JOB_IDS))
    errors: list[BwhyError] = []

    async def find(job_id: str) -> list[Job]:
        try:
            found = await sources.scheduler_of(job_id).find_jobs(job_id)
            return [sources.access.require_visible(job) for job in found]
        except BwhyError as error:
            errors.append(error)
            return []

    groups = await gather(find(job_id) for job_id in job_ids)
    jobs = list({job.id: job for group in groups for job in group}.values())
    if not jobs:
        raise errors[0]
    return Selection(*_representatives(jobs, max(MAX_JOBS, len(job_ids))), len(jobs), errors)


def look_of(job: Job) -> Hashable:
    reasons = tuple(re.sub(r"\d+", "", reason) for reason in job.reasons)
    pace = assess(job).pace if job.phase is Phase.RUNNING else None
    program = job.command.partition(" ")[0]
    return (
        job.state,
        job.queue,
        program,
        job.resources,
        (job.slots, job.asked_hosts, job.run_limit_seconds, job.dependency)
        if job.phase in WAITING
        else None,
        reasons,
        job.exit_code,
        job.end_reason,
        pace,
    )


def _representatives(jobs: list[Job], limit: int) -> tuple[list[Job], list[list[str]]]:
    if len(jobs) <= limit:
        return jobs, []
    by_look: dict[Hashable, list[Job]] = defaultdict(list)
    for job in jobs:
        by_look[look_of(job)].append(job)
    groups = sorted(by_look.values(), key=lambda group: (group[0].phase is Phase.DONE, -len(group)))
    # Jobs that wait for one stated reason are alike. Running and failed ones only look it.
    share = max(LEAST_SAMPLES, limit // max(1, sum(_may_differ(group[0]) for group in groups)))
    samples = [_spread(group, share) if _may_differ(group[0]) else group[:1] for group in groups]
    chosen = [job for turn in zip_longest(*samples) for job in turn if job][:limit]
    return chosen, [[job.id for job in group] for group in groups]


def note_look_alikes(diagnoses: list[Diagnosis], look_alikes: list[list[str]]) -> None:
    """Samples that disagree show that looking alike means nothing for that set."""
    by_job = {diagnosis.job: diagnosis for diagnosis in diagnoses}
    for job_ids in look_alikes:
        samples = [by_job[job_id] for job_id in job_ids if job_id in by_job]
        if len({sample.likeness for sample in samples}) == 1:
            samples[0].alike = [job_id for job_id in job_ids if job_id not in by_job]


def _may_differ(job: Job) -> bool:
    return job.phase in (Phase.RUNNING, Phase.FAILED)


def _spread(group: list[Job], count: int) -> list[Job]:
    return group[:: max(1, len(group) // count)][:count]
