"""Jobs whose trouble the scheduler states: the pending and the suspended."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence, PendingContext
from bwhy_tools.checks.finding import Confidence, Finding, Outlook, Proof
from bwhy_tools.checks.pending import check_pending
from bwhy_tools.facts.job import SUSPENDED, WAITING, Job, Phase
from bwhy_tools.facts.licenses import Feature, Seat
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import Claim, Contest
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.sweep.groups import Group, Pool

UNEXPLAINED_AFTER_SECONDS = 600


def suspended_groups(pool: Pool) -> Iterator[Group]:
    by_reason = defaultdict(list)
    for job in pool.left():
        if job.phase in SUSPENDED:
            by_reason[job.phase, job.queue].append(job)
    for (phase, queue), jobs in by_reason.items():
        by = "user" if phase is Phase.SUSPENDED_BY_USER else "system"
        proofs = [
            Proof(say("fact.reason", reason=each), jobs[0].source) for each in jobs[0].reasons
        ]
        summary = say(f"sweep.suspended_{by}", queue=queue)
        yield Group(f"suspended-{by}", queue, summary, pool.take(jobs), False, proofs[:1])


def _look(job: Job) -> Hashable:
    """All that a pending job's cause depends on."""
    is_old = (job.pending_seconds or 0) > UNEXPLAINED_AFTER_SECONDS
    request = job.slots, job.least_hosts, job.resources, job.asked_hosts
    return job.phase, job.queue, request, job.pending_reasons, is_old


def pending_groups(
    pool: Pool, snapshot: Snapshot, messages: Messages
) -> tuple[list[Group], Counter[str]]:
    """Also count, by cause, the jobs that only wait their turn."""
    by_look = defaultdict(list)
    for job in pool.left():
        if job.phase in WAITING:
            by_look[_look(job)].append(job)
    around = PendingContext(hosts=tuple(snapshot.hosts))
    groups, in_turn = [], Counter[str]()
    for jobs in by_look.values():
        evidence = Evidence(jobs[0], messages, pending=around)
        finding = check_pending(evidence)
        pool.take(jobs)
        if finding is None and (jobs[0].pending_seconds or 0) > UNEXPLAINED_AFTER_SECONDS:
            summary = say("sweep.pending_unexplained")
            groups.append(Group("undetermined", "pending", summary, jobs, True))
        elif finding and _is_a_fault(finding):
            groups.append(_pending_group(finding, jobs))
        else:
            in_turn[finding.cause if finding else "pend-new"] += len(jobs)
    return groups, in_turn


def _is_a_fault(finding: Finding) -> bool:
    return finding.cause == "pend-license" or finding.outlook in (Outlook.STUCK, Outlook.NEVER)


def _pending_group(finding: Finding, jobs: list[Job]) -> Group:
    subject = finding.feature.name if finding.feature else jobs[0].queue
    summary = say(f"sweep.{finding.cause}", subject=subject)
    is_suspected = finding.confidence is not Confidence.CONFIRMED
    rests_on = "hosts" if finding.cause == "pend-resources" else "jobs"
    return Group(finding.cause, subject, summary, jobs, is_suspected, finding.proofs[:1], rests_on)


def reservation_contest(group: Group, snapshot: Snapshot) -> Contest:
    """A license that the scheduler counts itself is held by the jobs that reserve it."""

    def claim(job: Job) -> Claim:
        seats = round(job.reserves.get(group.subject, 1))
        return Claim(Seat(job.user, next(iter(job.hosts), ""), seats), (job,), True)

    holders = [claim(job) for job in snapshot.jobs if job.hosts and group.subject in job.reserves]
    in_use = sum(each.seat.seats for each in holders)
    return Contest(Feature(group.subject, in_use=in_use), holders, list(map(claim, group.jobs)))
