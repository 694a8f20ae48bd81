"""A child that waits for what its own driver has, so that neither will ever go on."""

from collections.abc import Sequence

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.finding import POSSIBLE, Finding
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.license_context import holders_of
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import FINISHED, WAITING, Job
from bwhy_tools.facts.job_sets import number_and_index


def depends_on(job: Job, other: Job) -> bool:
    """A condition on an array is one on each of its elements."""
    ids = (other.id, number_and_index(other.id)[0], other.raw_id)
    ends = (each for each in job.conditions if each.wanted != "started")
    return job.phase in WAITING and any(
        each.job_id == other.name if each.is_name else each.job_id in ids for each in ends
    )


def why_kept_out(evidence: Evidence, child: Awaited, live: Sequence[Awaited]) -> Text | None:
    driver, finding = evidence.job, child.finding
    if depends_on(child.job, driver):
        return say("flow.out.dependency")
    if finding and child.evidence and child.job.hosts:
        return _held_by(driver, child.evidence, finding)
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


def _held_by(driver: Job, child: Evidence, finding: Finding) -> Text | None:
    """For a child that has started: a license or a lock that only its driver could give up."""
    if finding.confidence is not POSSIBLE and (held := holders_of(child, finding)):
        contest, holdings = held
        holders = {each.claim.job and each.claim.job.id for each in holdings}
        is_alone = holders == {driver.id} and contest.feature.full
        return say("flow.out.license", feature=contest.feature.name) if is_alone else None
    inside = child.inside
    if inside is None or inside.situation.quiet_seconds < child.patience / 2:
        return None
    look = inside.graph.look
    for wait in (end.wait for end, _ in inside.ends if end.wait.on is On.LOCK):
        # A lock that a passing command of the driver holds will be given back.
        lasting = [x for x in wait.targets if x.process.age >= look.age and not x.is_busy]
        if any(look.other_job(holder) == driver.id for holder in lasting):
            return say("flow.out.lock", path=look.short_path(wait.thing))
    return None
