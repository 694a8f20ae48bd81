"""Who holds a feature's seats, and which of them do nothing with theirs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.job import BUSY_CORES, IDLE_CORES, SUSPENDED, Job, Phase
from bwhy_tools.facts.job_sets import first_few_sets
from bwhy_tools.facts.licenses import place_of
from bwhy_tools.licenses.claims import Claim, Contest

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
    idle_seconds: float | None = None  # for how long it has done nothing, however short that is

    @property
    def is_working(self) -> bool:
        jobs = self.claim.jobs
        are_busy = all(
            job.phase is Phase.RUNNING and (job.idle_factor or 0) >= BUSY_CORES for job in jobs
        )
        if self.claim.clients and not self.claim.is_ambiguous:
            return self.claim.is_seen_busy
        return bool(jobs) and are_busy and not (self.is_idle or self.flat_since)


def holdings(contest: Contest, trails: Trails, now: datetime) -> list[Holding]:
    """List the idle holders first, then the largest."""
    by_holder = defaultdict(list)
    for claim in contest.holders:
        jobs = tuple(job.id for job in claim.jobs)
        # Outside any job, the processes tell one session from another.
        session = None if jobs else tuple(each.pid for each in claim.clients)
        by_holder[claim.place, jobs, claim.is_certain, session].append(claim)
    found = [holding_of(claims, trails, now) for claims in by_holder.values()]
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
            requests[claim.place].append(claim)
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
            idle_seconds=min(each.idle_seconds or 0 for each in parts) or None,
        )


def holding_of(claims: list[Claim], trails: Trails, now: datetime) -> Holding:
    claim = claims[0]
    if any(each.seat.display != claim.seat.display for each in claims):
        claim = claim._replace(seat=claim.seat._replace(display=""))
    # A seat that was just taken shows that the job is alive, so the latest counts.
    since = max(filter(None, (each.seat.since(now) for each in claims)), default=None)
    since = since or (claim.job.started_at if claim.job else None)
    held = max(0.0, (now - since).total_seconds()) if since else None
    idle = _idle_seconds(claim, held or 0, trails, now)
    is_idle = bool(claim.jobs) and min(held or 0, idle or 0) >= IDLE_AFTER_SECONDS
    trail = trails.get(claim.job.id) if claim.job else None
    flat_since = trail.flat_since(claim.job) if trail and claim.job else None
    seats = sum(each.seat.seats for each in claims)
    return Holding(claim, seats, held, is_idle, flat_since, idle_seconds=idle)


def may_be_idle(job: Job, trails: Trails) -> bool:
    """A quick test, which every job passes whose seats could count as idle."""
    is_flat = job.id in trails and trails[job.id].flat_since(job)
    return bool(is_flat or job.phase in SUSPENDED or (job.idle_factor or 0) < IDLE_CORES)


def _idle_seconds(claim: Claim, held: float, trails: Trails, now: datetime) -> float | None:
    """None: it works, or may have lately."""
    if claim.is_seen_busy:
        return None
    # A session that worked for hours has a high average, however long it has been forgotten since.
    untouched = [each.terminal_idle for each in claim.clients if each.terminal_idle is not None]
    if untouched and claim.seat.terminal:
        return min(held, *untouched)
    by_job = (_without_cpu(job, held, trails, now) or 0 for job in claim.jobs)
    return min(by_job, default=0) or None


def _without_cpu(job: Job, held: float, trails: Trails, now: datetime) -> float | None:
    if job.phase in SUSPENDED:
        return held
    # The figures of a job that is out of contact are frozen.
    if job.phase is not Phase.RUNNING:
        return None
    if trail := trails.get(job.id):
        if since := trail.flat_since(job):
            return min(held, max(IDLE_AFTER_SECONDS, (now - since).total_seconds()))
        if trail.has_just_moved(job):
            return None
    # A job that waited long for its seat has a low lifetime average, however hard it works now.
    return held if job.cpu_seconds is not None and job.cpu_seconds < IDLE_CORES * held else None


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
        if not jobs and (session := session_of(claim)):
            holds = say("blocking.session", holds=holds, session=session)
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


def session_of(claim: Claim) -> Text | None:
    """Say where a seat outside any job is to be found."""
    client = claim.clients[0] if len(claim.clients) == 1 else None
    if client is None and claim.seat.terminal is None:
        return None
    name, pid = (client.name, client.pid) if client else (None, None)
    return say("blocking.process", name=name, pid=pid, terminal=claim.seat.terminal)


def _with_requests(holds: Text, holding: Holding) -> Text:
    """A job that started after the last seat was taken can only be among those that wait."""
    named = {job.id for job in holding.claim.jobs}
    later = [job.id for job in holding.requests[0].jobs if job.id not in named]
    others = first_few_sets(later, 3) or None
    return say("blocking.also_queued", holds=holds, count=len(holding.requests), others=others)
