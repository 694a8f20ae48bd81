"""Collecting what a pending job's outlook rests on, within a fixed number of queries."""

from functools import partial
from typing import TYPE_CHECKING

from bwhy_tools.base.concurrency import both, gather, or_else, or_gap
from bwhy_tools.checks.evidence import PendingContext
from bwhy_tools.collect.dependencies import DependencyReader
from bwhy_tools.collect.layout import LayoutReader
from bwhy_tools.facts.history import UsualWait
from bwhy_tools.facts.job import DEPENDENCY_REASONS, LIMIT_REASONS, Job, Phase, ReasonKind
from bwhy_tools.sources.cache import Sources

if TYPE_CHECKING:
    from sqlite3 import Connection

# Of twelve, these go to the job, the hosts, the queue, and the scheduler's version and settings.
FREE_QUERIES = 12 - 7
MAX_RUNNING_READ = 1000
# With one of these the scheduler has not looked at the job's limits, which it does before hosts.
_GATES = {
    *DEPENDENCY_REASONS,
    ReasonKind.BEGIN_TIME,
    ReasonKind.QUEUE_WINDOW,
    ReasonKind.QUEUE_CLOSED,
    ReasonKind.ARRAY_LIMIT,
    ReasonKind.HOLD,
}


class PendingContextReader:
    def __init__(self, sources: Sources, job: Job):
        self._sources = sources
        self.job = job
        self._kinds = {reason.kind for reason in job.pending_reasons}
        self._reader = LayoutReader(sources, job, FREE_QUERIES)
        self.found = PendingContext()
        self.gaps = self._reader.gaps
        # For a license that it waits for: the servers' figures, and those of its own environment.
        self.wants_license_servers = False
        self.may_read_environment = False

    async def read(self) -> None:
        if self._kinds & DEPENDENCY_REASONS:
            dependencies = DependencyReader(self._sources, self.job)
            self.found.depended_on = await dependencies.follow()
            self.gaps += dependencies.gaps
            self._reader.queries -= dependencies.queries
            if self._reader.queries < 0:
                return
        await both(self._read_queues(), self._reader.read_hosts())
        own = self.found.queue
        # In the order of their worth, since the last may go unread.
        await self._reader.read_groups([*filter(None, [own]), *(self.found.other_queues or ())])
        if self._awaited_resources or ReasonKind.LICENSE in self._kinds:
            await self._read_license_wait()
        else:
            await self._reader.read_shared()
        if self._kinds & (LIMIT_REASONS | _GATES) or self.job.qos:
            await self._reader.read_own_limits(own, is_awaited=bool(self._kinds & LIMIT_REASONS))
        await gather(
            [
                self._read_rivals(),
                self._reader.read_general_limits(),
                self._reader.read_features(),
                self._read_bookings(),
                self._read_last_host(),
                self._read_line(),
                self._read_usual_wait(),
            ]
        )
        self.found.layout = self._reader.layout

    @property
    def _awaited_resources(self) -> set[str]:
        return {reason.resource or "mem" for reason in self.job.pending_reasons} - {"mem"}

    async def _read_queues(self) -> None:
        self.found.other_queues = await or_else(self._sources.queues_open_to(self.job.user), None)
        for queue in self.found.other_queues or ():
            if queue.name == self.job.queue and queue.pending is not None:
                self.found.queue = queue
                return
        self.found.queue = await self._reader.ask(
            partial(self._sources.queue, self.job.queue), True
        )

    async def _read_rivals(self) -> None:
        """Read the jobs that use up what this one waits for."""
        job = self.job
        waits_for_room = self._kinds & {
            ReasonKind.SLOTS,
            ReasonKind.CAPACITY,
            ReasonKind.HOST_DOWN_OR_TAKEN,
        }
        has_devices = job.request.devices or job.request.devices_in_all
        if self._kinds & LIMIT_REASONS:
            self.found.jobs = await self._reader.ask(partial(self._sources.jobs_of, job.user), True)
        elif waits_for_room and (len(job.asked_hosts) == 1 or has_devices):
            self.found.jobs = await self._reader.ask(partial(self._sources.jobs_of, None), True)

    async def _read_line(self) -> None:
        is_not_due = self._kinds & {*DEPENDENCY_REASONS, ReasonKind.BEGIN_TIME}
        if self.job.phase is Phase.HELD or is_not_due:
            return
        line = await self._reader.ask(partial(self._sources.line, self.job.queue))
        # Where other users' jobs are hidden, everyone would be first.
        if line and await or_gap(self._sources.batch.why_jobs_are_hidden(from_lists=True)) is None:
            self.found.line = line

    async def _read_last_host(self) -> None:
        job = self.job
        if (
            ReasonKind.LAUNCH_FAILED in self._kinds
            and job.phase is Phase.HELD
            and not job.last_host
        ):
            host = await self._reader.ask(partial(self._sources.batch.last_host, job))
            self.job = job._replace(last_host=host)

    async def _read_bookings(self) -> None:
        if self._kinds & {ReasonKind.MAINTENANCE, ReasonKind.BOOKING}:
            self.found.bookings = await self._reader.ask(self._sources.batch.bookings, True) or []

    async def _read_usual_wait(self) -> None:
        def query(db: "Connection") -> UsualWait | None:
            from bwhy_tools.history import queries

            return queries.usual_wait(db, self.job)

        ask = self._sources.history.ask(f"wait {self.job.id}", UsualWait | None, query)
        self.found.usual_wait = await or_else(ask, None)

    async def _read_license_wait(self) -> None:
        reader = self._reader
        counted, _ = await both(
            or_else(self._sources.counted_licenses(), None), reader.read_shared(True)
        )
        if counted:
            self.found.counted = counted
            if self._awaited_resources & {feature.name for feature in counted.features}:
                holders = [
                    seat.job for each in counted.features for seat in each.checkouts if seat.job
                ]
                await self._read_in_full(list(dict.fromkeys(holders)))
                return
        await reader.read_kinds()
        self.wants_license_servers = True
        self.found.jobs = await reader.ask(partial(self._sources.jobs_of, None), True)
        kinds = reader.layout.kinds
        if kinds and self._awaited_resources <= kinds.dynamic:
            # Reservations of such a resource lapse, and only its server knows the holders.
            self.may_read_environment = reader.queries > 0
            reader.queries -= 1
            return
        # Where the list does not show what a job has reserved, its full record does.
        placed = [job for job in self.found.jobs or () if job.hosts]
        await self._read_in_full(
            [job.id for job in [each for each in placed if each.reserves] or placed]
        )

    async def _read_in_full(self, job_ids: list[str]) -> None:
        if job_ids:
            query = partial(self._sources.batch.read_jobs, job_ids[:MAX_RUNNING_READ])
            self.found.running_in_full = self._as_seen(await self._reader.ask(query, True))

    def _as_seen(self, jobs: list[Job] | None) -> list[Job]:
        """On a shared server, the names of other users' jobs are not shown."""
        may_see = self._sources.access.may_see
        return [job if may_see(job.user) else job._replace(name="-") for job in jobs or ()]
