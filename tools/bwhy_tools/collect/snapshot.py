"""The whole cluster at one moment, from a few bulk queries."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.job import Host, Job
from bwhy_tools.facts.licenses import Licenses
from bwhy_tools.history import queries
from bwhy_tools.sources.cache import Sources


class Snapshot(NamedTuple):
    at: datetime
    jobs: list[Job]
    has_details: bool  # False: only a plain list of jobs could be had
    hosts: list[Host]
    hosts_source: str
    has_all_hosts: bool
    licenses: Licenses
    trails: Mapping[str, CpuTrail]
    gaps: list[Gap]


async def take_snapshot(sources: Sources) -> Snapshot:
    (census, table), licenses = await both(
        both(sources.census(), or_gap(sources.all_hosts())),
        sources.licenses.ask(sources.licenses.servers()),
    )
    trails = await or_gap(sources.history.ask(lambda db: queries.trails(db, census.jobs)))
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
