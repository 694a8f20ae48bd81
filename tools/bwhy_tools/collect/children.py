"""Finding a job's children and its driver, with the same few queries however many there are."""

from collections.abc import Sequence
from dataclasses import replace

from bwhy_tools.base.concurrency import or_else, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, GapKind
from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.flow import links
from bwhy_tools.checks.flow.signs import DriverSigns
from bwhy_tools.checks.standing import Link
from bwhy_tools.collect.awaited import Examiner
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import FINISHED, WAITING, Job, Phase
from bwhy_tools.facts.job_sets import in_order, unrecorded
from bwhy_tools.sources.cache import Sources

MAX_READ = 3000
MAX_RIVALS = 64
# With so many that may be its children, it is worth examining them while the driver is looked at.
MANY = 20


async def head_start(sources: Sources, evidence: Evidence, examiner: Examiner) -> None:
    """Examine those that are plain to see without the driver's processes."""
    job, signs = evidence.job, DriverSigns(evidence)
    listed: list[Job] = await or_else(sources.jobs_of(job.user), [])
    is_many = len(links.candidates(job, signs, listed)) >= MANY
    if _may_have_any(sources, job, signs, listed, is_many):
        children = await or_gap(_children(sources, job, signs, is_many))
        if isinstance(children, list) and (is_many or all(x.link < Link.GUESSED for x in children)):
            await examiner.examined(children)


def _may_have_any(
    sources: Sources,
    job: Job,
    signs: DriverSigns,
    listed: list[Job],
    presume_a_driver: bool = False,
) -> bool:
    """Most jobs have none, and cost no query."""
    near = links.candidates(job, signs, listed)
    is_vague = any(each.cwd is None for each in near)
    return is_vague or bool(near and _links(sources, job, signs, near, listed, presume_a_driver))


async def with_children(
    sources: Sources, evidence: Evidence, examiner: Examiner | None, is_explained: bool = False
) -> Evidence:
    """The jobs that have ended are asked for only if it may wait for one, or has other children."""
    job, signs = evidence.job, DriverSigns(evidence)
    if job.phase in FINISHED or (is_explained and not signs.waits_for_jobs):
        listed: list[Job] = await or_else(sources.jobs_of(job.user), [])
        if not _may_have_any(sources, job, signs, listed):
            return evidence
    children = await or_gap(_children(sources, job, signs))
    if isinstance(children, Gap):
        is_worth_telling = signs.submits_jobs and children.kind is not GapKind.NOT_RECORDED
        return evidence.with_gaps(children) if is_worth_telling else evidence
    if len(children) >= MAX_READ:
        evidence = evidence.with_gaps(
            Gap(children[0].job.source, say("flow.too_many", limit=MAX_READ))
        )
    is_needless = job.phase in FINISHED and all(each.job.phase in FINISHED for each in children)
    found = await examiner.examined(children) if examiner and not is_needless else children
    return replace(evidence, children=tuple(found))


def _links(
    sources: Sources,
    job: Job,
    signs: DriverSigns,
    near: Sequence[Job],
    others: Sequence[Job],
    presume_a_driver: bool = False,
) -> dict[str, Link]:
    started = [each for each in others if each.hosts]
    return links.Linker(job, signs, started, sources.site.host).links(near, presume_a_driver)


async def _children(
    sources: Sources, job: Job, signs: DriverSigns, presume_a_driver: bool = False
) -> list[Awaited]:
    """Raises `CouldNotLook`."""
    ever = await or_gap(sources.jobs_ever_listed(job.user))
    listed = await sources.jobs_of(job.user) if isinstance(ever, Gap) else ever
    near = links.candidates(job, signs, listed)
    near.sort(key=lambda each: (each.phase in FINISHED, each.phase is Phase.DONE))
    near = near[:MAX_READ]
    ids = {job.id, *(each.id for each in near)}
    beside = [x for x in listed if x.id not in ids and not set(x.hosts).isdisjoint(job.hosts)]
    beside.sort(key=lambda each: (each.phase not in FINISHED, in_order(each.id)), reverse=True)
    # A plain list has no folders, and no times to the second.
    vague = [each for each in (*near, *beside[:MAX_RIVALS]) if each.cwd is None] if near else []
    in_full = await _read(sources, vague)
    # With no more than a plain list, only a job's id can link it, and nothing can judge it.
    unread = {each.id for each in vague} - in_full.keys()
    near = [in_full.get(each.id, each) for each in near]
    others = [in_full.get(each.id, each) for each in listed]
    linked = _links(sources, job, signs, near, others, presume_a_driver)
    near = [x for x in near if x.id in linked and not (x.id in unread and linked[x.id].is_a_guess)]
    known = {each.id for each in vague}
    started = [x for x in near if x.phase not in (*WAITING, Phase.DONE) and x.id not in known]
    in_full = await _read(sources, started)
    found = [Awaited(in_full.get(x.id, x), linked[x.id], is_unread=x.id in unread) for x in near]
    return found + ([] if isinstance(ever, Gap) else await _unlisted(sources, job, signs, listed))


async def _read(sources: Sources, jobs: list[Job]) -> dict[str, Job]:
    numbers = sorted({job.id_numbers[0] for job in jobs}, key=int)
    in_full = await or_else(sources.read_jobs(numbers), []) if jobs else []
    return {job.id: job for job in in_full}


async def _unlisted(
    sources: Sources, job: Job, signs: DriverSigns, listed: list[Job]
) -> list[Awaited]:
    """List those that its logs name and the scheduler has dropped. The last is looked up."""
    known = {number for each in listed for number in (each.id_numbers[0], each.raw_id)}
    missing = [number for number in signs.submitted if number not in known]
    gone = {number: [unrecorded(number, job)._replace(name="")] for number in missing}
    if missing and missing[-1] == signs.submitted[-1] and job.phase not in FINISHED:
        try:
            found = await sources.shared(
                ("last", missing[-1]), lambda: sources.batch.find_jobs(missing[-1])
            )
            gone[missing[-1]] = [each for each in found if each.user == job.user]
        except BwhyError:
            pass
    return [Awaited(each, Link.NAMED) for jobs in gone.values() for each in jobs]


async def with_failed_driver(sources: Sources, evidence: Evidence) -> Evidence:
    """Find the job that has submitted this one from an execution host, and has failed since."""
    job, origin = evidence.job, evidence.job.submit_host
    if not origin or same_host(origin, sources.site.host or ""):
        return evidence
    # The hosts' table can spare the query, but is not worth reading for that alone.
    if evidence.hosts and (table := await or_else(sources.hosts(), None)):
        hosts = table.hosts.items()
        if not any(same_host(name, origin) and host.max_slots for name, host in hosts):
            return evidence
    listed: list[Job] = await or_else(sources.jobs_ever_listed(job.user), [])
    there = [each for each in listed if links.came_from_its_host(each, job)]
    if not any(each.phase is Phase.FAILED for each in there):
        return evidence
    in_full = await _read(sources, there[-MAX_RIVALS:])
    parents = links.likeliest_parents(job, list(in_full.values()))
    is_one = len(parents) == 1 and parents[0].phase is Phase.FAILED
    return replace(evidence, failed_driver=parents[0]) if is_one else evidence
