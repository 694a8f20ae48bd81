"""What a job's processes and logs show of the jobs that it has submitted."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from bwhy_tools.base.patterns import Pattern, any_of
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.inside.look import Task

# Each of these stays until the job that it has submitted ends. `bsub -K` and `-I` become `nios`.
_WAITERS = frozenset({"bsub", "nios", "sbatch", "srun", "salloc"})
# Many a script asks about its own job or hosts, and waits for no other.
_ABOUT_ITSELF = r"[^\n;|&]{0,200}(?:\$\{?(?:slurm_job_?id|lsb_jobid)| show host)"
_QUERY = Pattern(rf"\b(?:squeue|sacct|scontrol|bjobs|bhist|bwait|qstat)\b(?!{_ABOUT_ITSELF})")
_SUBMISSION = Pattern(r"\b(?:bsub|sbatch|salloc|qsub)\b")
# By a flow manager's name, how the names of its jobs begin.
_TOOLS = {
    "snakemake": r"snakejob|[0-9a-f]{8}-[0-9a-f]{4}-",
    "nextflow": "nf-",
    "cromwell": "cromwell_",
    "dask": "dask-worker",
    "parsl": r"parsl\.",
    "submitit": "submitit",
    "toil": "toil_job",
    "dvsim": None,
}
_TOOL = Pattern(rf"(?<![a-z])(?:{'|'.join(_TOOLS)})(?![a-z])")
_JOB_NAME = Pattern(f"^(?:{'|'.join(filter(None, _TOOLS.values()))})")
_SUBMITTED = any_of(
    r"\bJob <(\d{1,12})> is submitted",
    r"\bSubmitted batch job (\d{1,12})",
    r"\b(?:external|slurm|lsf) job.?id\W{1,3}(\d{1,12})",
    r"\bsubmitted process .{0,300}> jobId: (\d{1,12})",
)
_ABOUT_A_JOB = Pattern(r"job|submit|\bid\b|^\W{0,3}\d{1,12}\W{0,3}$|作业|提交")
_NUMBER = re.compile(r"(?<![\w.:/-])\d{1,12}(?![\d.:/%-]\d|[\da-zA-Z%])")
# The scheduler's clock, and ours in a recording whose dates were moved, may differ from the host's.
_MOST_SKEW = timedelta(minutes=10)


class Waiter(NamedTuple):
    host: str
    started_at: datetime
    folder: str
    job: str | None  # where its variables tell


class DriverSigns:
    def __init__(self, evidence: Evidence):
        self._evidence = evidence
        is_seen = evidence.looks or evidence.samples
        self._tasks: list[Task] = evidence.analysis.graph.look.own if is_seen else []

    @cached_property
    def _code(self) -> str:
        """All that is seen of what it runs."""
        parts = [self._evidence.job.command]
        for task in self._tasks:
            parts += [task.process.command, task.process.script]
            frames = (frame for stack in task.process.stacks for frame in stack.frames)
            parts += [text for each in frames for text in (each.file, each.text, each.before)]
        inspections = self._evidence.inside.graph.look.inspections if self._evidence.inside else ()
        parts += [passing.command for each in inspections for passing in each.passing]
        return "\n".join(parts)

    @cached_property
    def _output(self) -> list[str]:
        """Its own logs only: another driver may write in the same folder."""
        evidence = self._evidence
        texts = [each.log.text for each in evidence.logs if each.log.certain]
        if evidence.inside:
            texts += [log.reading.log.text for log in evidence.inside.situation.own_logs]
        return texts

    @cached_property
    def waiters(self) -> list[Waiter]:
        if not self._tasks:
            return []
        look = self._evidence.analysis.graph.look
        return [
            Waiter(task.host, self._start_of(task), task.process.folder, look.awaited_job(task))
            for task in self._tasks
            if task.name in _WAITERS and not (task.parent and task.parent.name in _WAITERS)
            # In a job, this one starts a step.
            if task.name != "srun" or not self._evidence.job.queue
        ]

    def _start_of(self, task: Task) -> datetime:
        seen_at = self._evidence.job.seen_at
        looked_at = datetime.fromtimestamp(task.inspection.at, seen_at.tzinfo)
        now = looked_at if abs(looked_at - seen_at) < _MOST_SKEW else seen_at
        return now - timedelta(seconds=task.process.age)

    @cached_property
    def sessions(self) -> dict[int, bool]:
        """Its sessions, and whether each is its alone. One on a login host shares the shell's."""
        pids = {task.process.pid for task in self._tasks}
        sessions = filter(None, (task.process.session for task in self._tasks))
        return {each: bool(self._evidence.job.queue) or each in pids for each in sessions}

    @cached_property
    def folders(self) -> set[str]:
        folders = [self._evidence.job.working_folder, *(x.process.folder for x in self._tasks)]
        return set(filter(None, folders)) - {"/"}

    @cached_property
    def waits_for_jobs(self) -> bool:
        """True if it stays with a submission, asks the scheduler, or is a flow manager."""
        return bool(self.waiters or _QUERY.search(self._code) or _TOOL.search(self._code))

    @cached_property
    def submits_jobs(self) -> bool:
        return self.waits_for_jobs or bool(self.submitted or _SUBMISSION.search(self._code))

    def is_its_tools_name(self, job_name: str) -> bool:
        return bool(_JOB_NAME.search(job_name) and _TOOL.search(self._code))

    @cached_property
    def submitted(self) -> list[str]:
        """The ids that its logs give for its submissions, in their order."""
        found = (groups for text in self._output for groups in _SUBMITTED.findall(text))
        return list(dict.fromkeys("".join(groups) for groups in found))

    @cached_property
    def asked_about(self) -> set[str]:
        """The numbers in the queries that it runs, such as `bwait -w done(7)`."""
        queries = (task for task in self._tasks if _QUERY.search(task.name))
        lines = [task.process.command for task in queries]
        if self._tasks:
            loops = (
                wait for wait in self._evidence.analysis.graph.waits.values() if wait.is_polled
            )
            lines += [wait.thing for wait in loops if _QUERY.search(wait.thing)]
        return {number for line in lines for number in _NUMBER.findall(line)}

    @cached_property
    def mentioned(self) -> set[str]:
        """The numbers that its logs have in lines about jobs, which may be anything else too."""
        return _numbers_in(line for text in self._output for line in text.splitlines())

    @cached_property
    def last_mentioned(self) -> set[str]:
        return _numbers_in(line for text in self._output for line in text.strip().splitlines()[-3:])


def _numbers_in(lines: Iterable[str]) -> set[str]:
    return {n for line in lines if _ABOUT_A_JOB.search(line) for n in _NUMBER.findall(line)}
