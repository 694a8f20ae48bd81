"""The sources of one request. Jobs diagnosed together share every answer that they can."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bwhy_tools.base.concurrency import Once, Recent, or_else
from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.caller import Caller
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import HostTable, Limit, Queue, ResourceKinds, SharedResource
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import ServerStatus
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.history.reader import History
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.licenses.query import LicenseQuery
from bwhy_tools.logs.find import LogFinder
from bwhy_tools.schedulers import BatchScheduler, GangScheduler, Scheduler
from bwhy_tools.schedulers.license_prefix import prefixed
from bwhy_tools.schedulers.registry import Schedulers
from bwhy_tools.site import Site
from bwhy_tools.sources.access import Access
from bwhy_tools.sources.probes import NodeProbes

if TYPE_CHECKING:
    from bwhy_tools.logs.failure.reader import FailureReader

T = TypeVar("T")


class Sources:
    def __init__(
        self,
        site: Site,
        settings: Settings,
        history_path: Path | None = None,
        caller: Caller | None = None,
        recent: Recent | None = None,
    ):
        """`caller` and `recent` are a shared server's."""
        self.site = site
        self.settings = settings
        self.history = History(site, history_path, settings.file_timeout)
        self._once = Once()
        # Only what is the same for every caller may be asked through this one.
        self._cluster_wide = Once(recent)
        with_prefix = partial(prefixed, site, settings)
        self.licenses = LicenseQuery(site, settings, with_prefix, self._cluster_wide)
        self._schedulers = Schedulers(site, settings)
        self.access = Access(site, settings, self._schedulers, caller)
        self.probes = NodeProbes(self._schedulers)

    @property
    def cache_age(self) -> float | None:
        age = self._cluster_wide.oldest_age
        return None if age is None else round(age, 1)

    @property
    def scheduler(self) -> Scheduler:
        """The one that is meant when no job is named."""
        return self._schedulers.default

    @property
    def batch(self) -> BatchScheduler:
        return self._schedulers.batch

    @property
    def batch_names(self) -> list[str]:
        return [each.name for each in self._schedulers.installed]

    def scheduler_of(self, job_id: str | None) -> Scheduler:
        """No job means a new submission."""
        return self._schedulers.of(job_id) if job_id else self.batch

    @cached_property
    def messages(self) -> Messages:
        return Messages(self.settings.license_messages, self.settings.failure_kinds)

    @cached_property
    def failure_reader(self) -> "FailureReader":
        # Imported only for a job that has ended, to keep the start quick.
        from bwhy_tools.logs.failure.catalogue import FailureCatalogue
        from bwhy_tools.logs.failure.reader import FailureReader

        return FailureReader(FailureCatalogue(self.settings.failure_kinds), self.messages)

    async def cluster_name(self) -> str | None:
        cluster = await or_else(self._cluster_wide.get("cluster", self.scheduler.cluster), None)
        return cluster.name if cluster else None

    async def census(self) -> Census:
        return await self._cluster_wide.get("census", self.scheduler.census)

    async def all_hosts(self) -> HostTable:
        if isinstance(self.scheduler, GangScheduler):
            return await self._cluster_wide.get("nodes", self.scheduler.hosts)
        return await self.hosts()

    async def hosts(self) -> HostTable:
        return await self._cluster_wide.get("hosts", self.batch.hosts)

    async def jobs_of(self, user: str | None) -> list[Job]:
        once = self._once if user else self._cluster_wide
        return await once.get(("jobs", user), lambda: self.batch.list_jobs(user))

    async def jobs_ever_listed(self, user: str) -> list[Job]:
        """With those that have ended, for as long as the scheduler lists them."""
        ask = partial(self.batch.list_jobs, user, finished_too=True)
        return await self._once.get(("jobs and ended ones", user), ask)

    async def lately_ended(self, within: timedelta) -> list[Job]:
        ask = partial(self.batch.sets.lately_ended, None, self.site.now() - within)
        return await self._cluster_wide.get(("ended", within), ask)

    async def callers_jobs(self) -> list[Job]:
        if isinstance(self.scheduler, GangScheduler):
            return await self.scheduler.list_jobs(self.access.own_name)
        return await self.jobs_of(self.access.own_name)

    async def shared(self, question: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        return await self._once.get(question, ask)

    async def read_jobs(self, job_ids: Sequence[str]) -> list[Job]:
        return await self._once.get(tuple(job_ids), lambda: self.batch.read_jobs(job_ids))

    async def queue(self, name: str) -> Queue:
        return await self._cluster_wide.get(("queue", name), lambda: self.batch.queue(name))

    async def queues_open_to(self, user: str) -> list[Queue]:
        return await self._once.get(("queues", user), partial(self.batch.queues_open_to, user))

    async def line(self, queue: str) -> list[Job]:
        return await self._cluster_wide.get(("line", queue), partial(self.batch.line, queue))

    async def general_limits(self, user: str) -> list[Limit]:
        return await self._once.get(("limits", user), partial(self.batch.general_limits, user))

    async def host_groups(self) -> dict[str, tuple[str, ...]]:
        return await self._cluster_wide.get("groups", self.batch.host_groups)

    async def resource_kinds(self) -> ResourceKinds:
        return await self._cluster_wide.get("kinds", self.batch.resource_kinds)

    async def shared_resources(self) -> dict[str, SharedResource]:
        return await self._once.get("shared", self.batch.shared_resources)

    async def counted_licenses(self) -> ServerStatus | None:
        if not self.batch_names:
            return None
        return await self._cluster_wide.get("counted", self.batch.counted_licenses)

    def log_finder(self, job: Job) -> LogFinder:
        return LogFinder(
            self.site, job, self.settings.file_timeout, self.access.read_rule([job]).read
        )

    async def output(self, job: Job) -> list[Log]:
        scheduler = self.scheduler_of(job.id)
        # A scheduler shows what is in the job's output files, or is on its way there.
        await self.access.read_rule([job]).check_outputs(job)
        if self.access.caller is None:
            return await scheduler.output(job)
        from bwhy_tools.sources.peek import guarded_output

        return await guarded_output(scheduler, self.site, self.settings, job)

    async def license_variables(self, job: Job) -> dict[str, str]:
        # A job's environment is its user's to write, and must not point a server anywhere.
        if self.access.caller:
            return {}
        return await self._once.get(("env", job.id), lambda: self.batch.license_variables(job))
