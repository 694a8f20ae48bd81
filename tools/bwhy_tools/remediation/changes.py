"""Working out the values of a change: which host, which queue, how much memory or time."""

import math

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.pending.figures import usable_hosts
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import Ending, Job
from bwhy_tools.remediation.destinations import largest_memory, other_queue, quieter_host
from bwhy_tools.sources.cache import Sources

MEMORY_HEADROOM = 1.2
# A job that was cut off never showed how much it needs, so its limit is doubled.
RETRY_FACTOR = 2
# The system keeps some of a host's memory for itself.
USABLE_MEMORY = 0.85
_CORRECTIONS = {
    "exit-runlimit": "more-time",
    "exit-cpulimit": "more-cpu",
    "exit-memlimit": "more-memory",
}


def memory_needed(job: Job) -> int | None:
    """Round the job's peak, with headroom, up to the next 100 MB."""
    peak = job.max_mem_mb or 0
    was_cut_off = job.ending is Ending.MEMORY_LIMIT or peak >= 0.9 * (job.mem_limit_mb or 0)
    if job.mem_limit_mb and job.ended_at and was_cut_off:
        return math.ceil(max(peak, job.mem_limit_mb) * RETRY_FACTOR / 100) * 100
    return math.ceil(peak * MEMORY_HEADROOM / 100) * 100 or None


async def corrected_options(sources: Sources, evidence: Evidence, finding: Finding) -> list[str]:
    kind = None if finding.variant else _CORRECTIONS.get(finding.cause)
    change = await plan_change(kind, sources, evidence) if kind else None
    return await sources.batch.submit_options(evidence.job, change) if change else []


async def plan_change(kind: str, sources: Sources, evidence: Evidence) -> Change | None:
    """Return None where the change would not help, or its value is unknown."""
    job = evidence.job
    match kind:
        case "move":
            host = await quieter_host(sources, job)
            return Change(kind, host=host) if host else None
        case "switch":
            queue = await other_queue(sources, job, job.run_limit_seconds)
            return Change(kind, queue=queue) if queue else None
        case "reserve-memory" | "more-memory":
            is_short = kind == "more-memory" or (job.max_mem_mb or 0) > (job.requested_mem_mb or 0)
            needed = await _memory_to_ask_for(sources, job) if is_short else None
            return Change(kind, memory_mb=needed) if needed else None
        case "less-memory":
            largest = max((host.total_mem_mb or 0 for host in usable_hosts(evidence)), default=0)
            fitting = _usable(largest)
            return Change(kind, memory_mb=fitting) if fitting and not job.selected_mem_mb else None
        case "more-time":
            return await _more_time(sources, job)
        case "more-cpu":
            used = job.cpu_limit_seconds or job.cpu_seconds
            return Change(kind, minutes=math.ceil(used * RETRY_FACTOR / 60)) if used else None
        case "any-host":
            return Change(kind) if job.asked_hosts else None
        case _:
            return Change(kind)


def _usable(host_mb: float) -> int:
    return int(host_mb * USABLE_MEMORY) // 100 * 100


async def _memory_to_ask_for(sources: Sources, job: Job) -> int | None:
    """A request that no host can meet would leave the job pending for ever."""
    needed, largest = memory_needed(job), await largest_memory(sources, job)
    if needed is None or largest is None or needed <= largest * USABLE_MEMORY:
        return needed
    most = _usable(largest)
    return most if most > max(job.max_mem_mb or 0, job.mem_limit_mb or 0) else None


async def _more_time(sources: Sources, job: Job) -> Change | None:
    seconds = (job.run_limit_seconds or job.run_seconds or 0) * RETRY_FACTOR
    if not seconds:
        return None
    change = Change("more-time", minutes=math.ceil(seconds / 60))
    own = await or_gap(sources.queue(job.queue))
    if isinstance(own, Gap) or own.run_limit_seconds is None or own.run_limit_seconds >= seconds:
        return change
    # The queue's own limit is what ended the job, and no option can raise it.
    queue = await other_queue(sources, job, seconds)
    return change._replace(queue=queue) if queue else None
