"""Does the job's queue, or a quota, keep it out?"""

from bwhy_tools.base.wording import say
from bwhy_tools.checks.finding import Confidence, Finding, Outlook, Proof
from bwhy_tools.checks.gang.common import last_said, pending_finding
from bwhy_tools.checks.gang.fit import still_needed, total
from bwhy_tools.facts.gang import EventReason, GangQueue, PodPhase, Survey, amount_text


def _lacks_members(survey: Survey) -> bool:
    return any(member.phase is PodPhase.PLANNED for member in still_needed(survey.gangs[0]))


def check_queue_closed(survey: Survey) -> Finding | None:
    queue, gang = survey.queue, survey.gangs[0]
    said = last_said(survey, EventReason.QUEUE_CLOSED)
    if not still_needed(gang) or (queue and queue.is_open):
        return None
    if queue is None:
        if not (said and _lacks_members(survey)):
            return None
        summary = say("gang.queue_refuses")
        return pending_finding(
            "pend-queue-closed.gang", Confidence.LIKELY, summary, said, Outlook.STUCK
        )
    if not _lacks_members(survey) and queue.holds_created_members is False:
        return None
    binds = (gang.is_seen and _lacks_members(survey)) or queue.holds_created_members
    key = "gang.queue_closed" if queue.state else "gang.queue_missing"
    summary = say(key, queue=queue.name, state=queue.state)
    counts = say("gang.created", gang=gang.name, count=gang.created, minimum=gang.minimum)
    proofs = [
        Proof(say("gang.queue_state", queue=queue.name, state=queue.state or "-"), queue.source)
    ]
    proofs += said + [Proof(counts, gang.source)] * gang.is_seen
    confidence = Confidence.CONFIRMED if binds else Confidence.LIKELY
    return pending_finding("pend-queue-closed.gang", confidence, summary, proofs, Outlook.STUCK)


def check_quota(survey: Survey) -> Finding | None:
    if survey.queue and (finding := _over_the_ceiling(survey, survey.queue)):
        return finding
    # Past the queue, a quota of the namespace can refuse members, or refuse them a node.
    latest = survey.latest(EventReason.QUOTA, EventReason.NO_NODE, EventReason.QUEUE_CLOSED)
    if latest is None or latest.kind is not EventReason.QUOTA or not survey.is_admitted:
        return None
    own = {member.name for gang in survey.gangs for member in gang.at(PodPhase.UNPLACED)}
    if latest.subject not in own and not (latest.is_refusal and _lacks_members(survey)):
        return None
    return quota_as_stated(survey)


def quota_as_stated(survey: Survey) -> Finding:
    said = last_said(survey, EventReason.QUOTA)
    return pending_finding("pend-quota.gang", Confidence.LIKELY, say("gang.quota_said"), said, None)


def _over_the_ceiling(survey: Survey, queue: GangQueue) -> Finding | None:
    gang = survey.gangs[0]
    needed = total([member.requests for member in still_needed(gang)])
    # What is allocated may be this job's own, unless its members have been seen.
    taken = queue.allocated if gang.is_seen or survey.is_admitted is False else {}
    short = [
        name
        for name, ceiling in queue.ceiling.items()
        if needed[name] and needed[name] + taken.get(name, 0) > ceiling + 1e-6
    ]
    if not short:
        return None
    short.sort(key=lambda name: needed[name] <= queue.ceiling[name])
    lines = [
        say(
            "gang.quota_figures",
            queue=queue.name,
            resource=name,
            needed=amount_text(name, needed[name]),
            ceiling=amount_text(name, queue.ceiling[name]),
            taken=amount_text(name, taken.get(name, 0)),
            short=amount_text(name, needed[name] + taken.get(name, 0) - queue.ceiling[name]),
        )
        for name in short
    ]
    proofs = [Proof(line, queue.source) for line in lines] + last_said(survey, EventReason.QUOTA)
    summary = say("gang.quota", figures=lines[0])
    if needed[short[0]] > queue.ceiling[short[0]]:
        return pending_finding(
            "pend-quota.never", Confidence.CONFIRMED, summary, proofs, Outlook.NEVER
        )
    return pending_finding(
        "pend-quota.gang", Confidence.CONFIRMED, summary, proofs, Outlook.IN_TIME
    )
