"""The LSF commands that make a change to a job."""

import math
import re

from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.schedulers import trace_command
from bwhy_tools.schedulers.lsf.probe import probe_argv
from bwhy_tools.schedulers.lsf.values import MB_PER_UNIT

_CANCELLING = {"any-host": ["-mn"], "start-now": ["-bn"], "drop-dependency": ["-wn"]}


def commands_for(job: Job, change: Change, settings: Settings, unit: str) -> list[list[str]]:
    match change:
        case Change(kind="resume"):
            return [["bresume", job.id]]
        case Change(kind="continue"):
            # LSF resumes only a job that it has stopped itself.
            return [["bstop", job.id], ["bresume", job.id]]
        case Change(kind="kill"):
            return [["bkill", job.id]]
        case Change(kind="switch", queue=str(queue)):
            return [["bswitch", queue, job.id]]
        case Change(kind="trace", pid=int(pid)):
            return [probe_argv(settings.probe_queue or job.queue, job.hosts[0], trace_command(pid))]
        case _ if job.forgotten or (job.interactive and job.phase not in WAITING):
            # A restarted interactive job would have no terminal.
            return []
        case Change(kind="requeue"):
            return [[*_requeue(job), job.id]]
        case _:
            options = options_for(job, change, settings, unit)
            return _modified(job, options) if options else []


def options_for(job: Job, change: Change, settings: Settings, unit: str) -> list[str]:
    """Spell out a change for `bmod`. Those that set a value suit `bsub` too."""
    queue = ["-q", change.queue] if change.queue else []
    match change:
        case Change(kind="move", host=str(host)):
            return ["-m", host]
        case Change(kind="more-time", minutes=int(minutes)):
            return [*queue, "-W", str(minutes)]
        case Change(kind="more-cpu", minutes=int(minutes)):
            return ["-c", str(minutes)]
        case Change(memory_mb=int(memory_mb)):
            amount = math.ceil(memory_mb / MB_PER_UNIT[unit[0]])
            resources = _with_memory(job.resources or "", amount, settings.memory_request)
            limit = ["-M", str(amount)] if change.kind == "more-memory" and job.mem_limit_mb else []
            return ["-R", resources, *limit] if resources else []
        case _:
            return _CANCELLING.get(change.kind, [])


def _requeue(job: Job) -> list[str]:
    return ["brequeue", "-e"] if job.phase is Phase.FAILED else ["brequeue"]


def _modified(job: Job, options: list[str]) -> list[list[str]]:
    modify = ["bmod", *options, job.id]
    if job.phase in WAITING:
        return [modify]
    # Only a waiting job can be changed. Requeueing it held keeps its id, command and environment.
    return [[*_requeue(job), "-H", job.id], modify, ["bresume", job.id]]


def _with_memory(resources: str, amount: int, template: str) -> str | None:
    """Change the memory and keep the rest, since `bmod -R` replaces the whole requirement."""
    if resources.count("rusage[") > 1 or "||" in resources or "{" in resources:
        return None
    if "rusage[" not in resources:
        return f"{resources} {template.format(amount=amount)}".strip()
    changed, found = re.subn(r"(rusage\[[^\]]*?\bmem) *= *[\w.]+", rf"\1={amount}", resources)
    return changed if found else resources.replace("rusage[", f"rusage[mem={amount}:")
