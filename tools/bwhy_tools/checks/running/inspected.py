"""Joining what the inspector saw with what the logs, the licenses and the host say."""

from dataclasses import replace

from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import POSSIBLE, Finding
from bwhy_tools.checks.running import blocked, storage
from bwhy_tools.logs.signs import Sign

# What a log can tell of a job that stands still, and the kernel cannot.
_FROM_LOGS = (
    storage.check_disk_full,
    storage.check_io_hang,
    blocked.check_input_wait,
    blocked.check_service_wait,
    blocked.check_app_error,
)
# From inside, a wait for a license looks like one of these.
_LIKE_A_LICENSE_WAIT = ("license-wait", "service-wait", "healthy", "undetermined")


def check_inside(evidence: Evidence) -> list[Finding]:
    inside = evidence.inside
    assert inside is not None
    seen = [_with_last_complaint(evidence, each) for each in inside.findings]
    if evidence.job.interactive and license_figures.may_be_queued(evidence):
        seen = [each for each in seen if each.kind != "interactive"]
    causes = {each.cause for each in seen}
    told = [] if inside.moves_data or evidence.busy else [check(evidence) for check in _FROM_LOGS]
    more = [each for each in told if each and each.cause not in causes]
    # A guess from a log says more than "asleep", and less than any sign of life.
    return [*more, *seen] if "undetermined" in causes else [*seen, *more]


def _with_last_complaint(evidence: Evidence, finding: Finding) -> Finding:
    """A retry loop is seen from both sides, and the log says what it is for."""
    complaint = evidence.sign(Sign.CONNECTION) if finding.cause == "service-wait" else None
    if complaint is None:
        return finding
    reading, sighting = complaint
    proof = cite.log_line(reading, sighting.line, sighting.repeats)
    return replace(finding, proofs=[proof, *finding.proofs])


def reconciled(ranked: list[Finding]) -> list[Finding]:
    """Keep beside the best finding only what adds to it."""
    if not ranked:
        return ranked
    best, *others = ranked
    if CAUSES[best.cause].is_about_a_license:
        others = [
            each for each in others if each.cause not in _LIKE_A_LICENSE_WAIT or not each.kind
        ]
    others = [each for each in others if each.cause != "undetermined"]
    # A fault that the kernel shows stays one, whatever else is wrong.
    return [
        best,
        *(replace(each, holds_anyway=True) if _is_seen(each) else each for each in others),
    ]


def _is_seen(finding: Finding) -> bool:
    is_fault = finding.kind is not None and not finding.is_about_a_working_job
    return is_fault and finding.confidence is not POSSIBLE
