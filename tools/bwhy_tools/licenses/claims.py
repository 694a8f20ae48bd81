"""Matching the seats that a license server lists to the jobs that hold or await them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import BUSY_CORES, FINISHED, Job
from bwhy_tools.facts.job_sets import number_and_index
from bwhy_tools.facts.licenses import Client, Clients, Feature, Place, Seat, place_of
from bwhy_tools.licenses.clients import CLOCK_SLACK, SeatsAtPlace


class Claim(NamedTuple):
    seat: Seat
    jobs: tuple[Job, ...]  # all that it may belong to
    is_certain: bool
    clients: tuple[Client, ...] = ()  # the processes that it may be, where they were looked at

    @property
    def job(self) -> Job | None:
        return self.jobs[0] if self.is_certain else None

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.jobs) and not self.is_certain

    @property
    def place(self) -> Place:
        return place_of(self.seat.user, self.seat.host)

    @property
    def is_seen_busy(self) -> bool:
        return any(each.is_busy for each in self.clients)


class Contest(NamedTuple):
    """A feature, with the jobs behind its holders and waiters."""

    feature: Feature
    holders: list[Claim]
    waiters: list[Claim]


class JobIndex:
    """A server names a user, a host and a display, and for a holder a start and maybe a pid."""

    def __init__(
        self,
        jobs: Iterable[Job],
        now: datetime,
        clients: Clients | None = None,
        features: Sequence[Feature] = (),
    ):
        """With `clients`, `features` must be all that the servers list."""
        self._now = now
        self._by_place: dict[Place, list[Job]] = defaultdict(list)
        for job in jobs:
            if job.phase not in FINISHED:
                for host in job.hosts:
                    self._by_place[place_of(job.user, host)].append(job)
        self._seen = {
            place: SeatsAtPlace(place, found, features, now)
            for place, found in (clients or {}).items()
        }

    def contest(self, feature: Feature, suspects: Sequence[Job] = ()) -> Contest:
        """`suspects` stand in for the queue of a server that lists none."""
        holders = [self.holder(feature, seat) for seat in feature.checkouts]
        guesses = [
            Claim(Seat(job.user, job.hosts[0], 1), (job,), False) for job in suspects if job.hosts
        ]
        return Contest(feature, holders, self.requests(feature) or guesses)

    def candidates(self, seat: Seat) -> list[Job]:
        jobs = self._by_place.get(place_of(seat.user, seat.host), ())
        return [
            job
            for job in jobs
            if seat.host in job.hosts or any(same_host(host, seat.host) for host in job.hosts)
        ]

    def _seen_at(self, seat: Seat) -> SeatsAtPlace | None:
        return self._seen.get(place_of(seat.user, seat.host)) if self._seen else None

    def holder(self, feature: Feature, seat: Seat) -> Claim:
        seen = self._seen_at(seat)
        if not seat.job and seen and (clients := seen.holders(feature, seat)):
            return self._of_clients(seat, clients)
        return self._by_the_lists(seat)

    def _by_the_lists(self, seat: Seat) -> Claim:
        jobs = self.candidates(seat)
        if seat.job and (named := [job for job in jobs if job.id == seat.job]):
            return Claim(seat, tuple(named), True)
        if seat.pid is not None and (owners := [job for job in jobs if seat.pid in job.pids]):
            return Claim(seat, tuple(owners), len(owners) == 1)
        if jobs and (since := seat.since(self._now)):
            latest = since + CLOCK_SLACK
            jobs = [job for job in jobs if job.started_at is None or job.started_at <= latest]
        if len(jobs) != 1:
            return Claim(seat, tuple(jobs), False)
        # A job that lists other pids may only not have listed this one yet.
        has_other_pids = seat.pid is not None and jobs[0].pids
        # No list gives a job's terminal, so this one may be that of a login beside the job.
        return Claim(seat, tuple(jobs), not (has_other_pids or seat.terminal))

    def _of_clients(self, seat: Seat, clients: list[Client]) -> Claim:
        jobs = self.candidates(seat)
        owners = {job and job.id for each in clients for job in _jobs_of(each, jobs)}
        found = tuple(job for job in jobs if job.id in owners)
        return Claim(seat, found, len(owners) == len(found) == 1, tuple(clients))

    def seen_computing(self, seat: Seat) -> set[str]:
        """Give the ids of the jobs at the seat's place that surely have a busy process."""
        seen = self._seen_at(seat)
        owners = (_jobs_of(each, self.candidates(seat)) for each in seen.busy) if seen else ()
        return {job.id for job, *rivals in owners if job and not rivals}

    def requests(self, feature: Feature) -> list[Claim]:
        """Requests whose lines are equal can change places, so they are dealt out in turn."""
        counts = Counter(feature.waiters)
        claims = {seat: iter(self._alike(feature, seat, n)) for seat, n in counts.items()}
        return [next(claims[seat]) for seat in feature.waiters]

    def _alike(self, feature: Feature, seat: Seat, count: int) -> list[Claim]:
        seen = self._seen_at(seat)
        if seen and (clients := seen.waiters(feature, seat)):
            sure = seen.sure_waiters(feature, seat)
            exact = [self._of_clients(seat, [each]) for each in sure if len(sure) <= count]
            return exact + [self._of_clients(seat, clients)] * (count - len(exact))
        claim = self._by_the_lists(seat)
        if count == len(claim.jobs) > 1 and _are_idle_twins(claim.jobs):
            return [Claim(seat, (job,), True) for job in claim.jobs]
        return [claim] * count


def reservation_contest(feature: str, waiting: Sequence[Job], jobs: Iterable[Job]) -> Contest:
    """A license that the scheduler counts itself is held by the jobs that reserve it."""

    def claim(job: Job) -> Claim:
        seats = round(job.reserves.get(feature, 1))
        return Claim(Seat(job.user, next(iter(job.hosts), ""), seats), (job,), True)

    holders = [claim(job) for job in jobs if job.hosts and feature in job.reserves]
    in_use = sum(each.seat.seats for each in holders)
    return Contest(Feature(feature, in_use=in_use), holders, list(map(claim, waiting)))


def _jobs_of(client: Client, jobs: list[Job]) -> list[Job | None]:
    """List the jobs that a process may belong to. None stands for no job."""
    if client.is_readable or client.job:
        return [next((job for job in jobs if job.id == client.job), None)]
    family = {client.pid, *client.ancestors}
    # The pids of a job on several hosts do not say which host they are on.
    placed = [job for job in jobs if job.pids and len(job.hosts) == 1]
    if owners := [job for job in placed if not family.isdisjoint(job.pids)]:
        return [*owners]
    return [None, *(job for job in jobs if job not in placed)]


def _are_idle_twins(jobs: Sequence[Job]) -> bool:
    """One job can queue twice, but elements of an array that all idle do as the others do."""
    is_one_array = len({number_and_index(job.id)[0] for job in jobs}) == 1
    return is_one_array and all((job.idle_factor or 0) < BUSY_CORES for job in jobs)
