"""Could a job run in a queue, once the other jobs have ended? And is there room for it now?

Each need of the job narrows how many of its tasks each host could take. That is followed twice:
with every unknown in the job's favour, which alone can prove "never", and with every unknown
against it, which alone can prove that it fits.
"""

from bisect import bisect_left
from collections.abc import Callable
from itertools import compress

from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.checks.finding import Fit, Verdict
from bwhy_tools.checks.pending import limits
from bwhy_tools.checks.pending.needs import ANY, needs
from bwhy_tools.facts.host import Host, Layout, Queue
from bwhy_tools.facts.job import Job


def fit(job: Job, queue: Queue | None, layout: Layout) -> Fit:
    """An unknown queue may use any host."""
    if queue and queue.alternatives:
        fits = [_in_one_of_several(job, each, layout) for each in queue.alternatives]
        return max(fits, key=lambda each: each.verdict)
    by_limit = limits.exceeded(job, queue, layout)
    if by_limit and by_limit.is_sure:
        return Fit(
            Verdict.NEVER, limits.over_it_alone(job, by_limit), limits.topic_if_over(by_limit)
        )
    on_hosts = _on_hosts(job, queue, layout)
    if on_hosts.verdict is not Verdict.NEVER and (missing := _missing(job, queue, layout)):
        return on_hosts._replace(verdict=Verdict.UNKNOWN, why=missing, is_memory_in_doubt=False)
    if on_hosts.verdict is Verdict.NEVER and queue and queue.reaches_further:
        return Fit(Verdict.UNKNOWN, say("missing.further_hosts"))
    return on_hosts


def _in_one_of_several(job: Job, queue: Queue, layout: Layout) -> Fit:
    if is_too_long(job, queue):
        return Fit(Verdict.NEVER, too_long(job, queue), "resources.time")
    found = fit(job, queue, layout)
    if found.verdict > Verdict.OUT_OF_SERVICE and not queue.dispatches:
        return found._replace(verdict=Verdict.OUT_OF_SERVICE)
    return found


def is_too_long(job: Job, queue: Queue) -> bool:
    return (job.run_limit_seconds or 0) > (queue.run_limit_seconds or ANY)


def too_long(job: Job, queue: Queue | None) -> Text:
    asked = duration(job.run_limit_seconds)
    if queue is None or not is_too_long(job, queue):
        return say("summary.over_queue_limit_unseen", queue=job.queue)
    limit = duration(queue.run_limit_seconds)
    return say("summary.over_queue_limit", asked=asked, queue=queue.name, limit=limit)


def _missing(job: Job, queue: Queue | None, layout: Layout) -> Text | None:
    """Name what else it rests on, beside its hosts."""
    if queue is None:
        return say("missing.queue", queue=job.queue)
    if queue.reaches_further:
        return say("missing.further_hosts")
    if job.request.unclear:
        return say("missing.request", part=job.request.unclear)
    if limit := limits.exceeded(job, queue, layout):
        return say("missing.limit_applies", holder=limit.holder)
    window = queue.run_window_seconds
    if window is not None and (job.run_limit_seconds or 0) > window:
        return say("missing.run_window")
    # A job that has started has shown that enough of each exists.
    for name, amount in () if job.started_at else job.reserves_beside_memory.items():
        resource = (layout.shared or {}).get(name)
        if resource is None or resource.free + resource.reserved < amount:
            return say("missing.resource", resource=name)
    return None


def _on_hosts(job: Job, queue: Queue | None, layout: Layout) -> Fit:
    left = [host for host in layout.hosts if not host.is_client]
    if not left:
        return Fit(Verdict.UNKNOWN, say("missing.hosts"))
    at_worst = at_best = [ANY] * len(left)
    in_doubt = None
    for need in needs(job, queue, layout):
        rooms = list(map(need.room, left))
        at_worst = _within(at_worst, [room.at_worst for room in rooms])
        at_best = _within(at_best, [room.at_best for room in rooms])
        if not _is_enough(job, queue, at_best):
            if need.never is None:
                return Fit(Verdict.OUT_OF_SERVICE, hosts=tuple(left))
            why = need.never(left, _most_tasks(job, queue, at_best))
            return Fit(Verdict.NEVER, why, need.topic, tuple(left))
        if not in_doubt and not _is_enough(job, queue, at_worst):
            in_doubt = need
        if need.never and not all(at_best):
            left, at_worst = list(compress(left, at_best)), list(compress(at_worst, at_best))
            at_best = list(filter(None, at_best))
    if in_doubt is None:
        return Fit(Verdict.FITS, hosts=tuple(left))
    found = Fit(Verdict.UNKNOWN, in_doubt.missing, hosts=tuple(left))
    return found._replace(is_memory_in_doubt=in_doubt.is_for_memory)


def _within(rooms: list[float], others: list[float]) -> list[float]:
    return [room if room <= other else other for room, other in zip(rooms, others, strict=True)]


def fits_now(job: Job, queue: Queue, layout: Layout) -> bool:
    """Tell whether it certainly fits into what is free at this moment."""
    shared = layout.shared or {}
    has_tokens = all(
        shared[name].free >= job.reserves[name] for name in shared.keys() & job.reserves
    )
    is_under_limits = all(
        limit.used is not None
        and limit.used + (limits.asked(job, limit.resource) or 0) <= limit.value
        for limit in layout.limits
        if queue.name in (limit.queues or (queue.name,))
    )
    is_allowed = queue.dispatches and has_tokens and is_under_limits
    return is_allowed and fit(job, queue, _what_is_free(layout)).is_certain


def hosts_with_room(job: Job, queue: Queue, layout: Layout) -> list[Host]:
    """List those that could certainly take the whole job at this moment."""
    if _missing(job, queue, layout):
        return []
    free = _what_is_free(layout)
    hosts = [host for host in free.hosts if not host.is_client]
    for need in needs(job, queue, free):
        hosts = [host for host in hosts if need.room(host).at_worst >= job.slots]
    return hosts


def with_memory(job: Job, total_mb: float) -> Job:
    return job._replace(request=job.request.with_memory(total_mb, job.slots))


def largest_that(holds: Callable[[int], bool], least: int, most: int) -> int | None:
    """`holds` must also be true of every smaller number."""
    count = bisect_left(range(least, most + 1), True, key=lambda number: not holds(number))
    return least + count - 1 if count else None


def _what_is_free(layout: Layout) -> Layout:
    return layout._replace(hosts=tuple(map(_free_part, layout.hosts)))


def _free_part(host: Host) -> Host:
    """Describe what is free on a host as if it were a whole, smaller one."""
    used = host.used_devices
    devices = {
        name: count - (used or {}).get(name, 0) for name, count in (host.devices or {}).items()
    }
    slots = None if host.max_slots is None else max(0, host.max_slots - (host.used_slots or 0))
    return host._replace(
        is_out=not host.accepts_jobs,
        max_slots=slots,
        reachable_mem_mb=host.spare_mem_mb or 0,
        devices=None if used is None else devices,
    )


def _most_tasks(job: Job, queue: Queue | None, rooms: list[float]) -> float:
    request = job.request
    caps = (request.most_hosts, queue.most_hosts if queue else None)
    largest = sorted(rooms, reverse=True)[: min(filter(None, caps), default=None)]
    if not (tile := request.tasks_per_host):
        return sum(largest)
    # Every host but the last takes a whole tile.
    whole = [room for room in largest if room >= tile]
    return len(whole) * tile + sum(largest[len(whole) :][:1])


def _is_enough(job: Job, queue: Queue | None, rooms: list[float]) -> bool:
    most_hosts = min(len(rooms) - rooms.count(0), (queue.most_hosts if queue else None) or ANY)
    return most_hosts >= job.request.least_hosts and _most_tasks(job, queue, rooms) >= job.slots
