"""The LSF commands that make a change to a job."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.change import Change, Expected, Step, Values, modified, requeued
from bwhy_tools.facts.job import PROBE_NAME, WAITING, Job, Phase
from bwhy_tools.facts.request import Per
from bwhy_tools.schedulers import TRACE_SECONDS, trace_command
from bwhy_tools.schedulers.lsf.probe import probe_argv, withdraw
from bwhy_tools.schedulers.lsf.site_setup import SiteSetup
from bwhy_tools.schedulers.lsf.values import MB_PER_UNIT
from bwhy_tools.site import TAIL_BYTES, Command, Output, Site

_CANCELLING = {"any-host": ["-mn"], "start-now": ["-bn"], "drop-dependency": ["-wn"]}

# What a site must switch on, beside LSB_MOD_ALL_JOBS, for each change to a running job.
_IN_PLACE = {
    "extend-time": [],
    "extend-cpu": ["LSB_JOB_CPULIMIT"],
    "extend-memory": ["LSB_JOB_MEMLIMIT"],
    "extend-reservation": [],
}

_HOST_TYPE = re.compile(r"\btype *[=!]=? *(\w+)")

INTERACTIVE_SECONDS = 330
_STOPPED = (Phase.SUSPENDED_BY_USER, Phase.HELD)
_ENDED = {Phase.FAILED: ["-e"], Phase.DONE: ["-d"]}
_EXPECTED = {
    "kill": Expected(phases=(Phase.FAILED,)),
    "stop": Expected(phases=_STOPPED),
    "resume": Expected(leaves=_STOPPED),
    "requeue-hold": Expected(phases=(Phase.HELD,)),
}


class LsfChanges:
    def __init__(self, site: Site, settings: Settings, setup: SiteSetup):
        self._site = site
        self._settings = settings
        self._setup = setup

    def allows(self, job: Job, kind: str) -> bool:
        return job.user == self._site.user

    def expected(self, job: Job, kind: str) -> Expected | None:
        return requeued(job) if kind == "requeue" else _EXPECTED.get(kind)

    async def steps(self, job: Job, change: Change) -> list[Step]:
        def step(kind: str, *argv: str) -> Step:
            return Step([*argv, job.id], self.expected(job, kind))

        match change:
            case Change(kind="resume"):
                return [step("resume", "bresume")] if await self._may_resume(job) else []
            case Change(kind="continue"):
                # LSF resumes only a job that it has stopped itself.
                return [step("stop", "bstop"), step("resume", "bresume")]
            case Change(kind="kill"):
                return [step("kill", "bkill")]
            case Change(kind="switch" | "switch-sooner", queue=str(queue)):
                return [Step(["bswitch", queue, job.id], modified(change.values))]
            case Change(kind="throttle", throttle=int(limit)):
                return [Step(["bmod", "-J", f"%{limit}", job.id], modified(change.values))]
            case Change(kind="trace", pid=int(pid)):
                probe_queue = self._settings.probe_queue or job.queue
                argv = probe_argv(probe_queue, job.hosts[0], trace_command(pid), self._settings)
                return [Step(argv, None)]
            case Change(kind=kind) if kind in _IN_PLACE:
                return await self._in_place(job, change)
            case _ if job.forgotten or (job.interactive and job.phase not in WAITING):
                # A restarted interactive job would have no terminal.
                return []
            case Change(kind="requeue"):
                return [step("requeue", *_requeue(job))]
            case Change(kind="start-now") if not await self._setup.is_ibm():
                # Volclava accepts `bmod -bn`, and moves the start time to the year 2106.
                return []
        options, values = await self._modification(job, change)
        if not options:
            return []
        modify = Step(["bmod", *options, job.id], modified(values))
        if job.phase in WAITING:
            return [modify]
        # These changes need it to wait. A requeue keeps its id, command and environment.
        return [step("requeue-hold", *_requeue(job), "-H"), modify, step("resume", "bresume")]

    async def submit_options(self, job: Job, change: Change) -> list[str]:
        return (await self._modification(job, change))[0]

    async def act(self, argv: Sequence[str]) -> Output:
        # One try: LSF itself must not send the request a second time.
        command = Command(argv, self._settings.command_timeout, TAIL_BYTES, {"LSB_NTRIES": "1"})
        if argv[0] == "bsub" and "-I" in argv:
            is_trace = PROBE_NAME in argv
            timeout = (
                self._settings.probe_timeout + TRACE_SECONDS if is_trace else INTERACTIVE_SECONDS
            )
            command = replace(command, timeout=timeout, on_cut=partial(withdraw, self._site))
        return await self._site.run(command)

    def suspension(self, job: Job) -> tuple[list[str], list[str]]:
        return ["bstop", job.id], ["bresume", job.id]

    def memory_option(self, amount: str) -> str:
        return f'-R "{self._settings.memory_request.format(amount=amount)}"'

    async def _may_resume(self, job: Job) -> bool:
        is_admins = any(re.search(r"by (?:the )?(?:LSF )?admin", each) for each in job.reasons)
        if not is_admins or self._site.user == "root" or job.user != self._site.user:
            return True
        return bool(await self._setup.is_on("ENABLE_USER_RESUME"))

    async def _in_place(self, job: Job, change: Change) -> list[Step]:
        """Change a running job's limit, if the site allows that."""
        switches = ["LSB_MOD_ALL_JOBS", *_IN_PLACE[change.kind]]
        if not all([await self._setup.is_on_in_conf(name) for name in switches]):
            return []
        if change.minutes:
            option = "-W" if change.kind == "extend-time" else "-c"
            return [Step(["bmod", option, str(change.minutes), job.id], modified(change.values))]
        if change.kind == "extend-reservation":
            options, values = await self._modification(job, change)
            return [Step(["bmod", *options, job.id], modified(values))] if options else []
        limit = await self._memory_limit(job, change.memory_mb or 0)
        return [Step(["bmod", *limit, job.id], Expected(renews="mem_limit_mb"))] if limit else []

    async def _modification(self, job: Job, change: Change) -> tuple[list[str], Values]:
        """Spell out a change for `bmod`, and what it leaves. Those with a value suit `bsub` too."""
        queue = ["-q", change.queue] if change.queue else []
        match change:
            case Change(kind="move", host=str(host)):
                return ["-m", host], change.values
            case Change(kind="avoid-hosts"):
                resources = _without_hosts(job, change.avoided)
                return ["-R", resources] if resources else [], {"resources": [resources]}
            case Change(kind="more-time", minutes=int(minutes)):
                return [*queue, "-W", str(minutes)], change.values
            case Change(slots=int(slots)):
                return ["-n", str(slots)], {"slots": [slots]}
            case Change(kind="more-cpu", minutes=int(minutes)):
                return ["-c", str(minutes)], change.values
            case Change(memory_mb=int(memory_mb)):
                resources = await self._reservation(job, memory_mb)
                has_limit = change.kind == "more-memory" and job.mem_limit_mb
                limit = await self._memory_limit(job, memory_mb) if has_limit else []
                is_spelled = resources and (limit or not has_limit)
                return ["-R", resources or "", *limit] if is_spelled else [], {
                    "resources": [resources]
                }
            case _:
                return _CANCELLING.get(change.kind, []), change.values

    async def _reservation(self, job: Job, memory_mb: int) -> str | None:
        each_mb = job.request.with_memory(memory_mb, job.slots).mem_mb or 0
        unit_mb = MB_PER_UNIT[(await self._setup.memory_unit())[0]]
        # Rounded up to a whole GB, it could be more than any host has.
        is_coarse = unit_mb > 1 and (job.request.mem_per is Per.TASK or job.phase in WAITING)
        amount = f"{each_mb / unit_mb:.2f}" if is_coarse else math.ceil(each_mb / unit_mb)
        # A suffix that the queue gave would be lost, since the job's own amount replaces that one.
        suffix = re.search(r"\bmem *= *[\w.]+(/\w+)", job.request.text or "")
        spelled = f"{amount}{suffix[1] if suffix else ''}"
        return _with_memory(job.resources or "", spelled, self._settings.memory_request)

    async def _memory_limit(self, job: Job, memory_mb: int) -> list[str]:
        """Empty: the unit of `-M` is not known, and this LSF takes none."""
        limit_mb = job.limit_beside(memory_mb)
        unit = await self._setup.limit_unit()
        if unit != await self._setup.memory_unit() and await self._setup.is_recent_ibm():
            return ["-M", f"{math.ceil(limit_mb)}MB"]
        return ["-M", str(math.ceil(limit_mb / MB_PER_UNIT[unit[0]]))] if unit else []


def _requeue(job: Job) -> list[str]:
    return ["brequeue", *_ENDED.get(job.phase, [])]


def _without_hosts(job: Job, hosts: Sequence[str]) -> str | None:
    """Add to the job's own selection, since `bmod -R` replaces the whole requirement."""
    # A name with a dash or a dot would be read as an expression.
    names = [host if host.isalnum() else f"'{host}'" for host in hosts]
    terms, resources = [f"hname!={name}" for name in names], job.resources or ""
    # A term on a string turns LSF's default from the submission host's type to any type.
    if _HOST_TYPE.findall(job.request.text or "") == ["local"] and not _HOST_TYPE.search(resources):
        terms.append("type==local")
    avoided = " && ".join(terms)
    rest = re.sub(r"\b\w++\[[^\[\]]*\]", "", resources).strip()
    if rest or resources.count("select[") > 1:
        return None
    changed, found = re.subn(r"select\[([^\[\]]+)\]", rf"select[(\1) && {avoided}]", resources)
    return changed if found else f"select[{avoided}] {resources}".strip()


def _with_memory(resources: str, amount: str, template: str) -> str | None:
    """Change the memory and keep the rest, since `bmod -R` replaces the whole requirement."""
    if resources.count("rusage[") > 1 or "||" in resources or "{" in resources:
        return None
    if "rusage[" not in resources:
        return f"{resources} {template.format(amount=amount)}".strip()
    changed, found = re.subn(r"(rusage\[[^\[\]]*?\bmem) *= *[\w./]+", rf"\1={amount}", resources)
    return changed if found else resources.replace("rusage[", f"rusage[mem={amount}:")
