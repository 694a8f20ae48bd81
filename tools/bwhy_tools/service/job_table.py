"""The table of someone's jobs, from a few bulk queries. It looks inside none of them."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from bwhy_tools.base.concurrency import or_else, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.checks.inside.counters import load_catalogue
from bwhy_tools.collect.log_ends import LogEnds
from bwhy_tools.collect.own_snapshots import OwnSnapshots
from bwhy_tools.collect.process_tree import PREFIX
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.results.job_table import JobRow, JobTable
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.service.core import Service
from bwhy_tools.service.job_rows import Rows, add_log
from bwhy_tools.service.lookups import JobFilter, listed_jobs
from bwhy_tools.site.recording import Recording
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.ranking import ranked

MAX_LOGS = 100
ENDED_WITHIN = timedelta(hours=1)
_ID = re.compile(r"\d")


async def job_table(service: Service, wanted: JobFilter, limit: int | None) -> JobTable:
    """List the jobs in the scheduler's order."""
    sources, tables = service.sources(), JobTables(service)
    listed, matching = await listed_jobs(sources, wanted)
    unfinished = [job for job in listed if job.phase not in FINISHED]
    census = Census([])
    if any(job.phase not in FINISHED for job in matching[:limit]):
        found = await or_gap(_in_detail(sources, wanted, unfinished))
        census = Census(unfinished, found, has_details=False) if isinstance(found, Gap) else found
    if service.recording and not census.has_details:
        census = census._replace(jobs=await _as_recorded(sources, service.recording, census.jobs))
    details = {job.id: job for job in census.jobs}
    shown = [_completed(job, details.get(job.id, job)) for job in matching[:limit]]
    table = await tables.of(sources, census, shown)
    table.total = len(matching)
    return table


async def _in_detail(sources: Sources, wanted: JobFilter, listed: list[Job]) -> Census:
    if wanted.host:
        return Census(await sources.scheduler.read_jobs([job.id for job in listed]))
    return await sources.scheduler.census(sources.access.whose_jobs(wanted.user))


def _completed(listed: Job, detailed: Job) -> Job:
    """Some lists have figures that a census lacks, and a more exact run time."""
    if detailed.phase is not listed.phase:
        return listed
    names = ("run_seconds", "mem_mb", "max_mem_mb")
    return detailed._replace(**{x: value for x in names if (value := getattr(listed, x))})


class JobTables:
    """Makes one table after another, each with the help of the earlier ones."""

    def __init__(self, service: Service):
        self._service = service
        self._counters = load_catalogue(service.settings.progress_counters)
        self._snapshots, self._logs = OwnSnapshots(), LogEnds()
        self._unread: dict[str, tuple[Job, JobRow]] = {}
        self._unfinished: set[str] = set()
        self._ended: list[Job] | Gap = []
        self._ended_at: datetime | None = None

    async def next(self, typed_user: str | None, max_age: float) -> JobTable:
        """With the jobs that ended lately. What seldom changes may be `max_age` seconds old."""
        sources, recording = self._service.sources(), self._service.recording
        user, now = sources.access.whose_jobs(typed_user), sources.site.now()
        census = await (
            _recorded(sources, user, recording) if recording else sources.scheduler.census(user)
        )
        is_due = self._ended_at is None or (now - self._ended_at).total_seconds() >= max_age
        if is_due or self._unfinished - {job.id for job in census.jobs}:
            self._ended, self._ended_at = await or_gap(_lately_ended(sources, user)), now
        self._unfinished, ended = {job.id for job in census.jobs}, self._ended
        took = (sources.site.now() - now).total_seconds()
        # A job that was requeued has ended too.
        jobs = {job.id: job for job in [*([] if isinstance(ended, Gap) else ended), *census.jobs]}
        table = await self.of(sources, census, list(jobs.values()), max_age)
        table.query_seconds = took
        if isinstance(ended, Gap) and not recording:
            table.gaps.append(self._service.wording(ended.text))
        return table

    async def of(
        self, sources: Sources, census: Census, shown: list[Job], max_age: float = 0
    ) -> JobTable:
        """`census` has the jobs among which causes and seats are sought."""
        wording, snapshots, ranking = self._service.wording, self._snapshots, None
        census = census._replace(jobs=[job for job in census.jobs if job.phase not in FINISHED])
        # Lists tell nothing of a gang, whose every check needs its pods and the nodes.
        if census.jobs and not isinstance(sources.scheduler, GangScheduler):
            ranking = await ranked(await snapshots.take(sources, census, max_age), sources)
        seats_at = snapshots.around.at if ranking and snapshots.around else None
        rows = list(map(Rows(ranking, snapshots.cores, seats_at, wording).of, shown))
        pairs = sorted(zip(shown, rows, strict=True), key=lambda pair: pair[1].standing.rank)
        self._unread = {x.id: (x, row) for x, row in pairs if x.hosts and x.phase not in FINISHED}
        await self.read_logs(list(self._unread), sources)
        gaps = [*filter(None, [census.gap]), *(ranking.gaps if ranking else ()), *self._logs.gaps]
        return JobTable(
            at=sources.site.now(),
            rows=rows,
            total=len(rows),
            seats_at=seats_at,
            gaps=[wording(gap.shortened().text) for gap in gaps],
        )

    def unread(self, job_ids: Iterable[str]) -> list[str]:
        return [job_id for job_id in job_ids if job_id in self._unread]

    async def read_logs(self, job_ids: Sequence[str], sources: Sources | None = None) -> None:
        """Fill in the first of these rows of the last table, each at most once."""
        sources, wording = sources or self._service.sources(), self._service.wording
        due = {x: self._unread.pop(x) for x in dict.fromkeys(self.unread(job_ids)[:MAX_LOGS])}
        logs = await self._logs.read(sources, [job for job, _ in due.values()])
        for job_id, log in logs.items():
            add_log(due[job_id][1], log, self._counters, sources.messages, wording)


async def _lately_ended(sources: Sources, user: str | None) -> list[Job]:
    if isinstance(sources.scheduler, GangScheduler):
        jobs = await sources.scheduler.list_jobs(user, finished_too=True)
    else:
        jobs = await sources.batch.sets.lately_ended(user, sources.site.now() - ENDED_WITHIN)
    return [job for job in jobs if job.phase in FINISHED and user in (None, job.user)]


async def _recorded(sources: Sources, user: str | None, recording: Recording) -> Census:
    """A recording may hold the user's jobs in full, or everyone's, or one job and a plain list."""
    own: list[Job] = []
    if not recording.job.startswith(PREFIX):
        own = await or_else(sources.scheduler_of(recording.job).read_jobs([recording.job]), [])
    # Without its owner's other jobs, their license requests would be taken for its own.
    users = dict.fromkeys([user, *(job.user for job in own)])
    answers = [await or_gap(sources.scheduler.census(whose)) for whose in (None, *users)]
    lists = sorted((x for x in answers if isinstance(x, Census)), key=lambda x: x.has_details)
    if not (own or lists) and isinstance(answers[-1], Gap):
        raise CouldNotLook(answers[-1])
    jobs = {job.id: job for each in lists for job in each.jobs if not user or job.user in users}
    if not any(each.has_details for each in lists):
        jobs = {job.id: job for job in await _as_recorded(sources, recording, [*jobs.values()])}
    return Census(list((jobs | {job.id: job for job in own}).values()))


async def _as_recorded(sources: Sources, recording: Recording, listed: list[Job]) -> list[Job]:
    """Add the details that a diagnosis read. A replay answers only for the same sets of jobs.

    With no CPU time, a driver or a working job would be suspected of its neighbour's request.
    """
    jobs = {job.id: job for job in listed}
    lines = (re.split("[ =,]", " ".join(command.argv)) for command in recording.commands)
    for ids in filter(None, dict.fromkeys(tuple(filter(_ID.match, words)) for words in lines)):
        if not jobs.keys().isdisjoint(ids):
            read: list[Job] = await or_else(sources.scheduler.read_jobs(ids), [])
            jobs |= {job.id: job for job in read if job.id in jobs}
    return list(jobs.values())
