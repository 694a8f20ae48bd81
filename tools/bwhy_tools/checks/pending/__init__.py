"""Why has the job not started, and can it ever? One reason binds; the rest are noise."""

from dataclasses import replace

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Fact, Finding, Outlook
from bwhy_tools.checks.pending import figures
from bwhy_tools.checks.pending.common import first_blocker, found
from bwhy_tools.checks.pending.hosts import check_hosts
from bwhy_tools.facts.job import WAITING, Blocker, Obstacle, Phase

# These hold the job back on every host, so they bind whatever else is listed.
_ABOUT_THE_JOB = (
    Obstacle.HOLD,
    Obstacle.BEGIN_TIME,
    Obstacle.DEPENDENCY_NEVER,
    Obstacle.DEPENDENCY,
    Obstacle.QUEUE_CLOSED,
    Obstacle.QUEUE_WINDOW,
    Obstacle.QUEUE_RUN_LIMIT,
    Obstacle.NOT_ALLOWED,
    Obstacle.USER_LIMIT,
    Obstacle.ARRAY_LIMIT,
    Obstacle.QUOTA,
    Obstacle.BUDGET,
    Obstacle.MAINTENANCE,
    Obstacle.BOOKING,
    Obstacle.REQUEUED,
)
_NEW_FOR_SECONDS = 600


def check_pending(evidence: Evidence) -> Finding | None:
    job = evidence.job
    if job.phase not in WAITING:
        return None
    if job.phase is Phase.HELD:
        return found(
            evidence, first_blocker(job, Obstacle.HOLD), "held", say("summary.held"), Outlook.STUCK
        )
    if blocker := first_blocker(job, *_ABOUT_THE_JOB):
        return _about_the_job(evidence, blocker)
    if blocker := figures.scarcest_license(evidence):
        return _license(evidence, blocker)
    return check_hosts(evidence) or _new(evidence)


def _about_the_job(evidence: Evidence, blocker: Blocker) -> Finding:
    job = evidence.job
    match blocker.kind:
        case Obstacle.HOLD:
            return found(evidence, blocker, "held", say("summary.held"), Outlook.STUCK)
        case Obstacle.BEGIN_TIME:
            summary = say("summary.begin_time", at=job.begin_at)
            return found(evidence, blocker, "held.begin", summary, Outlook.IN_TIME)
        case Obstacle.DEPENDENCY | Obstacle.DEPENDENCY_NEVER:
            return _dependency(evidence, blocker)
        case Obstacle.QUEUE_CLOSED | Obstacle.QUEUE_WINDOW:
            by_window = blocker.kind is Obstacle.QUEUE_WINDOW
            summary = say(
                "summary.queue_window" if by_window else "summary.queue_closed", queue=job.queue
            )
            outlook = Outlook.IN_TIME if by_window else Outlook.STUCK
            return found(
                evidence, blocker, "queue-closed", summary, outlook, figures.queue(evidence)
            )
        case Obstacle.QUEUE_RUN_LIMIT:
            queue = evidence.surroundings.queue
            limit = duration(queue.run_limit_seconds if queue else None)
            asked = duration(job.run_limit_seconds)
            summary = say("summary.over_queue_limit", asked=asked, queue=job.queue, limit=limit)
            return found(evidence, blocker, "resources.time", summary, Outlook.NEVER)
        case Obstacle.NOT_ALLOWED:
            seconds = job.run_limit_seconds
            timed = say("unit.for_time", what=job.resources, time=duration(seconds))
            summary = say("summary.forbidden", request=timed if seconds else job.resources)
            facts = figures.memory(evidence) + figures.host_states(evidence)
            return found(evidence, blocker, "resources.forbidden", summary, Outlook.NEVER, facts)
        case Obstacle.ARRAY_LIMIT:
            summary = say("summary.array_limit")
            return found(evidence, blocker, "user-limit.array", summary, Outlook.IN_TIME)
        case Obstacle.BUDGET:
            return found(evidence, blocker, "quota.budget", say("summary.budget"), Outlook.STUCK)
        case Obstacle.MAINTENANCE:
            topic, summary = "host-unavailable.maintenance", say("summary.maintenance")
            return found(evidence, blocker, topic, summary, Outlook.IN_TIME)
        case Obstacle.BOOKING:
            topic, summary = "host-unavailable.booking", say("summary.booking")
            return found(evidence, blocker, topic, summary, None)
        case Obstacle.REQUEUED:
            topic, summary = "new.requeued", say("summary.requeued")
            return found(evidence, blocker, topic, summary, None)
        case _:
            return _limit(evidence, blocker)


def _limit(evidence: Evidence, blocker: Blocker) -> Finding:
    job, is_per_user = evidence.job, blocker.kind is Obstacle.USER_LIMIT
    limit, facts = figures.slot_limit(evidence, is_per_user)
    outlook: Outlook | None = Outlook.IN_TIME
    if limit is not None and job.slots > limit:
        outlook = Outlook.NEVER
    elif limit is None and blocker.may_exceed_alone:
        outlook = None
    elif limit is None and is_per_user and figures.runs_nothing(evidence):
        # No job of this user's will end and make room, so this one may itself be over the limit.
        outlook = None
    topic = "user-limit" if is_per_user else "quota"
    summary = say("summary.user_limit" if is_per_user else "summary.quota", user=job.user)
    return found(evidence, blocker, topic, summary, outlook, facts)


def _dependency(evidence: Evidence, blocker: Blocker) -> Finding:
    chain, is_broken = figures.blocking_chain(evidence)
    facts = [Fact(say("fact.dependency", condition=evidence.job.dependency), evidence.job.source)]
    facts += [figures.other_job(each) for each in chain]
    outlook: Outlook | None = Outlook.IN_TIME if chain else None
    if is_broken or blocker.kind is Obstacle.DEPENDENCY_NEVER:
        outlook = Outlook.NEVER
    elif chain and chain[-1].phase in (Phase.HELD, Phase.SUSPENDED_BY_USER):
        outlook = Outlook.STUCK
    if chain:
        summary = say("summary.dependency", job=chain[-1].id, state=chain[-1].state)
    else:
        summary = say("summary.dependency_unseen")
    topic = "dependency.never" if outlook is Outlook.NEVER else "dependency"
    return found(evidence, blocker, topic, summary, outlook, facts)


def _license(evidence: Evidence, blocker: Blocker) -> Finding:
    feature, facts = figures.shared_license(evidence, blocker)
    wanted = evidence.job.reserves.get(blocker.resource or "", 1)
    issued = feature.issued if feature else None
    outlook = None if issued is None else Outlook.NEVER if wanted > issued else Outlook.IN_TIME
    summary = say("summary.pend_license", feature=blocker.resource, wanted=f"{wanted:g}")
    return replace(found(evidence, blocker, "license", summary, outlook, facts), feature=feature)


def _new(evidence: Evidence) -> Finding | None:
    job = evidence.job
    blocker = first_blocker(job, Obstacle.NEW)
    is_new = job.pending_seconds is not None and job.pending_seconds < _NEW_FOR_SECONDS
    # A job can be listed before the scheduler has given it any reason.
    if blocker is None and (job.blockers or not is_new):
        return None
    summary = say(
        "summary.new" if is_new else "summary.new_for_long", waited=duration(job.pending_seconds)
    )
    confidence = Confidence.CONFIRMED if is_new and blocker else Confidence.LIKELY
    return found(evidence, blocker, "new", summary, None, figures.queue(evidence), confidence)
