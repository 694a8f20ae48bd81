"""Reading the whole cluster with a few bulk queries."""

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.history import queries
from bwhy_tools.sources.cache import Sources


async def take_snapshot(sources: Sources) -> Snapshot:
    (census, table), licenses = await both(
        both(sources.census(), or_gap(sources.all_hosts())),
        sources.licenses.ask(sources.licenses.servers()),
    )
    trails = await or_gap(
        sources.history.ask(
            "trails", dict[str, CpuTrail], lambda db: queries.trails(db, census.jobs)
        )
    )
    host_gaps = [table] if isinstance(table, Gap) else list(table.gaps)
    gaps = [*filter(None, [census.gap]), *host_gaps, *licenses.gaps]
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
