"""Putting a pending job's binding reason into a finding."""

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Fact, Finding, Outlook
from bwhy_tools.facts.job import Blocker, Job, Obstacle


def first_blocker(job: Job, *kinds: Obstacle) -> Blocker | None:
    return next((each for kind in kinds for each in job.blockers if each.kind is kind), None)


def found(
    evidence: Evidence,
    blocker: Blocker | None,
    topic: str,
    summary: Text,
    outlook: Outlook | None,
    facts: list[Fact] | None = None,
    confidence: Confidence = Confidence.CONFIRMED,
) -> Finding:
    job = evidence.job
    stated = (
        say("fact.reason", reason=blocker.text) if blocker else say("fact.state", state=job.state)
    )
    facts = [Fact(stated, job.source), *(facts or [])]
    if others := [each.text for each in job.blockers if not blocker or each.text != blocker.text]:
        facts.append(Fact(say("fact.other_reasons", reasons=first_few(others, 3)), job.source))
    cause, _, variant = f"pend-{topic}".partition(".")
    summary = say(f"outlook.{outlook or 'unknown'}", summary=summary)
    return Finding(cause, confidence, summary, facts, variant=variant or None, outlook=outlook)
