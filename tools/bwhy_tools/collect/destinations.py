"""Reading where else a job could run, and picking a better host or queue for it."""

from typing import NamedTuple

from bwhy_tools.base.concurrency import both, gather, or_else, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.pending.fit import hosts_with_room
from bwhy_tools.checks.pending.other_queues import usable_queues
from bwhy_tools.collect.layout import LayoutReader
from bwhy_tools.facts.host import Host, Layout, Queue
from bwhy_tools.facts.job import WAITING, Job
from bwhy_tools.sources.cache import Sources

QUIET_LOAD_PER_CORE = 0.7
QUEUES_TO_TRY = 3


class Surroundings(NamedTuple):
    queue: Queue | None
    layout: Layout


async def surroundings(sources: Sources, evidence: Evidence) -> Surroundings:
    if evidence.job.phase in WAITING and evidence.pending.layout.hosts:
        return Surroundings(evidence.pending.queue, evidence.pending.layout)
    return await _read(sources, evidence.job, [])


async def _read(sources: Sources, job: Job, other_queues: list[Queue]) -> Surroundings:
    reader = LayoutReader(sources, job)
    own, _ = await both(or_else(sources.queue(job.queue), None), reader.read_hosts())
    await gather(
        [
            reader.read_groups([*filter(None, [own]), *other_queues]),
            reader.read_features(),
            reader.read_general_limits(),
        ]
    )
    return Surroundings(own, reader.layout)


async def quieter_hosts(sources: Sources, job: Job) -> list[Host]:
    """List the hosts on which the job could start now, the quietest first."""
    if len(job.hosts) > 1:
        return []
    queue, layout = await _read(sources, job, [])
    if queue is None:
        return []
    quiet = [
        host
        for host in layout.hosts
        if host.name not in job.hosts and host.load_per_core is not None
        if host.load_per_core < QUIET_LOAD_PER_CORE
        and (host.free_mem_mb or 0) > (job.max_mem_mb or 0)
    ]
    quiet.sort(key=lambda host: host.load_per_core or 0)
    # Its place on the old host proves nothing of a new one.
    moved = job._replace(asked_hosts=(), hosts=())
    roomy = {host.name for host in hosts_with_room(moved, queue, layout)}
    return [host for host in quiet if host.name in roomy]


async def other_queue(sources: Sources, evidence: Evidence, job: Job) -> str | None:
    """Pick the most used queue in which the job, as it is or as it would be changed, could run."""
    queues = evidence.pending.other_queues
    if queues is not None:
        layout = evidence.pending.layout
    else:
        queues = await _open_queues(sources, job)
        layout = (await _read(sources, job, queues)).layout
    return next((queue.name for queue in usable_queues(job, queues, layout)), None)


async def _open_queues(sources: Sources, job: Job) -> list[Queue]:
    queues = await or_gap(sources.queues_open_to(job.user))
    if not isinstance(queues, Gap):
        return queues
    # An older recording holds the list of queues, and the most used of them in full.
    others = [each for each in await or_else(sources.batch.queues(), []) if each.name != job.queue]
    others = [each for each in others if each.dispatches and each.accepts_jobs]
    others.sort(key=lambda queue: queue.running or 0, reverse=True)
    answers = await gather(or_gap(sources.queue(each.name)) for each in others[:QUEUES_TO_TRY])
    return [each for each in answers if isinstance(each, Queue)]
