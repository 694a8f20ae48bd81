"""What a ledger keeps on one feature, and how that becomes a day."""

import sys
from array import array
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate, compress
from operator import mul, sub

from bwhy_tools.facts.license_use import DAY, HOUR, Day, Figures, Request

MAX_REQUESTS = 500_000
LEAST_RHYTHM_SECONDS = 5
# Of one user on one host. More are a storm of attempts, and no jobs.
MAX_RETRYING = 64
_FIELDS = len(Request._fields)


@dataclass(slots=True)
class Wait:
    since: int
    counted: int  # the time up to which it is in `seconds`
    seats: int
    until: int | None = None  # when it counts as given up. None while it is queued
    denials: int = 0
    seconds: int = 0
    is_paused: bool = False  # the server has stopped, and its tool has not asked again yet
    pause: int = 0  # between its last two denials
    rhythm: int = 0  # that pause, once it has come twice in a row

    def is_due(self, now: int) -> bool:
        """An attempt that comes well before its time is another job's of that user and host."""
        return self.is_paused or now - self.counted >= 0.75 * self.rhythm

    def note_denial(self, now: int) -> None:
        pause = now - self.counted
        if not self.rhythm and pause >= LEAST_RHYTHM_SECONDS and abs(pause - self.pause) <= 1:
            self.rhythm = pause
        self.pause, self.denials = pause, self.denials + 1


def denied_wait(waits: list[Wait], now: int, seats: int) -> Wait:
    """Find which wait of one user on one host a denial continues, or add a new one."""
    retrying = [each for each in waits if each.denials]
    if due := [each for each in retrying if each.is_due(now)]:
        return min(due, key=lambda each: abs(now - each.counted - each.rhythm))
    if len(new := [each for each in retrying if each.denials == 1]) > 1:
        first, second = new[-2:]
        # Three newcomers at even steps are one tool that asks more often than the others.
        if (step := second.since - first.since) and abs(now - second.since - step) <= 1:
            waits.remove(second)
            first.denials, first.rhythm = 2, step
            return first
    if len(retrying) >= MAX_RETRYING:
        return retrying[-1]
    waits.append(wait := Wait(now, now, seats, rhythm=retrying[0].rhythm if retrying else 0))
    return wait


@dataclass(slots=True)
class Hold:
    since: int
    counted: int  # the time up to which its user has been charged
    seats: int
    log: str
    daemon: str
    wait: Wait | None = None


@dataclass(slots=True)
class Account:
    """One feature. Whatever is counted here has not yet been put into a `Day`."""

    daemon: str
    level: int = 0  # before the steps
    holds: dict[str, list[Hold]] = field(default_factory=dict)
    waits: dict[str, list[Wait]] = field(default_factory=dict)
    times: list[int] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    charged: dict[str, int] = field(default_factory=dict)
    checkouts: int = 0
    denials: int = 0
    true_denials: int = 0
    wait_seconds: int = 0
    issued: dict[str, int] = field(default_factory=dict)  # by log, where that tells

    def as_day(self, feature: str, since: int, until: int, issued: int | None) -> Day:
        users: dict[str, int] = {}
        for who, holds in self.holds.items():
            for hold in holds:
                seconds, hold.counted = (until - hold.counted) * hold.seats, until
                self.charged[who] = self.charged.get(who, 0) + seconds
        for who, seconds in self.charged.items():
            user = sys.intern(who.rpartition("@")[0])
            users[user] = users.get(user, 0) + seconds
        times = [since, *self.times]
        levels = list(accumulate(self.steps, initial=self.level))
        lengths = list(map(sub, [*self.times, until], times))
        issued = sum(self.issued.values()) or issued
        figures = Figures(
            self.checkouts,
            self.denials,
            self.true_denials,
            seat_seconds=sum(map(mul, levels, lengths)),
            full_seconds=sum(compress(lengths, map(issued.__le__, levels))) if issued else None,
            wait_seconds=self.wait_seconds,
        )
        return Day(feature, since // DAY, issued, figures, _peaks(times, levels, until), users)

    def carried_over(self) -> "Account":
        waits = {who: each for who, each in self.waits.items() if each}
        level = self.level + sum(self.steps)
        return Account(self.daemon, level, self.holds, waits, issued=self.issued)


def _peaks(times: list[int], levels: list[int], end: int) -> list[int]:
    """An hour in which nothing changes keeps the level that the hour before has left."""
    midnight, peaks, first = times[0] // DAY * DAY, [0] * 24, 0
    while first < len(times) and (hour := (times[first] - midnight) // HOUR) < 24:
        last = bisect_left(times, midnight + (hour + 1) * HOUR, first)
        peaks[hour] = max(levels[first and first - 1 : last])
        until = (
            (times[last] - midnight) // HOUR if last < len(times) else (end - midnight) // HOUR + 1
        )
        peaks[hour + 1 : until] = [levels[last - 1]] * (min(24, until) - hour - 1)
        first = last
    return peaks


class Requests:
    """The latest requests for each feature, packed."""

    def __init__(self) -> None:
        self._packed: dict[str, array[int]] = {}

    def add(self, feature: str, request: tuple[int, ...]) -> None:
        if feature not in self._packed:
            self._packed[feature] = array("I")
        self._packed[feature].extend(request)

    def trim(self, limit: int = MAX_REQUESTS) -> None:
        while sum(map(len, self._packed.values())) > limit * _FIELDS:
            longest = max(self._packed.values(), key=len)
            del longest[: (len(longest) // _FIELDS // 4 + 1) * _FIELDS]

    def features(self) -> list[str]:
        return list(self._packed)

    def latest(self, feature: str, limit: int = MAX_REQUESTS) -> list[Request]:
        numbers = iter(self._packed.get(feature, array("I"))[-limit * _FIELDS :])
        return list(map(Request._make, zip(*[numbers] * _FIELDS, strict=True)))
