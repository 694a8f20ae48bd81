"""Working out the values of a change: which host, which queue, how much memory or time."""

import math
from collections.abc import Awaitable, Callable

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.pending.figures import usable_hosts
from bwhy_tools.collect.destinations import largest_memory, other_queue, quieter_hosts
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import MEASURABLE_SECONDS, Job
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
    if peak and asked and not 0.4 < peak / asked < 0.9:
        changes.append(Change("more-memory", memory_mb=_rounded_up(peak * NEXT_TIME_HEADROOM)))
    if job.run_limit_seconds and not 0.25 < ran / job.run_limit_seconds < 0.9:
        changes.append(Change("more-time", minutes=math.ceil(ran * NEXT_TIME_HEADROOM / 60)))
    return changes


async def a_worker(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    return change._replace(pid=evidence.workers[-1].pid) if evidence.workers else None


async def if_hosts_are_named(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    return change if evidence.job.asked_hosts else None


async def a_quieter_host(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    hosts = await quieter_hosts(sources, evidence.job)
    return change._replace(host=hosts[0].name) if hosts else None


async def another_queue(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    queue = await other_queue(sources, evidence.job, evidence.job.run_limit_seconds)
    return change._replace(queue=queue) if queue else None


async def more_memory(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    needed = await _memory_to_ask_for(sources, evidence.job)
    return change._replace(memory_mb=needed) if needed else None


async def memory_in_use(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    is_short = (job.max_mem_mb or 0) > (job.requested_mem_mb or 0)
    return await more_memory(change, sources, evidence) if is_short else None


async def less_memory(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    fitting = _usable(max((host.total_mem_mb or 0 for host in usable_hosts(evidence)), default=0))
    can_be_lowered = fitting and not evidence.job.selected_mem_mb
    return change._replace(memory_mb=fitting) if can_be_lowered else None


async def more_cpu(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    used = evidence.job.cpu_limit_seconds or evidence.job.cpu_seconds
    return change._replace(minutes=math.ceil(used * RETRY_FACTOR / 60)) if used else None


async def more_time(change: Change, sources: Sources, evidence: Evidence) -> Change | None:
    job = evidence.job
    seconds = (job.run_limit_seconds or job.run_seconds or 0) * RETRY_FACTOR
    if not seconds:
        return None
    change = change._replace(minutes=math.ceil(seconds / 60))
    own = await or_gap(sources.queue(job.queue))
    if isinstance(own, Gap) or own.run_limit_seconds is None or own.run_limit_seconds >= seconds:
        return change
    # The queue's own limit is what ended the job, and no option can raise it.
    queue = await other_queue(sources, job, seconds)
    return change._replace(queue=queue) if queue else None


def _usable(host_mb: float) -> int:
    return int(host_mb * USABLE_MEMORY) // 100 * 100


async def _memory_to_ask_for(sources: Sources, job: Job) -> int | None:
    """A request that no host can meet would leave the job pending for ever."""
    needed, largest = memory_needed(job), await largest_memory(sources, job)
    if needed is None or largest is None or needed <= largest * USABLE_MEMORY:
        return needed
    most = _usable(largest)
    had = (job.max_mem_mb, job.mem_limit_mb, job.requested_mem_mb if job.ended_at else None)
    return most if most > max(amount or 0 for amount in had) else None
