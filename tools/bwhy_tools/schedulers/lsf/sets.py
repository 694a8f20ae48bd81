"""Reading many LSF jobs at once: `bjobs` for those that it remembers, and `bhist` for the rest."""

import re
from collections.abc import Sequence
from datetime import datetime

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.facts.job_sets import as_one_job, is_wanted, number_and_index
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.lsf.job_queries import HISTORY_FILES, JobQueries, with_past


class LsfSets:
    def __init__(self, client: QueryClient, jobs: JobQueries):
        self._client = client
        self._jobs = jobs
        self._timeout = client.settings.sweep_timeout

    async def read_set(self, numbers: Sequence[str]) -> Census:
        listed = await self._jobs.read(numbers, self._timeout)
        known = {number_and_index(job.id)[0] for job in listed}
        if known.issuperset(numbers) and not any(job.phase in FINISHED for job in listed):
            return Census(listed)
        older = [] if known.issuperset(numbers) else ["-n", HISTORY_FILES]
        return _joined(listed, await self._history(*older, "-l", *numbers))

    async def jobs_since(self, user: str, since: datetime, name: str | None) -> Census:
        # Not every dialect takes a wildcard before the end of a name.
        start = re.match(r"\w[\w.-]*", name or "")
        filters = ["-a", "-u", user, *(["-J", f"{start[0]}*"] if start else [])]
        window = f"{since.astimezone(self._client.site.zone):%Y/%m/%d/%H:%M},"
        census = _joined(
            *await both(
                self._jobs.read(filters, self._timeout),
                self._history("-n", HISTORY_FILES, "-l", "-C", window, *filters),
            )
        )
        return census._replace(jobs=[job for job in census.jobs if is_wanted(job, since, name)])

    async def lately_ended(self, user: str | None, since: datetime) -> list[Job]:
        """bjobs remembers them for the site's CLEAN_PERIOD, which is an hour by default."""
        jobs = await self._jobs.table("bjobs", "-d", "-w", "-u", user or "all")
        return [job for job in jobs if job.phase in FINISHED]

    async def read_array(self, number: str) -> Job:
        elements, summary = await both(
            self._jobs.read([number], self._timeout), self._client.ask("bjobs", "-A", "-w", number)
        )
        # JOBID    ARRAY_SPEC  OWNER   NJOBS PEND DONE  RUN EXIT SSUSP USUSP PSUSP
        # 2        th[1-9]%4   ada         9    5    0    4    0     0     0     0
        limit = re.search(r"\]%([0-9]{1,9}) ", summary.stdout)
        return as_one_job(number, elements, int(limit[1]) if limit else None)

    async def _history(self, *arguments: str) -> list[Job] | Gap:
        return await or_gap(self._jobs.long("bhist", *arguments, timeout=self._timeout))


def _joined(listed: list[Job], history: list[Job] | Gap) -> Census:
    if isinstance(history, Gap):
        return Census(listed, history)
    # Ids are reused, and the latest job to bear one comes last.
    past = {job.id: job for job in history}
    jobs = [with_past(job, past.pop(job.id)) if job.id in past else job for job in listed]
    over = [job._replace(forgotten=True) for job in past.values() if job.phase in FINISHED]
    return Census(jobs + over)
