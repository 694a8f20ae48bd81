"""Diagnosing jobs: from a job id to the finished result."""

import logging
import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from bwhy_tools.base.concurrency import both, gather, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, UsageError
from bwhy_tools.base.progress import Progress, no_progress
from bwhy_tools.base.wording import Wording, command_line, one_line, say
from bwhy_tools.checks import ruled_out
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.checks.license_context import holders_of
from bwhy_tools.checks.loss_guard import objection_to_a_loss
from bwhy_tools.checks.pending.start import StartEstimate, start_estimate
from bwhy_tools.checks.registry import findings
from bwhy_tools.checks.running.inside.pace import JobProgress
from bwhy_tools.checks.running.inside.wording import WaitNode
from bwhy_tools.checks.trend import trend_lines
from bwhy_tools.checks.wait_tree import wait_tree
from bwhy_tools.collect.choose import choose_jobs, note_look_alikes
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.process_tree import PREFIX, collect_tree, parse_pid
from bwhy_tools.collect.rounds import collect
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.node.inspection import source_of
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.remediation.deeper import with_deeper_look
from bwhy_tools.remediation.left_held import left_held
from bwhy_tools.remediation.options import Option, as_actions, options_for, resubmit_options
from bwhy_tools.remediation.plans import memory_needed
from bwhy_tools.results.diagnosis import (
    Diagnoses,
    Diagnosis,
    FailedLately,
    OtherFault,
    ProgressInfo,
    ProofInfo,
    StartEstimateInfo,
    WaitInfo,
)
from bwhy_tools.results.lookups import FeatureInfo, HoldingInfo, JobInfo
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.service.audit import operator_actions
from bwhy_tools.service.core import Service
from bwhy_tools.service.licenses import MAX_HOLDERS, as_holding
from bwhy_tools.service.past_looks import PastLooks
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.jobs import one_job

log = logging.getLogger(__name__)
MAX_OBSERVATION_CHARS = 4000
_RANGE = re.compile(r"^[0-9]+(?:_?\[[0-9]+|_[0-9]+)?[-,][0-9]")


class TooManyToDiagnose(UsageError):
    """A triage is what suits them."""


class Investigation(NamedTuple):
    evidence: Evidence
    findings: list[Finding]
    options: list[Option]
    resubmit_with: list[str]
    memory_option: str
    skill: str


async def diagnose_jobs(
    service: Service,
    typed: Sequence[str],
    progress: Progress = no_progress,
    with_menus: bool = True,
    most: int | None = None,
    past_looks: PastLooks | None = None,
) -> Diagnoses:
    """Raises `TooManyToDiagnose` for a range of ids, and for ids that mean over `most` jobs."""
    if any(map(_RANGE.search, typed)):
        raise TooManyToDiagnose(say("triage.is_a_range"))
    if service.recording and service.recording.job.startswith(PREFIX) and not typed:
        return await diagnose_process(service, service.recording.job, progress, with_menus)
    if len(typed) == 1 and typed[0].strip().startswith(PREFIX):
        return await diagnose_process(service, typed[0], progress, with_menus)
    job_ids = service.job_ids(typed)
    sources = service.sources()
    jobs, look_alikes, total, errors = await choose_jobs(sources, job_ids)
    if job_ids and most and total > most and not any(job.pods for job in jobs):
        raise TooManyToDiagnose(say("triage.is_a_range"))
    cases, failed = await both(
        gather(investigate(sources, job, progress) for job in jobs),
        _failed_lately(sources, job_ids),
    )
    diagnoses = [present(case, service.wording) for case in cases]
    note_look_alikes(diagnoses, look_alikes)
    await _compare(service, past_looks or PastLooks(service), cases, diagnoses)
    await _link_documents(service, cases, diagnoses)
    acted = await operator_actions(service, sources, [case.evidence.job for case in cases])
    for diagnosis, lines in zip(diagnoses, acted, strict=True):
        diagnosis.cache_age_seconds = sources.cache_age
        diagnosis.operator_actions = lines
    await _note_our_holds(sources, cases, diagnoses, service.wording)
    if with_menus and service.makes_menus:
        pairs = zip(cases, diagnoses, strict=True)
        await gather(_add_menu(service, sources, case, diagnosis) for case, diagnosis in pairs)
    reasons = [service.wording(error.text) for error in errors]
    return Diagnoses(diagnoses=diagnoses, total=total, errors=reasons, failed_lately=failed)


async def _note_our_holds(
    sources: Sources, cases: list[Investigation], diagnoses: list[Diagnosis], wording: Wording
) -> None:
    held = {job.id: job for job in await left_held(sources, [case.evidence.job for case in cases])}
    for diagnosis in diagnoses:
        if job := held.get(diagnosis.job):
            text = wording(say("left_held.by_us", set=job.id_numbers[0]))
            diagnosis.evidence.insert(0, ProofInfo(text=text, source="bwhy audit"))


async def _failed_lately(sources: Sources, job_ids: list[str]) -> FailedLately | None:
    if job_ids or isinstance(sources.scheduler, GangScheduler):
        return None
    user, since = sources.access.own_name, sources.site.now() - timedelta(days=1)
    ended = await or_gap(sources.batch.sets.lately_ended(user, since))
    jobs = [] if isinstance(ended, Gap) else [job for job in ended if job.user == user]
    failed = [job.id for job in jobs if job.phase is Phase.FAILED]
    return FailedLately(count=len(failed), ranges=as_ranges(failed, 60)) if failed else None


async def diagnose_process(
    service: Service, typed: str, progress: Progress, with_menus: bool = True
) -> Diagnoses:
    sources = service.sources()
    evidence = await collect_tree(sources, parse_pid(typed), progress)
    diagnosis = await _finished(service, sources, _of_process(sources, evidence), with_menus)
    return Diagnoses(diagnoses=[diagnosis], total=1, errors=[])


async def look_deeper(service: Service, typed: str, progress: Progress) -> Diagnosis:
    """Diagnose one job or `pid/PID` with pauses. A person must have asked for this."""
    sources = service.fresh_sources()
    if not sources.settings.stacks or sources.settings.read_only:
        raise BwhyError(say("error.no_deeper_look"))
    if typed.startswith(PREFIX):
        evidence = await collect_tree(sources, parse_pid(typed), progress, Depth.WITH_PAUSES)
        case = _of_process(sources, evidence)
    else:
        job = await one_job(sources, *service.job_ids([typed]))
        case = await investigate(sources, job, progress, Depth.WITH_PAUSES)
    return await _finished(service, sources, case, with_menus=True)


def _of_process(sources: Sources, evidence: Evidence) -> Investigation:
    """With no scheduler, all that bwhy can do is to look again."""
    found = findings(evidence)
    options = with_deeper_look([], sources, evidence, found[0])
    return Investigation(evidence, found, options, [], "", "inside-a-job")


async def _finished(
    service: Service, sources: Sources, case: Investigation, with_menus: bool
) -> Diagnosis:
    diagnosis = present(case, service.wording)
    await _compare(service, PastLooks(service), [case], [diagnosis])
    await _link_documents(service, [case], [diagnosis])
    if with_menus and service.makes_menus:
        await _add_menu(service, sources, case, diagnosis)
    return diagnosis


async def _compare(
    service: Service, past_looks: PastLooks, cases: list[Investigation], diagnoses: list[Diagnosis]
) -> None:
    for case, diagnosis in zip(cases, diagnoses, strict=True):
        if change := await past_looks.add(case.evidence):
            diagnosis.since_last = service.wording(change.text)


async def _link_documents(
    service: Service, cases: list[Investigation], diagnoses: list[Diagnosis]
) -> None:
    """This comes after the findings, so that no document can have a say in them."""
    if not service.settings.docs_dirs or service.recording:
        return
    from bwhy_tools.service.documents import passages_for

    passages = await passages_for(service, [case.findings[0] for case in cases])
    for diagnosis, passage in zip(diagnoses, passages, strict=True):
        diagnosis.document = passage


async def _add_menu(
    service: Service, sources: Sources, case: Investigation, diagnosis: Diagnosis
) -> None:
    if not any(
        action.commands or action.message or action.manifest for action in diagnosis.actions
    ):
        return
    try:
        menu = await service.approvals(sources).propose(
            case.evidence.job, diagnosis.cause, diagnosis.summary, case.options
        )
    except BwhyError as error:
        # A full home directory may be the very fault, so the diagnosis must still arrive.
        diagnosis.gaps.append(service.wording(say("gap.no_menu", why=error.text)))
    else:
        diagnosis.menu = menu.menu


async def investigate(
    sources: Sources, job: Job, progress: Progress, depth: Depth = Depth.ENOUGH
) -> Investigation:
    evidence = await collect(sources, job, progress, depth)
    found = findings(evidence)
    log.info("Job %s: %s, %s", job.id, found[0].cause, found[0].confidence)
    options = await options_for(sources, evidence, found)
    options = with_deeper_look(options, sources, evidence, found[0])
    resubmit_with = await resubmit_options(sources, evidence, found[0])
    skill = sources.scheduler_of(job.id).skill_for(evidence.job)
    amount = str(memory_needed(evidence.job) or "N")
    memory_option = "" if evidence.survey else sources.batch.changes.memory_option(amount)
    return Investigation(evidence, found, options, resubmit_with, memory_option, skill)


def present(case: Investigation, wording: Wording) -> Diagnosis:
    evidence, (finding, *others) = case.evidence, case.findings
    job = evidence.job
    cleared = ruled_out.ruled_out(evidence, case.findings)
    gaps = [gap.text for gap in (*evidence.gaps, *evidence.gaps_of_failed_checks)]
    inside = evidence.inside if job.phase is Phase.RUNNING else None
    gaps += inside.gaps if inside else []
    if note := ruled_out.license_note(evidence, finding):
        text, is_ruled_out = note
        if evidence.licenses and ruled_out.is_without_licenses(evidence, finding):
            # One line says it, and last, where a brief report leaves it out.
            no_server = [gap.text for gap in evidence.licenses.gaps]
            gaps = [each for each in gaps if each not in no_server]
            gaps += [] if is_ruled_out else no_server
            cleared += [text] if is_ruled_out else []
        else:
            (cleared if is_ruled_out else gaps).insert(0, text)
    proofs = ruled_out.warnings(evidence, finding)
    proofs = [*finding.proofs[:3], *proofs, *finding.proofs[3:]]
    proofs += [
        proof
        for other in others
        if other.kind and other.holds_anyway
        for proof in other.proofs[:2]
        if proof not in proofs
    ]
    proofs += _why_no_loss_is_offered(evidence, finding)
    values = {"request": case.memory_option, **finding.values}
    prevention = say(f"advice.{finding.topic}.prevention", **values)
    fix = finding.fix
    if case.resubmit_with:
        key = "failure.next_time" if finding.cause == Cause.HEALTHY else "report.resubmit"
        fix = say(key, fix=fix, options=command_line(case.resubmit_with))
    return Diagnosis(
        job=job.id,
        state=job.state,
        cause=finding.cause,
        kind=finding.kind,
        blame=finding.liability.blame,
        rerun=finding.liability.rerun,
        confidence=finding.confidence.value,
        summary=wording(finding.statement),
        evidence=_proofs(proofs, wording),
        observations=observations_of(evidence, wording),
        since_last=None,
        waits=list(_waits(wait_tree(evidence, finding), wording)),
        progress=_progress(inside.progress) if inside and inside.progress else None,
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


def observations_of(
    evidence: Evidence, wording: Wording, room: float = MAX_OBSERVATION_CHARS
) -> list[ProofInfo]:
    if evidence.job.phase is not Phase.RUNNING or evidence.survey or evidence.failed_checks:
        return []
    found = []
    for each in _proofs([seen.proof for seen in evidence.analysis.observations], wording):
        if (size := len(each.model_dump_json()) + len(", ") * 3) <= room:
            found.append(each)
            room -= size
    return found


def _is_a_rival(other: Finding, finding: Finding) -> bool:
    if other.cause in (finding.cause, Cause.HEALTHY) or other.holds_anyway:
        return False
    # A weak lead adds nothing if it rests on a line that the finding has explained.
    is_explained = bool(other.proofs) and other.proofs[0] in finding.proofs
    return not (is_explained and other.confidence is Confidence.POSSIBLE)


def _proofs(proofs: list[Proof], wording: Wording) -> list[ProofInfo]:
    return [ProofInfo(text=wording(proof.text), source=one_line(proof.source)) for proof in proofs]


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
        return [Proof(say("fact.kept_running", why=objection.why), source)]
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
