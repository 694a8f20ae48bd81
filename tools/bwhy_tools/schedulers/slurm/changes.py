"""The Slurm commands that make a change to a job, and who may run them."""

from collections.abc import Sequence
from functools import partial

from bwhy_tools.base.concurrency import Once, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.change import Change, Expected, Step, modified, requeued
from bwhy_tools.facts.job import SUSPENDED, WAITING, Job, Phase
from bwhy_tools.schedulers import TRACE_SECONDS, trace_command
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.slurm.probe import step_argv
from bwhy_tools.schedulers.slurm.reasons import is_admins_hold
from bwhy_tools.schedulers.slurm.rows import plain_rows
from bwhy_tools.schedulers.slurm.values import host_list
from bwhy_tools.site import TAIL_BYTES, Command, Output

_CANCELLING = {
    "any-host": "ReqNodeList=",
    "start-now": "StartTime=now",
    "drop-dependency": "Dependency=",
}


_EXPECTED = {
    "hold": Expected(phases=(Phase.HELD,), reason="Held"),
    "requeue-hold": Expected(phases=(Phase.HELD,)),
    "stop": Expected(phases=tuple(sorted(SUSPENDED))),
    "resume": Expected(leaves=(Phase.HELD, *sorted(SUSPENDED))),
}


class SlurmChanges:
    def __init__(self, client: QueryClient):
        self._client = client
        self._site = client.site
        self._settings = client.settings
        self._once = Once()

    def allows(self, job: Job, kind: str) -> bool:
        is_admins = job.state == "SUSPENDED" or is_admins_hold(job.reasons)
        needs_an_admin = kind == "stop" or (kind == "resume" and is_admins)
        return self._site.user == "root" or (job.user == self._site.user and not needs_an_admin)

    def expected(self, job: Job, kind: str) -> Expected | None:
        match kind:
            case "kill":
                # A job's processes get 30 s to end, and a hung one may never do so.
                return Expected(states=tuple(sorted({"CANCELLED", "COMPLETING"} - {job.state})))
            case "continue" if job.state == "STOPPED":
                return Expected(phases=(Phase.RUNNING,))
            case "requeue":
                return requeued(job)
            case _:
                return _EXPECTED.get(kind)

    async def steps(self, job: Job, change: Change) -> list[Step]:
        def step(kind: str, *argv: str) -> Step:
            return Step([*argv, job.id], self.expected(job, kind))

        if job.forgotten:
            return []
        match change:
            case Change(kind="kill"):
                return [step("kill", "scancel")]
            case Change(kind="resume") if job.phase is Phase.HELD:
                return [step("resume", "scontrol", "release")]
            case Change(kind="resume") if job.state == "SUSPENDED":
                return [step("resume", "scontrol", "resume")]
            case Change(kind="resume" | "continue"):
                # Without --full, the batch script and its children get no signal.
                return [step("continue", "scancel", "--signal=CONT", "--full")]
            case Change(kind="trace", pid=int(pid)):
                return [Step(step_argv(job, trace_command(pid)), None)]
            case Change(kind=kind) if kind.startswith("extend-"):
                # Only an administrator may raise a running job's time limit, and nobody its memory.
                if kind != "extend-time" or self._site.user != "root":
                    return []
                argv = ["scontrol", "update", f"JobId={job.id}", f"TimeLimit={change.minutes}"]
                return [Step(argv, modified(change.values))]
            case Change(kind="requeue"):
                return [step("requeue", "scontrol", "requeue")] if _can_restart(job) else []
        memory = {"requested_mem_mb": [change.memory_mb]} if change.memory_mb else {}
        fields, expected = _fields(change), modified(change.values | memory)
        if change.avoided:
            # The job's row does not show this list. scontrol reports a refusal, so that decides.
            fields, expected = await self._exclusion(job, change), _EXPECTED["requeue-hold"]
        update = Step(["scontrol", "update", f"JobId={job.id}", *fields], expected)
        if change.kind == "resume-elsewhere":
            is_possible = fields and self.allows(job, "resume")
            return [update, step("resume", "scontrol", "release")] if is_possible else []
        if job.phase in WAITING:
            return [update] if fields else []
        # A switch is offered as keeping the job's progress, which Slurm cannot do.
        if not fields or change.kind == "switch" or not _can_restart(job):
            return []
        hold = step("requeue-hold", "scontrol", "requeuehold")
        return [hold, update, step("resume", "scontrol", "release")]

    async def _exclusion(self, job: Job, change: Change) -> list[str]:
        """A new list replaces the job's own, so without that nothing is offered."""
        by_job = await or_gap(self._once.get(job.user, partial(self._excluded_hosts, job.user)))
        if isinstance(by_job, Gap) or job.id not in by_job:
            return []
        hosts = dict.fromkeys([*host_list(by_job[job.id]), *change.avoided])
        return [f"ExcNodeList={','.join(hosts)}"]

    async def _excluded_hosts(self, user: str) -> dict[str, str]:
        options = ["--noheader", "--all", "--array", "--states=all", f"--user={user}"]
        listed = await self._client.ask_whole("squeue", *options, "--format=%i|%x")
        return {row["id"]: row["hosts"] for row in plain_rows(listed.stdout, ("id", "hosts"))}

    async def submit_options(self, job: Job, change: Change) -> list[str]:
        partition = [f"--partition={change.queue}"] if change.queue else []
        match change:
            case Change(kind="more-time", minutes=int(minutes)):
                return [*partition, f"--time={minutes}"]
            case Change(memory_mb=int(memory_mb)):
                return [f"--mem={memory_mb}"]
            case Change(slots=int(slots)):
                return [f"--cpus-per-task={slots}"]
            case _:
                return []

    def suspension(self, job: Job) -> tuple[list[str], list[str]]:
        return ["scontrol", "suspend", job.id], ["scontrol", "resume", job.id]

    def memory_option(self, amount: str) -> str:
        return f"--mem={amount}"

    async def act(self, argv: Sequence[str]) -> Output:
        timeout = self._settings.command_timeout
        if argv[0] == "srun":
            timeout = self._settings.probe_timeout + TRACE_SECONDS
        # A new job inherits the environment, and should not get our time format.
        env = {**self._client.env, "SLURM_TIME_FORMAT": None}
        return await self._site.run(Command(argv, timeout, TAIL_BYTES, env))


def _can_restart(job: Job) -> bool:
    return job.may_requeue and not job.interactive


def _fields(change: Change) -> list[str]:
    partition = [f"Partition={change.queue}"] if change.queue else []
    match change:
        case Change(kind="switch" | "switch-sooner"):
            return partition
        case Change(kind="move", host=str(host)):
            return [f"ReqNodeList={host}"]
        case Change(kind="throttle", throttle=int(limit)):
            return [f"ArrayTaskThrottle={limit}"]
        case Change(kind="more-time", minutes=int(minutes)):
            return [*partition, f"TimeLimit={minutes}"]
        case Change(memory_mb=int(memory_mb)):
            return [f"MinMemoryNode={memory_mb}"]
        case _:
            return [_CANCELLING[change.kind]] if change.kind in _CANCELLING else []
