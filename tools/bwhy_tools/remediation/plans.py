"""Working out the values of a change: which host, which queue, how much memory or time."""

import math
from collections.abc import Awaitable, Callable

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Verdict
from bwhy_tools.checks.pending.fit import fit, largest_that, with_memory
from bwhy_tools.checks.pending.other_queues import is_within_maxima, queue_with_room
from bwhy_tools.collect.destinations import other_queue, quieter_hosts, surroundings
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import FINISHED, MEASURABLE_SECONDS, NEAR_ITS_LIMIT, WAITING, Job
from bwhy_tools.sources.cache import Sources

# Fills in a change. None: it would not help, or its value is unknown.
Planner = Callable[[Change, Sources, Evidence], Awaitable[Change | None]]
MEMORY_HEADROOM = 1.2
# Use is sampled, and varies from run to run.
NEXT_TIME_HEADROOM = 1.5
# A job that was cut off never showed how much it needs, so its limit is doubled.
RETRY_FACTOR = 2
# The system keeps some of a host's memory for itself.
USABLE_MEMORY = 0.85


def memory_needed(job: Job) -> int | None:
    """Round the job's peak, with headroom, up to the next 100 MB."""
    peak, asked = job.max_mem_mb or 0, job.requested_mem_mb or 0
    if job.ended_at is None:
        return _rounded_up(peak * MEMORY_HEADROOM)
    # A limit can be far below the reservation, which must not shrink.
    return _rounded_up(max(asked, RETRY_FACTOR * max(peak, job.memory_ceiling_mb or asked)))


def _rounded_up(memory_mb: float) -> int | None:
    return math.ceil(memory_mb / 100) * 100 or None


def for_next_time(job: Job) -> list[Change]:
    """List the requests of a job that succeeded which were far from what it used."""
    ran, peak = job.run_seconds or 0, job.max_mem_mb
    if ran < MEASURABLE_SECONDS:
        return []
    changes = []
    asked = job.requested_mem_mb or job.mem_limit_mb
    if (
        peak
        and asked
        and (peak <= 0.4 * asked or (peak >= 0.9 * asked and not job.peak_may_be_cache))
    ):
        changes.append(Change("more-memory", memory_mb=_rounded_up(peak * NEXT_TIME_HEADROOM)))
    if job.run_limit_seconds and not 0.25 < ran / job.run_limit_seconds < 0.9:
        changes.append(Change("more-time", minutes=math.ceil(ran * NEXT_TIME_HEADROOM / 60)))
    return changes


async def a_worker(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    """Where the inspector has run, a deeper look shows more."""
    workers = [] if evidence.inside else evidence.workers
    return change._replace(pid=workers[-1].process.pid) if workers else None


async def _could_run(sources: Sources, evidence: Evidence) -> Callable[[Job], bool]:
    """Make a test of the job as it would be changed. One that has run has shown that it can."""
    queue, layout = await surroundings(sources, evidence)
    has_ended = evidence.job.phase in FINISHED

    def could_run(changed: Job) -> bool:
        is_accepted = queue is None or (
            is_within_maxima(changed, queue) and (queue.dispatches or queue.opens_at is not None)
        )
        placed = fit(changed, queue, layout)
        may_fit = has_ended and placed.verdict is Verdict.UNKNOWN and not placed.is_memory_in_doubt
        return is_accepted and (placed.is_certain or may_fit)

    return could_run


async def if_it_could_run(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    """Lifting what holds a job back is in vain if it fits nowhere."""
    around = evidence.pending
    is_hopeless = fit(evidence.job, around.queue, around.layout).verdict is Verdict.NEVER
    return None if is_hopeless else change


async def if_hosts_are_named(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    if not job.asked_hosts:
        return None
    could_run = await _could_run(sources, evidence)
    return change if could_run(job._replace(asked_hosts=())) else None


async def without_its_last_host(
    change: Change, sources: Sources, evidence: Evidence
) -> Change | None:
    job = evidence.job
    queue, layout = await surroundings(sources, evidence)
    hosts = tuple(
        host._replace(is_out=True) if host.name == job.last_host else host for host in layout.hosts
    )
    is_possible = job.last_host and fit(job, queue, layout._replace(hosts=hosts)).is_certain
    return change._replace(avoided=(job.last_host or "",)) if is_possible else None


async def a_quieter_host(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    hosts = await quieter_hosts(sources, evidence.job)
    return change._replace(host=hosts[0].name) if hosts else None


async def another_queue(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    queue = await a_queue_with_room(change, sources, evidence)
    name = queue.queue if queue else await other_queue(sources, evidence, evidence.job)
    return change._replace(queue=name) if name else None


async def a_queue_with_room(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    around = evidence.pending
    queue = queue_with_room(evidence.job, around.queue, around.other_queues or [], around.layout)
    return change._replace(queue=queue.name) if queue else None


async def more_memory(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job, needed = evidence.job, memory_needed(evidence.job)
    most = needed and await _most_memory(sources, evidence, needed)
    had = (job.max_mem_mb, job.mem_limit_mb, job.requested_mem_mb if job.ended_at else None)
    is_more = most and (most == needed or most > max(amount or 0 for amount in had))
    return change._replace(memory_mb=most) if is_more else None


async def memory_in_use(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    is_short = (job.max_mem_mb or 0) > (job.requested_mem_mb or 0)
    return await more_memory(change, sources, evidence) if is_short else None


async def less_memory(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    fitting = await _most_memory(sources, evidence, job.request.total_memory(job.slots) or 0)
    return change._replace(memory_mb=fitting) if fitting else None


async def _most_memory(sources: Sources, evidence: Evidence, wanted_mb: float) -> int | None:
    """A request that no host can meet would leave the job pending for ever."""
    job = evidence.job
    queue, layout = await surroundings(sources, evidence)
    could_run = await _could_run(sources, evidence)

    def is_possible(hundreds: int) -> bool:
        changed = with_memory(job, hundreds * 100)
        if job.mem_limit_mb and job.phase not in WAITING:
            changed = changed._replace(mem_limit_mb=job.limit_beside(hundreds * 100))
        padded = fit(with_memory(job, hundreds * 100 / USABLE_MEMORY), queue, layout)
        return could_run(changed) and padded.verdict >= Verdict.UNKNOWN

    hundreds = largest_that(is_possible, 1, int(wanted_mb // 100))
    return hundreds * 100 if hundreds else None


async def more_cpu(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    # Use is sampled, so a job with many threads can be far past its limit when it is ended.
    reached = max(job.cpu_limit_seconds or 0, job.cpu_seconds or 0)
    minutes = math.ceil(reached * RETRY_FACTOR / 60)
    could_run = await _could_run(sources, evidence)
    is_possible = minutes and could_run(job._replace(cpu_limit_seconds=minutes * 60))
    return change._replace(minutes=minutes) if is_possible else None


async def more_time(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    minutes = math.ceil((job.run_limit_seconds or job.run_seconds or 0) * RETRY_FACTOR / 60)
    if not minutes:
        return None
    longer = job._replace(run_limit_seconds=minutes * 60)
    if (await _could_run(sources, evidence))(longer):
        return change._replace(minutes=minutes)
    # The queue's own limit is what ended the job, and no option can raise it.
    queue = await other_queue(sources, evidence, longer)
    return change._replace(minutes=minutes, queue=queue) if queue else None


async def time_in_place(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    limit = job.run_limit_seconds
    progress = evidence.inside.progress if evidence.inside else None
    ran = job.run_seconds or 0
    needed = ran + ((progress and progress.seconds_left) or 0)
    if not limit or (ran <= NEAR_ITS_LIMIT * limit and needed <= limit):
        return None
    queue = await or_gap(sources.queue(job.queue))
    if isinstance(queue, Gap):
        return None
    wanted = max(limit * RETRY_FACTOR, needed * NEXT_TIME_HEADROOM)
    minutes = int(min(wanted, queue.run_limit_seconds or math.inf) // 60)
    return change._replace(minutes=minutes) if minutes * 60 > limit else None


async def cpu_in_place(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    is_near = (
        job.cpu_limit_seconds and (job.cpu_seconds or 0) > NEAR_ITS_LIMIT * job.cpu_limit_seconds
    )
    return await more_cpu(change, sources, evidence) if is_near else None


async def memory_in_place(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    """Its reservation stays as it is, so its host must have the rest to spare."""
    job = evidence.job
    limit = job.mem_limit_mb
    if not limit or (job.mem_mb or 0) <= NEAR_ITS_LIMIT * limit or len(job.hosts) > 1:
        return None
    queue, layout = await surroundings(sources, evidence)
    spare = next((host.free_mem_mb for host in layout.hosts if host.name in job.hosts), None)
    wanted = _rounded_up(max(limit, job.max_mem_mb or 0) * NEXT_TIME_HEADROOM) or 0
    raised = job._replace(mem_limit_mb=job.limit_beside(wanted))
    is_possible = (
        queue and is_within_maxima(raised, queue) and wanted - (job.mem_mb or 0) < (spare or 0)
    )
    return change._replace(memory_mb=wanted) if is_possible else None
