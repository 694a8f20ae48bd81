"""Is the job held back by a limit on its user, its account or its queue? And who uses it up?"""

from dataclasses import replace

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Outlook, Proof, Shared
from bwhy_tools.checks.pending import limits
from bwhy_tools.checks.pending.common import found
from bwhy_tools.facts.host import Limit
from bwhy_tools.facts.job import Job, PendingReason, ReasonKind


def check_limit(evidence: Evidence, reason: PendingReason) -> Finding:
    job, around = evidence.job, evidence.pending
    is_per_user = reason.kind is ReasonKind.USER_LIMIT
    known = limits.known(job, around.queue, around.layout)
    alone = limits.exceeded(job, around.queue, around.layout)
    if alone and alone.is_sure:
        return over_a_limit(evidence, reason, alone)
    # Slurm's reason may not say whose association it means, and its limit does.
    named = [
        each for each in known if each.is_sure and (each.is_per_user == is_per_user or job.qos)
    ]
    stated = [reason.limit] if reason.limit else [_with_use(evidence, each) for each in named]
    proofs = [limits.as_proof(job, each) for each in stated]
    is_per_user |= bool(stated) and all(each.is_per_user for each in stated)
    running = _own_running(evidence) if is_per_user else None
    if running and stated and all(each.is_queues_own for each in stated):
        running = [each for each in running if each.queue == job.queue]
    if running:
        jobs = first_few(
            [say("fact.job_slots", job=each.id, slots=each.slots) for each in running], 5
        )
        proofs.append(Proof(say("fact.own_running", user=job.user, jobs=jobs), running[0].source))
    topic = "user-limit" if is_per_user else "quota"
    counted = limits.counted_by(job, reason)
    per_user = "summary.user_limit_on" if counted else "summary.user_limit"
    summary = say(per_user if is_per_user else "summary.quota", user=job.user, counted=counted)
    if reason.limit or (stated and (job.qos or not reason.may_exceed_alone)):
        return found(evidence, reason, topic, summary, Outlook.IN_TIME, proofs)
    missing: Text = say("missing.limit_value")
    if running == [] and reason.may_exceed_alone and not reason.is_per_host:
        # No job of this user's will end and make room. A group's limit may be used by others.
        summary = say("summary.limit_with_no_jobs", user=job.user, counted=counted)
        topic, confidence = "user-limit.alone", Confidence.LIKELY
        finding = found(evidence, reason, topic, summary, None, proofs, confidence, missing)
        return replace(finding, is_harmless=True)
    is_doubtful = (
        running == [] or reason.may_exceed_alone or (job.slots > 1 and "slot" in reason.text)
    )
    outlook = None if is_doubtful else Outlook.IN_TIME
    return found(evidence, reason, topic, summary, outlook, proofs, missing=missing)


def over_a_limit(evidence: Evidence, reason: PendingReason | None, limit: Limit) -> Finding:
    job = evidence.job
    proofs = [limits.as_proof(job, _with_use(evidence, limit))]
    summary = limits.over_it_alone(job, limit)
    finding = found(evidence, reason, limits.topic_if_over(limit), summary, Outlook.NEVER, proofs)
    of_all = say("sweep.over_limit", queue=job.queue)
    return replace(finding, shared=Shared(job.queue, of_all, proofs))


def _own_running(evidence: Evidence) -> list[Job] | None:
    job, jobs = evidence.job, evidence.pending.jobs
    if jobs is None:
        return None
    running = [each for each in jobs if each.user == job.user and each.hosts]
    return [each for each in running if each.qos == job.qos] or running


def _with_use(evidence: Evidence, limit: Limit) -> Limit:
    """A queue states its limit for each user, and not how much of it one has."""
    running = _own_running(evidence)
    if not limit.is_queues_own or running is None:
        return limit
    return limit._replace(
        used=sum(each.slots for each in running if each.queue == evidence.job.queue)
    )
