"""The Slurm commands that make a change to a job, and who may run them."""

from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.schedulers import trace_command
from bwhy_tools.schedulers.slurm.probe import step_argv
from bwhy_tools.schedulers.slurm.reasons import is_admins_hold

_CANCELLING = {
    "any-host": "ReqNodeList=",
    "start-now": "StartTime=now",
    "drop-dependency": "Dependency=",
}


def needs_an_admin(job: Job, kind: str) -> bool:
    if kind == "resume":
        return job.state == "SUSPENDED" or is_admins_hold(job.reasons)
    return kind == "stop"


def commands_for(job: Job, change: Change) -> list[list[str]]:
    if job.forgotten:
        return []
    match change:
        case Change(kind="kill"):
            return [["scancel", job.id]]
        case Change(kind="resume") if job.phase is Phase.HELD:
            return [["scontrol", "release", job.id]]
        case Change(kind="resume") if job.state == "SUSPENDED":
            return [["scontrol", "resume", job.id]]
        case Change(kind="resume" | "continue"):
            # Without --full, the batch script and its children get no signal.
            return [["scancel", "--signal=CONT", "--full", job.id]]
        case Change(kind="trace", pid=int(pid)):
            return [step_argv(job, trace_command(pid))]
        case Change(kind="requeue"):
            return [["scontrol", "requeue", job.id]] if _can_restart(job) else []
        case _:
            return _updated(job, change)


def _can_restart(job: Job) -> bool:
    return job.may_requeue and not job.interactive


def _updated(job: Job, change: Change) -> list[list[str]]:
    fields = _fields(change)
    update = ["scontrol", "update", f"JobId={job.id}", *fields]
    if job.phase in WAITING:
        return [update] if fields else []
    # A switch is offered as keeping the job's progress, which Slurm cannot do.
    if not fields or change.kind == "switch" or not _can_restart(job):
        return []
    return [["scontrol", "requeuehold", job.id], update, ["scontrol", "release", job.id]]


def _fields(change: Change) -> list[str]:
    partition = [f"Partition={change.queue}"] if change.queue else []
    match change:
        case Change(kind="switch"):
            return partition
        case Change(kind="move", host=str(host)):
            return [f"ReqNodeList={host}"]
        case Change(kind="more-time", minutes=int(minutes)):
            return [*partition, f"TimeLimit={minutes}"]
        case Change(memory_mb=int(memory_mb)):
            return [f"MinMemoryNode={memory_mb}"]
        case _:
            return [_CANCELLING[change.kind]] if change.kind in _CANCELLING else []


def submit_options(change: Change) -> list[str]:
    partition = [f"--partition={change.queue}"] if change.queue else []
    match change:
        case Change(kind="more-time", minutes=int(minutes)):
            return [*partition, f"--time={minutes}"]
        case Change(memory_mb=int(memory_mb)):
            return [f"--mem={memory_mb}"]
        case _:
            return []
