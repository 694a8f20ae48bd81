"""The limits on what a user, a group or a queue may have running, held against one job."""

from bwhy_tools.base.wording import Text, say, size
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.host import Layout, Limit, Queue
from bwhy_tools.facts.job import Counted, Job, PendingReason


def known(job: Job, queue: Queue | None, layout: Layout) -> list[Limit]:
    name = queue.name if queue else job.queue
    found = [reason.limit for reason in job.pending_reasons if reason.limit]
    if queue and queue.slots_per_user is not None:
        holder = say("limit.queue_per_user", queue=name)
        limit = Limit(holder, "slots", queue.slots_per_user, None, queue.source, is_per_user=True)
        found.append(limit._replace(is_queues_own=True))
    if queue and queue.max_slots is not None:
        holder = say("limit.queue", queue=name)
        found.append(Limit(holder, "slots", queue.max_slots, queue.running, queue.source))
    return found + [each for each in layout.limits if name in (each.queues or (name,))]


def asked(job: Job, resource: str) -> float | None:
    """Tell the least that the job would take of it."""
    request = job.request
    total_mb = request.total_memory(job.slots)
    is_on_each_host = total_mb == request.mem_mb
    amounts = {
        "slots": job.slots,
        "jobs": 1,
        "hosts": request.least_hosts,
        "mem": total_mb and total_mb * (request.least_hosts if is_on_each_host else 1),
        **{f"license/{name}": amount for name, amount in job.reserves.items()},
        **{name: amount * request.least_hosts for name, amount in request.devices.items()},
        **request.devices_in_all,
    }
    return amounts.get(resource)


def exceeded(job: Job, queue: Queue | None, layout: Layout) -> Limit | None:
    """Find one that the job is over by itself, a sure one first."""
    over = [
        limit
        for limit in known(job, queue, layout)
        if not limit.is_per_host and (asked(job, limit.resource) or 0) > limit.value
    ]
    return max(over, key=lambda limit: limit.is_sure, default=None)


def for_each_host(job: Job, queue: Queue | None, layout: Layout) -> list[Limit]:
    return [limit for limit in known(job, queue, layout) if limit.is_per_host]


def topic_if_over(limit: Limit) -> str:
    return "user-limit.alone" if limit.is_per_user else "quota.alone"


def _amount(value: float, resource: str) -> Text:
    if resource == "mem":
        return say("limit.mem", amount=size(value))
    key = resource if resource in ("slots", "jobs", "hosts", "gpu") else "other"
    return say(f"limit.{key}", amount=f"{value:g}", resource=resource)


def counted_by(job: Job, reason: PendingReason) -> Text | str | None:
    """Name what the reason's limit is on, which is known even where its value is not."""
    what: Text | str | None = reason.counted
    devices = {*job.request.devices, *job.request.devices_in_all}
    kinds = sorted({name.partition(":")[0] for name in devices})
    if what is Counted.DEVICES and kinds:
        what = say("counted.gpus") if kinds == ["gpu"] else " / ".join(kinds)
    elif isinstance(what, Counted):
        what = say(f"counted.{what}")
    return say("counted.time", what=what) if reason.counts_time else what


def over_it_alone(job: Job, limit: Limit) -> Text:
    return say(
        "summary.over_limit_alone",
        asked=_amount(asked(job, limit.resource) or 0, limit.resource),
        holder=limit.holder,
        limit=_amount(limit.value, limit.resource),
    )


def as_proof(job: Job, limit: Limit) -> Proof:
    def figure(value: float) -> object:
        return size(value) if limit.resource == "mem" else f"{value:g}"

    text = say("fact.limit", holder=limit.holder, limit=_amount(limit.value, limit.resource))
    if limit.used is not None:
        text = say("fact.limit_used", fact=text, used=figure(limit.used))
    if wanted := asked(job, limit.resource):
        text = say("fact.limit_asked", fact=text, asked=figure(wanted))
    return Proof(text, limit.source)
