"""Would another queue take a job, and could the job run there?"""

from collections.abc import Iterable

from bwhy_tools.checks.pending.fit import fit, fits_now, is_too_long
from bwhy_tools.checks.pending.needs import ANY
from bwhy_tools.checks.pending.selection import members
from bwhy_tools.facts.host import Layout, Queue
from bwhy_tools.facts.job import FINISHED, WAITING, Job, ReasonKind
from bwhy_tools.facts.request import Per, all_of

_ABOUT_ITS_QUEUE = (ReasonKind.QUEUE_CLOSED, ReasonKind.QUEUE_WINDOW, ReasonKind.QUEUE_RUN_LIMIT)


def is_within_maxima(job: Job, queue: Queue) -> bool:
    """The scheduler refuses a request that is over one of these."""
    pairs = (
        (job.cpu_limit_seconds, queue.cpu_limit_seconds),
        (job.mem_limit_mb, queue.mem_limit_mb),
        (job.request.mem_mb, queue.most_reserved_mb),
        (job.slots, queue.most_tasks),
        (queue.least_tasks, job.slots),
    )
    return not is_too_long(job, queue) and all(
        (asked or 0) <= (most or ANY) for asked, most in pairs
    )


def _takes(queue: Queue, job: Job, layout: Layout) -> bool:
    is_open = queue.dispatches and queue.accepts_jobs and queue.name not in job.queue.split(",")
    admits_user = queue.users is None or job.user in queue.users
    takes_its_kind = queue.takes_interactive if job.interactive else queue.takes_batch
    # A limit or a window that the job did not ask for could end it, or stop it half way.
    adds_a_limit = (
        queue.run_window_seconds is not None
        or (queue.run_limit_seconds and not job.run_limit_seconds)
        or (queue.cpu_limit_seconds and not job.cpu_limit_seconds)
        or (queue.mem_limit_mb and not job.mem_limit_mb)
    )
    named = members(job.asked_hosts if job.phase in WAITING | FINISHED else job.hosts, layout)
    served = members(queue.hosts, layout)
    serves_its_hosts = named is not None and served is not None and named <= served
    return (
        is_open
        and admits_user
        and takes_its_kind
        and serves_its_hosts
        and not adds_a_limit
        and is_within_maxima(job, queue)
    )


def _as_it_would_be(job: Job, queue: Queue) -> Job:
    own, added = job.request, queue.request
    request = own._replace(
        selection=all_of(own.selection, added.selection),
        unclear=own.unclear
        or (added.unclear if job.slots > 1 or "{" in (added.unclear or "") else None),
    )
    if not (own.most_hosts or own.tasks_per_host):
        request = request._replace(most_hosts=added.most_hosts, tasks_per_host=added.tasks_per_host)
    if own.is_spread_unsaid:
        request = request._replace(most_hosts=own.least_hosts)
    # An amount that came from its old queue gives way to the new queue's.
    if added.mem_mb and "mem" not in (job.resources or ""):
        per = own.mem_per if added.mem_per is Per.UNSAID else added.mem_per
        request = request._replace(mem_mb=added.mem_mb, mem_per=per)
    return job._replace(request=request)


def usable_queues(job: Job, queues: Iterable[Queue], layout: Layout) -> list[Queue]:
    """List those in which the job certainly could run: with room first, then the most used."""
    usable = [
        queue
        for queue in queues
        if _takes(queue, job, layout) and fit(_as_it_would_be(job, queue), queue, layout).is_certain
    ]

    def rank(queue: Queue) -> tuple[bool, int, int]:
        has_room = fits_now(_as_it_would_be(job, queue), queue, layout)
        return has_room, queue.running or 0, len(queue.hosts or ())

    return sorted(usable, key=rank, reverse=True)


def queue_with_room(
    job: Job, own: Queue | None, queues: Iterable[Queue], layout: Layout
) -> Queue | None:
    """Find one in which nothing waits, and whose hosts have room for the job now."""
    if not any(reason.kind in _ABOUT_ITS_QUEUE for reason in job.pending_reasons):
        # Room on the hosts that it may use already has not started it, so that would not help.
        tried = members(own.hosts, layout) if own else None
        if tried is None:
            return None
        hosts = (
            host._replace(accepts_jobs=False) if host.name in tried else host
            for host in layout.hosts
        )
        layout = layout._replace(hosts=tuple(hosts))
    for queue in usable_queues(job, queues, layout):
        is_limited = queue.max_slots is not None or queue.slots_per_user is not None
        is_clear = not queue.pending and not (is_limited and queue.running)
        if is_clear and fits_now(_as_it_would_be(job, queue), queue, layout):
            return queue
    return None
