"""Adding to jobs what they have used, and saying why where that cannot be had."""

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import FINISHED, PROBE_NAME, SUSPENDED, Job, Phase
from bwhy_tools.schedulers.slurm import usage
from bwhy_tools.schedulers.slurm.queries import Queries
from bwhy_tools.schedulers.slurm.rows import Row, columns_in
from bwhy_tools.site import Output

# sstat calls on every host of every job that it is given, one after another.
MAX_JOBS_MEASURED = 2000
_HAS_PROCESSES = SUSPENDED | {Phase.RUNNING}


class Meter:
    def __init__(self, queries: Queries, user: str, timeout: float | None = None):
        self._queries = queries
        self._user = user
        self._timeout = timeout

    async def measured(self, jobs: list[Job]) -> list[Job]:
        live = [job for job in jobs if job.phase in _HAS_PROCESSES]
        # Slurm shows other people's figures only to an operator, so one's own come first.
        live.sort(key=lambda job: (job.user != self._user, -(job.run_seconds or 0)))
        live, left_out = live[:MAX_JOBS_MEASURED], live[MAX_JOBS_MEASURED:]
        over = [job for job in jobs if job.phase in FINISHED][:MAX_JOBS_MEASURED]
        sampled, records = await both(
            or_gap(self._sample(live)), or_gap(self._records(live + over))
        )
        too_many = Gap("sstat", say("gap.too_many_measured", limit=MAX_JOBS_MEASURED))
        changed = _with_gap(left_out, too_many)
        if isinstance(records, Gap):
            changed += _with_gap([job for job in over if job.phase is Phase.FAILED], records)
        else:
            changed += await self._queries.with_records(over, records)
        if isinstance(sampled, Gap):
            changed += _with_gap(live, sampled)
        elif sampled:
            changed += await self._with_steps(live, sampled, records)
        by_id = {job.id: job for job in changed}
        return [by_id.get(job.id, job) for job in jobs]

    async def _records(self, jobs: list[Job]) -> list[Row]:
        raw_ids = [job.raw_id for job in jobs]
        return (await self._queries.records(raw_ids, self._timeout))[0] if jobs else []

    async def _sample(self, jobs: list[Job]) -> Output | None:
        raw_ids = [job.raw_id for job in jobs]
        return await self._queries.running_steps(raw_ids, self._timeout) if jobs else None

    async def _with_steps(
        self, jobs: list[Job], sampled: Output, records: list[Row] | Gap
    ) -> list[Job]:
        running = usage.parse_running_steps(sampled.stdout, columns_in(sampled.option("--format")))
        ended = {} if isinstance(records, Gap) else usage.ended_steps(records)
        undercounted = await self._with_lost_steps(running) if isinstance(records, Gap) else set()
        has_failed = sampled.stderr and "no steps running" not in sampled.stderr.lower()
        why_none = sampled.failure().gap.why if has_failed else say("gap.no_usage")
        measured = []
        for job in jobs:
            steps = running.get(job.raw_id, [])
            if all(step.cpu_seconds is None for step in steps):
                measured += _with_gap([job], Gap(sampled.source, why_none))
                continue
            job = usage.with_usage(job, steps, ended.get(job.raw_id, []))
            job = job._replace(usage_at=sampled.at, usage_source=sampled.source)
            if job.raw_id in undercounted:
                gap = Gap(sampled.source, say("gap.ended_steps"))
                job = job._replace(cpu_seconds=None, gaps=(gap,))
            measured.append(job)
        return measured

    async def _with_lost_steps(self, running: dict[str, list[usage.JobStep]]) -> set[str]:
        """Name the jobs whose earlier steps have taken their CPU time with them."""
        names = {raw_id: [step.name for step in steps] for raw_id, steps in running.items()}
        suspects = [raw_id for raw_id in names if usage.skips_a_step(names[raw_id])]
        titles = await or_gap(self._queries.step_names(suspects)) if suspects else {}
        if isinstance(titles, Gap):
            return set(suspects)
        # Our own probes are steps too, and may be all that made the hole.
        work = {step_id for step_id, title in titles.items() if title != PROBE_NAME}
        undercounted = set()
        for raw_id in suspects:
            job_id = self._queries.ids_by_raw_id.get(raw_id)
            if usage.skips_a_step(name for name in names[raw_id] if f"{job_id}.{name}" in work):
                undercounted.add(raw_id)
        return undercounted


def _with_gap(jobs: list[Job], gap: Gap) -> list[Job]:
    return [job._replace(gaps=(gap,)) for job in jobs]
