"""One snapshot after another of a few users' jobs, asking seldom for what is everyone's."""

from datetime import datetime
from typing import NamedTuple

import anyio

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.checks.activity import Basis, assess
from bwhy_tools.collect.snapshot import cpu_trails
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.host import HostTable
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Licenses, place_of
from bwhy_tools.facts.snapshot import Census, Snapshot
from bwhy_tools.sources.cache import Sources

# Someone is waiting for the first table, which can do without a server that hangs.
PATIENCE_SECONDS = 5
OUTDATED_SECONDS = 45


class Surroundings(NamedTuple):
    at: datetime
    hosts: HostTable
    licenses: Licenses
    requesters: set[str]  # the jobs whose user and host had a request queued then
    is_cut_short: bool


class OwnSnapshots:
    def __init__(self) -> None:
        self.around: Surroundings | None = None
        self.cores: dict[str, float] = {}  # by job id, between the last two snapshots
        self._runs: dict[str, tuple[Job, CpuTrail]] = {}

    async def take(self, sources: Sources, census: Census, max_age: float) -> Snapshot:
        """Hosts and licenses may be `max_age` seconds old."""
        self.around, trails = await both(
            self._surroundings(sources, census.jobs, max_age), self._follow(sources, census.jobs)
        )
        hosts, licenses = self.around.hosts, self.around.licenses
        return Snapshot(
            at=sources.site.now(),
            jobs=census.jobs,
            has_details=census.has_details,
            hosts=list(hosts.hosts.values()),
            hosts_source=hosts.source,
            has_all_hosts=not hosts.gaps,
            licenses=licenses,
            trails=trails,
            gaps=[*licenses.gaps, *hosts.gaps],
        )

    async def _follow(self, sources: Sources, jobs: list[Job]) -> dict[str, CpuTrail]:
        """A job that has worked for hours and then stops shows only over time."""
        measured = [job for job in jobs if job.cpu_seconds is not None]
        starts = {job.id: job.started_at for job in measured}
        runs = {x: run for x, run in self._runs.items() if run[0].started_at == starts.get(x)}
        new = [job for job in measured if job.id not in runs]
        recorded = await cpu_trails(sources, new) if new else {}
        trails = {} if isinstance(recorded, Gap) else recorded
        trails |= {job_id: trail for job_id, (_, trail) in runs.items()}
        self.cores, self._runs = {}, {}
        for job in measured:
            earlier, trail = runs[job.id][0] if job.id in runs else None, trails.get(job.id)
            activity = assess(job, earlier, trail=trail)
            if activity.basis is Basis.TWO_SAMPLES:
                self.cores[job.id] = round(activity.cores or 0, 2)
            first = CpuTrail(job.cpu_seconds or 0, job.usage_at or job.seen_at, job.seen_at, False)
            self._runs[job.id] = job, trail.after(job) if trail else first
        return trails

    async def _surroundings(
        self, sources: Sources, jobs: list[Job], max_age: float
    ) -> Surroundings:
        now, old = sources.site.now(), self.around
        # A request that a job has left behind would be taken for that of another on its host.
        if old and old.requesters != _beside_a_request(old.licenses, jobs):
            max_age = min(max_age, OUTDATED_SECONDS)
        if old and not old.is_cut_short and (now - old.at).total_seconds() < max_age:
            return old
        late = say("gap.hung", seconds=PATIENCE_SECONDS)
        hosts = HostTable({}, "", (Gap("hosts", late),))
        licenses = Licenses(gaps=(Gap("lmstat", late),))

        async def ask_for_hosts() -> None:
            nonlocal hosts
            found = await or_gap(sources.all_hosts())
            hosts = HostTable({}, found.source, (found,)) if isinstance(found, Gap) else found

        async def ask_for_licenses() -> None:
            nonlocal licenses
            servers = await sources.licenses.servers()
            licenses = await sources.licenses.ask(servers) if servers else Licenses()

        with anyio.move_on_after(None if old else PATIENCE_SECONDS) as patience:
            await both(ask_for_hosts(), ask_for_licenses())
        requesters = _beside_a_request(licenses, jobs)
        return Surroundings(now, hosts, licenses, requesters, patience.cancelled_caught)


def _beside_a_request(licenses: Licenses, jobs: list[Job]) -> set[str]:
    queued = {place_of(x.user, x.host) for each in licenses.features for x in each.waiters}
    return {job.id for job in jobs if any(place_of(job.user, x) in queued for x in job.hosts)}
