"""Making sure that a job is still as it was when its menu was made."""

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import Progress, no_progress
from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Outlook
from bwhy_tools.checks.loss_guard import (
    cpu_unseen,
    objection_to_a_loss,
    objection_to_ending_a_holder,
)
from bwhy_tools.checks.registry import findings
from bwhy_tools.collect.before_a_loss import watch_for_progress
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.process_tree import PREFIX
from bwhy_tools.collect.rounds import collect
from bwhy_tools.collect.snapshot import take_snapshot, with_clients
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.remediation.actions import action_kind, may_run
from bwhy_tools.remediation.deeper import same_process
from bwhy_tools.results.actions import Action
from bwhy_tools.results.menu import JobMark, Menu
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.jobs import one_job
from bwhy_tools.sweep.blocking_jobs import BLOCKING_CAUSES
from bwhy_tools.sweep.ranking import ranked


async def recheck(sources: Sources, menu: Menu, action: Action, progress: Progress) -> Job | None:
    """Return the job as it is now. Raises `BwhyError` if it has changed, or cannot be seen."""
    kind = action_kind(action.kind)
    if menu.job and menu.job.id.startswith(PREFIX):
        return await same_process(sources, menu)
    cluster = (await sources.scheduler_of(menu.job.id if menu.job else None).cluster()).name
    if cluster != menu.cluster:
        raise BwhyError(say("refusal.other_cluster", theirs=menu.cluster, ours=cluster))
    if menu.job is None:
        return None
    job = await one_job(sources, menu.job.id)
    _require_same_run(menu.job, job)
    if not may_run(sources, job, action.kind):
        raise BwhyError(say("refusal.not_allowed", job=job.id))
    if menu.cause is None or not kind.loses_work:
        return job

    # One round may settle the cause. To rule out progress it takes them all, with two samples.
    is_running = job.phase is Phase.RUNNING and not job.pods
    depth = Depth.EVERYTHING if is_running else Depth.BEFORE_A_LOSS
    evidence = await collect(sources, job, progress, depth)
    _require_same_run(menu.job, evidence.job)
    await _require_same_cause(sources, evidence, menu.cause)
    await _require_no_progress(sources, evidence, menu.cause)
    return evidence.job


async def _require_same_cause(sources: Sources, evidence: Evidence, cause: str) -> None:
    job, finding = evidence.job, findings(evidence)[0]
    if cause in BLOCKING_CAUSES:
        # From inside, "healthy" is also said of a process that merely sleeps.
        seems_healthy = finding.cause == Cause.HEALTHY and not evidence.inside
        is_as_it_was = not seems_healthy and await _still_blocks(sources, job, cause)
    else:
        is_as_it_was = finding.cause == cause and finding.justifies_lost_work
    if not is_as_it_was:
        raise BwhyError(say("refusal.other_cause", job=job.id, now=finding.statement))


async def _require_no_progress(sources: Sources, evidence: Evidence, cause: str) -> None:
    guard = objection_to_ending_a_holder if cause in BLOCKING_CAUSES else objection_to_a_loss
    seconds = sources.settings.sample_interval
    objection = await watch_for_progress(sources, evidence, guard, seconds)
    if objection := objection or cpu_unseen(evidence):
        key = "refusal.is_working" if objection.is_working else "refusal.may_be_working"
        raise BwhyError(say(key, job=evidence.job.id, why=objection.why))


async def recheck_listed(sources: Sources, menu: Menu, kind: str, mark: JobMark, job: Job) -> None:
    """The same for one job of a list, which has just been read. Raises `BwhyError`."""
    _require_same_run(mark, job)
    if job.user != menu.user or not may_run(sources, job, kind):
        raise BwhyError(say("refusal.not_allowed", job=job.id))
    # A triage ends only jobs that can never start.
    if menu.cause and kind == "kill":
        finding = findings(await collect(sources, job, no_progress))[0]
        if finding.outlook is not Outlook.NEVER:
            raise BwhyError(say("refusal.other_cause", job=job.id, now=finding.statement))


async def _still_blocks(sources: Sources, job: Job, cause: str) -> bool:
    found = await ranked(await with_clients(sources, await take_snapshot(sources)), sources)
    return any((each.job.id, each.cause) == (job.id, cause) for each in found.blocking_jobs)


def _require_same_run(mark: JobMark, job: Job) -> None:
    if (job.user, job.submitted_at) != (mark.user, mark.submitted_at) or not job.submitted_at:
        raise BwhyError(say("refusal.other_job", job=job.id))
    if job.state != mark.state:
        raise BwhyError(say("refusal.other_state", job=job.id, then=mark.state, now=job.state))
    if job.started_at != mark.started_at:
        raise BwhyError(say("refusal.restarted", job=job.id))
