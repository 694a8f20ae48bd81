"""Each thing that a job needs of its hosts, as how many of its tasks it leaves room for on each."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bwhy_tools.base.wording import Text, first_few, say, size
from bwhy_tools.checks.pending import limits
from bwhy_tools.checks.pending.selection import Selector, has_memory, members, memory_bounds
from bwhy_tools.facts.host import Host, Layout, Limit, Queue
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.request import Per, terms_of

ANY = math.inf


class Room(NamedTuple):
    at_worst: float
    at_best: float


_ROOMS = {True: Room(ANY, ANY), None: Room(0, ANY), False: Room(0, 0)}
# A sweep asks this of every host, for every kind of job that waits.
_if = _ROOMS.__getitem__


class Need(NamedTuple):
    room: Callable[[Host], Room]
    missing: Text  # what would settle a doubt
    # Words why it is never met, from the hosts that were left and the tasks that they could take.
    # None: they are only out of service.
    never: Callable[[list[Host], float], Text] | None
    topic: str = "resources.never"
    is_for_memory: bool = False


def needs(job: Job, queue: Queue | None, layout: Layout) -> Iterator[Need]:
    request = job.request
    yield _among(job, queue.hosts if queue else None, layout)
    if job.asked_hosts:
        yield _among(job, job.asked_hosts, layout)
    if request.selected_mem_mb:
        yield _memory(request.selected_mem_mb)
    yield _selection(job, layout)
    if request.mem_mb:
        yield from _reservation(job, request.mem_mb)
    for name, amount in request.devices.items():
        yield _devices_on_each(name, amount)
    for name, amount in request.devices_in_all.items():
        yield _devices_in_all(job, name, amount, queue, layout)
    yield _slots(job, queue)
    yield from map(_per_host_limit, limits.for_each_host(job, queue, layout))
    yield Need(_in_service, say("missing.host_states"), None)


def _in_service(host: Host) -> Room:
    return _if(None if host.is_out is None else not host.is_out)


def _among(job: Job, names: Sequence[str] | None, layout: Layout) -> Need:
    allowed = members(names, layout)

    def never(hosts: list[Host], most: float) -> Text:
        count = sum(allowed is None or host.name in allowed for host in hosts)
        if not count:
            return say("summary.no_hosts", queue=job.queue)
        tile = job.request.tasks_per_host
        asked = math.ceil(job.slots / tile) if tile else job.request.least_hosts
        return say("summary.too_many_hosts", asked=asked, count=count)

    missing = say("missing.groups", names=first_few(list(names or ()), 3))
    return Need(lambda host: _if(None if allowed is None else host.name in allowed), missing, never)


def _selection(job: Job, layout: Layout) -> Need:
    selector = Selector(job, layout)
    every = list(terms_of(job.request.selection))
    # LSF adds "type == local" to every job.
    named = [term for term in every if term.value not in ("local", "any")] or every
    terms = first_few([term.text for term in named], 4)

    def never(hosts: list[Host], most: float) -> Text:
        if not named:
            return say("summary.hosts_kept")
        return say("summary.too_few_such_hosts" if most else "summary.no_such_host", terms=terms)

    missing = say("missing.selection", terms=terms)
    return Need(lambda host: _if(selector.suits(host)), missing, never, "resources.selection")


def _largest(hosts: list[Host]) -> float:
    return max(host.total_mem_mb or 0 for host in hosts)


def _memory(amount_mb: float) -> Need:
    def never(hosts: list[Host], most: float) -> Text:
        is_short = _largest(hosts) < amount_mb
        key = "summary.too_much_memory" if is_short and not most else "summary.too_few_with_memory"
        return say(key, asked=size(amount_mb), largest=size(_largest(hosts)))

    missing = say("missing.memory", asked=size(amount_mb))
    return Need(
        lambda host: _if(has_memory(host, amount_mb)),
        missing,
        never,
        "resources.memory",
        is_for_memory=True,
    )


def _reservation(job: Job, each_mb: float) -> Iterator[Need]:
    per, on_each = job.request.mem_per, _memory(each_mb)
    if per is Per.JOB and job.request.most_hosts != 1 and job.slots > 1:
        # Only one of its hosts must have it, and the scheduler picks which.
        yield on_each._replace(room=lambda host: _if(has_memory(host, each_mb) or None))
        return
    yield on_each
    if per in (Per.HOST, Per.JOB) or job.slots == 1:
        return

    def room(host: Host) -> Room:
        at_worst, at_best = memory_bounds(host)
        is_unbounded = per is Per.UNSAID or at_best == ANY
        return Room(at_worst // each_mb, ANY if is_unbounded else at_best // each_mb)

    def never(hosts: list[Host], most: float) -> Text:
        return say(
            "summary.too_much_for_tasks",
            each=size(each_mb),
            tasks=job.slots,
            total=size(each_mb * job.slots),
            most=int(most),
            largest=size(_largest(hosts)),
        )

    total = size(each_mb * job.slots)
    missing = say("missing.per_task") if per is Per.UNSAID else say("missing.memory", asked=total)
    yield Need(room, missing, never, "resources.memory", is_for_memory=True)


def device_name(name: str) -> Text:
    kind, _, model = name.partition(":")
    if kind != "gpu":
        return say("device.other", name=name)
    return say("device.gpu_model", model=model) if model else say("device.gpu")


def _devices_on_each(name: str, amount: int) -> Need:
    def room(host: Host) -> Room:
        return _if(None if host.devices is None else host.devices.get(name, 0) >= amount)

    def never(hosts: list[Host], most: float) -> Text:
        largest = max((host.devices or {}).get(name, 0) for host in hosts)
        key = "summary.too_many_devices" if largest < amount else "summary.too_few_with_devices"
        return say(key, asked=amount, device=device_name(name), largest=largest)

    return Need(room, say("missing.devices", device=device_name(name)), never, "resources.devices")


def _devices_in_all(job: Job, name: str, amount: int, queue: Queue | None, layout: Layout) -> Need:
    allowed = members(queue.hosts if queue else None, layout)
    hosts = [host for host in layout.hosts if allowed is None or host.name in allowed]
    counts = sorted(((host.devices or {}).get(name, 0) for host in hosts), reverse=True)
    serving = [(host.devices or {}).get(name, 0) for host in hosts if host.is_out is False]
    # A job takes at least one slot on each of its hosts.
    most = sum(counts[: min(job.slots, job.request.most_hosts or job.slots)])
    surely = sum(sorted(serving, reverse=True)[: job.request.least_hosts])
    is_known = all(host.devices is not None for host in hosts)

    def room(host: Host) -> Room:
        if not is_known:
            return _if(None)
        if most < amount or not (host.devices or {}).get(name):
            return _if(False)
        return _if(surely >= amount or None)

    def never(hosts: list[Host], tasks: float) -> Text:
        key = "summary.too_many_devices_in_all" if most < amount else "summary.too_few_with_devices"
        return say(key, asked=amount, device=device_name(name), largest=most)

    return Need(room, say("missing.devices", device=device_name(name)), never, "resources.devices")


def _slots(job: Job, queue: Queue | None) -> Need:
    cap = (queue.slots_per_host if queue else None) or ANY

    def room(host: Host) -> Room:
        if host.accepts_jobs is None:
            return Room(0, cap)
        slots = min(cap, ANY if host.max_slots is None else host.max_slots)
        # A host that is down may not tell its size.
        return Room(slots, cap if host.reachable is False and slots <= 1 else slots)

    def never(hosts: list[Host], most: float) -> Text:
        return say("summary.too_many_slots", asked=job.slots, largest=int(most))

    return Need(room, say("missing.slots"), never)


def _per_host_limit(limit: Limit) -> Need:
    """Which hosts it covers is not known, so it can only cast doubt."""
    slots = limit.value if limit.resource == "slots" or not limit.value else ANY
    missing = say("missing.limit_applies", holder=limit.holder)
    return Need(lambda host: Room(slots, ANY), missing, lambda hosts, most: say("summary.slots"))
