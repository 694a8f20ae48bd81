"""Putting what was found on one job into words."""

from collections.abc import Iterator
from typing import NamedTuple

from bwhy_tools.base.wording import Text, Wording, command_line, one_line, say
from bwhy_tools.checks import ruled_out
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.failed.remains import runners_up
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.checks.holder_side import seats_of, with_the_seat
from bwhy_tools.checks.inside.pace import JobProgress
from bwhy_tools.checks.inside.wording import WaitNode
from bwhy_tools.checks.license_context import holders_of
from bwhy_tools.checks.loss_guard import objection_to_a_loss
from bwhy_tools.checks.pending.start import StartEstimate, start_estimate
from bwhy_tools.checks.trend import trend_lines
from bwhy_tools.checks.wait_tree import short_tree, wait_tree
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Phase
from bwhy_tools.node.inspection import source_of
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.remediation.options import Option, as_actions
from bwhy_tools.results.diagnosis import (
    Diagnosis,
    OtherFault,
    ProgressInfo,
    ProofInfo,
    StartEstimateInfo,
    WaitInfo,
)
from bwhy_tools.results.lookups import FeatureInfo, HoldingInfo, JobInfo
from bwhy_tools.service.licenses import MAX_HOLDERS, as_holding
from bwhy_tools.service.other_jobs import as_block, children_of, likeness, progress_of_children

MAX_OBSERVATION_CHARS = 4000


class Investigation(NamedTuple):
    evidence: Evidence
    findings: list[Finding]
    options: list[Option]
    resubmit_with: list[str]
    memory_option: str
    skill: str
    # The job that the options are for, if it is another.
    target: Awaited | None = None


def present(case: Investigation, wording: Wording) -> Diagnosis:
    evidence, (finding, *others) = case.evidence, case.findings
    job = evidence.job
    cleared = ruled_out.ruled_out(evidence, case.findings)
    gaps = [gap.text for gap in (*evidence.gaps, *evidence.gaps_of_failed_checks)]
    inside = evidence.inside if job.phase is Phase.RUNNING else None
    gaps += inside.gaps if inside else []
    no_license_wait = None
    if note := ruled_out.license_note(evidence, finding):
        text, is_ruled_out = note
        if evidence.licenses and ruled_out.is_without_licenses(evidence, finding):
            # One line says it, and last, out of the way.
            no_server = [gap.text for gap in evidence.licenses.gaps]
            gaps = [each for each in gaps if each not in no_server]
            gaps += [] if is_ruled_out else no_server
            cleared += [text] if is_ruled_out else []
        else:
            (cleared if is_ruled_out else gaps).insert(0, text)
            no_license_wait = wording(text) if is_ruled_out else None
    proofs = [*finding.proofs[:3], *ruled_out.warnings(evidence, finding), *finding.proofs[3:]]
    proofs += [
        proof
        for other in others
        if other.kind and other.holds_anyway
        for proof in other.proofs[:2]
        if proof.text not in _texts(proofs)
    ]
    proofs += _why_no_loss_is_offered(evidence, finding)
    values = {"request": case.memory_option, **finding.values}
    prevention = say(f"advice.{finding.topic}.prevention", **values)
    fix = finding.fix
    if case.resubmit_with:
        key = "failure.next_time" if finding.cause == Cause.HEALTHY else "report.resubmit"
        fix = say(key, fix=fix, options=command_line(case.resubmit_with))
    summary, seats = finding.statement, seats_of(evidence)
    if blocks := [each for each in seats if each.waiters]:
        summary, fix = with_the_seat(summary, fix, finding, blocks[0])
    own_progress = _progress(inside.progress) if inside and inside.progress else None
    tree = wait_tree(evidence, finding)
    diagnosis = Diagnosis(
        job=job.id,
        state=job.state,
        cause=finding.cause,
        kind=finding.kind,
        blame=finding.liability.blame,
        rerun=finding.liability.rerun,
        confidence=finding.confidence.value,
        summary=wording(summary),
        evidence=_proofs(proofs, wording),
        observations=observations_of(evidence, wording),
        since_last=None,
        waits=list(_waits(tree, wording)),
        short_waits=list(_waits(short_tree(tree), wording)),
        no_license_wait=no_license_wait,
        children=children_of(evidence, wording),
        child_count=len(evidence.children),
        blocks=[as_block(each, wording) for each in blocks],
        seats=[wording(each.text) for each in seats if each.holding.claim.job and not each.waiters],
        progress=own_progress or progress_of_children(evidence, finding),
        alternatives=[
            wording(
                ruled_out.about(
                    other.cause, other.proofs[0].text if other.proofs else other.summary
                )
            )
            for other in others
            if _is_a_rival(other, finding)
        ],
        also=[_other_fault(other, wording) for other in others if other.holds_anyway],
        ruled_out=[wording(text) for text in cleared],
        gaps=[wording(text) for text in gaps],
        license=FeatureInfo.of(finding.feature) if finding.feature else None,
        blocked_by=_holders(evidence, finding, wording),
        trend=[wording(line) for line in trend_lines(evidence, finding)],
        cache_age_seconds=None,
        outlook=finding.outlook.value if finding.outlook else None,
        start_estimate=_start(start_estimate(evidence, finding), wording),
        alike=[],
        fix=wording(fix),
        actions=as_actions(case.options, wording),
        menu=None,
        prevention=wording(prevention).splitlines(),
        document=None,
        skill=case.skill,
        details=JobInfo.of(job),
    )
    return diagnosis.alike_by(likeness(finding, blocks))


def observations_of(
    evidence: Evidence, wording: Wording, room: float = MAX_OBSERVATION_CHARS
) -> list[ProofInfo]:
    if evidence.survey or evidence.failed_checks:
        return []
    if evidence.job.phase is Phase.RUNNING:
        seen = [each.proof for each in evidence.analysis.observations]
    else:
        seen = runners_up(evidence)
    found = []
    for each in _proofs(seen, wording):
        if (size := len(each.model_dump_json()) + len(", ") * 3) <= room:
            found.append(each)
            room -= size
    return found


def _is_a_rival(other: Finding, finding: Finding) -> bool:
    if other.cause in (finding.cause, Cause.HEALTHY) or other.holds_anyway:
        return False
    # A weak lead adds nothing if it rests on a line that the finding has explained.
    is_explained = bool(other.proofs) and other.proofs[0].text in _texts(finding.proofs)
    return not (is_explained and other.confidence is Confidence.POSSIBLE)


def _texts(proofs: list[Proof]) -> list[Text]:
    return [each.text for each in proofs]


def _proofs(proofs: list[Proof], wording: Wording) -> list[ProofInfo]:
    return [
        ProofInfo(
            text=wording(each.text),
            source=one_line(each.source),
            is_detail=each.is_detail,
            is_warning=each.is_warning,
        )
        for each in proofs
    ]


def _start(estimate: StartEstimate | None, wording: Wording) -> StartEstimateInfo | None:
    return estimate and StartEstimateInfo(
        at=estimate.at,
        basis=estimate.basis,
        place=estimate.place,
        usual_wait_seconds=estimate.usual_wait_seconds,
        notes=_proofs(estimate.notes, wording),
        sooner=_proofs(estimate.sooner, wording),
    )


def _why_no_loss_is_offered(evidence: Evidence, finding: Finding) -> list[Proof]:
    objection = objection_to_a_loss(evidence)
    would_lose = any(ACTIONS[kind].loses_work for kind in finding.options)
    if objection and would_lose and finding.confidence is not Confidence.POSSIBLE:
        source = source_of(evidence.job.hosts[0]) if evidence.inside else evidence.job.source
        return [Proof(say("fact.kept_running", why=objection.why), source, is_warning=True)]
    return []


def _waits(nodes: list[WaitNode], wording: Wording, depth: int = 0) -> Iterator[WaitInfo]:
    for node in nodes:
        who, waits_for = wording(node.who), wording(node.waits_for)
        yield WaitInfo(
            who=who, waits_for=waits_for, depth=depth, host=node.host, pid=node.pid, job=node.job
        )
        yield from _waits(node.children, wording, depth + 1)


def _progress(progress: JobProgress) -> ProgressInfo:
    left = None if progress.seconds_left is None else round(progress.seconds_left)
    return ProgressInfo(done=progress.done, total=progress.total, seconds_left=left)


def _holders(evidence: Evidence, finding: Finding, wording: Wording) -> list[HoldingInfo]:
    held = holders_of(evidence, finding)
    if held is None:
        return []
    contest, holdings = held
    return [as_holding(each, contest, wording, evidence.asker) for each in holdings[:MAX_HOLDERS]]


def _other_fault(finding: Finding, wording: Wording) -> OtherFault:
    return OtherFault(
        cause=finding.cause,
        summary=wording(finding.statement),
        fix=wording(finding.fix),
    )
