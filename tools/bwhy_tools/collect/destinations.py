"""Choosing a better host or queue for a job."""

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.host import Host, HostTable, Queue
from bwhy_tools.facts.job import FINISHED, WAITING, Job
from bwhy_tools.sources.cache import Sources

QUIET_LOAD_PER_CORE = 0.7
QUEUES_TO_TRY = 3


async def quieter_hosts(sources: Sources, job: Job) -> list[Host]:
    """List the hosts of the job's queue that have room for it, the quietest first."""
    if len(job.hosts) > 1:
        return []
    table, queue = await both(or_gap(sources.hosts()), or_gap(sources.queue(job.queue)))
    if isinstance(table, Gap) or isinstance(queue, Gap):
        return []
    candidates = [
        host
        for host in table.hosts.values()
        if host.name not in job.hosts and _serves(queue, host.name) and _has_room(host, job)
    ]
    return sorted(candidates, key=lambda host: host.load_per_core or 0)


def _serves(queue: Queue, host: str) -> bool:
    return queue.hosts is None or host in queue.hosts


def _has_room(host: Host, job: Job) -> bool:
    is_quiet = host.load_per_core is not None and host.load_per_core < QUIET_LOAD_PER_CORE
    has_slots = host.max_slots is None or host.max_slots - (host.used_slots or 0) >= job.slots
    has_memory = (host.free_mem_mb or 0) > max(job.max_mem_mb or 0, job.requested_mem_mb or 0)
    return bool(host.accepts_jobs) and is_quiet and has_slots and has_memory


async def largest_memory(sources: Sources, job: Job) -> float | None:
    """Find the most memory that a host of the job's queue has."""
    table, queue = await both(or_gap(sources.hosts()), or_gap(sources.queue(job.queue)))
    if isinstance(table, Gap) or isinstance(queue, Gap):
        return None
    sizes = [host.total_mem_mb for host in _hosts_of(queue, table) or ()]
    return None if None in sizes else max(filter(None, sizes), default=None)


def _hosts_of(queue: Queue, table: HostTable) -> list[Host] | None:
    """None: the queue names a group of hosts."""
    names = table.hosts if queue.hosts is None else queue.hosts
    return [table.hosts[name] for name in names] if set(names) <= set(table.hosts) else None


async def _can_hold(sources: Sources, queue: Queue, job: Job, own: Queue | None) -> bool:
    if job.needs_special_hosts and own is None:
        return False
    if queue.hosts is None:
        return True
    if job.needs_special_hosts and own and not set(own.hosts or ()) <= set(queue.hosts):
        return False
    table = await or_gap(sources.hosts())
    hosts = None if isinstance(table, Gap) else _hosts_of(queue, table)
    if hosts is None:
        return True
    memory = job.requested_mem_mb or 0
    large_enough = [host for host in hosts if (host.total_mem_mb or memory) >= memory]
    slots = sorted((host.max_slots or job.slots for host in large_enough), reverse=True)
    # A job may spread over more hosts than it now asks for, but that is not counted on.
    return len(slots) >= job.least_hosts and sum(slots[: job.least_hosts]) >= job.slots


async def other_queue(sources: Sources, job: Job, needed: float | None) -> str | None:
    """Pick the most used open queue that can hold the job, and allows `needed` seconds."""
    queues = await or_gap(sources.batch.queues())
    if isinstance(queues, Gap):
        return None
    own = next((queue for queue in queues if queue.name == job.queue), None)
    usable = [
        queue
        for queue in queues
        if queue.name != job.queue and queue.dispatches and queue.accepts_jobs
        if await _can_hold(sources, queue, job, own)
    ]
    usable.sort(key=lambda queue: (queue.running or 0, len(queue.hosts or ())), reverse=True)
    hosts = job.asked_hosts if job.phase in WAITING | FINISHED else job.hosts
    for candidate in usable[:QUEUES_TO_TRY]:
        queue = await or_gap(sources.queue(candidate.name))
        if isinstance(queue, Gap) or not all(_serves(queue, host) for host in hosts):
            continue
        limit = queue.run_limit_seconds
        if limit is None or (needed is not None and limit >= needed):
            return queue.name
    return None
