"""Finding the jobs and the processes behind the seats of a license."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from bwhy_tools.base.concurrency import both, gather, or_else, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.license_context import related_features
from bwhy_tools.checks.listed_seats import own_seats, server_features
from bwhy_tools.checks.pending.figures import is_a_hosts_own
from bwhy_tools.collect.inside import on_host
from bwhy_tools.facts.host import Host, same_host
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.facts.licenses import (
    Client,
    Clients,
    Feature,
    Licenses,
    Place,
    ServerStatus,
    with_jobs_named,
)
from bwhy_tools.licenses.claims import Claim, Contest, JobIndex
from bwhy_tools.licenses.servers import endpoints
from bwhy_tools.node.clients import clients_in
from bwhy_tools.node.inspection import Inspection
from bwhy_tools.node.inspection_request import InspectionRequest
from bwhy_tools.schedulers.registry import JOB_VARIABLES, job_with
from bwhy_tools.sources.cache import Sources

MAX_JOBS_READ = 500
# Each costs a probe.
MAX_PLACES = 4
GLANCE_SECONDS = 0.5


async def with_seats(
    sources: Sources, evidence: Evidence, wanted: Feature | None, may_probe: bool
) -> Evidence:
    """Add who holds the feature that the job wants, and who waits for those that it may hold."""
    job = evidence.job
    held = [each for each in server_features(evidence) if own_seats(evidence, each.checkouts)]
    features = related_features(evidence, wanted) if wanted and wanted.checkouts else []
    features += [x for x in held if x.waiters and not any(x is other for other in features)]
    if not sources.batch_names:
        return replace(evidence, holders_jobs=[job]) if held else evidence
    if not features:
        # Nobody is kept waiting, so only its user's other jobs matter, as rivals for the seats.
        own = await or_gap(sources.jobs_of(job.user)) if held else None
        others = [each for each in own if each.id != job.id] if isinstance(own, list) else None
        return evidence if others is None else replace(evidence, holders_jobs=[job, *others])
    jobs = await or_gap(jobs_behind(sources, features, job))
    if isinstance(jobs, Gap):
        return replace(evidence, gaps=(*evidence.gaps, jobs)) if wanted else evidence
    evidence = replace(evidence, holders_jobs=jobs)
    if not may_probe or evidence.licenses is None:
        return evidence
    contests = list(map(evidence.job_index.contest, features))
    # Of the waiters, only those that may be holders too could close a cycle.
    holding = {claim.place for each in contests for claim in each.holders}
    claims = [x for x in open_claims(contests) if x.place in holding - evidence.clients.keys()]
    clients = await look_at_clients(sources, claims, evidence.licenses, evidence.hosts)
    return replace(evidence, clients={**evidence.clients, **clients})


async def with_kept_pending(sources: Sources, evidence: Evidence) -> Evidence:
    names = {name for name in evidence.job.reserves_beside_memory if not is_a_hosts_own(name)}
    listed = await or_else(sources.jobs_of(None), []) if names else []
    pending = [job for job in listed if job.phase is Phase.PENDING]
    if vague := [job.id for job in pending if not job.cwd][:MAX_JOBS_READ]:
        pending = await or_else(sources.read_jobs(vague), [])
    kept = [job for job in pending if any(x.resource in names for x in job.pending_reasons)]
    return replace(evidence, kept_pending=tuple(kept)) if kept else evidence


async def jobs_behind(
    sources: Sources, features: list[Feature], first: Job | None = None
) -> list[Job]:
    """Read the jobs that may hold these features, or wait for them."""
    listed, counted = await both(sources.jobs_of(None), or_gap(sources.counted_licenses()))
    if isinstance(counted, ServerStatus):
        for feature in features:
            feature.checkouts = with_jobs_named(feature, counted)
    index = JobIndex(listed, sources.site.now())
    seats = [seat for each in features for seat in each.checkouts]
    holders = {job.id: job for seat in seats for job in index.candidates(seat)}
    known = {first.id: first} if first else {}
    needs_more = any(seat.pid or seat.terminal for seat in seats)
    vague = [job.id for job in holders.values() if job.cpu_seconds is None or needs_more]
    vague = [job_id for job_id in vague if job_id not in known][:MAX_JOBS_READ]
    detailed = await or_else(sources.read_jobs(vague), []) if vague else []
    jobs = {job.id: job for job in (*listed, *detailed)} | known
    requests = {seat for each in features for seat in each.waiters}
    rivals = {job.id for seat in requests for job in index.candidates(seat)}
    return [jobs[job_id] for job_id in dict.fromkeys([*known, *holders, *sorted(rivals)])]


def open_claims(contests: Sequence[Contest]) -> list[Claim]:
    """List those that a look at the processes would decide, the holders first."""
    holders = [claim for each in contests for claim in each.holders]
    waiters = [claim for each in contests for claim in each.waiters]
    # Whether a session is idle, or a holder that queues too is working, the figures tell late.
    queued = {claim.place for claim in waiters}
    unclear = [claim for claim in holders if claim.seat.terminal or claim.place in queued]
    return [*(claim for claim in (*holders, *waiters) if claim.is_ambiguous), *unclear]


async def look_at_clients(
    sources: Sources,
    claims: Iterable[Claim],
    licenses: Licenses,
    hosts: Sequence[Host] = (),
    most: int = MAX_PLACES,
    may_queue: bool = True,
) -> Clients:
    """A place that cannot be looked at is left out, and its seats keep their sets of jobs."""
    access = sources.access
    if not sources.settings.may_probe or (access.caller and not access.is_operator):
        return {}
    by_place: dict[Place, tuple[Job, str]] = {}
    for claim in claims:
        if way_in := _way_in(sources, claim):
            by_place.setdefault(claim.place, way_in)
    addresses = [
        address
        for each in licenses.servers
        for address in (each.address, *(x.server or "" for x in each.features))
    ]
    peers = list({host: None for _, host in endpoints(dict.fromkeys(addresses))})

    async def look(place: Place) -> list[Client] | None:
        job, host = by_place[place]
        request = InspectionRequest(
            labels=JOB_VARIABLES,
            peers=peers,
            seats_of=place[0],
            seconds=GLANCE_SECONDS,
            stacks=False,
        )
        found = await on_host(sources, job, hosts, host, request, may_queue)
        if not (isinstance(found, Inspection) and found.has_clients):
            return None
        return clients_in(found, sources.site.now(), job_with)

    places = list(by_place)[:most]
    answers = await gather(sources.shared(("clients", x), partial(look, x)) for x in places)
    return {place: found for place, found in zip(places, answers, strict=True) if found is not None}


def _way_in(sources: Sources, claim: Claim) -> tuple[Job, str] | None:
    """A host is reached by way of a job there, unless it is this one."""
    seat, here = claim.seat, sources.site.host
    for job in claim.jobs:
        if job.phase not in WAITING and job.phase is not Phase.OUT_OF_CONTACT:
            return job, next(host for host in job.hosts if same_host(host, seat.host))
    if here is None or not same_host(here, seat.host):
        return None
    return Job("", seat.user, "", Phase.RUNNING, "", "", sources.site.now(), hosts=(here,)), here
