"""How long the recorded requests would have waited with another number of seats."""

from bisect import bisect
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import accumulate, cycle, pairwise
from math import ceil, inf
from statistics import median_low
from typing import NamedTuple

from bwhy_tools.facts.license_use import (
    FELL_BACK,
    GAVE_UP,
    SERVED,
    Outcome,
    Replayed,
    Request,
    Span,
)

# Beyond this many attempts for each request the backlog is long, and then the order hardly matters.
MAX_ATTEMPTS = 12


class _Demand(NamedTuple):
    asked: int
    held: int
    seats: int
    retry: int
    patience: float
    has_a_fallback: bool


def replayed(requests: Sequence[Request], seats: int, spans: Sequence[Span]) -> Replayed:
    """Try a tenth fewer, a tenth, a quarter and a half more, and no idle holders."""
    since, requests = min(each.asked for each in requests), _without_holes(requests, spans)
    end = spans[0][0] + sum(last - first for first, last in spans)
    step, replay = ceil(seats / 10), Replay(requests, end)
    more = {step, max(2 * step, ceil(seats / 4)), max(3 * step, ceil(seats / 2))}
    counts = sorted(seats + change for change in {-step, 0, *more} if seats + change)
    has_idle = any(each.idle for each in requests)
    given_up = sum(each.ending == GAVE_UP for each in requests)
    return Replayed(
        len(requests),
        since,
        Outcome(seats, sum(each.waited for each in requests), given_up),
        list(map(replay.with_seats, counts)),
        Replay(requests, end, without_idle_time=True).with_seats(seats) if has_idle else None,
    )


def _without_holes(requests: Sequence[Request], spans: Sequence[Span]) -> Sequence[Request]:
    """No seat serves anybody while its server is down, so a backlog outlasts that time."""
    starts = [first for first, _ in spans[1:]]
    lost = [0, *accumulate(one[0] - other[1] for other, one in pairwise(spans))]
    return [Request(x.asked - lost[bisect(starts, x.asked)], *x[1:]) for x in requests]


class Replay:
    def __init__(self, requests: Sequence[Request], end: int, without_idle_time: bool = False):
        """A request that was not served would have held its seats as long as is usual.

        Of one that was served at once, nobody knows what it would have done at a denial. So these
        act, in turn, as those did that met one.
        """
        usual_hold = median_low([each.held for each in requests if each.ending == SERVED] or [0])
        tried = [each for each in requests if each.waited or each.ending != SERVED]
        models = cycle(tried)
        self._retry = median_low([each.retry for each in requests if each.waited] or [0])
        self._demand, self._end = [], end
        # Those of one second keep their order, or the shortest would always go first.
        for each in sorted(requests, key=lambda each: (each.asked, each.waited)):
            is_served = each.ending == SERVED
            model = next(models, each) if is_served and not each.waited else each
            held = each.held - each.idle * without_idle_time if is_served else usual_hold
            patience = model.waited if model.ending in (GAVE_UP, FELL_BACK) else inf
            retry, has_a_fallback = model.retry or self._retry, model.ending == FELL_BACK
            self._demand.append(
                _Demand(each.asked, held, each.seats, retry, patience, has_a_fallback)
            )

    def with_seats(self, seats: int) -> Outcome:
        return (self._retry and self._by_retrying(seats)) or self._in_a_queue(seats)

    def _waited(self, asked: int, until: int) -> int:
        """As in the record, only the waiting within the period counts."""
        return max(0, min(until, self._end) - asked)

    def _in_a_queue(self, total: int) -> Outcome:
        """First come, first served."""
        free, waited, turned_away, now = total, 0, 0, 0
        ends: list[tuple[int, int]] = []
        for asked, held, seats, _, patience, has_a_fallback in self._demand:
            if seats > total:
                turned_away += 1
                continue
            now = max(now, asked)
            while ends and (ends[0][0] <= now or (free < seats and ends[0][0] - asked <= patience)):
                end, returned = heappop(ends)
                now, free = max(now, end), free + returned
            if free < seats or now - asked > patience:
                waited += int(patience)
                turned_away += not has_a_fallback
            else:
                waited, free = waited + self._waited(asked, now), free - seats
                heappush(ends, (now + held, seats))
        return Outcome(total, waited, turned_away)

    def _by_retrying(self, total: int) -> Outcome | None:
        """Each tool asks again at its own interval. None: that takes too many attempts."""
        attempts = [(x.asked, turn, x) for turn, x in enumerate(self._demand) if x.seats <= total]
        free, waited, turned_away = total, 0, len(self._demand) - len(attempts)
        ends: list[tuple[int, int]] = []
        for _ in range(MAX_ATTEMPTS * len(attempts) + 100_000):
            if not attempts:
                return Outcome(total, waited, turned_away)
            now, turn, each = heappop(attempts)
            while ends and ends[0][0] <= now:
                free += heappop(ends)[1]
            if now - each.asked > each.patience:
                waited += int(each.patience)
                turned_away += not each.has_a_fallback
            elif each.seats <= free:
                waited, free = waited + self._waited(each.asked, now), free - each.seats
                heappush(ends, (now + each.held, each.seats))
            else:
                # No attempt can succeed before the next seat comes free.
                later = now + ceil((ends[0][0] - now) / each.retry) * each.retry
                heappush(attempts, (later, turn, each))
        return None


def with_idle_times(requests: Sequence[Request], sampled: Sequence[Request]) -> list[Request]:
    """A log cannot tell who was idle. The samples can, and know a checkout by its minute."""
    found = list(requests)
    by_minute: dict[int, list[int]] = {}
    for position, each in enumerate(found):
        by_minute.setdefault((each.asked + each.waited) // 60, []).append(position)
    for seen in (each for each in sampled if each.idle):
        alike = by_minute.get((seen.asked + seen.waited) // 60, [])
        if fitting := [at for at in alike if found[at].held >= seen.idle]:
            position = min(fitting, key=lambda at: abs(found[at].held - seen.held))
            found[position] = found[position]._replace(idle=seen.idle)
            alike.remove(position)
    return found
