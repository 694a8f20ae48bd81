"""Who blocks whom: holders that do nothing with their seats, and jobs that wait for each other."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.base.wording import Text, duration, first_few, say
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.job import BUSY_CORES, IDLE_CORES, SUSPENDED, Job, Phase
from bwhy_tools.facts.job_sets import first_few_sets
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.licenses.claims import Claim, Contest, place_of

# Tools hold a seat through their start-up, and between two steps.
IDLE_AFTER_SECONDS = 600

Trails = Mapping[str, CpuTrail]  # by job id


class Holding(NamedTuple):
    """The seats of one job, or of one user on one host where the job is not known."""

    claim: Claim
    seats: int
    held_seconds: float | None
    is_idle: bool
    flat_since: datetime | None
    requests: tuple[Claim, ...] = ()  # queued by the same jobs, where those cannot be told apart

    @property
    def is_working(self) -> bool:
        jobs = self.claim.jobs
        are_busy = all(
            job.phase is Phase.RUNNING and (job.idle_factor or 0) >= BUSY_CORES for job in jobs
        )
        return bool(jobs) and are_busy and not (self.is_idle or self.flat_since)


class Cycle(NamedTuple):
    links: list[tuple[Job, Feature, Feature]]  # a job, what it holds, and what it wants
    is_closed: bool  # no holder outside it could free a seat


def holdings(contest: Contest, trails: Trails, now: datetime) -> list[Holding]:
    """List the idle holders first, then the largest."""
    by_holder = defaultdict(list)
    for claim in contest.holders:
        jobs = tuple(job.id for job in claim.jobs)
        by_holder[place_of(claim.seat.user, claim.seat.host), jobs, claim.is_certain].append(claim)
    found = [_holding(claims, trails, now) for claims in by_holder.values()]
    if unsure := [each for each in found if each.claim.is_ambiguous]:
        found = [each for each in found if not each.claim.is_ambiguous]
        found += _as_sets(unsure, contest.waiters)
    return sorted(found, key=lambda each: (not each.is_idle, not each.claim.jobs, -each.seats))


def _as_sets(unsure: list[Holding], waiters: list[Claim]) -> Iterator[Holding]:
    """Elements of an array start one by one, so each seat has slightly different candidates."""
    alike, requests = defaultdict(list), defaultdict(list)
    for each in unsure:
        alike[each.claim.seat.user, each.claim.seat.host, each.is_idle].append(each)
    for claim in waiters:
        if claim.jobs[1:]:
            requests[place_of(claim.seat.user, claim.seat.host)].append(claim)
    for (user, host, is_idle), parts in alike.items():
        jobs = {job.id: job for each in parts for job in each.claim.jobs}
        times = (each.held_seconds for each in parts if each.held_seconds is not None)
        yield Holding(
            parts[0].claim._replace(jobs=tuple(jobs.values())),
            sum(each.seats for each in parts),
            min(times, default=None),
            is_idle,
            flat_since=None,
            requests=tuple(requests[place_of(user, host)]),
        )


def _holding(claims: list[Claim], trails: Trails, now: datetime) -> Holding:
    claim = claims[0]
    # A seat that was just taken shows that the job is alive, so the latest counts.
    since = max(filter(None, (each.seat.since(now) for each in claims)), default=None)
    since = since or (claim.job.started_at if claim.job else None)
    held = max(0.0, (now - since).total_seconds()) if since else None
    is_idle = bool(claim.jobs) and all(_idles(job, held, trails) for job in claim.jobs)
    trail = trails.get(claim.job.id) if claim.job else None
    flat_since = trail.flat_since(claim.job) if trail and claim.job else None
    return Holding(claim, sum(each.seat.seats for each in claims), held, is_idle, flat_since)


def _idles(job: Job, held: float | None, trails: Trails) -> bool:
    if held is None or held < IDLE_AFTER_SECONDS:
        return False
    if job.phase in SUSPENDED:
        return True
    # The figures of a job that is out of contact are frozen.
    if job.phase is not Phase.RUNNING:
        return False
    if trail := trails.get(job.id):
        if trail.flat_since(job):
            return True
        if trail.has_just_moved(job):
            return False
    # A job that waited long for its seat has a low lifetime average, however hard it works now.
    return job.cpu_seconds is not None and job.cpu_seconds < IDLE_CORES * held


def describe(holding: Holding, contest: Contest, asker: str | None = None) -> Text:
    claim = holding.claim
    values = {
        "user": claim.seat.user,
        "host": claim.seat.host,
        "count": holding.seats,
        "feature": contest.feature.name,
        "held": duration(holding.held_seconds),
    }
    job = claim.job
    if job is None:
        jobs = first_few_sets([each.id for each in claim.jobs], 3)
        key = "blocking.ambiguous_idle" if holding.is_idle else "blocking.ambiguous"
        holds = say(key if jobs else "blocking.no_job", jobs=jobs, **values)
        return _with_requests(holds, holding) if holding.requests else holds
    if job.phase in SUSPENDED:
        doing = say("blocking.suspended", state=job.state)
    elif holding.flat_since:
        doing = say("blocking.flat", since=holding.flat_since)
    else:
        doing = say("blocking.idle_factor", idle=job.idle_factor)
    key = "blocking.yours" if job.user == asker else "blocking.holds"
    text = say(key, job=job.id, doing=doing, **values)
    return say("blocking.idle", holds=text, count=len(contest.waiters)) if holding.is_idle else text


def _with_requests(holds: Text, holding: Holding) -> Text:
    """A job that started after the last seat was taken can only be among those that wait."""
    named = {job.id for job in holding.claim.jobs}
    later = [job.id for job in holding.requests[0].jobs if job.id not in named]
    others = first_few_sets(later, 3) or None
    return say("blocking.also_queued", holds=holds, count=len(holding.requests), others=others)


def describe_cycle(cycle: Cycle) -> Text:
    links = [
        say("blocking.link", job=job.id, held=held.name, wanted=wanted.name)
        for job, held, wanted in cycle.links
    ]
    key = "blocking.closed_cycle" if cycle.is_closed else "blocking.open_cycle"
    return say(key, links=first_few(links, 4))


def cycles(contests: Sequence[Contest], trails: Trails, now: datetime) -> list[Cycle]:
    """Only certain matches count. Features go by their position in `contests`."""
    holders_claims = (claim for contest in contests for claim in contest.holders)
    working = {claim.job.id for claim in holders_claims if claim.job and _works(claim, trails, now)}
    wants = defaultdict(set)
    for position, contest in enumerate(contests):
        for claim in contest.waiters:
            is_short = (contest.feature.free or 0) < claim.seat.seats
            if claim.job and is_short and claim.job.id not in working:
                wants[claim.job.id].add(position)
    holders = [
        {claim.job.id: claim.job for claim in contest.holders if claim.job} for contest in contests
    ]
    leads_to = [{wanted for job_id in jobs for wanted in wants.get(job_id, ())} for jobs in holders]
    reach = [_reachable(position, leads_to) for position in range(len(contests))]
    rings = {
        frozenset(other for other in reached if position in reach[other])
        for position, reached in enumerate(reach)
        if position in reached
    }
    found = []
    for ring in sorted(rings, key=min):
        links = [
            (job, contests[held].feature, contests[wanted].feature)
            for held in sorted(ring)
            for job in holders[held].values()
            for wanted in sorted(wants.get(job.id, set()) & ring)
        ]
        members = {job.id for job, _, _ in links}
        is_closed = all(_is_held_only_by(contests[held], members) for held in ring)
        # A job that wants one more seat of its own feature is common, and alone it is no cycle.
        if is_closed or len(members) > 1:
            found.append(Cycle(links, is_closed))
    return found


def _works(claim: Claim, trails: Trails, now: datetime) -> bool:
    """A flow may queue for one seat while it works on others, which it will then give back."""
    [job] = claim.jobs
    trail = trails.get(job.id)
    if trail and (trail.flat_since(job) or trail.has_just_moved(job)):
        return trail.has_just_moved(job)
    since = claim.seat.since(now)
    is_fresh = since is not None and (now - since).total_seconds() < IDLE_AFTER_SECONDS
    return is_fresh and (job.idle_factor or 0) >= BUSY_CORES


def _reachable(start: int, leads_to: Sequence[set[int]]) -> set[int]:
    reached: set[int] = set()
    frontier = leads_to[start]
    while frontier:
        reached |= frontier
        frontier = {later for each in frontier for later in leads_to[each]} - reached
    return reached


def _is_held_only_by(contest: Contest, job_ids: set[str]) -> bool:
    feature = contest.feature
    listed = sum(claim.seat.seats for claim in contest.holders) + feature.reserved
    are_members = all(claim.job and claim.job.id in job_ids for claim in contest.holders)
    return are_members and listed >= (feature.in_use or 0)
