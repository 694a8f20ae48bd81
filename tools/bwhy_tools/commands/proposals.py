"""Turning a command that would change something into the option of a menu."""

import re
from dataclasses import replace
from typing import NamedTuple

from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.errors import JobNotFound, Refused
from bwhy_tools.base.progress import no_progress
from bwhy_tools.base.wording import command_line, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.loss_guard import objection_to_a_loss
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.rounds import collect
from bwhy_tools.facts.change import Change, Step, modified
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.remediation.actions import ACTIONS, may_run
from bwhy_tools.remediation.options import Listed, Option, option_of
from bwhy_tools.remediation.set_options import throttle_option, total_cost
from bwhy_tools.schedulers import JobChange, Submission
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.inspections import ways_onto
from bwhy_tools.sources.jobs import one_job, own_jobs

# A person must be able to read all of what they approve.
MAX_COMMAND_CHARS = 600
MAX_LOOKS = 3


class Proposal(NamedTuple):
    job: Job | None
    option: Option


async def propose_change(sources: Sources, change: JobChange) -> Proposal:
    if change.kind == "throttle":
        array = sources.access.require_visible(await sources.batch.sets.read_array(change.job_id))
        listed = _listed(sources, _own(sources, array), change)
        return Proposal(None, throttle_option(listed, (change.values or {})["throttle"][0]))
    job, steps = _listed(sources, await one_job(sources, change.job_id), change)
    title = say(f"option.{change.kind}", queue=change.argv[1])
    option = Option(change.kind, title, ACTIONS[change.kind].cost(job, None), steps)
    return Proposal(job, await with_what_moves(sources, option, [job]))


async def with_what_moves(sources: Sources, option: Option, jobs: list[Job]) -> Option:
    """Whoever asks to end a job that no diagnosis condemned must learn what it is doing."""
    running = [job for job in jobs if job.phase is Phase.RUNNING and not job.pods]
    if not ACTIONS[option.kind].loses_work:
        return option
    cost = option.cost
    for evidence in await gather(_look_at_once(sources, job) for job in running[:MAX_LOOKS]):
        if objection := objection_to_a_loss(evidence):
            key = "cost.is_working" if objection.is_working else "cost.may_be_working"
            cost = say(key, cost=cost, job=evidence.job.id, why=objection.why)
    if unseen := len(running[MAX_LOOKS:]):
        cost = say("cost.not_looked_at", cost=cost, count=unseen)
    return replace(option, cost=cost)


async def _look_at_once(sources: Sources, job: Job) -> Evidence:
    """A menu must not wait for a probe that has to queue."""
    if all(way.needs_a_slot for host in job.hosts[:1] for way in ways_onto(sources, job, host)):
        sources = Sources(sources.site, sources.settings.model_copy(update={"probe": False}))
    return await collect(sources, job, no_progress, Depth.ONE_FULL_LOOK)


async def propose_set(sources: Sources, changes: list[JobChange]) -> Proposal:
    """Each job gets a command of its own, and one that may not be changed refuses them all."""
    found = await sources.batch.read_jobs([change.job_id for change in changes])
    jobs = {job.id: sources.access.require_visible(job) for job in found}
    arrays = {job.id_numbers[0] for job in found}
    listed = []
    for change in changes:
        if change.job_id in jobs:
            listed.append(_listed(sources, _own(sources, jobs[change.job_id]), change))
        elif change.job_id in arrays:
            raise Refused(say("refusal.bulk"))
        else:
            raise JobNotFound(say("error.job_not_found", job=change.job_id))
    kind = changes[0].kind
    what = say(f"option.{kind}", queue=changes[0].argv[1])
    title, cost = say("sets.each", count=len(listed), what=what), total_cost(kind, found)
    return Proposal(
        None, await with_what_moves(sources, Option(kind, title, cost, listed=listed), found)
    )


def _own(sources: Sources, job: Job) -> Job:
    if job.user != sources.site.user:
        raise Refused(say("refusal.foreign_job", job=job.id, user=job.user))
    return job


def _listed(sources: Sources, job: Job, change: JobChange) -> Listed:
    # A bare array id means every element, also those that the scheduler did not list.
    if job.id != change.job_id or job.is_part:
        raise Refused(say("refusal.bulk"))
    if not may_run(sources, job, change.kind):
        _own(sources, job)
        raise Refused(say("refusal.not_allowed", job=job.id))
    kind = ACTIONS[change.kind]
    if job.phase in FINISHED and not kind.is_a_requeue:
        raise Refused(say("refusal.finished", job=job.id, state=job.state))
    if job.interactive and kind.is_a_requeue:
        raise Refused(say("refusal.interactive", job=job.id))
    expected = modified(change.values or {}) or sources.batch.changes.expected(job, change.kind)
    return Listed(job, [Step(_readable(change.argv), expected)])


def propose_submission(submission: Submission) -> Proposal:
    if submission.controls_jobs:
        raise Refused(say("refusal.control_inside_job"))
    steps = [Step(_readable(submission.argv), None)]
    return Proposal(None, Option("submit", say("option.submit"), say("cost.submit"), steps))


def _readable(argv: list[str]) -> list[str]:
    if len(" ".join(argv)) > MAX_COMMAND_CHARS or not command_line(argv).isprintable():
        raise Refused(say("refusal.too_long", limit=MAX_COMMAND_CHARS))
    return argv


def mentions_strace(argv: list[str]) -> bool:
    program = argv[2] if argv[0] == "timeout" and len(argv) > 2 else argv[0]
    return program.rpartition("/")[2] == "strace"


async def propose_trace(sources: Sources, argv: list[str], host: str | None) -> Proposal:
    """Whatever else was typed, the trace that is offered is our own time-limited one."""
    pids = re.findall(r"(?:^| )-[a-z]*p ?([0-9]{1,9})(?= |$)", " ".join(argv))
    if len(pids) != 1:
        raise Refused(say("refusal.trace_form"))
    pid = int(pids[0])
    owners = [
        job
        for job in await own_jobs(sources)
        if job.phase is Phase.RUNNING
        and pid in job.pids
        and (host is None or same_host(host, job.hosts[0]))
    ]
    if len(owners) != 1:
        raise Refused(say("refusal.trace_foreign", pid=pid))
    return Proposal(owners[0], await option_of(Change("trace", pid=pid), sources, owners[0], None))
