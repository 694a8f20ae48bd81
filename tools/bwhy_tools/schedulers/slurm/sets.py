"""Reading many Slurm jobs at once: `squeue` for those that it remembers, `sacct` for the rest."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import datetime

from bwhy_tools.base.concurrency import both, off_the_loop, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import first_few, say
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.facts.job_sets import as_one_job, by_array, is_wanted
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.own_jobs import without_ours
from bwhy_tools.schedulers.slurm import accounting
from bwhy_tools.schedulers.slurm.cluster_tables import min_job_age
from bwhy_tools.schedulers.slurm.dropped_elements import DroppedElements
from bwhy_tools.schedulers.slurm.meter import Meter
from bwhy_tools.schedulers.slurm.queries import Queries
from bwhy_tools.schedulers.slurm.rows import Row
from bwhy_tools.schedulers.slurm.shared_files import with_owners
from bwhy_tools.site import Output

DEFAULT_MIN_JOB_AGE = 300
Records = tuple[list[Row], Output]
_ENDS = "COMPLETED,FAILED,CANCELLED,TIMEOUT,OUT_OF_MEMORY,NODE_FAIL,BOOT_FAIL,PREEMPTED,DEADLINE"
_THROTTLE = re.compile(
    r"^JobId=\d+ ArrayJobId=\d+ ArrayTaskId=\S+ ArrayTaskThrottle=(\d{1,9})", re.M
)


def _only_the_throttle(text: str) -> str:
    found = _THROTTLE.search(text)
    return found[0] if found else ""


class SlurmSets:
    def __init__(
        self,
        client: QueryClient,
        queries: Queries,
        require_local: Callable[[], Awaitable[None]],
    ):
        self._client = client
        self._site = client.site
        self._queries = queries
        self._require_local = require_local
        self._timeout = client.settings.sweep_timeout

    async def read_set(self, numbers: Sequence[str]) -> Census:
        await self._require_local()
        listed, records = await both(
            self._queries.jobs_by_id(numbers, self._timeout),
            or_gap(self._queries.records(numbers, self._timeout)),
        )
        census = await self._completed(await off_the_loop(self._joined, listed, records), records)
        # Asked for one element by its second id, squeue leaves out the others.
        arrays = [job for job in listed if job.id_numbers[0] in numbers]
        return await self._with_dropped(census, arrays)

    async def remembers_for(self) -> float:
        config = await or_gap(self._queries.config())
        stated = None if isinstance(config, Gap) else min_job_age(config.stdout)
        return stated or DEFAULT_MIN_JOB_AGE

    async def jobs_since(self, user: str, since: datetime, name: str | None) -> Census:
        await self._require_local()
        filters = [f"--user={user}", self._window(since)]
        filters += [f"--name={name}"] if name and re.fullmatch(r"[\w.-]+", name) else []
        listed, records = await both(
            self._queries.jobs(f"--user={user}", "--states=all", timeout=self._timeout),
            or_gap(self._queries.records_by(filters, f"sacct -u {user}", self._timeout)),
        )
        jobs = await off_the_loop(self._joined, listed, records)
        wanted = [job for job in jobs if job.user == user and is_wanted(job, since, name)]
        numbers = {job.id_numbers[0] for job in wanted}
        arrays = [job for job in listed if job.id_numbers[0] in numbers]
        census = await self._with_dropped(await self._completed(wanted, records), arrays)
        return census._replace(jobs=[job for job in census.jobs if is_wanted(job, since, None)])

    async def lately_ended(self, user: str | None, since: datetime) -> list[Job]:
        """Without accounting, squeue remembers them for MinJobAge, five minutes by default."""
        whose = [f"--user={user}"] if user else []
        filters = ["--allocations", *(whose or ["--allusers"]), self._window(since)]
        records = await or_gap(self._queries.records_by(filters, "sacct -X", None))
        if isinstance(records, Gap):
            jobs = await self._queries.jobs(*whose, f"--states={_ENDS}", label="squeue")
        else:
            jobs = await off_the_loop(lambda: list(self._recorded(records)))
        return [job for job in jobs if job.phase in FINISHED and is_wanted(job, since, None)]

    async def read_array(self, number: str) -> Job:
        # squeue drops the limit from 3-9%2 once one of those elements has been changed.
        query = ["scontrol", "--oneliner", "show", "job", number]
        elements, shown = await both(
            self._queries.jobs_by_id([number], self._timeout),
            self._client.ask(*query, redact=_only_the_throttle),
        )
        limit = _THROTTLE.search(shown.stdout)
        return as_one_job(number, elements, int(limit[1]) if limit else None)

    async def _with_dropped(self, census: Census, listed: list[Job]) -> Census:
        """The gap is the accounting's, which would otherwise have known every element."""
        arrays = by_array(listed)
        if census.gap is None or not arrays:
            return census
        timeout = self._client.settings.file_timeout
        finder = DroppedElements(self._site, timeout, await self.remembers_for())
        found = {number: await finder.of(number, each) for number, each in arrays.items()}
        jobs = census.jobs + [job for each in found.values() for job in each.elements]
        if unsure := [number for number, each in found.items() if not each.are_all_known]:
            why = say("gap.elements_dropped", arrays=first_few(unsure), why=census.gap.why)
            return Census(jobs, Gap(census.gap.source, why), has_details=False)
        return census._replace(jobs=jobs)

    def _window(self, since: datetime) -> str:
        return f"--starttime=now-{max(1, round((self._site.now() - since).total_seconds()))}"

    def _joined(self, listed: list[Job], records: Records | Gap) -> list[Job]:
        if isinstance(records, Gap):
            return listed
        known = {job.id for job in listed}
        forgotten = [job for job in self._recorded(records) if job.id not in known]
        return listed + forgotten

    def _recorded(self, records: Records) -> Iterator[Job]:
        """Yield the jobs that have ended."""
        rows, result = records
        jobs = (
            accounting.forgotten_job(row, result.source, result.at, self._site.zone)
            for row in rows
            if "." not in row["JobID"]
        )
        for job in without_ours(jobs, self._client.settings):
            if job.phase in FINISHED:
                yield from (job._replace(id=job_id) for job_id in accounting.ids_in(job.id))

    async def _completed(self, jobs: list[Job], records: Records | Gap) -> Census:
        over = [job for job in jobs if job.phase in FINISHED]
        if not isinstance(records, Gap):
            over = await self._queries.with_records(over, records[0])
        meter = Meter(self._queries, self._site.user, self._timeout)
        jobs = over + await meter.measured([job for job in jobs if job.phase not in FINISHED])
        return Census(with_owners(jobs, jobs), records if isinstance(records, Gap) else None)
