"""Running the checks, and picking the finding that the evidence supports best."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from bwhy_tools.base.wording import say
from bwhy_tools.checks import cite, pending, state
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.failed import exit_zero
from bwhy_tools.checks.failed.check import check_failed
from bwhy_tools.checks.finding import Confidence, Finding
from bwhy_tools.checks.license_context import with_context
from bwhy_tools.checks.running import host, license_server, license_wait
from bwhy_tools.checks.site_rules import check_site_rules
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Phase
from bwhy_tools.facts.kinds import Kind

Check = Callable[[Evidence], Finding | list[Finding] | None]


def _check_gang(evidence: Evidence) -> list[Finding]:
    # Imported only for a job made of pods, to keep the start quick.
    from bwhy_tools.checks.gang import gang_findings

    return gang_findings(evidence, evidence.survey) if evidence.survey else []


def _check_denials(evidence: Evidence) -> Finding | None:
    if not evidence.denials:
        return None
    # Imported only at a site that names its license logs, to keep the start quick.
    from bwhy_tools.checks.license_refusal import check_denials

    return check_denials(evidence)


def _check_faults(evidence: Evidence) -> list[Finding]:
    return evidence.analysis.faults


def _check_health(evidence: Evidence) -> list[Finding]:
    return evidence.analysis.otherwise


# The checks of each family of jobs. Among equally confident findings, the earlier wins.
CHECKS: dict[str, tuple[Check, ...]] = {
    # Licenses come first, then causes before their symptoms: paging looks like an I/O hang.
    "running": (
        license_server.check_license_server,
        license_wait.check_license_wait,
        _check_denials,
        check_site_rules,
        host.check_host_unreachable,
        host.check_memory_pressure,
        _check_faults,
        host.check_idle_folder,
        host.check_host_overload,
        _check_health,
    ),
    "pending": (check_site_rules, pending.check_pending),
    "failed": (check_site_rules, check_failed, _check_denials),
    "gang": (_check_gang,),
    "stated": (state.check_suspended, state.check_out_of_contact, exit_zero.check_done),
}
_FAMILIES = {
    Phase.RUNNING: "running",
    Phase.PENDING: "pending",
    Phase.HELD: "pending",
    Phase.FAILED: "failed",
}


def findings(evidence: Evidence) -> list[Finding]:
    """List what the checks found, the best supported first. The list is never empty."""
    if evidence.survey:
        return _run(CHECKS["gang"], evidence) or [_undetermined(evidence)]
    found = _checked(evidence)
    if evidence.disputed_logs and all(each.confidence is Confidence.POSSIBLE for each in found):
        causes = {each.cause for each in found}
        guesses = [each for each in _guesses(evidence) if each.cause not in causes]
        # A guess at health is the weakest of all.
        ranked = sorted(found + guesses, key=lambda each: each.cause is Cause.HEALTHY)
        found = _reconciled(evidence, ranked) if found else guesses
    found = [with_context(evidence, each) for each in found] or [_undetermined(evidence)]
    if evidence.children or evidence.failed_driver:
        found = _with_other_jobs(evidence, found)
    is_memory_named = any(
        each.cause == Cause.MEMORY_PRESSURE or each.kind == Kind.MEMORY_LIMIT.id for each in found
    )
    near_its_limit = None if is_memory_named else host.near_its_memory_limit(evidence)
    return [*found, near_its_limit] if near_its_limit else found


def _with_other_jobs(evidence: Evidence, own: list[Finding]) -> list[Finding]:
    # Imported only for a driver or its child, to keep the start quick.
    from bwhy_tools.checks.flow.driver import with_children
    from bwhy_tools.checks.flow.orphans import check_orphans

    def check_children(evidence: Evidence) -> list[Finding]:
        return with_children(evidence, own) if evidence.job.phase is Phase.RUNNING else own

    found = _run([check_children], evidence) or list(map(_as_guess, own))
    return found + _run([check_orphans], evidence)


def _checked(evidence: Evidence) -> list[Finding]:
    found = _run(CHECKS[_FAMILIES.get(evidence.job.phase, "stated")], evidence)
    if evidence.denials or evidence.license_options:
        from bwhy_tools.checks.license_refusal import explained

        found = list(filter(None, (explained(evidence, each) for each in found)))
    found.sort(key=lambda finding: list(Confidence).index(finding.confidence))
    return _reconciled(evidence, found) if found and evidence.job.phase is Phase.RUNNING else found


def _reconciled(evidence: Evidence, ranked: list[Finding]) -> list[Finding]:
    """Keep beside the best finding on a running job only what adds to it."""
    best, *others = [each for each in ranked if each.cause != Cause.UNDETERMINED] or ranked
    # From inside, a wait for a license looks like one of these.
    if CAUSES[best.cause].is_about_a_license and evidence.inside:
        like_it = (Cause.LICENSE_WAIT, Cause.SERVICE_WAIT, Cause.HEALTHY)
        others = [each for each in others if each.cause not in like_it or not each.kind]
    return [best, *(replace(each, holds_anyway=_holds_anyway(evidence, each)) for each in others)]


def _holds_anyway(evidence: Evidence, finding: Finding) -> bool:
    """A fault that the kernel shows stays one whatever else is wrong, and so does a limit ahead."""
    if finding.holds_anyway or not evidence.inside or finding.kind is None:
        return finding.holds_anyway
    if finding.cause == Cause.HEALTHY:
        return finding.kind in (Kind.RUN_LIMIT.id, Kind.MEMORY_LIMIT.id, Kind.IDLE_CPUS.id)
    return finding.confidence is not Confidence.POSSIBLE or finding.cause == Cause.INEFFICIENT


def _run(checks: Sequence[Check], evidence: Evidence) -> list[Finding]:
    """A check that raises is a gap. It would have outranked the later ones, now mere guesses."""
    found: list[Finding] = []
    has_failed = False
    for check in checks:
        try:
            answer = check(evidence)
        except Exception as error:
            logging.getLogger(__name__).info("%s failed", check.__name__, exc_info=error)
            evidence.failed_checks[check.__name__] = error
            has_failed = True
            continue
        new = [answer] if isinstance(answer, Finding) else answer or []
        found += map(_as_guess, new) if has_failed else new
    return found


def _as_guess(finding: Finding) -> Finding:
    return replace(finding, confidence=Confidence.POSSIBLE, sufficient=False)


def _guesses(evidence: Evidence) -> list[Finding]:
    """List what would follow if the disputed logs were this job's."""
    with_them = replace(evidence, logs=evidence.logs + evidence.disputed_logs)
    return [_as_guess(each) for each in _checked(with_them)]


def _undetermined(evidence: Evidence) -> Finding:
    job = evidence.job
    if job.phase is Phase.RUNNING:
        summary = say("summary.undetermined")
        proofs = evidence.cpu_proofs + cite.last_output(evidence)
    else:
        summary = say("summary.undetermined_state", state=job.state)
        proofs = state.stated(job)
    return Finding(Cause.UNDETERMINED, Confidence.POSSIBLE, summary, proofs)
