"""A job's CPU time and memory: `sstat` has its running steps, and only `sacct` the ended ones.

7.batch|n01|cpu=00:00:04,energy=0,fs/disk=51581,mem=10862592,pages=1,vmem=224854016|10862592|109,79
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bwhy_tools.facts.job import Job
from bwhy_tools.schedulers.slurm import values
from bwhy_tools.schedulers.slurm.rows import Row, plain_rows

SSTAT_COLUMNS = "JobID,Nodelist,TRESUsageInTot,MaxRSS,Pids"


class JobStep(NamedTuple):
    name: str  # a number, "batch" or "extern"
    cpu_seconds: float | None
    peak_mb: float | None  # of its largest task
    mem_mb: float | None = None  # of all its tasks, now
    hosts: tuple[str, ...] = ()
    pids: tuple[int, ...] = ()


def parse_running_steps(text: str, columns: Sequence[str]) -> dict[str, list[JobStep]]:
    """Group the steps by their job's raw id."""
    steps = defaultdict(list)
    for row in plain_rows(text, columns):
        raw_id, _, name = row["JobID"].partition(".")
        total = values.amounts(row["TRESUsageInTot"])
        step = JobStep(
            name,
            values.seconds(total.get("cpu", "")),
            values.megabytes(row["MaxRSS"]),
            values.megabytes(total.get("mem", "")),
            values.host_list(row["Nodelist"]),
            tuple(int(pid) for pid in row["Pids"].split(",") if values.count(pid)),
        )
        steps[raw_id].append(step)
    return steps


def ended_steps(rows: Iterable[Row]) -> dict[str, list[JobStep]]:
    steps = defaultdict(list)
    for row in rows:
        raw_id, _, name = row["JobIDRaw"].partition(".")
        if name and values.given(row["End"]):
            peak = values.megabytes(row["MaxRSS"])
            steps[raw_id].append(JobStep(name, values.seconds(row["TotalCPU"]), peak))
    return steps


def skips_a_step(names: Iterable[str]) -> bool:
    """Steps are numbered from 0, so a hole shows that one has ended."""
    numbers = {int(name) for name in names if name.isdecimal()}
    return bool(numbers) and len(numbers) <= max(numbers)


def with_usage(job: Job, running: Sequence[JobStep], ended: Sequence[JobStep]) -> Job:
    steps = {step.name: step for step in [*ended, *running]}
    # The extern step holds the owner's logins to the host, and none of the job's work.
    own = [step for step in steps.values() if step.name != "extern"]
    times = [step.cpu_seconds for step in own if step.cpu_seconds is not None]
    sizes = [step.mem_mb for step in own if step.mem_mb is not None]
    mem_mb = sum(sizes) / len(job.hosts) if sizes and job.hosts else None
    peaks = [mem_mb, *(step.peak_mb for step in own)]
    return job._replace(
        cpu_seconds=sum(times) if times else None,
        mem_mb=mem_mb,
        max_mem_mb=max(filter(None, peaks), default=None),
        # The pids of a step on several hosts come in one list, in which none can be placed.
        pids=tuple(pid for step in own if step.hosts == job.hosts[:1] for pid in step.pids),
    )
