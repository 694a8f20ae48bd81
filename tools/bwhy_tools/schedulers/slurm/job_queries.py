"""Asking for jobs, in as much detail as each caller needs."""

from collections.abc import Sequence

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap, JobNotFound
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.own_jobs import without_ours
from bwhy_tools.schedulers.slurm import accounting
from bwhy_tools.schedulers.slurm.meter import Meter
from bwhy_tools.schedulers.slurm.queries import Queries
from bwhy_tools.schedulers.slurm.shared_files import with_owners


class JobQueries:
    def __init__(self, client: QueryClient):
        self._client = client
        self._site = client.site
        self.queries = Queries(client)

    async def find(self, job_id: str) -> list[Job]:
        listed = await self.read([job_id])
        if not listed:
            return await self._forgotten(job_id)
        is_whole_array = listed[0].id.startswith(f"{job_id}_")
        return await self._with_forgotten_elements(job_id, listed) if is_whole_array else listed

    async def _with_forgotten_elements(self, array_id: str, listed: list[Job]) -> list[Job]:
        """squeue drops an element minutes after its end, while the others may run for days."""
        try:
            recorded = await self._forgotten(array_id)
        except JobNotFound:
            return listed
        known = {job.id for job in listed}
        return listed + [job for job in recorded if job.phase in FINISHED and job.id not in known]

    async def read(self, job_ids: Sequence[str]) -> list[Job]:
        jobs = await self.queries.jobs_by_id(job_ids)
        meter = Meter(self.queries, self._site.user)
        measured, others = await both(meter.measured(jobs), or_gap(self._of_the_same_user(jobs)))
        if others is None or isinstance(others, Gap):
            return [job._replace(shares_folder=True) for job in measured]
        return with_owners(measured, others)

    async def listing(self, user: str | None, host: str | None, finished_too: bool) -> list[Job]:
        filters = [f"--user={user}"] if user else []
        filters += [f"--nodelist={host}"] if host else []
        filters += ["--states=all"] if finished_too else []
        # For a name that is no user's, some versions list everyone's jobs.
        return [job for job in await self.queries.jobs(*filters) if user in (None, job.user)]

    async def census(self, user: str | None) -> Census:
        timeout = None if user else self._client.settings.sweep_timeout
        if user:
            jobs = await self.listing(user, None, finished_too=False)
            jobs = with_owners(jobs, (job for job in jobs if job.started_at))
        else:
            jobs = await self.queries.jobs(timeout=timeout)
        jobs = await Meter(self.queries, self._site.user, timeout).measured(jobs)
        running = [job for job in jobs if job.phase is Phase.RUNNING]
        unmeasured = [job for job in running if job.cpu_seconds is None]
        if not unmeasured:
            return Census(jobs)
        why = unmeasured[0].gaps[0].why if unmeasured[0].gaps else say("gap.no_usage")
        text = say("gap.unmeasured", count=len(unmeasured), total=len(running), why=why)
        return Census(jobs, Gap("sstat", text), has_details=len(unmeasured) < len(running))

    async def _of_the_same_user(self, jobs: list[Job]) -> list[Job] | None:
        """Jobs of several users are read for their figures, and their files are not looked at."""
        users = {job.user for job in jobs if job.started_at}
        return await self.listing(users.pop(), None, finished_too=True) if len(users) == 1 else None

    async def _forgotten(self, job_id: str) -> list[Job]:
        try:
            rows, result = await self.queries.records([job_id])
        except CouldNotLook as error:
            problem = say("error.job_not_found_no_history", job=job_id, gap=error.gap.text)
            raise JobNotFound(problem) from error
        jobs = [
            accounting.forgotten_job(row, result.source, result.at, self._site.zone)
            for row in rows
            if "." not in row["JobID"]
        ]
        jobs = without_ours(jobs, self._client.settings)
        # Elements that never started share one record, such as 7_[2-9].
        if "_" in job_id:
            jobs = [job._replace(id=job_id) for job in jobs if job.phase in FINISHED][:1]
        jobs = [job._replace(id=each) for job in jobs for each in accounting.ids_in(job.id)]
        if not jobs:
            raise JobNotFound(say("error.job_not_found", job=job_id))
        return await self.queries.with_records(jobs, rows)
