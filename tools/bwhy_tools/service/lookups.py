"""Plain look-ups of jobs, their output, and hosts."""

import difflib
from typing import NamedTuple

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import BwhyError, Gap
from bwhy_tools.base.names import checked_name
from bwhy_tools.base.wording import Wording, last_part, say
from bwhy_tools.collect.process_tree import PREFIX, job_or_process
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.logs.find import is_unplaced
from bwhy_tools.results.diagnosis import JobActedOn
from bwhy_tools.results.lookups import HostInfo, JobInfo, JobList, JobOutput, LogEnd
from bwhy_tools.service.audit import operator_actions
from bwhy_tools.service.core import Service
from bwhy_tools.service.host_trend import host_trend
from bwhy_tools.sources.cache import Sources

OUTPUT_CHARS = 8000


async def get_job(service: Service, typed: str) -> JobInfo:
    sources = service.sources()
    job = await job_or_process(sources, typed)
    [acted] = await operator_actions(service, sources, [job])
    info = JobInfo.of(job)
    return JobActedOn(**dict(info), operator_actions=acted) if acted else info


async def get_jobs(service: Service, job_id: str) -> list[Job]:
    """Read a job, or each element of an array."""
    sources = service.sources()
    if job_id.startswith(PREFIX):
        return [await job_or_process(sources, job_id)]
    jobs = await sources.scheduler_of(job_id).find_jobs(job_id)
    return list(map(sources.access.require_visible, jobs))


class JobFilter(NamedTuple):
    """With no user, the caller's jobs, or everyone's on a host. `all` means everyone."""

    user: str | None = None
    state: str | None = None
    host: str | None = None
    queue: str | None = None


async def listed_jobs(sources: Sources, wanted: JobFilter) -> tuple[list[Job], list[Job]]:
    """Return those of that user and host, and those among them in that state and queue."""
    user, state, host, queue = wanted
    phases = sources.scheduler.phases_named(state) if state else None
    jobs = await sources.scheduler.list_jobs(
        sources.access.whose_jobs(user, everyones=bool(host)),
        checked_name(host) if host else None,
        finished_too=bool(phases and phases & FINISHED),
    )
    # To LSF, a name may also be a group's.
    jobs = [job for job in jobs if sources.access.may_see(job.user)]
    return jobs, [
        x for x in jobs if (phases is None or x.phase in phases) and queue in (None, x.queue)
    ]


async def list_jobs(
    service: Service,
    user: str | None,
    state: str | None,
    host: str | None,
    queue: str | None,
    limit: int | None,
) -> JobList:
    _, matching = await listed_jobs(service.sources(), JobFilter(user, state, host, queue))
    return JobList(jobs=[JobInfo.of(job) for job in matching[:limit]], total=len(matching))


async def job_output(service: Service, typed: str) -> JobOutput:
    sources, wording = service.sources(), service.wording
    job = await job_or_process(sources, typed)
    finder = sources.log_finder(job)
    streams, found = await both(_streams(sources, job), finder.find())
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


async def _streams(sources: Sources, job: Job) -> list[Log] | Gap:
    return [] if job.id.startswith(PREFIX) else await or_gap(sources.output(job))


async def host_info(service: Service, name: str, days: int | None) -> HostInfo:
    sources, wording = service.sources(), service.wording
    info = await _host_now(sources, name, wording)
    trend = await or_gap(host_trend(sources, info.host, days)) if days else None
    if isinstance(trend, Gap):
        info.gaps.append(wording(trend.text))
    elif trend:
        info.trend = wording(trend)
    return info


async def _host_now(sources: Sources, name: str, wording: Wording) -> HostInfo:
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
    info = HostInfo.of(host, [job for job in jobs if sources.access.may_see(job.user)], notes)
    info.job_count = len(jobs)
    return info
