"""The sources of one request. Jobs diagnosed together share every answer that they can."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, partial

from bwhy_tools.base.concurrency import Once, Recent
from bwhy_tools.base.errors import CouldNotLook, Gap, Refused
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.facts.caller import Caller
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import Cluster, HostTable, Queue
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import ServerStatus
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.history.reader import History
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.licenses.query import LicenseQuery
from bwhy_tools.logs.find import LogFinder
from bwhy_tools.node.ps import (
    PS_COLUMNS,
    Disk,
    Process,
    ProcessSample,
    parse_df,
    parse_ps,
    sort_by_job,
)
from bwhy_tools.schedulers import BatchScheduler, GangScheduler, Scheduler
from bwhy_tools.schedulers.detect import Schedulers
from bwhy_tools.schedulers.license_prefix import prefixed
from bwhy_tools.site import Site
from bwhy_tools.sources.read_rule import ReadRule

_OWNERS_CHANGES = ("kill", "requeue", "resume", "abort", "restart", "start-again")


class Sources:
    def __init__(
        self,
        site: Site,
        settings: Settings,
        history: History | None = None,
        caller: Caller | None = None,
        recent: Recent | None = None,
    ):
        """`caller` and `recent` are a shared server's."""
        self.site = site
        self.settings = settings
        self.history = history or History()
        self.caller = caller
        self._once = Once()
        # Only what is the same for every caller may be asked through this one.
        self._cluster_wide = Once(recent)
        with_prefix = partial(prefixed, site, settings)
        self.licenses = LicenseQuery(site, settings, with_prefix, self._cluster_wide)
        self._schedulers = Schedulers(site, settings)

    @property
    def cache_age(self) -> float | None:
        age = self._cluster_wide.oldest_age
        return None if age is None else round(age, 1)

    @property
    def is_operator(self) -> bool:
        if self.caller:
            return self.caller.role == "operator"
        return self.site.user in self.settings.operators

    @property
    def own_name(self) -> str:
        """Whose jobs are meant when none is named."""
        return self.caller.name if self.caller else self.scheduler.caller

    def may_see(self, user: str | None) -> bool:
        return self.caller is None or self.is_operator or user == self.caller.name

    def require_visible(self, job: Job) -> Job:
        if not self.may_see(job.user):
            raise Refused(say("refusal.not_your_job", job=job.id))
        return job

    def may_change(self, job: Job, kind: str) -> bool:
        if job.is_part:
            return False
        if self.caller is None:
            return self.is_operator or self.scheduler_of(job.id).may_change(job, kind)
        # A trace is a submission, and would run as the server.
        if not self.settings.server_actions or kind == "trace":
            return False
        if self.is_operator:
            return True
        # The account is an administrator's, which the limits of queues and sites do not bind.
        held_by_admin = kind == "resume" and "admin" in " ".join(job.reasons).lower()
        is_owners = self.may_see(job.user) and kind in _OWNERS_CHANGES and not held_by_admin
        return is_owners and self.scheduler_of(job.id).may_change(job, kind)

    @property
    def scheduler(self) -> Scheduler:
        """The one that is meant when no job is named."""
        return self._schedulers.default

    @property
    def batch(self) -> BatchScheduler:
        return self._schedulers.batch

    @property
    def batch_names(self) -> list[str]:
        return self._schedulers.batch_names

    def scheduler_of(self, job_id: str | None) -> Scheduler:
        """No job means a new submission."""
        return self._schedulers.of(job_id) if job_id else self.batch

    @cached_property
    def messages(self) -> Messages:
        return Messages(self.settings.license_messages)

    async def cluster(self) -> Cluster:
        return await self._cluster_wide.get("cluster", self.scheduler.cluster)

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

    async def callers_jobs(self) -> list[Job]:
        if isinstance(self.scheduler, GangScheduler):
            return await self.scheduler.list_jobs(self.own_name)
        return await self.jobs_of(self.own_name)

    async def read_jobs(self, job_ids: Sequence[str]) -> list[Job]:
        return await self._once.get(tuple(job_ids), lambda: self.batch.read_jobs(job_ids))

    async def queue(self, name: str) -> Queue:
        return await self._cluster_wide.get(("queue", name), lambda: self.batch.queue(name))

    async def counted_licenses(self) -> ServerStatus | None:
        if not self.batch_names:
            return None
        return await self._cluster_wide.get("counted", self.batch.counted_licenses)

    def read_rule(self, jobs: Sequence[Job]) -> ReadRule:
        return ReadRule(self.site, self.settings, jobs)

    def log_finder(self, job: Job) -> LogFinder:
        return LogFinder(self.site, job, self.settings.file_timeout, self.read_rule([job]).read)

    async def output(self, job: Job) -> list[Log]:
        scheduler = self.scheduler_of(job.id)
        # A scheduler shows what is in the job's output files, or is on its way there.
        await self.read_rule([job]).check_outputs(job)
        if self.caller is None:
            return await scheduler.output(job)
        from bwhy_tools.sources.peek import guarded_output

        return await guarded_output(scheduler, self.site, self.settings, job)

    async def license_variables(self, job: Job) -> dict[str, str]:
        # A job's environment is its user's to write, and must not point a server anywhere.
        return {} if self.caller else await self.batch.license_variables(job)

    async def processes(self, job: Job, sample_number: int) -> ProcessSample:
        source = f"ps @ {job.hosts[0]}"
        question = ("ps", job.hosts[0], job.user, sample_number)
        at, processes = await self._once.get(question, lambda: self._run_ps(job, source))
        by_job = sort_by_job(processes, job, self.batch.wrapped_job)
        own = by_job.pop(job.id, None)
        if not own:
            raise CouldNotLook(Gap(source, say("gap.no_own_process")))
        return ProcessSample(source, at, tuple(own), by_job)

    async def disk(self, job: Job, path: str) -> Disk:
        return await self._once.get(("df", job.hosts[0], path), lambda: self._run_df(job, path))

    async def _run_ps(self, job: Job, source: str) -> tuple[datetime, list[Process]]:
        selection = ["-u", job.user, *self.batch.wrapper_selection]
        result = await self.batch.probe(job, ["ps", *selection, "-ww", "-o", PS_COLUMNS])
        processes = parse_ps(result.stdout)
        if not processes or result.exit or result.dropped_bytes:
            raise CouldNotLook(Gap(source, result.failure().gap.why))
        return result.at, processes

    async def _run_df(self, job: Job, path: str) -> Disk:
        source = f"df @ {job.hosts[0]}"
        result = await self.batch.probe(job, ["df", "-Pk", path])
        disk = parse_df(result.stdout, source)
        if disk is None:
            raise CouldNotLook(Gap(source, result.failure().gap.why))
        return disk
