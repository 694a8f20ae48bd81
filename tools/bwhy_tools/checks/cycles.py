"""Jobs that each hold a license which another of them waits for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.blocking import IDLE_AFTER_SECONDS, Trails
from bwhy_tools.facts.job import BUSY_CORES, Job
from bwhy_tools.facts.licenses import Feature, Place
from bwhy_tools.licenses.claims import Claim, Contest


class Cycle(NamedTuple):
    links: list[tuple[Job, Feature, Feature]]  # a job, what it holds, and what it wants
    is_closed: bool  # no holder outside it could free a seat
    # It would be closed, if the seats and requests that may be these jobs' are theirs.
    is_presumed: bool = False

    @property
    def is_hopeless(self) -> bool:
        return self.is_closed or self.is_presumed


def describe_cycle(cycle: Cycle) -> Text:
    links = [
        say("blocking.link", job=job.id, held=held.name, wanted=wanted.name)
        for job, held, wanted in cycle.links
    ]
    key = "blocking.closed_cycle" if cycle.is_closed else "blocking.open_cycle"
    key = "blocking.presumed_cycle" if cycle.is_presumed else key
    return say(key, links=first_few(links, 4))


def cycles(contests: Sequence[Contest], trails: Trails, now: datetime) -> list[Cycle]:
    held = (claim for contest in contests for claim in contest.holders)
    working = {claim.job.id for claim in held if claim.job and _works(claim, trails, now)}
    certain = list(_Graph(contests, working, may_presume=False).cycles())
    known = {id(held) for each in certain if each.is_closed for _, held, _ in each.links}
    presumed = [
        each._replace(is_closed=False, is_presumed=True)
        for each in _Graph(contests, working, may_presume=True).cycles()
        if each.is_closed and id(each.links[0][1]) not in known
        # In a drought, many of a user's jobs may be holding and awaiting the same features.
        if len({job.id for job, _, _ in each.links}) > 1
    ]
    covered = {id(held) for each in presumed for _, held, _ in each.links}
    return presumed + [each for each in certain if id(each.links[0][1]) not in covered]


def places_in_a_knot(contests: Sequence[Contest]) -> set[Place]:
    """Find the users and hosts that wait for each other's seats, whichever jobs those are."""
    left = [({x.place for x in each.holders}, {x.place for x in each.waiters}) for each in contests]
    while True:
        queues = Counter(place for _, waiters in left for place in waiters)
        kept = [
            (holders, waiters)
            for holders, waiters in left
            if holders and all(queues[place] > (place in waiters) for place in holders)
        ]
        if len(kept) == len(left):
            return {place for holders, _ in kept for place in holders}
        left = kept


class _Graph:
    """Features go by their position in `contests`."""

    def __init__(self, contests: Sequence[Contest], working: set[str], may_presume: bool):
        self._contests = contests
        self._may_presume = may_presume
        # By job, the features that it wants, and whether that is certain.
        wants: dict[str, dict[int, bool]] = defaultdict(dict)
        for position, contest in enumerate(contests):
            short = (x for x in contest.waiters if (contest.feature.free or 0) < x.seat.seats)
            for job, is_certain in self._jobs_behind(list(short)):
                if job.id not in working:
                    wants[job.id][position] = is_certain
        self._links = [
            [
                (job, wanted)
                for job, surely_holds in self._jobs_behind(contest.holders)
                for wanted, surely_wants in sorted(wants.get(job.id, {}).items())
                # Two guesses make no link.
                if (surely_holds and surely_wants)
                or (wanted != held and surely_holds != surely_wants)
            ]
            for held, contest in enumerate(contests)
        ]

    def _jobs_behind(self, claims: list[Claim]) -> list[tuple[Job, bool]]:
        unsure = {
            each.place: each.jobs for each in claims if self._may_presume and each.is_ambiguous
        }
        found = {job.id: (job, False) for jobs in unsure.values() for job in jobs}
        found |= {each.job.id: (each.job, True) for each in claims if each.job}
        return list(found.values())

    def cycles(self) -> Iterator[Cycle]:
        leads_to = [{wanted for _, wanted in links} for links in self._links]
        reach = [_reachable(position, leads_to) for position in range(len(leads_to))]
        rings = {
            frozenset(other for other in reached if position in reach[other])
            for position, reached in enumerate(reach)
            if position in reached
        }
        for ring in sorted(rings, key=min):
            links = [
                (job, self._contests[held].feature, self._contests[wanted].feature)
                for held in sorted(ring)
                for job, wanted in self._links[held]
                if wanted in ring
            ]
            members = {job.id for job, _, _ in links}
            is_closed = all(self._is_held_only_by(self._contests[held], members) for held in ring)
            # A job that wants one more seat of its own feature is common, and alone it is no cycle.
            if is_closed or len(members) > 1:
                yield Cycle(links, is_closed)

    def _is_held_only_by(self, contest: Contest, members: set[str]) -> bool:
        feature = contest.feature
        listed = sum(claim.seat.seats for claim in contest.holders) + feature.reserved
        unsure = [claim for claim in contest.holders if not claim.is_certain]
        suspects = {job.id for claim in unsure for job in claim.jobs} & members
        # One member is not presumed to hold the seats of all its neighbours.
        may_be_theirs = self._may_presume and len(unsure) <= len(suspects)
        are_members = all(any(job.id in members for job in each.jobs) for each in contest.holders)
        return are_members and (may_be_theirs or not unsure) and listed >= (feature.in_use or 0)


def _works(claim: Claim, trails: Trails, now: datetime) -> bool:
    """A flow may queue for one seat while it works on others, which it will then give back."""
    [job] = claim.jobs
    if claim.clients:
        return claim.is_seen_busy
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
