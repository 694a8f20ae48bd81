"""Does the job's queue or a quota keep it out, or does no scheduler take it?"""

from dataclasses import replace

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.finding import Confidence, Finding, Outlook, Proof
from bwhy_tools.checks.gang.common import is_young, last_said, pending_finding
from bwhy_tools.checks.gang.fit import still_needed, total
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.gang import Amounts, EventReason, GangQueue, PodPhase, Survey, amount_text
from bwhy_tools.facts.job import Job

# Every cluster has this one.
DEFAULT_SCHEDULER = "default-scheduler"
_FIGURES = {
    "queue": "gang.quota_figures",
    "quota": "gang.elastic_figures",
    "guarantee": "gang.guarantee_figures",
}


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
    if survey.queue and (finding := _kept_for_others(survey, survey.queue)):
        return finding
    # Past the queue, a quota of the namespace can refuse members, or refuse them a node.
    latest = survey.latest(EventReason.QUOTA, EventReason.NO_NODE, EventReason.QUEUE_CLOSED)
    if latest is None or latest.kind is not EventReason.QUOTA or not survey.is_admitted:
        return None
    own = {member.name for gang in survey.gangs for member in gang.at(PodPhase.UNPLACED)}
    if latest.subject not in own and not (latest.is_refusal and _lacks_members(survey)):
        return None
    return quota_as_stated(survey)


def _kept_for_others(survey: Survey, queue: GangQueue) -> Finding | None:
    """With no ceiling of its own, a queue may have at most what the nodes offer."""
    said = last_said(survey, EventReason.QUOTA, EventReason.CLUSTER_FULL)
    if not (said and queue.reserved):
        return None
    needed = total([member.requests for member in still_needed(survey.gangs[0])])
    kept = total([each.amounts for each in queue.reserved])
    nodes = survey.room.nodes.values() if survey.room else ()
    offered = total([node.allocatable for node in nodes])
    for name, ceiling in {**offered, **queue.ceiling}.items():
        free = ceiling - queue.allocated.get(name, 0)
        if kept[name] and 0 < needed[name] <= free < needed[name] + kept[name]:
            holders = [each for each in queue.reserved if each.amounts.get(name)]
            holders.sort(key=lambda each: -each.amounts[name])
            figures = {"kept": amount_text(name, kept[name]), "free": amount_text(name, free)}
            names = first_few([each.gang for each in holders])
            proof = say(
                "reserved.figures",
                resource=name,
                needed=amount_text(name, needed[name]),
                gangs=names,
                **figures,
            )
            summary = say("reserved.summary", queue=queue.name, resource=name, gangs=names)
            proofs = [Proof(proof, holders[0].source), *said]
            finding = pending_finding("pend-quota.gang", Confidence.LIKELY, summary, proofs, None)
            return replace(finding, own_fix=say("reserved.fix", gang=holders[0].gang))
    return None


def quota_as_stated(survey: Survey) -> Finding:
    said = last_said(survey, EventReason.QUOTA)
    return pending_finding("pend-quota.gang", Confidence.LIKELY, say("gang.quota_said"), said, None)


def _over(queue: GangQueue, needed: Amounts, taken: Amounts) -> list[str]:
    return [
        name
        for name, ceiling in queue.ceiling.items()
        if needed[name] and needed[name] + taken[name] > ceiling + 1e-6
    ]


def _figures(queue: GangQueue, resource: str, needed: float, taken: float) -> Text:
    ceiling = queue.ceiling[resource]
    return say(
        _FIGURES[queue.kind],
        queue=queue.name,
        resource=resource,
        needed=amount_text(resource, needed),
        ceiling=amount_text(resource, ceiling),
        taken=amount_text(resource, taken) if taken or queue.kind == "queue" else None,
        short=amount_text(resource, needed + taken - ceiling),
    )


def _over_the_ceiling(survey: Survey, queue: GangQueue) -> Finding | None:
    gang = survey.gangs[0]
    needed = total([member.requests for member in still_needed(gang)])
    # Members that have their nodes stay under the ceiling for as long as the job lasts.
    kept = total([member.requests for member in gang.at(PodPhase.STARTING, PodPhase.RUNNING)])
    # What is allocated may be this job's own, unless its members have been seen.
    taken = queue.allocated if gang.is_seen or survey.is_admitted is False else {}
    taken = {name: max(taken.get(name, 0), kept[name]) for name in queue.ceiling}
    short, too_large = _over(queue, needed, taken), _over(queue, needed, kept)
    if not short:
        return None
    is_a_queue = queue.kind == "queue"
    if too_large and not is_a_queue:
        # A quota's use includes the gang's own waiting pods, which would be counted twice.
        short, taken = too_large, kept
    lines = [
        _figures(queue, name, needed[name], taken[name])
        for name in dict.fromkeys(too_large + short)
    ]
    said = last_said(survey, EventReason.QUOTA)
    proofs = [Proof(line, queue.source) for line in lines] + said
    if kept:
        proofs.append(Proof(say("gang.partly_placed", count=kept["pods"]), gang.source))
    summary = say("gang.quota" if is_a_queue else "gang.elastic_quota", figures=lines[0])
    # An elastic quota can exist while the plugin that enforces it is off.
    confidence = Confidence.CONFIRMED if is_a_queue or said else Confidence.LIKELY
    if too_large:
        topic = "pend-quota.never" if is_a_queue else "pend-quota.elastic"
        return pending_finding(topic, confidence, summary, proofs, Outlook.NEVER)
    return pending_finding("pend-quota.gang", confidence, summary, proofs, Outlook.IN_TIME)


def check_scheduler_name(job: Job, survey: Survey) -> Finding | None:
    """Any name is accepted, and a member then waits in silence. No list of schedulers exists."""
    gang, engine, room = survey.gangs[0], survey.engine, survey.room
    known = {engine.answers_to, DEFAULT_SCHEDULER, *(room.schedulers if room else ())}
    ignored = [
        member
        for member in gang.at(PodPhase.UNPLACED)
        if member.awaited_scheduler and member.awaited_scheduler not in known
    ]
    if not ignored or not still_needed(gang):
        return None
    name = ignored[0].awaited_scheduler
    proofs = [Proof(say("gang.unanswered", count=len(ignored), name=name), gang.source)]
    knows_the_rest = room is not None and room.used is not None
    if room and knows_the_rest:
        proofs.append(Proof(say("gang.none_placed_by", name=name), room.source))
    summary = say("gang.wrong_scheduler", name=name, engine=engine.name, usual=engine.answers_to)
    is_likely = knows_the_rest and not is_young(job)
    return pending_finding(
        Cause.WRONG_SCHEDULER,
        Confidence.LIKELY if is_likely else Confidence.POSSIBLE,
        summary,
        proofs,
        Outlook.STUCK if is_likely else None,
    )
