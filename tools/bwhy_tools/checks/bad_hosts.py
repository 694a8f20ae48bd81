"""Finding hosts on which jobs fail far more often than like jobs do elsewhere.

If hosts do not matter, the failures among like jobs fall on a host as cards are dealt. The chance
of so many or more is worked out exactly, and must be small even for that many hosts and tests.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.history import shape_of
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.job_sets import name_of_set

# The most that chance may accuse any host of a set of jobs.
FALSE_ALARMS = 0.02
# A host that is only somewhat worse is not worth avoiding.
LEAST_TIMES_WORSE = 2
LEAST_FAILURES = 3
MAX_BAD_HOSTS = 20
# For one kind of failure to count as the fault of a host that is known to be bad.
ITS_OWN_FAULT = 0.01
NEARLY_ALL = 0.9
# Of a failure that only an exit code shows. It counts against a host, and is like no other.
UNKNOWN_SORT = ""
_NEGLIGIBLE = 1e-18


class BadHost(NamedTuple):
    host: str
    failed: int
    total: int
    failed_elsewhere: int
    total_elsewhere: int
    victims: list[Job]  # whose failure is put down to it
    is_one_sort: bool  # so the figures leave out other failures

    @property
    def fact(self) -> Text:
        return say(
            "triage.bad_host_alike" if self.is_one_sort else "triage.bad_host",
            **self._asdict() | {"victims": None},
        )


class _Hand(NamedTuple):
    """One host's share of a set of like jobs."""

    jobs: int
    failures: int
    on_host: int
    failed_on_host: int


class _Test(NamedTuple):
    host: str
    sort: str | None  # of failure. None: any
    hands: list[_Hand]

    @property
    def failed(self) -> int:
        return sum(hand.failed_on_host for hand in self.hands)

    @property
    def stands_out(self) -> bool:
        expected = sum(
            hand.on_host * (hand.failures - hand.failed_on_host) / (hand.jobs - hand.on_host)
            for hand in self.hands
        )
        return self.failed >= max(LEAST_FAILURES, LEAST_TIMES_WORSE * expected)


def bad_hosts(jobs: Sequence[Job], failures: Mapping[str, str]) -> list[BadHost]:
    """`jobs` have ended. `failures` has by id the sort of each failure that a host could cause."""
    found: list[BadHost] = []
    jobs = [job for job in jobs if job.hosts]
    while len(found) < MAX_BAD_HOSTS and (worst := _worst(jobs, failures)):
        found.append(worst)
        # One bad host would hide the next.
        jobs = [job for job in jobs if worst.host not in job.hosts]
    return found


def _worst(jobs: list[Job], failures: Mapping[str, str]) -> BadHost | None:
    tests = _tests(_like_sets(jobs), failures)
    of_any = [test for test in tests if test.sort is None]
    of_one = [test for test in tests if test.sort]
    has_sorts = len({test.sort for test in of_one}) > 1
    families = [of_any, of_one] if has_sorts else [of_any]
    # Each host could have been the unlucky one, for each sort of failure.
    hosts = len({host for job in jobs for host in job.hosts})
    accused = []
    for family in families:
        tries = hosts * len({test.sort for test in family}) * len(families)
        chances = [(_chance(test) * tries, test) for test in family if test.stands_out]
        accused += [(chance, test) for chance, test in chances if chance <= FALSE_ALARMS]
    if not accused:
        return None
    _, test = min(accused, key=lambda pair: pair[0])
    own = [each for each in of_one if each.host == test.host]
    return _described(test, own, jobs, failures)


def _described(
    test: _Test, by_sort: list[_Test], jobs: list[Job], failures: Mapping[str, str]
) -> BadHost:
    total = sum(hand.on_host for hand in test.hands)
    fails_anything = test.sort is None and test.failed >= NEARLY_ALL * total
    its_own = {e.sort: e for e in by_sort if fails_anything or _chance(e) <= ITS_OWN_FAULT}
    victims = [job for job in jobs if test.host in job.hosts and failures.get(job.id) in its_own]
    if len(its_own) == 1:
        [test] = its_own.values()
    elsewhere = sum(hand.failures for hand in test.hands) - test.failed
    others = sum(hand.jobs for hand in test.hands) - total
    return BadHost(test.host, test.failed, total, elsewhere, others, victims, test.sort is not None)


def _like_sets(jobs: list[Job]) -> list[list[Job]]:
    """Like jobs have one owner, request and name. Jobs whose names are all different are alike."""

    def request(job: Job) -> Hashable:
        return job.user, job.queue, job.slots, job.requested_mem_mb, job.asked_hosts

    names = [shape_of(name_of_set(job.name)) for job in jobs]
    counts = Counter(names)
    sets = defaultdict(list)
    for job, name in zip(jobs, names, strict=True):
        sets[request(job), name if counts[name] > 1 else None].append(job)
    return list(sets.values())


def _tests(like_sets: list[list[Job]], failures: Mapping[str, str]) -> list[_Test]:
    """List one for each host and each sort of failure that it had, where there is a comparison."""
    placed = [Counter(host for job in jobs for host in job.hosts) for jobs in like_sets]
    sorts: list[Counter[str | None]] = []
    hits: list[Counter[tuple[str, str | None]]] = []
    sets_of = defaultdict(list)
    for position, jobs in enumerate(like_sets):
        failed = [(job, s) for job in jobs if job.id in failures for s in (None, failures[job.id])]
        sorts.append(Counter(sort for _, sort in failed))
        hits.append(Counter((host, sort) for job, sort in failed for host in job.hosts))
        for host, count in placed[position].items():
            if count < len(jobs):
                sets_of[host].append(position)

    def hand(at: int, host: str, sort: str | None) -> _Hand:
        return _Hand(len(like_sets[at]), sorts[at][sort], placed[at][host], hits[at][host, sort])

    return [
        _Test(host, sort, [hand(at, host, sort) for at in sets_of[host]])
        for host, sort in dict.fromkeys(pair for each in hits for pair in each)
        if sets_of[host]
    ]


def _chance(test: _Test) -> float:
    """Of so many failures on the host or more, if the host made no difference."""
    chances = {0: 1.0}
    for hand in test.hands:
        dealt, summed = _dealt(hand), defaultdict[int, float](float)
        for so_far, chance in chances.items():
            for more, its_chance in dealt.items():
                summed[so_far + more] += chance * its_chance
        chances = {count: chance for count, chance in summed.items() if chance > _NEGLIGIBLE}
    return sum(chance for count, chance in chances.items() if count >= test.failed)


def _dealt(hand: _Hand) -> dict[int, float]:
    """The hypergeometric distribution."""
    passes, all_ways = hand.jobs - hand.failures, _log_ways(hand.jobs, hand.on_host)
    possible = range(max(0, hand.on_host - passes), min(hand.on_host, hand.failures) + 1)
    return {
        count: math.exp(
            _log_ways(hand.failures, count) + _log_ways(passes, hand.on_host - count) - all_ways
        )
        for count in possible
    }


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
