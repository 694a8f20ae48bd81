"""Collecting what lies beyond a job: other jobs in its folder or on its seats, and the history."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from bwhy_tools.base.concurrency import both, or_else, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.running.host import is_overloaded
from bwhy_tools.collect.destinations import quieter_hosts
from bwhy_tools.facts.history import Past
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.sources.cache import Sources

if TYPE_CHECKING:
    from sqlite3 import Connection

MAX_JOBS_READ = 500
TREND_HOURS = 24


async def shares_folder(sources: Sources, job: Job) -> bool | None:
    """Tell whether another started job of the user's works in the same folder, on any host."""
    listed = await or_gap(sources.jobs_of(job.user))
    if isinstance(listed, Gap):
        return None
    started = [each.id for each in listed if each.phase not in WAITING][:MAX_JOBS_READ]
    if set(started) <= {job.id}:
        return False
    # With the job's own id in it, the question is the same for jobs that are diagnosed together.
    detailed = await or_gap(sources.read_jobs(started))
    if isinstance(detailed, Gap):
        return None
    return job.working_folder in {each.working_folder for each in detailed if each.id != job.id}


def running_beside(job: Job, hosts: Sequence[str], listed: list[Job]) -> list[Job]:
    return [
        other
        for other in listed
        if other.id != job.id and other.phase is Phase.RUNNING
        if any(same_host(theirs, ours) for theirs in other.hosts for ours in hosts)
    ]


async def with_company(sources: Sources, evidence: Evidence) -> Evidence:
    """For a job on an overloaded host: who else is there, and where there is room."""
    job = evidence.job
    listed, quieter = await both(or_else(sources.jobs_of(None), []), quieter_hosts(sources, job))
    crowded = [host.name for host in evidence.hosts if is_overloaded(host)][:1]
    others = [
        each for each in running_beside(job, crowded, listed) if sources.access.may_see(each.user)
    ]
    return replace(evidence, jobs_beside=tuple(others), quieter_hosts=tuple(quieter))


async def with_past(sources: Sources, evidence: Evidence, feature: Feature | None) -> Evidence:
    jobs = [evidence.job, *(evidence.holders_jobs or ())[:MAX_JOBS_READ]]
    question = f"job {evidence.job.id}" + (f" feature {feature.name}" if feature else "")
    past = await or_gap(
        sources.history.ask(question, Past, lambda db: _read_past(db, jobs, feature))
    )
    return replace(evidence, past=Past(past) if isinstance(past, Gap) else past)


def _read_past(db: "Connection", jobs: list[Job], feature: Feature | None) -> Past:
    from bwhy_tools.history import queries

    job = jobs[0]
    since = job.seen_at - timedelta(hours=TREND_HOURS)
    return Past(
        trails=queries.trails(db, jobs),
        usual_run=queries.usual_run(db, job),
        load=queries.load_trend(db, job.hosts[0], since) if job.hosts else None,
        seats=queries.seat_trend(db, feature, since) if feature else None,
        waits=queries.past_waits(db, feature, job.seen_at) if feature else None,
    )
