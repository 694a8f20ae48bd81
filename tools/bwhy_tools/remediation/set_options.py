"""The options of a triage. Each lists the caller's jobs, and has commands of its own for each."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap, JobNotFound
from bwhy_tools.base.wording import Text, duration, first_few, say, size
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Outlook
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import FINISHED, WAITING, Job, Phase, ReasonKind
from bwhy_tools.facts.job_sets import as_ranges, number_and_index
from bwhy_tools.regression.findings import Regression
from bwhy_tools.regression.groups import FailureGroup
from bwhy_tools.remediation.actions import ACTIONS, may_run
from bwhy_tools.remediation.left_held import left_held
from bwhy_tools.remediation.options import DO_NOTHING, Listed, Option, admin_title, planned
from bwhy_tools.sources.cache import Sources

MAX_LISTED = 5000
MAX_LIMIT_OPTIONS = 3
HOUR = 3600


async def options_for_regression(sources: Sources, found: Regression) -> list[Option]:
    """List the least harmful first."""
    if sources.settings.read_only:
        return []
    typical = [
        each.job.run_seconds for each in found.outcomes if each.job and each.state == "passed"
    ]
    usual_seconds = median(filter(None, typical)) if any(typical) else None
    options = [_tell_admin(sources, found)] if found.bad_hosts else []
    for option in (
        await _release_left_held(sources, found),
        await _throttle(sources, found),
        await _rerun(sources, found, usual_seconds),
        *await _with_more(sources, found.groups),
        await _kill_hopeless(sources, found),
    ):
        options += [option] if option else []
    return [DO_NOTHING, *options] if options else []


async def _listed(sources: Sources, jobs: Sequence[Job], change: Change) -> list[Listed]:
    """Even an operator changes only their own jobs in bulk."""
    own = [j for j in jobs if j.user == sources.site.user and may_run(sources, j, change.kind)]
    listed = [Listed(job, await sources.batch.changes.steps(job, change)) for job in own]
    return [each for each in listed if each.steps][:MAX_LISTED]


def total_cost(kind: str, jobs: Sequence[Job], usual_seconds: float | None = None) -> Text:
    """`usual_seconds` is how long a job takes that runs to its end."""
    started = [job for job in jobs if job.phase not in WAITING | FINISHED]
    if not ACTIONS[kind].loses_work:
        return ACTIONS[kind].cost(jobs[0], None)
    if started:
        hours = sum(job.slots * (job.run_seconds or 0) for job in started) / HOUR
        known = [job.cpu_seconds for job in started if job.cpu_seconds is not None]
        cpu = duration(sum(known) if len(known) == len(started) else None)
        return say(
            f"sets.cost_{'kill' if kind == 'kill' else 'restart'}",
            count=len(started),
            cpu=cpu,
            hours=hours,
        )
    if all(job.phase in WAITING for job in jobs):
        return say("sets.cost_pending")
    hours = sum(job.slots * max(job.run_seconds or 0, usual_seconds or 0) for job in jobs) / HOUR
    return say("sets.cost_rerun", hours=f"{max(hours, 0.1):,.1f}")


def _option(kind: str, title: Text, listed: list[Listed], usual: float | None = None) -> Option:
    return Option(
        kind, title, total_cost(kind, [each.job for each in listed], usual), listed=listed
    )


def _tell_admin(sources: Sources, found: Regression) -> Option:
    lines = {each.id: each.fault.line for each in found.outcomes if each.fault and each.fault.line}
    facts = []
    for host in found.bad_hosts[:5]:
        ids = [job.id for job in host.victims]
        said = next((lines[job_id].line for job_id in ids if job_id in lines), None)
        with_jobs = say("sets.host_fact", fact=host.fact, jobs=as_ranges(ids, 80), line=said)
        facts.append(with_jobs if said else host.fact)
    hosts = first_few([each.host for each in found.bad_hosts])
    message = say("sets.admin", hosts=hosts, facts=facts)
    return Option("ask-admin", admin_title(sources), say("cost.message"), message=message)


async def _release_left_held(sources: Sources, found: Regression) -> Option | None:
    jobs = await left_held(sources, [each.job for each in found.outcomes if each.job])
    listed = await _listed(sources, jobs, Change("resume"))
    title = say("left_held.release", count=len(listed))
    return Option("resume", title, say("left_held.cost"), listed=listed) if listed else None


async def _rerun(sources: Sources, found: Regression, usual: float | None) -> Option | None:
    jobs = [job for group in found.groups if group.is_the_farms for job in group.jobs]
    avoided = tuple(each.host for each in found.bad_hosts)
    # A job that asks for a bad host alone would never start without it.
    free = [job for job in jobs if not job.asked_hosts or set(job.asked_hosts) - set(avoided)]
    if avoided and (listed := await _listed(sources, free, Change("avoid-hosts", avoided=avoided))):
        title = say("sets.rerun_without", count=len(listed), hosts=first_few(list(avoided), 3))
        return _option("avoid-hosts", title, listed, usual)
    listed = await _listed(sources, jobs, Change("requeue"))
    return (
        _option("requeue", say("sets.rerun", count=len(listed)), listed, usual) if listed else None
    )


async def _with_more(sources: Sources, groups: list[FailureGroup]) -> list[Option]:
    """Jobs that ended at the same limit get what a diagnosis would offer the hungriest of them."""
    by_limit: dict[tuple[str, object], list[Job]] = defaultdict(list)
    for group in groups:
        kind = CAUSES[group.fault.cause].resubmit
        # A job that hung after an error would only hang for longer.
        has_hung = kind == "more-time" and group.fault.line is not None
        if kind and group.fault.liability.blame == "request" and not has_hung:
            for job in group.jobs:
                limits = job.memory_ceiling_mb, job.requested_mem_mb, job.run_limit_seconds
                by_limit[kind, (job.queue, job.resources, limits)].append(job)
    largest = sorted(by_limit.items(), key=lambda pair: -len(pair[1]))[:MAX_LIMIT_OPTIONS]
    options = [await _raised_limit(sources, kind, jobs) for (kind, _), jobs in largest]
    return [option for option in options if option]


async def _raised_limit(sources: Sources, kind: str, jobs: list[Job]) -> Option | None:
    hungriest = max(jobs, key=lambda job: job.max_mem_mb or 0)
    change = await planned(ACTIONS[kind], sources, Evidence(hungriest, sources.messages))
    listed = await _listed(sources, jobs, change) if change else []
    if not (change and listed):
        return None
    title = say(
        f"sets.{kind}", count=len(listed), mem=size(change.memory_mb), minutes=change.minutes
    )
    return _option(kind, title, listed)


async def _kill_hopeless(sources: Sources, found: Regression) -> Option | None:
    jobs = [
        job
        for group in found.open_groups
        if (group.finding.outlook, group.finding.confidence)
        == (Outlook.NEVER, Confidence.CONFIRMED)
        for job in group.jobs
    ]
    listed = await _listed(sources, jobs, Change("kill"))
    return _option("kill", say("sets.kill_hopeless", count=len(listed)), listed) if listed else None


async def _throttle(sources: Sources, found: Regression) -> Option | None:
    """Offer fewer at once where seats are short, and more where only the throttle holds them."""
    jobs = [job for group in found.open_groups for job in group.jobs]
    pending = [job for job in jobs if job.phase is Phase.PENDING and number_and_index(job.id)[1]]
    arrays = {number_and_index(job.id)[0] for job in pending}
    if len(arrays) != 1:
        return None
    running = sum(job.phase is Phase.RUNNING for job in jobs)
    waiting = sum(
        len(group.jobs) for group in found.open_groups if group.cause == Cause.LICENSE_WAIT
    )
    was_refused = any(group.fault.kind == "license-seats" for group in found.groups)
    is_held_back = any(
        reason.kind is ReasonKind.ARRAY_LIMIT for job in pending for reason in job.pending_reasons
    )
    if not (waiting or (is_held_back and not was_refused)):
        return None
    try:
        array = await or_gap(sources.batch.sets.read_array(arrays.pop()))
    except JobNotFound:
        return None
    if isinstance(array, Gap):
        return None
    limit = max(1, running - waiting) if waiting else 2 * (array.throttle or running or 1)
    listed = await _listed(sources, [array], Change("throttle", throttle=limit))
    if not listed or limit == array.throttle:
        return None
    return throttle_option(listed[0], limit)


def throttle_option(array: Listed, limit: int) -> Option:
    now = array.job.throttle or say("sets.no_throttle")
    return _option(
        "throttle", say("sets.throttle", array=array.job.id, limit=limit, now=now), [array]
    )
