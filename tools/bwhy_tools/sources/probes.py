"""Looking at a job's host. Jobs that are diagnosed together share each look."""

import re
from datetime import datetime

from bwhy_tools.base.concurrency import Once
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import Job
from bwhy_tools.node.ps import (
    PS_COLUMNS,
    Disk,
    Process,
    ProcessSample,
    parse_df,
    parse_ps,
    sort_by_job,
)
from bwhy_tools.schedulers import Probe, Prober
from bwhy_tools.schedulers.registry import Schedulers


class NodeProbes:
    def __init__(self, schedulers: Schedulers):
        self._schedulers = schedulers
        self._once = Once()

    @property
    def _prober(self) -> Prober:
        return self._schedulers.batch.probes

    async def processes(self, job: Job, sample_number: int) -> ProcessSample:
        source = f"ps @ {job.hosts[0]}"
        question = ("ps", job.hosts[0], job.user, sample_number)
        at, processes = await self._once.get(question, lambda: self._run_ps(job, source))
        by_job = sort_by_job(processes, job, self._prober.wrapped_job)
        own = by_job.pop(job.id, None)
        if not own:
            raise CouldNotLook(Gap(source, say("gap.no_own_process")))
        return ProcessSample(source, at, tuple(own), by_job)

    async def disk(self, job: Job, path: str) -> Disk:
        return await self._once.get(("df", job.hosts[0], path), lambda: self._run_df(job, path))

    async def _run_ps(self, job: Job, source: str) -> tuple[datetime, list[Process]]:
        argv = ["ps", "-u", job.user, *self._prober.wrapper_selection, "-ww", "-o", PS_COLUMNS]
        result = await self._prober.run(job, Probe(argv, gist=r"\bps -u \S+"))
        processes = parse_ps(result.stdout, result.option("-o") or PS_COLUMNS)
        if not processes or result.exit or result.dropped_bytes:
            raise CouldNotLook(Gap(source, result.failure().gap.why))
        return result.at, processes

    async def _run_df(self, job: Job, path: str) -> Disk:
        source = f"df @ {job.hosts[0]}"
        gist = rf"\bdf(?= -)|(?<=[ ']){re.escape(path)}(?=['\"]*$)"
        result = await self._prober.run(job, Probe(["df", "-Pk", path], gist))
        disk = parse_df(result.stdout, source)
        if disk is None:
            raise CouldNotLook(Gap(source, result.failure().gap.why))
        return disk
