"""Looking at a job's host from a step inside the job itself, which never has to queue."""

import re
from collections.abc import Mapping, Sequence

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import PROBE_NAME, Job
from bwhy_tools.node.ps import NO_JOB, Process
from bwhy_tools.schedulers import CLEAN_UP_SECONDS, MAX_PROBE_BYTES, launch
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.slurm.environment import plain_env
from bwhy_tools.site import Command, Output, Site

# It ends a probe whose srun is gone, and it sets a probe's processes apart from the job's own.
_PROBE_PARENT = ("timeout", "--signal=KILL", "50")
_STEP_DAEMON = re.compile(r"slurmstepd: \[([0-9]+)\.(\w+)")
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
        "--gres=none",
        "--mpi=none",
        "--chdir=/",
        "--export=PATH",
        "--quiet",
        "--time=1",
        f"--job-name={PROBE_NAME}",
    ]
    return launch.as_words(srun, argv)


async def run_probe(client: QueryClient, job: Job, host: str, argv: Sequence[str]) -> Output:
    """Return what the command printed on the host. Raises `CouldNotLook` if it did not run."""
    source = f"{argv[0]} @ {host}"
    if job.user != client.site.user:
        raise CouldNotLook(Gap(source, say("gap.owner_probes")))
    timeout = client.settings.probe_timeout
    step = step_argv(job, [*_PROBE_PARENT, *argv], host)
    result = await or_gap(client.site.run(Command(step, timeout, MAX_PROBE_BYTES, client.env)))
    if isinstance(result, Gap):
        raise CouldNotLook(Gap(source, result.why))
    if result.exit is None or "Unable to create step" in result.stderr:
        raise CouldNotLook(Gap(source, result.failure().gap.why))
    return result


def wrapped_job(process: Process, ids_by_raw_id: Mapping[str, str]) -> str | None:
    if daemon := _STEP_DAEMON.match(process.command):
        return NO_JOB if daemon[2] == "extern" else ids_by_raw_id.get(daemon[1], daemon[1])
    is_probe = process.program == "timeout" and " ".join(_PROBE_PARENT) in process.command
    # srun waits on a lock for as long as its step runs, which would look like a deadlock.
    return NO_JOB if is_probe or process.program == "srun" else None


async def withdraw(site: Site, printed: str) -> None:
    """Remove the job that a license prefix has queued. Ending `srun` alone leaves it pending."""
    if queued := _QUEUED.search(printed):
        command = Command(["scancel", queued[1]], CLEAN_UP_SECONDS, env=plain_env(site.env))
        await or_gap(site.run(command))
