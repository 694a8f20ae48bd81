"""Children that outlive their driver, as seen from either."""

from bwhy_tools.base.wording import say
from bwhy_tools.checks.awaited import tally, worst_first
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.standing import OVER
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import FINISHED, Phase
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.facts.kinds import FlowKind


def check_orphans(evidence: Evidence) -> Finding | None:
    """It stands beside the cause of either job."""
    job, driver = evidence.job, evidence.failed_driver
    if driver:
        summary = say("flow.driver_ended", job=driver.id, name=driver.name, at=driver.ended_at)
        link = say("flow.link.driver", job=driver.id, host=job.submit_host)
        proofs = [Proof(link, driver.source)]
        kind, values = FlowKind.DRIVER_ENDED, {"job": driver.id}
        return Finding(
            Cause.BLOCKED,
            POSSIBLE,
            summary,
            proofs,
            variant="driver-ended",
            holds_anyway=True,
            kind=kind,
            values=values,
        )
    left = worst_first(each for each in evidence.children if each.standing not in OVER)
    if job.phase not in FINISHED or not left:
        return None
    ids = as_ranges((each.job.id for each in left), 60)
    summary = say("flow.left", count=len(left), jobs=ids, tally=tally(left))
    surest = min(left, key=lambda each: each.link)
    if surest.link.is_a_guess:
        summary = say("flow.guessed", summary=summary, job=surest.job.id)
    proofs = [Proof(say("flow.outlive", jobs=ids, tally=tally(left)), surest.job.source)]
    # A script that only submits, and ends well, has done what it was for.
    is_a_fault = job.phase is Phase.FAILED
    return Finding(
        Cause.BLOCKED if is_a_fault else Cause.HEALTHY,
        LIKELY,
        summary,
        proofs,
        variant="children-left" if is_a_fault else "children",
        holds_anyway=True,
        kind=FlowKind.CHILDREN_LEFT,
        values={"jobs": ids},
    )
