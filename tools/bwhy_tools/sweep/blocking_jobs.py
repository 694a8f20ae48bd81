"""Finding the jobs whose end would let others go on. Any doubt keeps a job off this list."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bwhy_tools.base.wording import Text
from bwhy_tools.checks import blocking
from bwhy_tools.checks.blocking import IDLE_AFTER_SECONDS, Holding
from bwhy_tools.checks.cycles import Cycle, describe_cycle
from bwhy_tools.checks.holder_side import Block
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import SUSPENDED, Job
from bwhy_tools.facts.licenses import Feature, Seat, place_of
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import Claim, Contest, JobIndex
from bwhy_tools.sweep.groups import Group
from bwhy_tools.sweep.scope import Held, Stakes

BLOCKING_CAUSES = ("idle-holder", "license-cycle")


class BlockingJob(NamedTuple):
    job: Job
    cause: str
    why: Text
    seats: int
    waiting: int
    feature: Feature
    block: Block


def _worth(found: BlockingJob) -> tuple[bool, int, int]:
    return found.cause == "license-cycle", min(found.seats, found.waiting), found.waiting


class BlockingJobFinder:
    def __init__(
        self,
        snapshot: Snapshot,
        index: JobIndex,
        idle_ids: set[str],
        held: Sequence[Held],
        drivers: set[str],
    ):
        self._drivers = drivers
        self._held = held
        self._now = snapshot.at
        self._index = index
        self._idle_ids = idle_ids
        # Of 100,000 seats, only those beside a waiter or an idle holder are ever looked up.
        claims = [claim for contest, _ in held for claim in contest.waiters]
        claims += [each.claim for _, holdings in held for each in holdings if each.is_idle]
        self._seats: dict[tuple[str, str], list[tuple[Feature, Seat]]]
        self._seats = {place_of(each.seat.user, each.seat.host): [] for each in claims}
        for feature in snapshot.licenses.features:
            for seat in feature.checkouts:
                if (place := place_of(seat.user, seat.host)) in self._seats:
                    self._seats[place].append((feature, seat))

    def find(
        self, cycles: Sequence[Cycle], groups: Sequence[Group], stakes: Stakes
    ) -> list[BlockingJob]:
        """List first the one that frees the most."""
        held = self._held
        candidates = [each for contest, holdings in held for each in self._idle(contest, holdings)]
        # A holder that may itself be waiting is a victim, and its own wait is what to mend.
        waiting = {job.id for contest, _ in held for claim in contest.waiters for job in claim.jobs}
        waiting |= {
            job.id for each in groups if each.cause == Cause.LICENSE_WAIT for job in each.jobs
        }
        found = [
            each
            for each in candidates
            if each.job.id not in waiting and stakes.concern(each.job, each.feature)
        ]
        for cycle in filter(lambda cycle: cycle.is_closed, cycles):
            members = {job.id for job, _, _ in cycle.links}
            breakers = [each for each in candidates if each.job.id in members]
            if least := min(breakers, key=lambda each: each.job.cpu_seconds or 0, default=None):
                why = describe_cycle(cycle)
                found.append(least._replace(cause="license-cycle", why=why))
        found.sort(key=_worth)
        return list({each.job.id: each for each in found}.values())[::-1]

    def _idle(self, contest: Contest, holdings: list[Holding]) -> Iterator[BlockingJob]:
        free = contest.feature.free or 0
        # What a request that fits already is waiting for, no holder can give.
        wanted = [
            claim.seat.seats
            for claim in contest.waiters
            if claim.seat.seats > free and not self._is_seated_elsewhere(claim, contest.feature)
        ]
        for holding in holdings:
            job = holding.claim.job
            is_enough = bool(wanted) and free + holding.seats >= min(wanted)
            if job and holding.is_idle and is_enough and not self._is_in_doubt(job, holding.claim):
                why = blocking.describe(holding, contest)
                waiting = len(contest.waiters)
                yield BlockingJob(
                    job,
                    "idle-holder",
                    why,
                    holding.seats,
                    waiting,
                    contest.feature,
                    Block(contest, holding),
                )

    def _seats_at(self, seat: Seat) -> list[tuple[Feature, Seat]]:
        return self._seats[place_of(seat.user, seat.host)]

    def _is_seated_elsewhere(self, waiter: Claim, feature: Feature) -> bool:
        """A tool may queue at several servers, and stay listed after one has served it."""
        others = (other for other, _ in self._seats_at(waiter.seat) if other is not feature)
        return any(other.name == feature.name for other in others)

    def _is_in_doubt(self, job: Job, claim: Claim) -> bool:
        # A driver is idle by nature, and keeps its seat for its children's sake.
        if job.id in self._drivers:
            return True
        if claim.seat.start and claim.seat.pid not in job.pids and not claim.clients:
            # The match then rests on the server's clock, and the seat may be the working job's.
            siblings = [each for each in self._index.candidates(claim.seat) if each.id != job.id]
            if any(each.id not in self._idle_ids for each in siblings):
                return True
        if job.phase in SUSPENDED:
            return False
        # Its CPU time was never reported, or may be that of its first host alone.
        if job.usage_at is None or len(job.hosts) > 1:
            return True
        seats = (seat for _, seat in self._seats_at(claim.seat))
        # Where its terminal tells them apart, a new seat in another session says nothing of it.
        own = (
            x
            for x in seats
            if not (claim.clients and claim.seat.terminal) or x.display == claim.seat.display
        )
        starts = (seat.since(self._now) for seat in own)
        ages = ((self._now - start).total_seconds() for start in starts if start)
        return any(age < IDLE_AFTER_SECONDS for age in ages)
