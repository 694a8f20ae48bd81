"""What Slurm itself writes into a job's output.

slurmstepd: error: *** JOB 7 ON n01 CANCELLED AT 2026-12-26T07:30:00 DUE TO TIME LIMIT ***
[2026-12-26T07:30:00.120] error: Detected 1 oom_kill event in StepId=7.batch. Some of ...
"""

import re
from itertools import takewhile

from bwhy_tools.facts.job import Ending, Job

_SLURMS = r"^(?:slurmstepd(?:-\S+)?:|\[[\dT:.-]+\]) error: "
_CANCELLED = re.compile(rf"{_SLURMS}\*\*\* (?:JOB|STEP) \S+ ON .* \*\*\*\n?", re.M)
_REQUEUED = re.compile(
    rf"{_SLURMS}\*\*\* JOB (?>.* DUE TO (?:JOB REQUEUE|PREEMPTION|NODE)).*\n", re.M
)
_OUT_OF_MEMORY = re.compile(
    rf"{_SLURMS}(Detected \d+ oom.kill event.*?\.(?= )|.*[Ee]xceeded (?:\w+ )?memory limit.*)", re.M
)
_STEP_TIMED_OUT = re.compile(rf"{_SLURMS}\*\*\* (STEP .* DUE TO TIME LIMIT)", re.M)
_AFTERMATH = re.compile(rf"{_SLURMS}|^srun: |\b(?:Killed|Terminated)\b|^\s*$")
_JOB_CANCELLED_AFTER_STEP = re.compile(r"\A(?>.*?\*\*\* STEP ).*\*\*\* JOB ", re.S)
# A step that waits for resources repeats this whenever another ends, such as our own probe.
_WOKEN = re.compile(r"^srun: Job \S+ step creation still disabled.*\n", re.M)


def own_output(text: str, job: Job) -> str:
    """Leave out Slurm's notices, and an earlier run's output where the site appends to files."""
    this_run = text if job.ended_at else _REQUEUED.split(text)[-1]
    return _WOKEN.sub("", _CANCELLED.sub("", this_run))


def with_noticed_ending(job: Job, log: str) -> Job:
    """An end at a limit may show as a plain failure or a cancellation, but for the log."""
    # A script may go on after one of its steps was ended, and then end for another reason.
    last_words = "\n".join(reversed(list(takewhile(_AFTERMATH.search, log.splitlines()[::-1]))))
    was_asked_for = job.killed_by not in (None, "root") or (
        job.state == "CANCELLED" and _JOB_CANCELLED_AFTER_STEP.search(last_words)
    )
    if was_asked_for:
        return job
    # A script that passes on the code of SIGKILL may still have its own last word.
    searched = "\n".join(log.splitlines()[-8:]) if job.exit_code == 137 else last_words
    if notice := _OUT_OF_MEMORY.search(searched):
        return job._replace(ending=Ending.MEMORY_LIMIT, end_reason=notice[1], killed_by=None)
    if job.state == "FAILED" and (notice := _STEP_TIMED_OUT.search(last_words)):
        return job._replace(ending=Ending.STEP_RUN_LIMIT, end_reason=notice[1])
    return job
