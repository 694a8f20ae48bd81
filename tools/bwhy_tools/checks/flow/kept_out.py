"""A child that waits for what its own driver has, so that neither will ever go on."""

from collections.abc import Sequence

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.awaited import Awaited
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import FINISHED, WAITING, Job


def depends_on(child: Job, driver: Job) -> bool:
    return child.phase in WAITING and any(
        each.job_id == (driver.name if each.is_name else driver.id) and each.wanted != "started"
        for each in child.conditions
    )


def why_kept_out(evidence: Evidence, child: Awaited, live: Sequence[Awaited]) -> Text | None:
    driver, finding = evidence.job, child.finding
    if depends_on(child.job, driver):
        return say("flow.out.dependency")
    has_waited = (child.job.pending_seconds or 0) >= evidence.patience / 2
    if not (finding and child.evidence and has_waited) or any(each.job.hosts for each in live):
        return None
    around = child.evidence.pending
    if finding.cause == Cause.PEND_LICENSE and finding.feature:
        holders = [job for job in around.running_in_full if finding.feature.name in job.reserves]
        is_alone = [job.id for job in holders] == [driver.id]
        return say("flow.out.license", feature=finding.feature.name) if is_alone else None
    if finding.cause == Cause.PEND_USER_LIMIT and finding.variant != "array":
        started = [job.id for job in around.jobs or () if job.hosts and job.phase not in FINISHED]
        return say("flow.out.limit") if started == [driver.id] else None
    if finding.cause in (Cause.PEND_SLOTS, Cause.PEND_RESOURCES) and around.layout.hosts:
        used = [host.used_slots for host in around.layout.hosts]
        is_alone = None not in used and 0 < sum(filter(None, used)) <= driver.slots
        return say("flow.out.room") if is_alone and driver.queue else None
    return None
