"""The figures that a pending reason is checked against."""

import re

from bwhy_tools.base.wording import duration, first_few, say, size
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.host import Host, same_host
from bwhy_tools.facts.job import FINISHED, WAITING, Condition, Job, PendingReason, Phase, ReasonKind
from bwhy_tools.facts.licenses import Feature, Seat

# What every host has of its own. Any other resource that is shared is taken for a license.
_HOST_RESOURCES = re.compile(r"mem|swp|tmp|ut|pg|io|ls|it|r\d+[sm]|slots|.*(?:gpu|disk|scratch).*")


def is_a_hosts_own(resource: str) -> bool:
    return resource in ("duration", "decay") or bool(_HOST_RESOURCES.fullmatch(resource))


def usable_hosts(evidence: Evidence) -> list[Host]:
    """List the hosts that the job may use. Any host may be a member of a named group."""
    hosts = list(evidence.pending.hosts)
    queue = evidence.pending.queue
    for names in (evidence.job.asked_hosts, queue.hosts if queue else None):
        if names and set(names) <= {host.name for host in evidence.pending.hosts}:
            hosts = [host for host in hosts if host.name in names]
    return hosts


def queue(evidence: Evidence) -> list[Proof]:
    found = evidence.pending.queue
    if found is None:
        return []
    figures = {"status": found.status, "pending": found.pending, "running": found.running}
    return [Proof(say("fact.queue", queue=found.name, **figures), found.source)]


def slot_limit(evidence: Evidence, per_user: bool) -> tuple[int | None, list[Proof]]:
    job, around = evidence.job, evidence.pending
    limits, proofs = [], []
    if around.queue and per_user and around.queue.slots_per_user is not None:
        limits.append(around.queue.slots_per_user)
        own = [
            each for each in around.jobs or () if (each.user, each.queue) == (job.user, job.queue)
        ]
        used = sum(each.slots for each in own if each.hosts) if around.jobs is not None else None
        text = say(
            "fact.queue_user_limit", queue=job.queue, limit=limits[-1], used=used, asked=job.slots
        )
        proofs.append(Proof(text, around.queue.source))
    if around.queue and not per_user and around.queue.max_slots is not None:
        limits.append(around.queue.max_slots)
        used = around.queue.running
        text = say(
            "fact.queue_limit", queue=job.queue, limit=limits[-1], used=used, asked=job.slots
        )
        proofs.append(Proof(text, around.queue.source))
    if per_user and around.user and around.user.max_slots is not None:
        limits.append(around.user.max_slots)
        text = say(
            "fact.user_limit",
            user=job.user,
            limit=limits[-1],
            used=around.user.used,
            asked=job.slots,
        )
        proofs.append(Proof(text, around.user.source))
    return min(limits, default=None), proofs


def memory(evidence: Evidence) -> list[Proof]:
    hosts = [host for host in usable_hosts(evidence) if host.total_mem_mb]
    if not hosts:
        return []
    largest = max(hosts, key=lambda host: host.total_mem_mb or 0)
    free = [host.free_mem_mb for host in hosts if host.accepts_jobs and host.free_mem_mb]
    text = say(
        "fact.memory_request",
        asked=size(evidence.job.requested_mem_mb or evidence.job.selected_mem_mb),
        host=largest.name,
        largest=size(largest.total_mem_mb),
        free=size(max(free, default=None)),
    )
    return [Proof(text, evidence.hosts_source)]


def host_states(evidence: Evidence) -> list[Proof]:
    hosts = usable_hosts(evidence)
    if len(hosts) > 3:
        open_count = sum(bool(host.accepts_jobs) for host in hosts)
        used = sum(host.used_slots or 0 for host in hosts)
        text = say("fact.hosts_summary", count=len(hosts), open=open_count, used=used)
        return [Proof(text, evidence.hosts_source)]
    proofs = []
    for host in hosts:
        text = say(
            "fact.host_slots",
            host=host.name,
            status=host.status,
            used=host.used_slots,
            limit=host.max_slots,
        )
        on_it = [each for each in evidence.pending.jobs or () if host.name in each.hosts]
        if on_it:
            jobs = first_few([f"{each.id} ({each.user})" for each in on_it], 3)
            text = say("fact.taken_by", fact=text, jobs=jobs)
        proofs.append(Proof(text, evidence.hosts_source))
    return proofs


def other_job(job: Job) -> Proof:
    if job.phase is Phase.FAILED:
        text = say(
            "fact.job_failed", job=job.id, name=job.name, code=job.exit_code, ended=job.ended_at
        )
    elif job.phase in WAITING:
        text = say(
            "fact.job_waits", job=job.id, name=job.name, state=job.state, reasons=job.reasons[-1:]
        )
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


def _is_met(condition: Condition, job: Job) -> bool:
    if condition.wanted == "started":
        return job.phase not in WAITING
    return job.phase in FINISHED if condition.wanted == "ended" else job.phase == condition.wanted


def blocking_chain(evidence: Evidence) -> tuple[list[Job], bool]:
    """Follow unmet conditions to the job at their end, and tell whether one can never be met."""
    known = evidence.pending.depended_on
    chain: list[Job] = []
    current = evidence.job
    while current.phase in WAITING:
        unmet = [
            (condition, job)
            for condition in current.conditions
            for job in known.get(condition.job_id, ())
            if not _is_met(condition, job) and job not in chain
        ]
        for condition, job in unmet:
            if job.phase in FINISHED and condition.is_required:
                return [*chain, job], True
        if not unmet:
            break
        current = min(unmet, key=lambda pair: pair[1].phase in FINISHED)[1]
        chain.append(current)
    return chain, False


def runs_nothing(evidence: Evidence) -> bool:
    jobs = evidence.pending.jobs
    return jobs is not None and not any(job.hosts for job in jobs)


def scarcest_license(evidence: Evidence) -> PendingReason | None:
    """Of the licenses that the reasons name, pick one of which too few are free."""
    shared = evidence.pending.shared or {}

    def has_enough(reason: PendingReason) -> bool:
        name = reason.resource or ""
        return name in shared and shared[name].free >= evidence.job.reserves.get(name, 1)

    licenses = [each for each in evidence.job.pending_reasons if _is_license(evidence, each)]
    return min(licenses, key=has_enough, default=None)


def _is_license(evidence: Evidence, reason: PendingReason) -> bool:
    name = reason.resource
    if reason.kind is ReasonKind.RESERVATION and name and not is_a_hosts_own(name):
        shared = evidence.pending.shared
        return shared is None or name in shared or bool(re.search("lic|tok", name, re.I))
    return reason.kind is ReasonKind.LICENSE


def shared_license(evidence: Evidence, reason: PendingReason) -> tuple[Feature | None, list[Proof]]:
    name, around = reason.resource, evidence.pending
    if name is None:
        return None, []
    resource = (around.shared or {}).get(name)
    if resource is None:
        return Feature(name), []
    free, reserved = int(resource.free), int(resource.reserved)
    feature = Feature(name, "scheduler", issued=free + reserved, in_use=reserved)
    proofs = [
        Proof(say("fact.shared", feature=name, free=free, reserved=reserved), resource.source)
    ]
    if holding := [job for job in around.running_in_full if name in job.reserves and job.hosts]:
        feature.checkouts = [
            Seat(job.user, job.hosts[0], int(job.reserves[name])) for job in holding
        ]
        proofs += [other_job(job) for job in holding[:2]]
    elif seats := _holders_by_name(evidence, name, reserved):
        feature.checkouts = seats
        users = first_few([f"{seat.user}@{seat.host}" for seat in seats])
        proofs.append(Proof(say("fact.probable_holders", holders=users), resource.source))
    return feature, proofs


def _holders_by_name(evidence: Evidence, resource: str, reserved: int) -> list[Seat]:
    """Without the jobs' details, a license server may show who runs with `calibre_lic`."""
    stem = re.sub(r"[_-]?(?:lic\w*|tok\w*)$", "", resource.lower())
    running = [job for job in evidence.pending.jobs or () if job.hosts]
    seats = [
        seat
        for feature in (evidence.licenses.features if evidence.licenses else [])
        if len(stem) > 2 and feature.name.lower().startswith(stem)
        for seat in feature.checkouts
        if any(job.user == seat.user and same_host(job.hosts[0], seat.host) for job in running)
    ]
    return seats if sum(seat.seats for seat in seats) == reserved else []
