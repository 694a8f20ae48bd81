"""What a license wait's surroundings add to it: the holders' jobs, and any cycle."""

from dataclasses import replace

from bwhy_tools.base.wording import first_few, say
from bwhy_tools.checks import blocking
from bwhy_tools.checks.blocking import Holding
from bwhy_tools.checks.cycles import cycles, describe_cycle
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import POSSIBLE, Finding, Proof
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.licenses.claims import Contest

MAX_HOLDERS_NAMED = 2


def related_features(evidence: Evidence, feature: Feature) -> list[Feature]:
    """Follow the queues from a feature: to those that its holders may wait for, and on."""
    queued = [
        each for each in (evidence.licenses.features if evidence.licenses else ()) if each.waiters
    ]
    related = [feature]
    for each in related:
        holders = {(seat.user, seat.host) for seat in each.checkouts}
        further = [
            q for q in queued if any((seat.user, seat.host) in holders for seat in q.waiters)
        ]
        queued = [q for q in queued if not any(q is found for found in further)]
        related += [q for q in further if q is not feature]
    return related


def holders_of(evidence: Evidence, finding: Finding) -> tuple[Contest, list[Holding]] | None:
    if finding.cause != Cause.LICENSE_WAIT or not finding.feature or evidence.holders_jobs is None:
        return None
    # No holder is in the way of a job that the server shuts out.
    if finding.variant == "barred":
        return None
    job = evidence.job
    contest = evidence.job_index.contest(finding.feature, suspects=[job])
    return contest, blocking.holdings(contest, evidence.past.trails, job.seen_at)


def _with_its_request(contest: Contest, job: Job) -> Contest:
    """The job's own log or socket has shown which of its neighbours the waiter is."""
    for position, claim in enumerate(contest.waiters):
        if any(each.id == job.id for each in claim.jobs):
            waiters = list(contest.waiters)
            waiters[position] = claim._replace(jobs=(job,), is_certain=True)
            return contest._replace(waiters=waiters)
    return contest


def with_context(evidence: Evidence, finding: Finding) -> Finding:
    held = holders_of(evidence, finding)
    # The summary has named those under the same cap, and the others' seats would not help.
    if held is None or finding.variant == "capped":
        return finding
    (contest, holdings), job = held, evidence.job
    index = evidence.job_index
    related = [index.contest(each) for each in related_features(evidence, contest.feature)]
    if finding.confidence is not POSSIBLE:
        related[0] = _with_its_request(related[0], job)
    found = [
        cycle
        for cycle in cycles(related, evidence.past.trails, job.seen_at)
        if any(wanted is contest.feature for _, _, wanted in cycle.links)
    ]
    others = [each for each in holdings if {j.id for j in each.claim.jobs} - {job.id}]
    others.sort(key=lambda each: each.claim.seat.user != evidence.asker)
    texts = [describe_cycle(cycle) for cycle in found[:1]]
    if not texts:
        named = others[:MAX_HOLDERS_NAMED]
        texts = [blocking.describe(each, contest, evidence.asker) for each in named]
    proofs = [Proof(text, contest.feature.server or "") for text in texts]
    is_weighty = bool(found) or any(each.is_idle for each in others)
    position = 1 if is_weighty else len(finding.proofs)
    holders = [each.claim.job for each in others if each.claim.job]
    own = first_few([each.id for each in holders if each.user == evidence.asker], 3)
    summary = say("summary.own_holder", summary=finding.summary, jobs=own)
    summary = summary if own else finding.summary
    is_a_cycle = bool(found) and found[0].is_hopeless
    if is_a_cycle:
        key = "seat.presumed_cycle" if found[0].is_presumed else "seat.cycle"
        members = list(dict.fromkeys(member.id for member, _, _ in found[0].links))
        key = key if job.id in members else "seat.behind_a_cycle"
        summary = say(key, summary=summary, jobs=first_few(members, 4))
    return replace(
        finding,
        summary=summary,
        proofs=[*finding.proofs[:position], *proofs, *finding.proofs[position:]],
        variant=finding.variant or ("cycle" if is_a_cycle else None),
    )
