"""Facts and findings that several checks of gangs share."""

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.finding import Confidence, Fact, Finding, Outlook
from bwhy_tools.facts.gang import Complaint, Grievance, Survey
from bwhy_tools.facts.job import Job

# Pods are made one by one, and a scheduler takes a moment to look at them.
SETTLING_SECONDS = 120


def is_young(job: Job) -> bool:
    return job.pending_seconds is not None and job.pending_seconds < SETTLING_SECONDS


def quoted(complaint: Complaint) -> Fact:
    text = say("gang.said", subject=complaint.subject, said=complaint.text)
    if complaint.times > 1:
        text = say("gang.said_often", fact=text, count=complaint.times, at=complaint.last_at)
    return Fact(text, complaint.source)


def last_said(survey: Survey, *kinds: Grievance) -> list[Fact]:
    complaint = survey.latest(*kinds)
    return [quoted(complaint)] if complaint else []


def obstacle(
    topic: str, confidence: Confidence, summary: Text, facts: list[Fact], outlook: Outlook | None
) -> Finding:
    cause, _, variant = topic.partition(".")
    summary = say(f"outlook.{outlook or 'unknown'}", summary=summary)
    return Finding(cause, confidence, summary, facts, variant=variant or None, outlook=outlook)
