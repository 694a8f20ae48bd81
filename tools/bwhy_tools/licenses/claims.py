"""Matching the seats that a license server lists to the jobs that hold or await them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import BUSY_CORES, FINISHED, Job
from bwhy_tools.facts.licenses import Feature, Seat

# A server gives a start to the minute, by its own clock.
_CLOCK_SLACK = timedelta(minutes=10)


class Claim(NamedTuple):
    seat: Seat
    jobs: tuple[Job, ...]  # all that it may belong to
    is_certain: bool

    @property
    def job(self) -> Job | None:
        return self.jobs[0] if self.is_certain else None

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.jobs) and not self.is_certain


class Contest(NamedTuple):
    """A feature, with the jobs behind its holders and waiters."""

    feature: Feature
    holders: list[Claim]
    waiters: list[Claim]


def place_of(user: str, host: str) -> tuple[str, str]:
    return user, host.lower().partition(".")[0]


class JobIndex:
    """A server names only a user and a host, and for a holder a start time and maybe a pid."""

    def __init__(self, jobs: Iterable[Job], now: datetime):
        self._now = now
        self._by_place: dict[tuple[str, str], list[Job]] = defaultdict(list)
        for job in jobs:
            if job.phase not in FINISHED:
                for host in job.hosts:
                    self._by_place[place_of(job.user, host)].append(job)

    def contest(self, feature: Feature, suspects: Sequence[Job] = ()) -> Contest:
        """`suspects` stand in for the queue of a server that lists none."""
        holders = [self._holder(seat) for seat in feature.checkouts]
        guesses = [
            Claim(Seat(job.user, job.hosts[0], 1), (job,), False) for job in suspects if job.hosts
        ]
        return Contest(feature, holders, self._waiters(feature.waiters) or guesses)

    def candidates(self, seat: Seat) -> list[Job]:
        jobs = self._by_place.get(place_of(seat.user, seat.host), ())
        return [
            job
            for job in jobs
            if seat.host in job.hosts or any(same_host(host, seat.host) for host in job.hosts)
        ]

    def _holder(self, seat: Seat) -> Claim:
        jobs = self.candidates(seat)
        if seat.job and (named := [job for job in jobs if job.id == seat.job]):
            return Claim(seat, tuple(named), True)
        if seat.pid is not None and (owners := [job for job in jobs if seat.pid in job.pids]):
            return Claim(seat, tuple(owners), len(owners) == 1)
        if jobs and (since := seat.since(self._now)):
            latest = since + _CLOCK_SLACK
            jobs = [job for job in jobs if job.started_at is None or job.started_at <= latest]
        if seat.pid is None:
            return Claim(seat, tuple(jobs), len(jobs) == 1)
        # A job that lists other pids may only not have listed this one yet.
        return Claim(seat, tuple(jobs), len(jobs) == 1 and not jobs[0].pids)

    def _waiters(self, seats: Sequence[Seat]) -> list[Claim]:
        """With as many requests as jobs in one place, each of those jobs has one."""
        requests = Counter(place_of(seat.user, seat.host) for seat in seats)
        given: Counter[tuple[str, str]] = Counter()
        claims = []
        for seat in seats:
            place, jobs = place_of(seat.user, seat.host), self.candidates(seat)
            # One job can queue twice, so a busy one beside it may not be waiting at all.
            has_busy = any((job.idle_factor or 0) >= BUSY_CORES for job in jobs)
            if len(jobs) == 1 or (0 < len(jobs) <= requests[place] and not has_busy):
                claims.append(Claim(seat, (jobs[given[place] % len(jobs)],), True))
            else:
                claims.append(Claim(seat, tuple(jobs), False))
            given[place] += 1
        return claims
