"""Diagnosing jobs: from a job id to the finished result."""

import logging
import re
from collections.abc import Sequence
from datetime import timedelta

from bwhy_tools.base.concurrency import both, gather, or_else
from bwhy_tools.base.errors import BwhyError, UsageError
from bwhy_tools.base.progress import Progress, no_progress
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.holder_side import blocks_of
from bwhy_tools.checks.registry import findings
from bwhy_tools.collect.choose import MAX_JOB_IDS, choose_jobs, note_look_alikes
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.process_tree import PREFIX, collect_tree, parse_pid
from bwhy_tools.collect.rounds import collect
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.remediation.deeper import with_deeper_look
from bwhy_tools.remediation.left_held import left_held
from bwhy_tools.remediation.options import options_for, resubmit_options
from bwhy_tools.remediation.other_jobs import options_for_the_culprit, with_word_to_its_owner
from bwhy_tools.remediation.plans import memory_needed
from bwhy_tools.results.diagnosis import (
    Diagnoses,
    Diagnosis,
    FailedLately,
    ProofInfo,
)
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.service.audit import operator_actions
from bwhy_tools.service.core import Service
from bwhy_tools.service.past_looks import PastLooks
from bwhy_tools.service.present import Investigation, present
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.job_names import ids_named, is_meant, may_be_a_name
from bwhy_tools.sources.jobs import one_job

log = logging.getLogger(__name__)
_RANGE = re.compile(r"^[0-9]+(?:_?\[[0-9]+|_[0-9]+)?[-,][0-9]")


class TooManyToDiagnose(UsageError):
    """A triage is what suits them."""

    def __init__(self, job_ids: Sequence[str]):
        super().__init__(say("triage.is_a_range"))
        self.job_ids = list(job_ids)


async def diagnose_jobs(
    service: Service,
    typed: Sequence[str],
    progress: Progress = no_progress,
    with_menus: bool = True,
    most: int | None = None,
    past_looks: PastLooks | None = None,
) -> Diagnoses:
    """Raises `TooManyToDiagnose` for a range of ids, and for ids that mean over `most` jobs."""
    if any(_RANGE.search(each) and not may_be_a_name(each) for each in typed):
        raise TooManyToDiagnose(typed)
    if service.recording and service.recording.job.startswith(PREFIX) and not typed:
        return await diagnose_process(service, service.recording.job, progress, with_menus)
    if len(typed) == 1 and typed[0].strip().startswith(PREFIX):
        return await diagnose_process(service, typed[0], progress, with_menus)
    sources = service.sources()
    job_ids = await _ids_meant(service, sources, typed)
    jobs, look_alikes, total, errors = await choose_jobs(sources, job_ids)
    if job_ids and most and total > most and not any(job.pods for job in jobs):
        raise TooManyToDiagnose(job_ids)
    cases, failed = await both(
        gather(investigate(sources, job, progress) for job in jobs),
        _failed_lately(sources, typed, job_ids),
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


async def _ids_meant(service: Service, sources: Sources, typed: Sequence[str]) -> list[str]:
    job_ids = []
    for each in typed:
        job_ids += await ids_named(sources, each) if may_be_a_name(each) else [each]
    if len(typed) <= MAX_JOB_IDS < len(job_ids):
        raise TooManyToDiagnose(job_ids)
    return service.job_ids(job_ids)


async def _note_our_holds(
    sources: Sources, cases: list[Investigation], diagnoses: list[Diagnosis], wording: Wording
) -> None:
    held = {job.id: job for job in await left_held(sources, [case.evidence.job for case in cases])}
    for diagnosis in diagnoses:
        if job := held.get(diagnosis.job):
            text = wording(say("left_held.by_us", set=job.id_numbers[0]))
            diagnosis.evidence.insert(0, ProofInfo(text=text, source="bwhy audit", is_warning=True))


async def _failed_lately(
    sources: Sources, typed: Sequence[str], job_ids: list[str]
) -> FailedLately | None:
    """The caller's jobs, or those of a name, must not look well because the failed have left."""
    names = list(filter(may_be_a_name, typed))
    if (job_ids and not names) or isinstance(sources.scheduler, GangScheduler):
        return None
    user, since = sources.access.own_name, sources.site.now() - timedelta(days=1)
    ended: list[Job] = await or_else(sources.batch.sets.lately_ended(user, since), [])
    failed = [
        job.id
        for job in ended
        if job.user == user and job.phase is Phase.FAILED
        if not names or any(is_meant(job, name) for name in names)
        if job.id not in job_ids and job.id_numbers[0] not in job_ids
    ]
    return FailedLately(count=len(failed), ranges=as_ranges(failed, 60)) if failed else None


async def diagnose_process(
    service: Service, typed: str, progress: Progress, with_menus: bool = True
) -> Diagnoses:
    sources = service.sources()
    evidence = await collect_tree(sources, parse_pid(typed), progress)
    diagnosis = await _finished(service, sources, await _of_process(sources, evidence), with_menus)
    return Diagnoses(diagnoses=[diagnosis], total=1, errors=[])


async def look_deeper(service: Service, typed: str, progress: Progress) -> Diagnosis:
    """Diagnose one job or `pid/PID` with pauses. A person must have asked for this."""
    sources = service.fresh_sources()
    if not sources.settings.stacks or sources.settings.read_only:
        raise BwhyError(say("error.no_deeper_look"))
    if typed.startswith(PREFIX):
        evidence = await collect_tree(sources, parse_pid(typed), progress, Depth.WITH_PAUSES)
        case = await _of_process(sources, evidence)
    else:
        job = await one_job(sources, *service.job_ids([typed]))
        case = await investigate(sources, job, progress, Depth.WITH_PAUSES)
    return await _finished(service, sources, case, with_menus=True)


async def _of_process(sources: Sources, evidence: Evidence) -> Investigation:
    """With the process itself, all that bwhy can do is to look again."""
    found = findings(evidence)
    own = with_deeper_look([], sources, evidence, found[0])
    target, options = await options_for_the_culprit(sources, evidence, found[0]) or (None, own)
    return Investigation(evidence, found, options, [], "", _skill(evidence, "inside-a-job"), target)


def _skill(evidence: Evidence, usual: str) -> str:
    return "job-flows" if evidence.children or evidence.chain_ends else usual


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
    if not diagnosis.has_options:
        return
    job, cause = case.evidence.job, diagnosis.cause
    if case.target and case.target.finding:
        job, cause = case.target.job, case.target.finding.cause
    try:
        menu = await service.approvals(sources).propose(job, cause, diagnosis.summary, case.options)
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
    target, options = await options_for_the_culprit(sources, evidence, found[0]) or (None, [])
    if target is None:
        options = await options_for(sources, evidence, found)
        options = with_deeper_look(options, sources, evidence, found[0])
    options = with_word_to_its_owner(options, sources, evidence, blocks_of(evidence))
    resubmit_with = await resubmit_options(sources, evidence, found[0])
    skill = _skill(evidence, sources.scheduler_of(job.id).skill_for(evidence.job))
    amount = str(memory_needed(evidence.job) or "N")
    memory_option = "" if evidence.survey else sources.batch.changes.memory_option(amount)
    return Investigation(evidence, found, options, resubmit_with, memory_option, skill, target)
