"""Reading the jobs that the caller names or owns."""

from bwhy_tools.base.concurrency import gather, or_gap
from bwhy_tools.base.errors import Gap, UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import FINISHED, WAITING, Job
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.sources.cache import Sources

MAX_OWN_JOBS = 1000


async def one_job(sources: Sources, job_id: str) -> Job:
    jobs = await sources.scheduler_of(job_id).find_jobs(job_id)
    if len(jobs) > 1:
        raise UsageError(say("error.is_array", job=job_id, count=len(jobs), first=jobs[0].id))
    return sources.access.require_visible(jobs[0])


async def own_jobs(sources: Sources) -> list[Job]:
    """Read the caller's jobs in full, the unfinished and the newest first."""
    if isinstance(sources.scheduler, GangScheduler):
        return []  # pods have no files on this host
    scheduler, user = sources.batch, sources.site.user
    listed = await or_gap(scheduler.list_jobs(user, finished_too=True))
    if isinstance(listed, Gap):
        listed = await scheduler.list_jobs(user)
    listed.reverse()
    ranked = sorted(listed, key=lambda job: (job.phase in FINISHED, job.phase in WAITING))
    job_ids = [job.id for job in ranked[:MAX_OWN_JOBS]]
    jobs = await or_gap(scheduler.read_jobs(job_ids)) if job_ids else []
    if isinstance(jobs, Gap):
        singly = await gather(or_gap(scheduler.read_jobs([each])) for each in job_ids[:10])
        jobs = [job for found in singly if not isinstance(found, Gap) for job in found]
    return [job for job in jobs if job.user == user]
