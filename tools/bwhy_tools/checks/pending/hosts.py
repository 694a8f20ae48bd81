"""Is the job waiting for hosts that are full, down, or not of the kind that it needs?"""

from bwhy_tools.base.wording import say, size
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Outlook
from bwhy_tools.checks.pending import figures
from bwhy_tools.checks.pending.common import first_blocker, found
from bwhy_tools.facts.job import Blocker, Obstacle

_ABOUT_OPEN_HOSTS = (Obstacle.RESERVATION, Obstacle.REQUIREMENT, Obstacle.SLOTS, Obstacle.PRIORITY)


def check_hosts(evidence: Evidence) -> Finding | None:
    checks = (_too_large, _capacity, _down_or_taken, _about_hosts)
    return next((finding for check in checks if (finding := check(evidence))), None)


def _capacity(evidence: Evidence) -> Finding | None:
    """The scheduler says only that something is in use. The hosts show whether that is slots."""
    job, hosts = evidence.job, figures.usable_hosts(evidence)
    blocker = first_blocker(job, Obstacle.CAPACITY)
    if blocker is None:
        return None
    if not hosts:
        summary = say("summary.slots")
        return found(evidence, blocker, "slots", summary, Outlook.IN_TIME, [], Confidence.LIKELY)
    facts = figures.host_states(evidence) + figures.queue(evidence)
    if not any(host.accepts_jobs for host in hosts):
        return _hosts_down(evidence, blocker)
    free = sum(
        (host.max_slots or 0) - (host.used_slots or 0) for host in hosts if host.accepts_jobs
    )
    if free < job.slots:
        return found(evidence, blocker, "slots", say("summary.slots"), Outlook.IN_TIME, facts)
    summary = say("summary.held_by_others", free=free, request=job.resources)
    # The free slots may also be spread over the hosts in a way that the job cannot use.
    confidence = Confidence.CONFIRMED if len(hosts) == 1 else Confidence.LIKELY
    return found(evidence, blocker, "resources", summary, Outlook.IN_TIME, facts, confidence)


def _down_or_taken(evidence: Evidence) -> Finding | None:
    """This reason is also given when the hosts that are down are not ones that the job needs."""
    job, hosts = evidence.job, figures.usable_hosts(evidence)
    blocker = first_blocker(job, Obstacle.HOST_DOWN_OR_TAKEN)
    if blocker is None or not hosts:
        return None
    working = [host for host in hosts if host.accepts_jobs]
    lacks_a_named_host = bool(job.asked_hosts) and len(working) < len(hosts)
    if lacks_a_named_host or sum(host.max_slots or 0 for host in working) < job.slots:
        return _hosts_down(evidence, blocker)
    facts, summary = figures.host_states(evidence), say("summary.hosts_taken")
    return found(evidence, blocker, "slots", summary, None, facts, Confidence.POSSIBLE)


def _hosts_down(evidence: Evidence, blocker: Blocker) -> Finding:
    facts, summary = figures.host_states(evidence), say("summary.hosts_down")
    return found(evidence, blocker, "host-unavailable", summary, Outlook.STUCK, facts)


def _too_large(evidence: Evidence) -> Finding | None:
    """A request that no host could meet binds, though full and closed hosts are listed first."""
    job, hosts = evidence.job, figures.usable_hosts(evidence)
    blocker = first_blocker(job, *_ABOUT_OPEN_HOSTS)
    memories = [host.total_mem_mb for host in hosts if host.total_mem_mb]
    needed = max(job.requested_mem_mb or 0, job.selected_mem_mb or 0)
    stated = first_blocker(job, Obstacle.RESERVATION, Obstacle.REQUIREMENT)
    confidence = Confidence.CONFIRMED if stated else Confidence.LIKELY
    if blocker and memories and needed > max(memories):
        summary = say("summary.too_much_memory", asked=size(needed), largest=size(max(memories)))
        facts = figures.memory(evidence)
        return found(
            evidence, blocker, "resources.memory", summary, Outlook.NEVER, facts, confidence
        )
    if blocker and job.least_hosts > len(hosts) > 0:
        summary = say("summary.too_many_hosts", asked=job.least_hosts, count=len(hosts))
        return found(evidence, blocker, "resources.never", summary, Outlook.NEVER)
    limits = [host.max_slots for host in hosts if host.max_slots is not None]
    if blocker and limits and len(limits) == len(hosts):
        most = max(limits) if job.single_host else sum(limits)
        if job.slots > most > 0:
            summary = say("summary.too_many_slots", asked=job.slots, largest=most)
            return found(evidence, blocker, "resources.never", summary, Outlook.NEVER)
    return None


def _about_hosts(evidence: Evidence) -> Finding | None:
    job = evidence.job
    on_open_hosts = [each for each in job.blockers if each.kind in _ABOUT_OPEN_HOSTS]
    if not on_open_hosts:
        blocker = first_blocker(job, Obstacle.HOST_DOWN)
        if blocker is None or first_blocker(job, Obstacle.UNKNOWN):
            return None
        return _hosts_down(evidence, blocker)

    blocker = max(on_open_hosts, key=lambda each: (each.hosts, -_ABOUT_OPEN_HOSTS.index(each.kind)))
    kinds = {each.kind for each in on_open_hosts}
    # With several reasons on open hosts, the commonest is only our pick.
    confidence = Confidence.CONFIRMED if len(kinds) == 1 else Confidence.LIKELY
    if blocker.kind is Obstacle.SLOTS and job.slots > 1 and not evidence.surroundings.hosts:
        # Without the hosts' sizes, too few free slots cannot be told from too few in all.
        return found(evidence, blocker, "slots", say("summary.slots"), None, [], Confidence.LIKELY)
    if blocker.kind is Obstacle.SLOTS:
        facts = figures.host_states(evidence) + figures.queue(evidence)
        return found(
            evidence, blocker, "slots", say("summary.slots"), Outlook.IN_TIME, facts, confidence
        )
    if blocker.kind is Obstacle.PRIORITY:
        facts = figures.queue(evidence)
        return found(
            evidence,
            blocker,
            "priority",
            say("summary.priority"),
            Outlook.IN_TIME,
            facts,
            confidence,
        )
    memory = figures.memory(evidence) if blocker.resource == "mem" else []
    summary = say("summary.resources", request=job.resources)
    outlook = Outlook.IN_TIME if memory else None
    return found(evidence, blocker, "resources", summary, outlook, memory, confidence)
