"""Checks for jobs made of pods. Several faults can hold at once, and each is reported."""

from collections.abc import Iterator
from dataclasses import replace

from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Outlook
from bwhy_tools.checks.gang import (
    admission,
    capacity,
    containers,
    livelock,
    membership,
    no_fault,
    placement,
)
from bwhy_tools.checks.gang.fit import still_needed
from bwhy_tools.checks.running import license_server, license_wait
from bwhy_tools.facts.gang import PodPhase, Survey
from bwhy_tools.facts.job import Job, Phase


def gang_findings(evidence: Evidence, survey: Survey) -> list[Finding]:
    """What stops the job comes first. Ignored placement rules stop nothing."""
    job = evidence.job
    faults = [containers.check_containers(evidence, survey), no_fault.check_stopped(job)]
    has_lost_members = job.phase is Phase.RUNNING and still_needed(survey.gangs[0])
    if job.phase is Phase.PENDING or has_lost_members:
        faults += _why_pending(job, survey)
    if job.phase is Phase.RUNNING:
        faults.append(containers.check_lost_nodes(survey))
        faults.append(
            license_server.check_license_server(evidence)
            or license_wait.check_license_wait(evidence)
        )
    found = [finding for finding in faults if finding]
    ignored = placement.check_placement(survey)
    if not found and not (ignored and job.phase is Phase.RUNNING):
        found = [no_fault.explain(evidence, survey)]
    return [
        replace(finding, holds_anyway=finding.confidence is not Confidence.POSSIBLE)
        for finding in found + ignored
    ]


def _why_pending(job: Job, survey: Survey) -> Iterator[Finding | None]:
    closed = admission.check_queue_closed(survey)
    yield closed
    quota, room = admission.check_quota(survey), capacity.check_capacity(survey)
    # A queue's refusal explains why members are missing.
    if not (closed or (quota and survey.gangs[0].at(PodPhase.PLANNED))):
        yield membership.check_missing_members(job, survey)
    yield admission.check_scheduler_name(job, survey)
    yield from sorted(
        filter(None, [quota, room]), key=lambda each: each.outlook is not Outlook.NEVER
    )
    yield membership.check_declared_total(survey)
    # A group that could never fit has not lost its room to a loop.
    if not (room and room.outlook is Outlook.NEVER):
        yield livelock.check_livelock(job, survey)
