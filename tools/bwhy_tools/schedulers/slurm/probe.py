"""Looking at a job's host from a step inside the job itself, which never has to queue."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap, Refused
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import PROBE_NAME, Job
from bwhy_tools.node.ps import NO_JOB, Process
from bwhy_tools.schedulers import CLEAN_UP_SECONDS, Probe, Way, launch
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.entering import BE_THE_FIRST_VICTIM, require_room
from bwhy_tools.schedulers.slurm.environment import plain_env
from bwhy_tools.site import Command, Output, Site

# It ends a probe whose srun is gone, and it sets a probe's processes apart from the job's own.
_PROBE_PARENT = ("timeout", "--signal=KILL", "50")
# The search for a program would hang at a folder on a dead mount, which is what we came to find.
_SYSTEM_FIRST = "export PATH=/usr/bin:/bin:$PATH;"
_STEP_DAEMON = re.compile(r"slurmstepd: \[([0-9]+)\.(\w+)")
_GIST = r"^srun | --(?:jobid|nodelist)=\S+"
_QUEUED = re.compile(r"^srun: job ([1-9][0-9]*) queued and waiting", re.M)


def step_argv(job: Job, argv: Sequence[str], host: str | None = None) -> list[str]:
    """Ask for nothing that the job's own steps could want, or that could make this one wait."""
    srun = [
        "srun",
        "--overlap",
        f"--jobid={job.raw_id}",
        f"--nodelist={launch.checked_place(host or job.hosts[0])}",
        "--nodes=1",
        "--ntasks=1",
        "--cpus-per-task=1",
        "--mem=0",
        # Under ConstrainDevices, a step without the job's GPUs could not ask how busy they are.
        *([] if job.request.devices or job.request.devices_in_all else ["--gres=none"]),
        "--mpi=none",
        "--chdir=/",
        "--export=PATH",
        "--quiet",
        "--time=1",
        f"--job-name={PROBE_NAME}",
        *("/bin/sh", "-c", f'{BE_THE_FIRST_VICTIM}; {_SYSTEM_FIRST} exec "$@"', "sh"),
    ]
    return launch.as_words(srun, argv)


class SlurmProbes:
    needs_a_slot = False
    # Each step's daemon belongs to root, and its title names the job.
    wrapper_selection = ("-C", "slurmstepd")

    def __init__(self, client: QueryClient, ids_by_raw_id: Mapping[str, str]):
        self._client = client
        self._ids_by_raw_id = ids_by_raw_id

    def marks_of(self, job: Job) -> dict[str, str]:
        return {"SLURM_JOB_ID": job.raw_id}

    def ways_in(self, job: Job) -> list[Way]:
        return [Way("srun", self.run, enters_the_job=True)]

    async def run(self, job: Job, probe: Probe, host: str | None = None) -> Output:
        client, host = self._client, host or job.hosts[0]
        source = probe.source(host)
        if job.user != client.site.user:
            raise CouldNotLook(Gap(source, say("gap.owner_probes")))
        require_room(job, source)
        argv = step_argv(job, [*_PROBE_PARENT, *probe.argv], host)
        command = replace(probe.command(argv, _GIST, client.settings), env=client.env)
        result = await or_gap(client.site.run(command))
        if isinstance(result, Gap):
            raise CouldNotLook(Gap(source, result.why))
        # Slurm 22.05 says so to a user whose primary group is not the job's.
        if "Invalid job credential" in result.stderr:
            raise CouldNotLook(Gap(source, say("gap.job_credential")))
        if result.exit is None or "Unable to create step" in result.stderr:
            raise CouldNotLook(Gap(source, result.failure().gap.why))
        return result

    async def run_anywhere(self, queue: str | None, host: str | None, probe: Probe) -> Output:
        raise Refused(say("refusal.step_form"))

    def wrapped_job(self, process: Process) -> str | None:
        if daemon := _STEP_DAEMON.match(process.command):
            raw_id, step = daemon.groups()
            return NO_JOB if step == "extern" else self._ids_by_raw_id.get(raw_id, raw_id)
        is_probe = process.program == "timeout" and " ".join(_PROBE_PARENT) in process.command
        # srun waits on a lock for as long as its step runs, which would look like a deadlock.
        return NO_JOB if is_probe or process.program == "srun" else None


async def withdraw(site: Site, printed: str) -> None:
    """Remove the job that a license prefix has queued. Ending `srun` alone leaves it pending."""
    if queued := _QUEUED.search(printed):
        command = Command(["scancel", queued[1]], CLEAN_UP_SECONDS, env=plain_env(site.env))
        await or_gap(site.run(command))
