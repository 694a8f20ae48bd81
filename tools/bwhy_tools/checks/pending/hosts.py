"""Is the job waiting for hosts that are full, down, or not of the kind that it needs?"""

from dataclasses import replace

from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Fit, Outlook, Verdict
from bwhy_tools.checks.pending import figures, limits
from bwhy_tools.checks.pending.common import first_reason, found
from bwhy_tools.checks.pending.limited import check_limit
from bwhy_tools.checks.pending.needs import device_name
from bwhy_tools.facts.job import LIMIT_REASONS, PendingReason, ReasonKind

_ABOUT_OPEN_HOSTS = (
    ReasonKind.RESERVATION,
    ReasonKind.REQUIREMENT,
    ReasonKind.SLOTS,
    ReasonKind.PRIORITY,
    *LIMIT_REASONS,
)
_MAY_HIDE_OPEN_HOSTS = (ReasonKind.UNKNOWN, ReasonKind.LAUNCH_FAILED, ReasonKind.REMOTE)


def check_hosts(evidence: Evidence, fit: Fit) -> Finding | None:
    checks = (_capacity, _down_or_taken, _about_hosts)
    return next((finding for check in checks if (finding := check(evidence, fit))), None)


def hosts_down(evidence: Evidence, reason: PendingReason | None, fit: Fit) -> Finding:
    proofs, summary = figures.host_states(evidence, fit), say("summary.hosts_down")
    return found(evidence, reason, "host-unavailable", summary, Outlook.STUCK, proofs)


def _capacity(evidence: Evidence, fit: Fit) -> Finding | None:
    """The scheduler says only that something is in use. The hosts show what."""
    reason = first_reason(evidence.job, ReasonKind.CAPACITY)
    if reason is None:
        return None
    job, hosts = evidence.job, fit.hosts
    if not hosts:
        summary = say("summary.slots")
        return found(evidence, reason, "slots", summary, Outlook.IN_TIME, [], Confidence.LIKELY)
    proofs = figures.host_states(evidence, fit) + figures.queue(evidence)
    if finding := _devices_taken(evidence, reason, fit):
        return finding
    free = figures.free_slots(hosts)
    if free < job.slots:
        return found(evidence, reason, "slots", say("summary.slots"), Outlook.IN_TIME, proofs)
    summary = say("summary.held_by_others", free=f"{free:g}", request=figures.request(job))
    # The free slots may also be spread over the hosts in a way that the job cannot use.
    confidence = Confidence.CONFIRMED if len(hosts) == 1 else Confidence.LIKELY
    proofs = figures.memory(evidence, fit) + proofs
    return found(evidence, reason, "resources", summary, Outlook.IN_TIME, proofs, confidence)


def _devices_taken(evidence: Evidence, reason: PendingReason, fit: Fit) -> Finding | None:
    job = evidence.job
    # A model is scarcer than its kind.
    for name in sorted({*job.request.devices, *job.request.devices_in_all}, key=len, reverse=True):
        wanted = int(limits.asked(job, name) or 0)
        free = figures.free_devices(fit, name)
        holders = figures.device_holders(evidence, fit, name)
        if free is None:
            is_short = bool(holders) and figures.free_slots(fit.hosts) >= job.slots
        else:
            on_each = job.request.devices.get(name, 1)
            is_short = sum(count for count in free if count >= on_each) < wanted
        if is_short:
            summary = say("summary.devices_taken", asked=wanted, device=device_name(name))
            proofs = figures.devices(evidence, fit, name) + holders
            confidence = Confidence.LIKELY if free is None else Confidence.CONFIRMED
            return found(
                evidence, reason, "resources.taken", summary, Outlook.IN_TIME, proofs, confidence
            )
    return None


def _down_or_taken(evidence: Evidence, fit: Fit) -> Finding | None:
    """This reason is also given when the hosts that are down are not ones that the job needs."""
    reason = first_reason(evidence.job, ReasonKind.HOST_DOWN_OR_TAKEN)
    if reason is None or not fit.hosts:
        return None
    if fit.verdict is Verdict.OUT_OF_SERVICE:
        return hosts_down(evidence, reason, fit)
    if finding := _devices_taken(evidence, reason, fit):
        return finding
    proofs, summary = figures.host_states(evidence, fit), say("summary.hosts_taken")
    missing = say("missing.which_hosts")
    return found(evidence, reason, "slots", summary, None, proofs, Confidence.POSSIBLE, missing)


def _binding(evidence: Evidence) -> list[PendingReason]:
    """Hosts that the job could never use may be many, and what they lack does not hold it up."""
    reasons = [each for each in evidence.job.pending_reasons if each.kind in _ABOUT_OPEN_HOSTS]
    on_candidates = [each for each in reasons if not each.is_non_candidate] or reasons
    others = [each for each in on_candidates if each.kind is not ReasonKind.REQUIREMENT]
    return others or on_candidates


def _about_hosts(evidence: Evidence, fit: Fit) -> Finding | None:
    job = evidence.job
    reasons = _binding(evidence)
    if not reasons:
        reason = first_reason(job, ReasonKind.HOST_DOWN)
        if reason is None or first_reason(job, *_MAY_HIDE_OPEN_HOSTS):
            return None
        return hosts_down(evidence, reason, fit)

    reason = max(reasons, key=lambda each: (each.hosts, -_ABOUT_OPEN_HOSTS.index(each.kind)))
    # With several reasons on hosts that it could use, the commonest is only our pick.
    is_alone = len({each.kind for each in reasons}) == 1
    confidence = Confidence.CONFIRMED if is_alone else Confidence.LIKELY
    if reason.kind in LIMIT_REASONS:
        return replace(check_limit(evidence, reason), confidence=confidence)
    if reason.kind is ReasonKind.SLOTS:
        if job.slots > 1 and not fit.hosts:
            # Without the hosts' sizes, too few free slots cannot be told from too few in all.
            confidence = Confidence.LIKELY
        topic, proofs = "slots", figures.host_states(evidence, fit) + figures.queue(evidence)
        return found(
            evidence, reason, topic, say("summary.slots"), Outlook.IN_TIME, proofs, confidence
        )
    if reason.kind is ReasonKind.PRIORITY:
        summary, proofs = say("summary.priority"), figures.queue(evidence)
        for name in {*job.request.devices, *job.request.devices_in_all}:
            proofs += [] if ":" in name else figures.devices(evidence, fit, name)
        return found(evidence, reason, "priority", summary, Outlook.IN_TIME, proofs, confidence)
    is_about_memory = reason.resource == "mem" or job.request.selected_mem_mb
    if reason.resource and not is_about_memory:
        summary = say("summary.resource_taken", resource=reason.resource)
        missing = fit.why or say("missing.resource", resource=reason.resource)
        return found(evidence, reason, "resources", summary, None, [], confidence, missing)
    memory = figures.memory(evidence, fit) if is_about_memory else []
    summary = say("summary.resources", request=figures.request(job))
    # With nothing to show what will change, a host that looks right is no proof.
    outlook = Outlook.IN_TIME if memory else None
    missing = fit.why or say("missing.what_is_unmet")
    return found(evidence, reason, "resources", summary, outlook, memory, confidence, missing)
