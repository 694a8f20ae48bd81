"""Running `squeue`, `sacct`, `sstat` and `scontrol show config`."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from bwhy_tools.base.concurrency import Once, off_the_loop, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.facts.job import Job
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.own_jobs import without_ours
from bwhy_tools.schedulers.slurm import accounting, cluster_tables, job_rows, usage
from bwhy_tools.schedulers.slurm.rows import Row, columns_in, new_mark, parse_rows
from bwhy_tools.site import Output

_NO_SUCH_JOB = re.compile("Invalid job id")
# sstat answers job by job, and each that it leaves out gets a gap of its own.
_ANY_WORDS = re.compile("")


def _table(result: Output, option: str) -> Iterator[Row]:
    rows = parse_rows(result.stdout, columns_in(result.option(option)))
    if rows is None:
        raise result.failure()
    return rows


def _label(program: str, job_ids: Sequence[str]) -> str:
    return f"{program} -j {','.join(job_ids[:3])}{',…' if len(job_ids) > 3 else ''}"


def _marked(columns: Sequence[str]) -> str:
    mark = new_mark()
    return "--Format=" + ",".join(f"{name}:{mark}" for name in columns)


class Queries:
    def __init__(self, client: QueryClient):
        self._client = client
        self._once = Once()
        self._no_accounting: Gap | None = None
        self.ids_by_raw_id: dict[str, str] = {}

    async def config(self) -> Output:
        query = ("scontrol", "show", "config")
        ask = partial(self._client.ask, *query, redact=cluster_tables.identity_lines)
        return await self._once.get("config", ask)

    async def jobs_by_id(self, job_ids: Sequence[str], timeout: float | None = None) -> list[Job]:
        filters = ["--states=all", f"--jobs={','.join(job_ids)}"]
        jobs = await self.jobs(*filters, label=_label("squeue", job_ids), timeout=timeout)
        # Asked for one part of a heterogeneous job, squeue lists them all.
        return [job for job in jobs if not job.is_part or _is_named(job, job_ids)]

    async def jobs(
        self, *filters: str, label: str | None = None, timeout: float | None = None
    ) -> list[Job]:
        label = label or " ".join(["squeue", *filters])
        options = ["--noheader", "--all", "--array", "--noconvert", "--sort=i", *filters]
        query = ["squeue", *options, _marked(job_rows.COLUMNS)]
        result = await self._client.ask_whole(
            *query, timeout=timeout, label=label, harmless=_NO_SUCH_JOB
        )
        if _NO_SUCH_JOB.search(result.stderr):
            return []
        jobs = await off_the_loop(self._read_jobs, result)
        self.ids_by_raw_id |= {job.raw_id: job.id for job in jobs if job.hosts}
        return without_ours(jobs, self._client.settings)

    def _read_jobs(self, result: Output) -> list[Job]:
        rows, zone = _table(result, "--Format"), self._client.site.zone
        return list(job_rows.read_jobs(rows, result.source, result.at, zone))

    async def step_names(self, raw_ids: Sequence[str]) -> dict[str, str]:
        columns = ("StepId", "StepName")
        options = ["--noheader", "--steps", f"--jobs={','.join(raw_ids)}", _marked(columns)]
        rows = _table(await self._client.ask_whole("squeue", *options), "--Format")
        return {row["StepId"]: row["StepName"] for row in rows}

    async def records(
        self, job_ids: Sequence[str], timeout: float | None = None
    ) -> tuple[list[Row], Output]:
        filters = [f"--jobs={','.join(job_ids)}"]
        return await self.records_by(filters, _label("sacct", job_ids), timeout)

    async def records_by(
        self, filters: Sequence[str], label: str, timeout: float | None
    ) -> tuple[list[Row], Output]:
        """Accounting that is off or down is tried once, and not again for each job."""
        if self._no_accounting:
            raise CouldNotLook(self._no_accounting)
        options = ["--noheader", "--parsable", "--noconvert", f"--delimiter={new_mark()}"]
        try:
            columns = await self._once.get("columns", self._recorded_columns)
            options += [*filters, f"--format={','.join(columns)}"]
            result = await self._client.ask_whole("sacct", *options, timeout=timeout, label=label)
            return list(_table(result, "--format")), result
        except CouldNotLook as error:
            self._no_accounting = error.gap
            raise

    async def _recorded_columns(self) -> list[str]:
        """sacct refuses a whole query for one column that it lacks."""
        listed = await or_gap(self._client.ask("sacct", "--helpformat"))
        # Older versions connect to the database first, and the query would wait as long again.
        if not isinstance(listed, Gap) and listed.exit is None:
            raise listed.failure()
        known = [] if isinstance(listed, Gap) else listed.stdout.split()
        return [*accounting.COLUMNS, *(name for name in accounting.FILE_COLUMNS if name in known)]

    async def with_records(self, jobs: list[Job], rows: list[Row]) -> list[Job]:
        """Add what ended jobs used, and what that figure of memory counts."""
        jobs = accounting.with_records(jobs, rows)
        if not any(job.max_mem_mb for job in jobs):
            return jobs
        config = await or_gap(self.config())
        if isinstance(config, Gap) or not cluster_tables.may_count_file_cache(config.stdout):
            return jobs
        return [job._replace(peak_may_be_cache=True) for job in jobs]

    async def running_steps(self, raw_ids: Sequence[str], timeout: float | None) -> Output:
        options = ["--allsteps", "--noheader", "--parsable2", "--noconvert"]
        options += [f"--jobs={','.join(raw_ids)}", f"--format={usage.SSTAT_COLUMNS}"]
        label = _label("sstat", raw_ids)
        return await self._client.ask_whole(
            "sstat", *options, timeout=timeout, label=label, harmless=_ANY_WORDS
        )


def _is_named(part: Job, job_ids: Sequence[str]) -> bool:
    return any(name in job_ids for name in (part.id, part.raw_id, part.id.partition("+")[0]))
