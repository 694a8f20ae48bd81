"""Reading the whole cluster with a few bulk queries."""

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap, GapKind
from bwhy_tools.base.wording import say
from bwhy_tools.checks.cycles import places_in_a_knot
from bwhy_tools.collect.seats import look_at_clients, open_claims
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.history import queries
from bwhy_tools.licenses.claims import JobIndex
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.sources.cache import Sources

# Each costs a probe.
MAX_PLACES, ROUTINE_PLACES = 16, 4


async def cpu_trails(sources: Sources, jobs: list[Job]) -> dict[str, CpuTrail] | Gap:
    form = dict[str, CpuTrail]
    return await or_gap(sources.history.ask("trails", form, lambda db: queries.trails(db, jobs)))


async def _hidden_jobs(sources: Sources, jobs: list[Job]) -> Gap | None:
    """Such a scheduler lists what the caller may see, and does not say that there is more."""
    if isinstance(sources.scheduler, GangScheduler):
        return None
    setting = await or_gap(sources.batch.why_jobs_are_hidden())
    if not isinstance(setting, str):
        return None
    sees_others = any(job.user != sources.site.user for job in jobs)
    key = "gap.some_jobs_hidden" if sees_others else "gap.jobs_hidden"
    return Gap(setting, say(key), GapKind.JOBS_HIDDEN)


async def with_clients(sources: Sources, snapshot: Snapshot, is_routine: bool = False) -> Snapshot:
    """Look at the processes wherever the lists leave a contested seat or a request in doubt.

    A routine sample submits no job, and looks only at this host and where there may be a cycle.
    """
    index = JobIndex(snapshot.jobs, snapshot.at)
    features = sorted(snapshot.licenses.features, key=lambda each: -len(each.waiters))
    contests = [index.contest(each) for each in features if each.waiters]
    claims = open_claims(contests)
    if is_routine:
        knot, here = places_in_a_knot(contests), sources.site.host or ""
        claims = [x for x in claims if x.place in knot or same_host(x.seat.host, here)]
    most = ROUTINE_PLACES if is_routine else MAX_PLACES
    clients = await look_at_clients(
        sources, claims, snapshot.licenses, snapshot.hosts, most, not is_routine
    )
    return snapshot._replace(clients=clients)


async def take_snapshot(sources: Sources) -> Snapshot:
    servers = await sources.licenses.servers()
    (census, table), licenses = await both(
        both(sources.census(), or_gap(sources.all_hosts())), sources.licenses.dated(servers)
    )
    trails = await cpu_trails(sources, census.jobs)
    hidden = await _hidden_jobs(sources, census.jobs)
    host_gaps = [table] if isinstance(table, Gap) else list(table.gaps)
    gaps = [*filter(None, [census.gap, hidden]), *host_gaps, *licenses.gaps]
    return Snapshot(
        at=sources.site.now(),
        jobs=census.jobs,
        has_details=census.has_details,
        hosts=[] if isinstance(table, Gap) else list(table.hosts.values()),
        hosts_source=table.source,
        has_all_hosts=not host_gaps,
        licenses=licenses,
        trails={} if isinstance(trails, Gap) else trails,
        gaps=[*gaps, trails] if isinstance(trails, Gap) else gaps,
    )
