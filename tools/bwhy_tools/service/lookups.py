"""Plain look-ups of jobs, their output, and hosts."""

import difflib
import re

from bwhy_tools.base.concurrency import both, gather, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, Refused, UsageError
from bwhy_tools.base.wording import Wording, last_part, say
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import FINISHED, WAITING, Job
from bwhy_tools.logs.find import is_unplaced
from bwhy_tools.results.lookups import HostInfo, JobInfo, JobList, JobOutput, LogEnd
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.sources.cache import Sources

OUTPUT_CHARS = 8000
MAX_OWN_JOBS = 1000


def checked_name(name: str) -> str:
    """Let through only what cannot be taken for an option."""
    if not re.fullmatch(r"\w[\w.@\\$-]{0,254}", name.strip()):
        raise UsageError(say("error.bad_name", typed=name))
    return name.strip()


async def one_job(sources: Sources, job_id: str) -> Job:
    jobs = await sources.scheduler_of(job_id).find_jobs(job_id)
    if len(jobs) > 1:
        raise UsageError(say("error.is_array", job=job_id, count=len(jobs), first=jobs[0].id))
    return sources.require_visible(jobs[0])


def whose_jobs(sources: Sources, typed: str | None, everyones: bool = False) -> str | None:
    """None means everyone. `everyones` says what no name means, where the caller may see all."""
    if not typed:
        return None if everyones and sources.may_see(None) else sources.own_name
    user = None if typed.strip() == "all" else checked_name(typed)
    if not sources.may_see(user):
        raise Refused(say("refusal.own_jobs_only"))
    return user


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


async def list_jobs(
    sources: Sources,
    user: str | None,
    state: str | None,
    host: str | None,
    queue: str | None,
    limit: int | None,
) -> JobList:
    """With no user, list the caller's jobs, or everyone's on a host. `all` means everyone."""
    phases = sources.scheduler.phases_named(state) if state else None
    jobs = await sources.scheduler.list_jobs(
        whose_jobs(sources, user, everyones=bool(host)),
        checked_name(host) if host else None,
        finished_too=bool(phases and phases & FINISHED),
    )
    matching = [
        job
        for job in jobs
        if (phases is None or job.phase in phases) and queue in (None, job.queue)
        # To LSF, a name may also be a group's.
        if sources.may_see(job.user)
    ]
    return JobList(jobs=[JobInfo.of(job) for job in matching[:limit]], total=len(matching))


async def job_output(sources: Sources, job: Job, wording: Wording) -> JobOutput:
    finder = sources.log_finder(job)
    streams, found = await both(or_gap(sources.output(job)), finder.find())
    gaps = [streams, *found.gaps] if isinstance(streams, Gap) else found.gaps
    logs = found.logs if isinstance(streams, Gap) else streams + found.logs
    if job.shares_folder:
        gaps += [Gap(log.source, say("gap.shared_folder")) for log in logs if is_unplaced(log, job)]
    # The same text often arrives by two ways. A file says more, as it has a date.
    by_text = {log.text[-200:]: log for log in logs if log.text.strip()}
    share = OUTPUT_CHARS // max(2, len(by_text))
    ends = [
        LogEnd(
            name=log.name,
            source=log.source,
            size=log.size,
            modified=log.modified,
            tail=last_part(log.text, share),
        )
        for log in by_text.values()
    ]
    return JobOutput(job=job.id, logs=ends, gaps=[wording(gap.text) for gap in gaps])


async def host_info(sources: Sources, name: str, wording: Wording) -> HostInfo:
    name = checked_name(name)
    scheduler = sources.scheduler
    table, jobs = await both(scheduler.host(name), or_gap(scheduler.list_jobs(None, name)))
    host = next((host for host in table.hosts.values() if same_host(host.name, name)), None)
    if host is None:
        nearest = difflib.get_close_matches(name, table.hosts, n=5, cutoff=0)
        raise BwhyError(say("error.unknown_host", host=name, nearest=nearest))
    gaps = [*table.gaps, jobs] if isinstance(jobs, Gap) else table.gaps
    notes = [wording(gap.text) for gap in gaps]
    if isinstance(jobs, Gap):
        return HostInfo.of(host, None, notes)
    info = HostInfo.of(host, [job for job in jobs if sources.may_see(job.user)], notes)
    info.job_count = len(jobs)
    return info
