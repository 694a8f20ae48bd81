"""Why has the job not started, and can it ever? One reason binds; the rest are noise."""

from dataclasses import replace

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Outlook, Proof, Shared
from bwhy_tools.checks.pending import figures
from bwhy_tools.checks.pending.common import first_reason, found
from bwhy_tools.checks.pending.hosts import check_hosts
from bwhy_tools.facts.job import PendingReason, Phase, ReasonKind

# These hold the job back on every host, so they bind whatever else is listed.
_ABOUT_THE_JOB = (
    ReasonKind.HOLD,
    ReasonKind.BEGIN_TIME,
    ReasonKind.DEPENDENCY_NEVER,
    ReasonKind.DEPENDENCY,
    ReasonKind.QUEUE_CLOSED,
    ReasonKind.QUEUE_WINDOW,
    ReasonKind.QUEUE_RUN_LIMIT,
    ReasonKind.NOT_ALLOWED,
    ReasonKind.USER_LIMIT,
    ReasonKind.ARRAY_LIMIT,
    ReasonKind.QUOTA,
    ReasonKind.BUDGET,
    ReasonKind.MAINTENANCE,
    ReasonKind.BOOKING,
    ReasonKind.REQUEUED,
)
_NEW_FOR_SECONDS = 600


def check_pending(evidence: Evidence) -> Finding | None:
    job = evidence.job
    if job.phase is Phase.HELD:
        return found(
            evidence, first_reason(job, ReasonKind.HOLD), "held", say("summary.held"), Outlook.STUCK
        )
    if reason := first_reason(job, *_ABOUT_THE_JOB):
        return _about_the_job(evidence, reason)
    if reason := figures.scarcest_license(evidence):
        return _license(evidence, reason)
    return check_hosts(evidence) or _new(evidence)


def _about_the_job(evidence: Evidence, reason: PendingReason) -> Finding:
    job = evidence.job
    match reason.kind:
        case ReasonKind.HOLD:
            return found(evidence, reason, "held", say("summary.held"), Outlook.STUCK)
        case ReasonKind.BEGIN_TIME:
            summary = say("summary.begin_time", at=job.begin_at)
            return found(evidence, reason, "held.begin", summary, Outlook.IN_TIME)
        case ReasonKind.DEPENDENCY | ReasonKind.DEPENDENCY_NEVER:
            return _dependency(evidence, reason)
        case ReasonKind.QUEUE_CLOSED | ReasonKind.QUEUE_WINDOW:
            by_window = reason.kind is ReasonKind.QUEUE_WINDOW
            summary = say(
                "summary.queue_window" if by_window else "summary.queue_closed", queue=job.queue
            )
            outlook = Outlook.IN_TIME if by_window else Outlook.STUCK
            return found(
                evidence, reason, "queue-closed", summary, outlook, figures.queue(evidence)
            )
        case ReasonKind.QUEUE_RUN_LIMIT:
            queue = evidence.pending.queue
            limit = duration(queue.run_limit_seconds if queue else None)
            asked = duration(job.run_limit_seconds)
            summary = say("summary.over_queue_limit", asked=asked, queue=job.queue, limit=limit)
            return found(evidence, reason, "resources.time", summary, Outlook.NEVER)
        case ReasonKind.NOT_ALLOWED:
            seconds = job.run_limit_seconds
            timed = say("unit.for_time", what=job.resources, time=duration(seconds))
            summary = say("summary.forbidden", request=timed if seconds else job.resources)
            proofs = figures.memory(evidence) + figures.host_states(evidence)
            return found(evidence, reason, "resources.forbidden", summary, Outlook.NEVER, proofs)
        case ReasonKind.ARRAY_LIMIT:
            summary = say("summary.array_limit")
            return found(evidence, reason, "user-limit.array", summary, Outlook.IN_TIME)
        case ReasonKind.BUDGET:
            return found(evidence, reason, "quota.budget", say("summary.budget"), Outlook.STUCK)
        case ReasonKind.MAINTENANCE:
            topic, summary = "host-unavailable.maintenance", say("summary.maintenance")
            return found(evidence, reason, topic, summary, Outlook.IN_TIME)
        case ReasonKind.BOOKING:
            topic, summary = "host-unavailable.booking", say("summary.booking")
            return found(evidence, reason, topic, summary, None)
        case ReasonKind.REQUEUED:
            topic, summary = "new.requeued", say("summary.requeued")
            return found(evidence, reason, topic, summary, None)
        case _:
            return _limit(evidence, reason)


def _limit(evidence: Evidence, reason: PendingReason) -> Finding:
    job, is_per_user = evidence.job, reason.kind is ReasonKind.USER_LIMIT
    limit, proofs = figures.slot_limit(evidence, is_per_user)
    outlook: Outlook | None = Outlook.IN_TIME
    if limit is not None and job.slots > limit:
        outlook = Outlook.NEVER
    elif limit is None and reason.may_exceed_alone:
        outlook = None
    elif limit is None and is_per_user and figures.runs_nothing(evidence):
        # No job of this user's will end and make room, so this one may itself be over the limit.
        outlook = None
    topic = "user-limit" if is_per_user else "quota"
    summary = say("summary.user_limit" if is_per_user else "summary.quota", user=job.user)
    finding = found(evidence, reason, topic, summary, outlook, proofs)
    if outlook is not Outlook.NEVER:
        return finding
    of_all = say("sweep.over_limit", queue=job.queue)
    return replace(finding, shared=Shared(job.queue, of_all, proofs[:1]))


def _dependency(evidence: Evidence, reason: PendingReason) -> Finding:
    chain, is_broken = figures.blocking_chain(evidence)
    proofs = [Proof(say("fact.dependency", condition=evidence.job.dependency), evidence.job.source)]
    proofs += [figures.other_job(each) for each in chain]
    outlook: Outlook | None = Outlook.IN_TIME if chain else None
    if is_broken or reason.kind is ReasonKind.DEPENDENCY_NEVER:
        outlook = Outlook.NEVER
    elif chain and chain[-1].phase in (Phase.HELD, Phase.SUSPENDED_BY_USER):
        outlook = Outlook.STUCK
    if chain:
        summary = say("summary.dependency", job=chain[-1].id, state=chain[-1].state)
    else:
        summary = say("summary.dependency_unseen")
    topic = "dependency.never" if outlook is Outlook.NEVER else "dependency"
    return found(evidence, reason, topic, summary, outlook, proofs)


def _license(evidence: Evidence, reason: PendingReason) -> Finding:
    feature, proofs = figures.shared_license(evidence, reason)
    wanted = evidence.job.reserves.get(reason.resource or "", 1)
    issued = feature.issued if feature else None
    outlook = None if issued is None else Outlook.NEVER if wanted > issued else Outlook.IN_TIME
    summary = say("summary.pend_license", feature=reason.resource, wanted=f"{wanted:g}")
    return replace(found(evidence, reason, "license", summary, outlook, proofs), feature=feature)


def _new(evidence: Evidence) -> Finding | None:
    job = evidence.job
    reason = first_reason(job, ReasonKind.NEW)
    is_new = job.pending_seconds is not None and job.pending_seconds < _NEW_FOR_SECONDS
    # A job can be listed before the scheduler has given it any reason.
    if reason is None and (job.pending_reasons or not is_new):
        return None
    summary = say(
        "summary.new" if is_new else "summary.new_for_long", waited=duration(job.pending_seconds)
    )
    confidence = Confidence.CONFIRMED if is_new and reason else Confidence.LIKELY
    return found(evidence, reason, "new", summary, None, figures.queue(evidence), confidence)
