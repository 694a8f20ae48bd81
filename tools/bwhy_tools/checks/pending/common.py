"""Putting a pending job's binding reason into a finding."""

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Outlook, Proof
from bwhy_tools.facts.job import Job, PendingReason, ReasonKind


def first_reason(job: Job, *kinds: ReasonKind) -> PendingReason | None:
    return next((each for kind in kinds for each in job.pending_reasons if each.kind is kind), None)


def found(
    evidence: Evidence,
    reason: PendingReason | None,
    topic: str,
    summary: Text,
    outlook: Outlook | None,
    proofs: list[Proof] | None = None,
    confidence: Confidence = Confidence.CONFIRMED,
) -> Finding:
    job = evidence.job
    stated = (
        say("fact.reason", reason=reason.text) if reason else say("fact.state", state=job.state)
    )
    proofs = [Proof(stated, job.source), *(proofs or [])]
    if others := [
        each.text for each in job.pending_reasons if not reason or each.text != reason.text
    ]:
        proofs.append(Proof(say("fact.other_reasons", reasons=first_few(others, 3)), job.source))
    cause, _, variant = f"pend-{topic}".partition(".")
    summary = say(f"outlook.{outlook or 'unknown'}", summary=summary)
    return Finding(cause, confidence, summary, proofs, variant=variant or None, outlook=outlook)
