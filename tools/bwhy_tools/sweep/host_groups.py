"""Jobs that share a sick host, or a sick file system."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from bwhy_tools.base.concurrency import gather, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.checks import cite
from bwhy_tools.checks.finding import Proof
from bwhy_tools.checks.running.host import (
    HEAVY_PAGING,
    STARVED_CORES,
    is_overloaded,
    is_short_of_memory,
)
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.node.ps import parse_df
from bwhy_tools.site import Command
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.groups import Group, Pool

MAX_FOLDERS_TRIED = 5
MOSTLY = 0.8


def host_groups(pool: Pool, snapshot: Snapshot) -> Iterator[Group]:
    on_host = defaultdict(list)
    for job in pool.left():
        for name in job.hosts:
            on_host[name].append(job)
    known = {host.name.partition(".")[0]: host for host in snapshot.hosts}
    known |= {host.name: host for host in snapshot.hosts}
    hosts = {
        name: known.get(name) or known.get(name.partition(".")[0], Host(name)) for name in on_host
    }
    # Dead hosts come first, so that a job on several is put down to the right one.
    for name, host in sorted(hosts.items(), key=lambda pair: pair[1].reachable is not False):
        jobs = on_host[name]
        lost = [job for job in jobs if job.phase is Phase.OUT_OF_CONTACT]
        running = [job for job in jobs if job.phase is Phase.RUNNING]
        slow = [job for job in running if pool.is_idle(job) or _is_starved(job)]
        source = snapshot.hosts_source
        if host.reachable is False:
            summary = say("sweep.host_unreachable", host=name, status=host.status)
            taken = pool.take(lost + running)
            yield Group("host-unreachable", name, summary, taken, not lost, [], "hosts")
        elif taken := pool.take(job for job in lost if job.hosts[0] == name):
            summary = say("sweep.out_of_contact", host=name, status=host.status)
            yield Group("host-unreachable", name, summary, taken, True, [], "hosts")
        elif is_short_of_memory(host) and (host.paging_rate or 0) >= HEAVY_PAGING:
            proofs = [cite.host_memory(host, source)]
            summary = say("sweep.memory_pressure", host=name)
            yield Group("memory-pressure", name, summary, pool.take(slow), True, proofs, "hosts")
        elif is_overloaded(host):
            proofs = [cite.host_load(host, source)]
            summary = say("sweep.host_overload", host=name)
            yield Group("host-overload", name, summary, pool.take(slow), True, proofs, "hosts")


def _is_starved(job: Job) -> bool:
    return job.idle_factor is not None and job.idle_factor < STARVED_CORES * job.slots


def _top_folder(job: Job) -> str | None:
    """Mounts are not known from here. Two levels, as in /proj/orion, usually name one."""
    parts = job.cwd.split("/", 3)[:3] if job.cwd and job.cwd.startswith("/") else ()
    return "/".join(parts) or None


async def file_system_groups(pool: Pool, snapshot: Snapshot, sources: Sources) -> list[Group]:
    idle = defaultdict(list)
    for job in pool.idle():
        if not job.interactive and (folder := _top_folder(job)):
            idle[folder].append(job)
    running = Counter(_top_folder(job) for job in snapshot.jobs if job.phase is Phase.RUNNING)
    folders = sorted(idle, key=lambda folder: -len(idle[folder]))[:MAX_FOLDERS_TRIED]
    looks = await gather(_look_at(folder, sources) for folder in folders)
    groups = []
    for folder, trouble in zip(folders, looks, strict=True):
        jobs = idle[folder]
        hosts = {job.hosts[0] for job in jobs if job.hosts}
        # One user's idle jobs share a flow as well as a folder.
        is_widespread = len(jobs) >= 3 and len(hosts) > 1 and len({job.user for job in jobs}) > 1
        idle_elsewhere = sum(map(len, idle.values())) - len(jobs)
        stands_out = idle_elsewhere < (running.total() - running[folder]) / 2
        if trouble or (is_widespread and stands_out and len(jobs) >= MOSTLY * running[folder]):
            cause, proofs = trouble or ("io-hang", [])
            share = say("sweep.share", idle=len(jobs), count=running[folder], hosts=len(hosts))
            summary = say(f"sweep.{cause.replace('-', '_')}", folder=folder)
            proofs.append(Proof(share, jobs[0].source))
            groups.append(Group(cause, folder, summary, pool.take(jobs), True, proofs))
    return groups


async def _look_at(folder: str, sources: Sources) -> tuple[str, list[Proof]] | None:
    """Ask this host about the folder, which it may or may not mount."""
    command = Command(["df", "-Pk", folder], sources.settings.file_timeout)
    result = await or_gap(sources.site.run(command))
    if isinstance(result, Gap):
        return None
    if result.exit is None:
        return "io-hang", [Proof(result.failure().gap.text, result.source)]
    disk = parse_df(result.stdout, result.source)
    return ("disk-full", [cite.disk_space(disk)]) if disk and disk.full else None
