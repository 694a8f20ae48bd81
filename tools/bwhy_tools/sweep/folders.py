"""The folders under which many jobs idle, looked at from this host."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bwhy_tools.base.concurrency import gather, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.checks.finding import Proof
from bwhy_tools.checks.readings import IdleFolder
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.node.ps import Disk, parse_df
from bwhy_tools.site import Command
from bwhy_tools.sources.cache import Sources

MAX_FOLDERS_TRIED = 5
MOSTLY = 0.8
# By a folder's path.
Folders = dict[str, tuple[IdleFolder, Disk | None]]


def top_folder(job: Job) -> str:
    """Mounts are not known from here. Two levels, as in /proj/orion, usually name one."""
    parts = job.cwd.split("/", 3)[:3] if job.cwd and job.cwd.startswith("/") else ()
    return "/".join(parts)


async def idle_folders(
    idle_jobs: Sequence[Job], unexplained: Sequence[Job], snapshot: Snapshot, sources: Sources
) -> Folders:
    """Only the `unexplained` among the idle jobs can point to their folder."""
    idle, suspects = _by_folder(idle_jobs), _by_folder(unexplained)
    running = Counter(top_folder(job) for job in snapshot.jobs if job.phase is Phase.RUNNING)
    paths = sorted(idle, key=lambda path: (-len(suspects[path]), -len(idle[path])))[
        :MAX_FOLDERS_TRIED
    ]
    looks = await gather(_look_at(path, sources) for path in paths)
    folders = {}
    for path, (hung, disk) in zip(paths, looks, strict=True):
        jobs = suspects[path]
        hosts = {job.hosts[0] for job in jobs if job.hosts}
        # One user's idle jobs share a flow as well as a folder.
        is_widespread = len(jobs) >= 3 and len(hosts) > 1 and len({job.user for job in jobs}) > 1
        idle_elsewhere = sum(map(len, suspects.values())) - len(jobs)
        is_rare_elsewhere = idle_elsewhere < (running.total() - running[path]) / 2
        stands_out = is_widespread and is_rare_elsewhere and len(jobs) >= MOSTLY * running[path]
        hosts = {job.hosts[0] for job in idle[path] if job.hosts}
        text = say("sweep.share", idle=len(idle[path]), count=running[path], hosts=len(hosts))
        share = Proof(text, idle[path][0].source)
        # A folder that answers has no outage, however many jobs idle under it.
        folders[path] = IdleFolder(path, share, hung, stands_out and disk is None), disk
    return folders


def _by_folder(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    found = defaultdict(list)
    for job in jobs:
        if not job.interactive and (folder := top_folder(job)):
            found[folder].append(job)
    return found


async def _look_at(folder: str, sources: Sources) -> tuple[Proof | None, Disk | None]:
    """This host may or may not mount the folder."""
    command = Command(["df", "-Pk", folder], sources.settings.file_timeout)
    result = await or_gap(sources.site.run(command))
    if isinstance(result, Gap):
        return None, None
    if result.exit is None:
        return Proof(result.failure().gap.text, result.source), None
    return None, parse_df(result.stdout, result.source)
