"""Why has the job not started, and can it ever? One reason binds; the rest are noise."""

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Fit, Outlook, Verdict
from bwhy_tools.checks.pending import figures, limits
from bwhy_tools.checks.pending.common import first_reason, found, without_outlook
from bwhy_tools.checks.pending.dependency import check_dependency
from bwhy_tools.checks.pending.fit import fit, too_long
from bwhy_tools.checks.pending.hosts import check_hosts, hosts_down
from bwhy_tools.checks.pending.license import check_license
from bwhy_tools.checks.pending.limited import check_limit, over_a_limit
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import PendingReason, Phase, ReasonKind

# These hold the job back on every host, so they bind whatever else is listed.
_ABOUT_THE_JOB = (
    ReasonKind.HOLD,
    ReasonKind.FORWARDED,
    ReasonKind.PREPARING,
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
    ReasonKind.LAUNCH_FAILED,
)
# Of a job in several queues, the scheduler states the reason of the last one that it tried.
_ABOUT_ONE_QUEUE = (
    ReasonKind.QUEUE_CLOSED,
    ReasonKind.QUEUE_RUN_LIMIT,
    ReasonKind.NOT_ALLOWED,
    ReasonKind.REQUIREMENT,
)
# With one of these, the scheduler has not yet held the job against its limits.
_BEFORE_LIMITS = (Cause.PEND_HELD, Cause.PEND_DEPENDENCY, Cause.PEND_QUEUE_CLOSED)
_ABOUT_SIZE = (ReasonKind.RESERVATION, ReasonKind.REQUIREMENT, ReasonKind.NOT_ALLOWED)
_ELSEWHERE = ("pend-new.forwarded", "pend-host-unavailable.remote")
_NEW_FOR_SECONDS = 600


def check_pending(evidence: Evidence) -> Finding | None:
    job, around = evidence.job, evidence.pending
    if job.phase is Phase.HELD:
        return _held(evidence)
    placed = around.fit or fit(job, around.queue, around.layout)
    finding = _as_stated(evidence, placed)
    # This cluster's hosts say nothing of a job that another one may run.
    if finding is None or finding.outlook is Outlook.NEVER or finding.topic in _ELSEWHERE:
        return finding
    return _held_against(evidence, finding, placed)


def _as_stated(evidence: Evidence, placed: Fit) -> Finding | None:
    job = evidence.job
    if "," in job.queue and (reason := first_reason(job, *_ABOUT_ONE_QUEUE)):
        return _in_several_queues(evidence, reason, placed)
    whole = tuple(each for each in job.pending_reasons if not _is_about_some_hosts(each))
    if reason := first_reason(job._replace(pending_reasons=whole), *_ABOUT_THE_JOB):
        return _about_the_job(evidence, reason, placed)
    if finding := check_license(evidence) or check_hosts(evidence, placed):
        return finding
    if reason := first_reason(job, ReasonKind.LAUNCH_FAILED, ReasonKind.REMOTE):
        return _about_the_job(evidence, reason, placed)
    return _new(evidence)


def _is_about_some_hosts(reason: PendingReason) -> bool:
    kinds = (ReasonKind.USER_LIMIT, ReasonKind.QUOTA, ReasonKind.LAUNCH_FAILED)
    return reason.is_per_host and reason.kind in kinds


def _held_against(evidence: Evidence, finding: Finding, placed: Fit) -> Finding:
    """The stated reason is only the first obstacle. The outlook needs all the others cleared."""
    job = evidence.job
    reason = first_reason(job, *_ABOUT_SIZE) or next(iter(job.pending_reasons), None)
    if placed.verdict is Verdict.NEVER:
        return _never(evidence, reason, placed)
    if finding.outlook is not Outlook.IN_TIME:
        return finding
    if placed.verdict is Verdict.OUT_OF_SERVICE:
        if finding.cause in (Cause.PEND_SLOTS, Cause.PEND_RESOURCES, Cause.PEND_PRIORITY):
            return hosts_down(evidence, first_reason(job, ReasonKind.HOST_DOWN) or reason, placed)
        return without_outlook(finding, say("missing.hosts_back"))
    if finding.cause == Cause.PEND_LICENSE and placed.verdict is Verdict.UNKNOWN:
        # Its own figures come from the license server, which the layout does not hold.
        others = dict(job.reserves)
        others.pop(str(finding.values["resource"]), None)
        placed = fit(job._replace(reserves=others), evidence.pending.queue, evidence.pending.layout)
    if not placed.is_certain:
        return without_outlook(finding, placed.why)
    queue = evidence.pending.queue
    if queue and not queue.dispatches and finding.topic != "pend-queue-closed.window":
        return without_outlook(finding, say("missing.queue_opens", queue=queue.name))
    is_unchecked = finding.cause in _BEFORE_LIMITS or finding.variant == "array"
    if is_unchecked and not evidence.pending.layout.has_all_limits:
        return without_outlook(finding, say("missing.limits"))
    return finding


def _never(evidence: Evidence, reason: PendingReason | None, placed: Fit) -> Finding:
    job, around = evidence.job, evidence.pending
    limit = limits.exceeded(job, around.queue, around.layout)
    if limit and limit.is_sure:
        return over_a_limit(evidence, reason, limit)
    assert placed.why
    is_about_memory = placed.topic == "resources.memory"
    proofs = figures.memory(evidence, placed) if is_about_memory else []
    # Where the scheduler's own words point elsewhere, this is our inference alone.
    is_stated = not is_about_memory or (reason and reason.kind in _ABOUT_SIZE)
    confidence = Confidence.CONFIRMED if is_stated else Confidence.LIKELY
    return found(evidence, reason, placed.topic, placed.why, Outlook.NEVER, proofs, confidence)


def _in_several_queues(evidence: Evidence, reason: PendingReason, placed: Fit) -> Finding:
    job = evidence.job
    if placed.verdict is Verdict.NEVER:
        return _never(evidence, reason, placed)
    if placed.verdict is Verdict.OUT_OF_SERVICE:
        return hosts_down(evidence, reason, placed)
    summary = say("summary.several_queues", queues=job.queue)
    proofs = figures.host_states(evidence, placed)
    # A rule may be its account's, and then holds in all of them.
    outlook = None if reason.kind is ReasonKind.NOT_ALLOWED else Outlook.IN_TIME
    missing = say("missing.rule_in_others")
    return found(evidence, reason, "slots", summary, outlook, proofs, Confidence.LIKELY, missing)


def _held(evidence: Evidence) -> Finding:
    job = evidence.job
    if reason := first_reason(job, ReasonKind.ENVIRONMENT_FAILED):
        summary = say("summary.environment_failed")
        return found(evidence, reason, "held.environment", summary, Outlook.STUCK)
    if reason := first_reason(job, ReasonKind.STAGING_FAILED):
        return found(evidence, reason, "held.staging", say("summary.staging_failed"), Outlook.STUCK)
    reason = first_reason(job, ReasonKind.LAUNCH_FAILED)
    if reason is None:
        reason = first_reason(job, ReasonKind.HOLD)
        return found(evidence, reason, "held", say("summary.held"), Outlook.STUCK)
    key = "summary.launch_failed_on" if job.last_host else "summary.launch_failed_held"
    hosts = tuple(host for host in evidence.pending.layout.hosts if host.name == job.last_host)
    proofs = figures.host_states(evidence, Fit(Verdict.UNKNOWN, hosts=hosts))
    return found(
        evidence, reason, "held.launch", say(key, host=job.last_host), Outlook.STUCK, proofs
    )


def _about_the_job(evidence: Evidence, reason: PendingReason, placed: Fit) -> Finding:
    job = evidence.job
    match reason.kind:
        case ReasonKind.HOLD:
            return _held(evidence)
        case ReasonKind.LAUNCH_FAILED:
            is_pre_exec = "exec command" in reason.text.lower()
            summary = say("summary.pre_exec" if is_pre_exec else "summary.launch_failed")
            missing = say("missing.launch")
            return found(evidence, reason, "new.launch", summary, None, missing=missing)
        case ReasonKind.PREPARING:
            return found(evidence, reason, "new.preparing", say("summary.preparing"), None)
        case ReasonKind.FORWARDED:
            summary, missing = say("summary.forwarded"), say("missing.other_cluster")
            return found(evidence, reason, "new.forwarded", summary, None, missing=missing)
        case ReasonKind.REMOTE:
            topic, summary = "host-unavailable.remote", say("summary.remote")
            missing = say("missing.other_cluster")
            return found(evidence, reason, topic, summary, None, missing=missing)
        case ReasonKind.BEGIN_TIME:
            key = "summary.begin_time" if job.begin_at else "summary.begin_time_unseen"
            summary = say(key, at=job.begin_at)
            return found(evidence, reason, "held.begin", summary, Outlook.IN_TIME)
        case ReasonKind.DEPENDENCY | ReasonKind.DEPENDENCY_NEVER:
            return check_dependency(evidence, reason)
        case ReasonKind.QUEUE_CLOSED:
            summary, proofs = say("summary.queue_closed", queue=job.queue), figures.queue(evidence)
            return found(evidence, reason, "queue-closed", summary, Outlook.STUCK, proofs)
        case ReasonKind.QUEUE_WINDOW:
            summary, proofs = say("summary.queue_window", queue=job.queue), figures.queue(evidence)
            return found(evidence, reason, "queue-closed.window", summary, Outlook.IN_TIME, proofs)
        case ReasonKind.QUEUE_RUN_LIMIT:
            summary = too_long(job, evidence.pending.queue)
            return found(evidence, reason, "resources.time", summary, Outlook.NEVER)
        case ReasonKind.NOT_ALLOWED:
            return _not_allowed(evidence, reason, placed)
        case ReasonKind.ARRAY_LIMIT:
            summary = say("summary.array_limit")
            return found(evidence, reason, "user-limit.array", summary, Outlook.IN_TIME)
        case ReasonKind.BUDGET:
            summary = say("summary.budget", counted=limits.counted_by(job, reason))
            return found(evidence, reason, "quota.budget", summary, Outlook.STUCK)
        case ReasonKind.MAINTENANCE:
            topic, summary = "host-unavailable.maintenance", say("summary.maintenance")
            proofs = figures.booking_dates(evidence)
            return found(evidence, reason, topic, summary, Outlook.IN_TIME, proofs)
        case ReasonKind.BOOKING:
            topic, summary = "host-unavailable.booking", say("summary.booking")
            return found(evidence, reason, topic, summary, None, figures.booking_dates(evidence))
        case ReasonKind.REQUEUED:
            topic, summary = "new.requeued", say("summary.requeued")
            return found(evidence, reason, topic, summary, None)
        case _:
            return check_limit(evidence, reason)


def _not_allowed(evidence: Evidence, reason: PendingReason, placed: Fit) -> Finding:
    job = evidence.job
    if placed.verdict is Verdict.NEVER and ".alone" in placed.topic:
        return _never(evidence, reason, placed)
    proofs = figures.memory(evidence, placed) + figures.host_states(evidence, placed)
    if job.has_run_before and placed.is_certain and job.priority == 0:
        # Slurm sets such a job aside when its hosts go away, and does not look at it again.
        summary = say("summary.set_aside")
        return found(
            evidence, reason, "resources.aside", summary, Outlook.STUCK, proofs, Confidence.LIKELY
        )
    request, seconds = figures.request(job), job.run_limit_seconds
    timed = say("unit.for_time", what=request, time=duration(seconds))
    counted = limits.counted_by(job, reason)
    summary = say("summary.forbidden", request=timed if seconds else request, counted=counted)
    return found(evidence, reason, "resources.forbidden", summary, Outlook.NEVER, proofs)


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
