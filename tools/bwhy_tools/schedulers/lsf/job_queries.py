"""Asking for jobs, in the best form that each LSF dialect has."""

import re
from collections.abc import Sequence
from contextlib import suppress

from bwhy_tools.base.concurrency import both, off_the_loop, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap, JobNotFound
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import FINISHED, SUSPENDED, WAITING, Job
from bwhy_tools.facts.request import Per
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.schedulers.client import QueryClient, is_whole
from bwhy_tools.schedulers.lsf.brief_format import BriefReader
from bwhy_tools.schedulers.lsf.job_tables import JSON_FIELDS, parse_job_json, parse_job_table
from bwhy_tools.schedulers.lsf.long_format import Reading, imitated_headers, parse_jobs
from bwhy_tools.schedulers.lsf.site_setup import SiteSetup
from bwhy_tools.schedulers.lsf.values import Calendar
from bwhy_tools.schedulers.own_jobs import without_ours
from bwhy_tools.site import Output

# The exit status differs between versions and sites, so the text decides.
_NO_SUCH_JOB = re.compile(r"is not found|No (?:\w+ )?jobs? found")
# How many rotated event logs bhist searches. All of them could take minutes.
HISTORY_FILES = "5"
MAX_IDS_IN_A_QUERY = 5000


def _found_nothing(result: Output) -> bool:
    return bool(_NO_SUCH_JOB.search(result.stderr) or _NO_SUCH_JOB.search(result.stdout[-200:]))


def with_past(job: Job, past: Job) -> Job:
    """Add what only bhist tells."""
    if past.submitted_at != job.submitted_at:
        return job
    return job._replace(
        suspended_at=past.suspended_at,
        run_seconds=job.run_seconds if past.run_seconds is None else past.run_seconds,
        killed_by=job.killed_by or past.killed_by,
        end_reason=job.end_reason or past.end_reason,
        ending=job.ending or past.ending,
    )


class JobQueries:
    def __init__(self, client: QueryClient, setup: SiteSetup):
        self._client = client
        self._setup = setup
        self._refuses_json = False

    async def find(self, job_id: str) -> list[Job]:
        # The version decides the next query, so it is asked meanwhile.
        jobs, _ = await both(self.read([job_id]), self._setup.is_recent_ibm())
        if not jobs:
            return await self._forgotten(job_id)
        if len(jobs) == 1 and jobs[0].phase in SUSPENDED:
            with suppress(CouldNotLook):
                jobs = [await self.with_history(jobs[0])]
        has_started = any(job.phase not in WAITING for job in jobs)
        run_times = await self._exact_run_times(job_id) if has_started else {}
        return [
            job._replace(run_seconds=run_times[job.id])
            if job.id in run_times and job.phase not in WAITING
            else job
            for job in jobs
        ]

    async def read(self, arguments: Sequence[str], timeout: float | None = None) -> list[Job]:
        """`arguments` are ids or filters."""
        try:
            return await self.long("bjobs", "-UF", *arguments, timeout=timeout)
        except _Unanswered:
            raise
        except CouldNotLook as first_failure:
            # LSF before 9.1.1 and OpenLava before 4 have no -UF.
            try:
                return await self.long("bjobs", "-l", *arguments, timeout=timeout)
            except CouldNotLook:
                raise first_failure from None

    async def census(self, user: str | None) -> Census:
        timeout = self._client.settings.sweep_timeout
        try:
            if user:
                census = Census(await self.read(["-u", user], timeout))
            else:
                census = await self._everyones(timeout)
        except _Unanswered:
            raise
        except CouldNotLook as error:
            jobs = await self.listing(user, None, finished_too=False)
            return Census(jobs, error.gap, has_details=False)
        return census._replace(jobs=[job for job in census.jobs if job.phase not in FINISHED])

    async def _everyones(self, timeout: float) -> Census:
        result = await self._client.ask("bjobs", "-UF", "-u", "all", timeout=timeout)
        if result.exit is None or result.dropped_bytes:
            raise _Unanswered(result.failure().gap)
        jobs = self._users(await self._all_in_full(result))
        if "Job <" in result.stdout and not is_whole(result, _NO_SUCH_JOB):
            why = say("gap.broke_off", why=result.failure().gap.why)
            return Census(jobs, Gap(result.source, why), has_details=False)
        return Census(jobs)

    async def _all_in_full(self, result: Output) -> list[Job]:
        reading = await self._reading(result, [])
        reader = BriefReader(reading)
        jobs = await off_the_loop(reader.read, result.stdout)
        if len(reader.unclear) > MAX_IDS_IN_A_QUERY:
            return await off_the_loop(parse_jobs, result.stdout, reading)
        if reader.unclear:
            return jobs + await self.read(reader.unclear)
        if jobs or _found_nothing(result):
            return jobs
        return await self.long("bjobs", "-l", "-u", "all", timeout=result.command.timeout)

    def _users(self, jobs: list[Job]) -> list[Job]:
        return without_ours(jobs, self._client.settings)

    async def listing(
        self, user: str | None, host: str | None, finished_too: bool, queue: str | None = None
    ) -> list[Job]:
        scope = [*await self._setup.uncondensed(), *(["-a"] if finished_too else [])]
        filters = ["-u", user or "all", *(["-m", host] if host else [])]
        filters += ["-q", queue] if queue else []
        if not self._refuses_json and await self._setup.is_recent_ibm():
            with suppress(_Unsupported):
                return await self._json(*scope, *filters)
        return await self.table("bjobs", *scope, "-w", *filters)

    async def table(self, *argv: str) -> list[Job]:
        result = await self._client.ask_whole(*argv, harmless=_NO_SUCH_JOB)
        calendar = self._calendar(result)
        jobs = await off_the_loop(parse_job_table, result.stdout, result.source, calendar)
        if not jobs and not _found_nothing(result):
            raise result.failure()
        return self._users(jobs)

    async def _json(self, *arguments: str) -> list[Job]:
        result = await or_gap(self._client.ask("bjobs", "-o", JSON_FIELDS, "-json", *arguments))
        if isinstance(result, Gap):
            raise _Unsupported(result)
        if result.exit is None or result.dropped_bytes:
            raise result.failure()
        calendar = self._calendar(result)
        jobs = await off_the_loop(parse_job_json, result.stdout, result.source, calendar)
        # With no job to list, the status may be a failure's, and nothing is said.
        if jobs is not None and result.stderr.strip() and not is_whole(result, _NO_SUCH_JOB):
            raise result.failure()
        if jobs is None and not _found_nothing(result):
            self._refuses_json = True
            raise _Unsupported(result.failure().gap)
        return self._users(jobs or [])

    async def _exact_run_times(self, job_id: str) -> dict[str, float]:
        """IBM's own figure leaves out the time spent suspended."""
        if not await self._setup.is_recent_ibm():
            return {}
        jobs = await or_gap(self._json(job_id))
        if isinstance(jobs, Gap):
            return {}
        return {job.id: job.run_seconds for job in jobs if job.run_seconds is not None}

    async def long(self, *argv: str, timeout: float | None = None) -> list[Job]:
        result = await self._client.ask(*argv, timeout=timeout)
        if result.exit is None or result.dropped_bytes:
            raise _Unanswered(result.failure().gap)
        listed: list[Job] = []
        if argv[0] == "bjobs" and (imitated := imitated_headers(result.stdout)):
            with suppress(CouldNotLook):
                listed = await self.table("bjobs", "-w", *imitated)
        jobs = await off_the_loop(parse_jobs, result.stdout, await self._reading(result, listed))
        if not (is_whole(result, _NO_SUCH_JOB) if jobs else _found_nothing(result)):
            raise result.failure()
        return [await self._with_memory_settled(job) for job in self._users(jobs)]

    async def _with_memory_settled(self, job: Job) -> Job:
        if job.request.mem_per is not Per.UNSAID:
            return job
        is_per_task = await self._setup.is_on("RESOURCE_RESERVE_PER_TASK")
        if is_per_task is None:
            return job
        request = job.request._replace(mem_per=Per.TASK if is_per_task else Per.HOST)
        return job._replace(request=request, requested_mem_mb=request.total_memory(job.slots))

    async def _reading(self, result: Output, listed: list[Job]) -> Reading:
        site = self._client.site
        return Reading(
            source=result.source,
            calendar=self._calendar(result),
            memory_unit=await self._setup.memory_unit(),
            homes={site.user: site.env["HOME"]} if "HOME" in site.env else {},
            listed={job.id: job for job in listed},
        )

    async def _forgotten(self, job_id: str) -> list[Job]:
        """Look in the event logs for a job that ended too long ago for bjobs."""
        try:
            jobs = await self.long("bhist", "-l", job_id)
        except CouldNotLook as error:
            problem = say("error.job_not_found_no_history", job=job_id, gap=error.gap.text)
            raise JobNotFound(problem) from error
        if not jobs:
            with suppress(CouldNotLook):
                jobs = await self.long("bhist", "-n", HISTORY_FILES, "-l", job_id)
        if not jobs:
            raise JobNotFound(say("error.job_not_found", job=job_id))
        # Ids are reused, and the latest job to bear one comes last.
        return list({job.id: job._replace(forgotten=True) for job in jobs}.values())

    async def with_history(self, job: Job) -> Job:
        history = await self.long("bhist", "-l", job.id)
        return with_past(job, history[-1]) if history else job

    def _calendar(self, result: Output) -> Calendar:
        return Calendar(result.at, self._client.site.zone)


class _Unanswered(CouldNotLook):
    """The scheduler hung, so asking in another form would only hang again."""


class _Unsupported(CouldNotLook):
    """This form was refused, and an older one may work."""
