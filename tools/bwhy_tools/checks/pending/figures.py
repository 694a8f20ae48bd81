"""The figures that a pending reason is checked against."""

import math
import re
from collections.abc import Sequence

from bwhy_tools.base.wording import Text, duration, first_few, say, size
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Fit, Proof
from bwhy_tools.checks.pending import limits
from bwhy_tools.checks.pending.needs import device_name
from bwhy_tools.facts.host import Booking, Host
from bwhy_tools.facts.job import WAITING, Job, Phase

# What every host has of its own. Any other resource that is shared is taken for a license.
_HOST_RESOURCES = re.compile(
    r"mem|swp|tmp|ut|pg|io|ls|it|r\d+[sm]|slots|(?!(?:.*_)?(?:lic|tok))(?>.*?(?:gpu|disk|scratch)).*"
)


def is_a_hosts_own(resource: str) -> bool:
    return resource in ("duration", "decay") or bool(_HOST_RESOURCES.fullmatch(resource))


def request(job: Job) -> Text | str:
    own, combined = job.resources, job.request.text
    # What LSF adds to every job says nothing.
    added = re.sub(
        r"select\[\(?type *== *(?:local|any) *\)?\] *|order\[[^\[\]]*\] *", "", combined or ""
    )
    return added.strip() or own or say("limit.slots", amount=job.slots)


def queue(evidence: Evidence) -> list[Proof]:
    found = evidence.pending.queue
    if found is None:
        return []
    figures = {"status": found.status, "pending": found.pending, "running": found.running}
    return [Proof(say("fact.queue", queue=found.name, **figures), found.source)]


def memory(evidence: Evidence, fit: Fit) -> list[Proof]:
    job = evidence.job
    hosts = [host for host in fit.hosts if host.total_mem_mb]
    asked = job.request.total_memory(job.slots) or job.request.selected_mem_mb
    if not (hosts and asked):
        return []
    largest = max(hosts, key=lambda host: host.total_mem_mb or 0)
    free = [
        host.spare_mem_mb for host in hosts if host.accepts_jobs and host.spare_mem_mb is not None
    ]
    text = say(
        "fact.memory_request" if free else "fact.memory_request_none_open",
        asked=size(asked),
        host=largest.name,
        largest=size(largest.total_mem_mb),
        free=size(max(free, default=0)),
    )
    return [Proof(text, evidence.hosts_source)]


def free_slots(hosts: Sequence[Host]) -> float:
    return sum(
        math.inf if host.max_slots is None else max(0, host.max_slots - (host.used_slots or 0))
        for host in hosts
        if host.accepts_jobs
    )


def host_states(evidence: Evidence, fit: Fit) -> list[Proof]:
    hosts = [host for host in fit.hosts if host.status]
    if len(hosts) > 3:
        open_count = sum(bool(host.accepts_jobs) for host in hosts)
        used = sum(host.used_slots or 0 for host in hosts)
        text = say("fact.hosts_summary", count=len(hosts), open=open_count, used=used)
        return [Proof(text, evidence.hosts_source)]
    proofs = []
    for host in hosts:
        text = say(
            "fact.host_status" if host.max_slots is None else "fact.host_slots",
            host=host.name,
            status=host.status,
            used=host.used_slots,
            limit=host.max_slots,
        )
        if on_it := [each for each in evidence.pending.jobs or () if host.name in each.hosts]:
            jobs = first_few([f"{each.id} ({each.user})" for each in on_it], 3)
            text = say("fact.taken_by", fact=text, jobs=jobs)
        proofs.append(Proof(text, evidence.hosts_source))
    return proofs


def free_devices(fit: Fit, name: str) -> list[int] | None:
    """Count them on each open host. None: the hosts do not say."""
    if any(host.devices is None or host.used_devices is None for host in fit.hosts):
        return None
    return [
        (host.devices or {}).get(name, 0) - (host.used_devices or {}).get(name, 0)
        for host in fit.hosts
        if host.accepts_jobs
    ]


def devices(evidence: Evidence, fit: Fit, name: str) -> list[Proof]:
    free = free_devices(fit, name)
    if free is None:
        return []
    text = say(
        "fact.devices",
        device=device_name(name),
        total=sum((host.devices or {}).get(name, 0) for host in fit.hosts),
        hosts=first_few([host.name for host in fit.hosts], 3),
        free=sum(free),
        most=max(free) if sum(map(bool, free)) > 1 else None,
    )
    return [Proof(text, evidence.hosts_source)]


def device_holders(evidence: Evidence, fit: Fit, name: str) -> list[Proof]:
    hosts, kind = {host.name for host in fit.hosts}, name.partition(":")[0]
    holders = [
        (job, int(count))
        for job in evidence.pending.jobs or ()
        if hosts & set(job.hosts) and (count := limits.asked(job, kind))
    ]
    if not holders:
        return []
    holders.sort(key=lambda holder: -holder[1])
    each = [
        say("fact.device_holder", job=job.id, user=job.user, count=count) for job, count in holders
    ]
    return [Proof(say("fact.holders", holders=first_few(each, 4)), holders[0][0].source)]


def booking(evidence: Evidence) -> Booking | None:
    """Find the job's own reservation, or the first maintenance on hosts of its queue."""
    job, around = evidence.job, evidence.pending
    hosts = set(job.asked_hosts or (around.queue and around.queue.hosts) or ())
    found = [
        each
        for each in around.bookings
        if each.ends_at > job.seen_at
        if (
            each.name == job.booking
            if job.booking
            else each.is_maintenance and hosts & set(each.hosts)
        )
    ]
    return min(found, key=lambda each: each.starts_at, default=None)


def booking_dates(evidence: Evidence) -> list[Proof]:
    found = booking(evidence)
    if found is None:
        return []
    hosts = first_few(list(found.hosts), 3)
    text = say(
        "fact.booking", name=found.name, hosts=hosts, start=found.starts_at, end=found.ends_at
    )
    return [Proof(text, found.source)]


def other_job(job: Job) -> Proof:
    if job.phase is Phase.FAILED:
        text = say(
            "fact.job_failed", job=job.id, name=job.name, code=job.exit_code, ended=job.ended_at
        )
    elif job.phase in WAITING:
        reasons = job.reasons[-1:] or None
        text = say("fact.job_waits", job=job.id, name=job.name, state=job.state, reasons=reasons)
    else:
        ran = duration(job.run_seconds)
        text = say(
            "fact.job_runs",
            job=job.id,
            name=job.name,
            state=job.state,
            run=ran,
            idle=job.idle_factor,
        )
    return Proof(text, job.source)
