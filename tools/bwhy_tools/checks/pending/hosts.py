"""Is the job waiting for hosts that are full, down, or not of the kind that it needs?"""

from bwhy_tools.base.wording import say, size
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Outlook
from bwhy_tools.checks.pending import figures
from bwhy_tools.checks.pending.common import first_reason, found
from bwhy_tools.facts.job import PendingReason, ReasonKind

_ABOUT_OPEN_HOSTS = (
    ReasonKind.RESERVATION,
    ReasonKind.REQUIREMENT,
    ReasonKind.SLOTS,
    ReasonKind.PRIORITY,
)


def check_hosts(evidence: Evidence) -> Finding | None:
    checks = (_too_large, _capacity, _down_or_taken, _about_hosts)
    return next((finding for check in checks if (finding := check(evidence))), None)


def _capacity(evidence: Evidence) -> Finding | None:
    """The scheduler says only that something is in use. The hosts show whether that is slots."""
    job, hosts = evidence.job, figures.usable_hosts(evidence)
    reason = first_reason(job, ReasonKind.CAPACITY)
    if reason is None:
        return None
    if not hosts:
        summary = say("summary.slots")
        return found(evidence, reason, "slots", summary, Outlook.IN_TIME, [], Confidence.LIKELY)
    proofs = figures.host_states(evidence) + figures.queue(evidence)
    if not any(host.accepts_jobs for host in hosts):
        return _hosts_down(evidence, reason)
    free = sum(
        (host.max_slots or 0) - (host.used_slots or 0) for host in hosts if host.accepts_jobs
    )
    if free < job.slots:
        return found(evidence, reason, "slots", say("summary.slots"), Outlook.IN_TIME, proofs)
    summary = say("summary.held_by_others", free=free, request=job.resources)
    # The free slots may also be spread over the hosts in a way that the job cannot use.
    confidence = Confidence.CONFIRMED if len(hosts) == 1 else Confidence.LIKELY
    return found(evidence, reason, "resources", summary, Outlook.IN_TIME, proofs, confidence)


def _down_or_taken(evidence: Evidence) -> Finding | None:
    """This reason is also given when the hosts that are down are not ones that the job needs."""
    job, hosts = evidence.job, figures.usable_hosts(evidence)
    reason = first_reason(job, ReasonKind.HOST_DOWN_OR_TAKEN)
    if reason is None or not hosts:
        return None
    working = [host for host in hosts if host.accepts_jobs]
    lacks_a_named_host = bool(job.asked_hosts) and len(working) < len(hosts)
    if lacks_a_named_host or sum(host.max_slots or 0 for host in working) < job.slots:
        return _hosts_down(evidence, reason)
    proofs, summary = figures.host_states(evidence), say("summary.hosts_taken")
    return found(evidence, reason, "slots", summary, None, proofs, Confidence.POSSIBLE)


def _hosts_down(evidence: Evidence, reason: PendingReason) -> Finding:
    proofs, summary = figures.host_states(evidence), say("summary.hosts_down")
    return found(evidence, reason, "host-unavailable", summary, Outlook.STUCK, proofs)


def _too_large(evidence: Evidence) -> Finding | None:
    """A request that no host could meet binds, though full and closed hosts are listed first."""
    job, hosts = evidence.job, figures.usable_hosts(evidence)
    reason = first_reason(job, *_ABOUT_OPEN_HOSTS)
    memories = [host.total_mem_mb for host in hosts if host.total_mem_mb]
    needed = max(job.requested_mem_mb or 0, job.selected_mem_mb or 0)
    stated = first_reason(job, ReasonKind.RESERVATION, ReasonKind.REQUIREMENT)
    confidence = Confidence.CONFIRMED if stated else Confidence.LIKELY
    if reason and memories and needed > max(memories):
        summary = say("summary.too_much_memory", asked=size(needed), largest=size(max(memories)))
        proofs = figures.memory(evidence)
        return found(
            evidence, reason, "resources.memory", summary, Outlook.NEVER, proofs, confidence
        )
    if reason and job.least_hosts > len(hosts) > 0:
        summary = say("summary.too_many_hosts", asked=job.least_hosts, count=len(hosts))
        return found(evidence, reason, "resources.never", summary, Outlook.NEVER)
    limits = [host.max_slots for host in hosts if host.max_slots is not None]
    if reason and limits and len(limits) == len(hosts):
        most = max(limits) if job.single_host else sum(limits)
        if job.slots > most > 0:
            summary = say("summary.too_many_slots", asked=job.slots, largest=most)
            return found(evidence, reason, "resources.never", summary, Outlook.NEVER)
    return None


def _about_hosts(evidence: Evidence) -> Finding | None:
    job = evidence.job
    on_open_hosts = [each for each in job.pending_reasons if each.kind in _ABOUT_OPEN_HOSTS]
    if not on_open_hosts:
        reason = first_reason(job, ReasonKind.HOST_DOWN)
        if reason is None or first_reason(job, ReasonKind.UNKNOWN):
            return None
        return _hosts_down(evidence, reason)

    reason = max(on_open_hosts, key=lambda each: (each.hosts, -_ABOUT_OPEN_HOSTS.index(each.kind)))
    kinds = {each.kind for each in on_open_hosts}
    # With several reasons on open hosts, the commonest is only our pick.
    confidence = Confidence.CONFIRMED if len(kinds) == 1 else Confidence.LIKELY
    if reason.kind is ReasonKind.SLOTS and job.slots > 1 and not evidence.pending.hosts:
        # Without the hosts' sizes, too few free slots cannot be told from too few in all.
        return found(evidence, reason, "slots", say("summary.slots"), None, [], Confidence.LIKELY)
    if reason.kind is ReasonKind.SLOTS:
        proofs = figures.host_states(evidence) + figures.queue(evidence)
        return found(
            evidence, reason, "slots", say("summary.slots"), Outlook.IN_TIME, proofs, confidence
        )
    if reason.kind is ReasonKind.PRIORITY:
        proofs = figures.queue(evidence)
        return found(
            evidence,
            reason,
            "priority",
            say("summary.priority"),
            Outlook.IN_TIME,
            proofs,
            confidence,
        )
    memory = figures.memory(evidence) if reason.resource == "mem" else []
    summary = say("summary.resources", request=job.resources)
    outlook = Outlook.IN_TIME if memory else None
    return found(evidence, reason, "resources", summary, outlook, memory, confidence)
