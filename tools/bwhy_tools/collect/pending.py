"""Collecting what a pending job's reasons refer to, and no more."""

from collections.abc import Awaitable
from typing import TypeVar

from bwhy_tools.base.concurrency import both, gather
from bwhy_tools.base.errors import CouldNotLook, Gap, JobNotFound
from bwhy_tools.checks.evidence import PendingContext
from bwhy_tools.facts.job import WAITING, Job, Phase, ReasonKind
from bwhy_tools.sources.cache import Sources

T = TypeVar("T")

MAX_JOBS_FOLLOWED = 12
MAX_RUNNING_READ = 1000


class PendingContextReader:
    def __init__(self, sources: Sources, job: Job):
        self._sources = sources
        self._scheduler = sources.batch
        self._job = job
        self._kinds = {reason.kind for reason in job.pending_reasons}
        self.found = PendingContext()
        self.gaps: list[Gap] = []

    @property
    def wants_a_shared_resource(self) -> bool:
        named = {reason.resource for reason in self._job.pending_reasons} - {None, "mem"}
        return bool(named) or ReasonKind.LICENSE in self._kinds

    async def read(self) -> None:
        if self._kinds & {ReasonKind.DEPENDENCY, ReasonKind.DEPENDENCY_NEVER}:
            await self._follow_dependencies()
            return
        if self._job.phase is Phase.HELD or ReasonKind.BEGIN_TIME in self._kinds:
            return
        work = [self._read_queue()]
        if ReasonKind.USER_LIMIT in self._kinds:
            work.append(self._read_user())
        if self.wants_a_shared_resource:
            work.append(self._read_reservations())
        elif (
            self._kinds & {ReasonKind.SLOTS, ReasonKind.CAPACITY}
            and len(self._job.asked_hosts) == 1
        ):
            work.append(self._read_jobs_on(self._job.asked_hosts[0]))
        await gather(work)

    async def _read_queue(self) -> None:
        self.found.queue = await self._attempt(self._sources.queue(self._job.queue))

    async def _read_user(self) -> None:
        user = self._job.user
        self.found.user, self.found.jobs = await both(
            self._attempt(self._scheduler.user_limit(user)),
            self._attempt(self._sources.jobs_of(user)),
        )

    async def _read_jobs_on(self, host: str) -> None:
        everyone = await self._attempt(self._sources.jobs_of(None))
        self.found.jobs = everyone and [job for job in everyone if host in job.hosts]

    async def _read_reservations(self) -> None:
        self.found.shared, self.found.jobs = await both(
            self._attempt(self._scheduler.shared_resources()),
            self._attempt(self._sources.jobs_of(None)),
        )
        # Where the list does not show what a job has reserved, its full record does.
        placed = [job for job in self.found.jobs or () if job.hosts]
        reserving = [job for job in placed if job.reserves] or placed
        running = [job.id for job in reserving[:MAX_RUNNING_READ]]
        if running:
            in_full = await self._attempt(self._scheduler.read_jobs(running))
            self.found.running_in_full = self._as_seen(in_full)

    async def _follow_dependencies(self) -> None:
        known = self.found.depended_on
        waiting = [self._job]
        while waiting and len(known) < MAX_JOBS_FOLLOWED:
            named = {each.job_id: None for job in waiting for each in job.conditions}
            job_ids = [each for each in named if each not in known][
                : MAX_JOBS_FOLLOWED - len(known)
            ]
            groups = await gather(
                self._attempt(self._scheduler.find_jobs(each)) for each in job_ids
            )
            known |= dict(zip(job_ids, map(self._as_seen, groups), strict=True))
            waiting = [job for group in groups for job in group or () if job.phase in WAITING]

    def _as_seen(self, jobs: list[Job] | None) -> list[Job]:
        """Anyone can make a job depend on another's, and must not learn its name that way."""
        may_see = self._sources.access.may_see
        return [job if may_see(job.user) else job._replace(name="-") for job in jobs or ()]

    async def _attempt(self, work: Awaitable[T]) -> T | None:
        try:
            return await work
        except CouldNotLook as error:
            self.gaps.append(error.gap._replace(source=error.gap.source[:60]))
        except JobNotFound as error:
            self.gaps.append(Gap(self._job.dependency or "", error.text))
        return None
