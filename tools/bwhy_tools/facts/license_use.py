"""How licenses were used over time, and how a server answered one user.

A server's log has local times and no zone. So a time here is a `wall` time: the seconds from 1970
to what a clock on the wall showed, which makes a day `time // DAY`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import Text

HOUR, DAY = 3600, 24 * 3600


def wall(moment: datetime) -> int:
    return int(moment.replace(tzinfo=UTC).timestamp())


def from_wall(seconds: int, zone: tzinfo | None) -> datetime:
    """No zone means this machine's."""
    shown = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=zone)
    return shown if zone else shown.astimezone()


class Source(StrEnum):
    LOG = "log"
    SAMPLES = "samples"


class Figures(NamedTuple):
    """What adds up over time. None: the source cannot tell."""

    checkouts: int | None = None
    denials: int | None = None
    true_denials: int | None = None
    seat_seconds: int | None = None
    idle_seconds: int | None = None
    full_seconds: int | None = None
    wait_seconds: int | None = None

    def plus(self, other: "Figures") -> "Figures":
        pairs = zip(self, other, strict=True)
        return Figures(*(a if b is None else (a or 0) + b for a, b in pairs))


class Day(NamedTuple):
    """One feature on one day, or on a part of it."""

    feature: str
    day: int
    issued: int | None
    figures: Figures
    peaks: list[int]  # the most seats in use, in each of its hours
    users: Mapping[str, int]  # seat-seconds
    idle_users: Mapping[str, int] = MappingProxyType({})


# How a request ended. One that fell back took another feature instead.
GAVE_UP, SERVED, FELL_BACK, STILL_WAITS = range(4)


class Request(NamedTuple):
    asked: int
    waited: int
    held: int  # 0 unless it was served
    seats: int
    retry: int  # the seconds between its attempts. 0 if it queued, or never had to wait
    ending: int
    idle: int = 0  # the part of `held` in which its job was known to be idle


@dataclass
class Total:
    """One feature over a period."""

    issued: int | None = None  # on the latest day that tells
    peak: int = 0
    figures: Figures = field(default_factory=Figures)
    users: dict[str, int] = field(default_factory=dict)
    idle_users: dict[str, int] = field(default_factory=dict)

    @property
    def rank(self) -> tuple[int, int, int]:
        """What people waited for most comes first."""
        figures = self.figures
        return (
            -(figures.wait_seconds or 0),
            -(figures.true_denials or 0),
            -(figures.seat_seconds or 0),
        )

    def add(self, day: Day) -> None:
        self.issued = day.issued or self.issued
        self.peak = max(self.peak, *day.peaks)
        self.figures = self.figures.plus(day.figures)
        for user, seconds in day.users.items():
            self.users[user] = self.users.get(user, 0) + seconds


Span = tuple[int, int]


@dataclass
class Record:
    """All that one source has on a period."""

    totals: dict[str, Total] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)  # the times that it covers

    @cached_property
    def seconds(self) -> int:
        return sum(last - first for first, last in self.spans)


class Outcome(NamedTuple):
    seats: int
    wait_seconds: int
    turned_away: int


class Replayed(NamedTuple):
    """The latest requests for a feature, played again."""

    requests: int
    since: int
    recorded: Outcome
    outcomes: list[Outcome]  # by the number of seats, which includes today's
    without_idle_time: Outcome | None


@dataclass
class Use:
    """All that the logs and the samples tell of a period. A recording keeps it."""

    log: Record = field(default_factory=Record)
    samples: Record = field(default_factory=Record)
    unanswered: list[Span] = field(default_factory=list)  # when samples lacked some server
    watched: list[str] | None = None  # the features that any sample has seen, if that is known
    vendors: dict[str, str] = field(default_factory=dict)  # of the features that the logs name
    unsupported: dict[str, int] = field(default_factory=dict)
    replays: dict[str, Replayed] = field(default_factory=dict)
    peaks: dict[str, dict[int, list[int]]] = field(default_factory=dict)  # by feature and day
    notes: list[Text] = field(default_factory=list)

    def is_logged(self, feature: str) -> bool:
        return feature in self.vendors or feature in self.log.totals

    def total_of(self, feature: str) -> Total:
        return self.record_of(feature).totals.get(feature) or Total()

    def source_of(self, feature: str) -> Source:
        """A log is exact, so it is used unless the samples cover clearly more of the period."""
        covers_enough = self.log.seconds + HOUR >= 0.9 * self.samples.seconds
        is_best = covers_enough or feature not in self.samples.totals
        return Source.LOG if self.is_logged(feature) and is_best else Source.SAMPLES

    def record_of(self, feature: str) -> Record:
        return self.log if self.source_of(feature) is Source.LOG else self.samples


class Reason(StrEnum):
    """Why a server denied a request."""

    SEATS = "seats"
    MAX = "max"
    EXCLUDED = "excluded"
    NOT_INCLUDED = "not-included"
    NOT_SERVED = "not-served"  # expired, or only in an older version
    ABSENT = "absent"  # from that server. A tool goes on to the next in its path
    OTHER = "other"

    @property
    def is_a_shortage(self) -> bool:
        return self in (Reason.SEATS, Reason.MAX)


class Denial(NamedTuple):
    """One user's run of denials of one feature on one host. A recording keeps it by position."""

    feature: str
    host: str
    vendor: str
    reason: Reason
    line: str  # of the last attempt
    log: str
    first: datetime
    last: datetime
    times: int  # the denials of one second are one attempt
    granted: datetime | None = None  # when a checkout ended it
    is_a_fallback: bool = False  # that checkout was of another feature
    outlived_the_job: bool = False

    @property
    def pause(self) -> timedelta:
        return (self.last - self.first) / max(1, self.times - 1)


class Refusals(NamedTuple):
    denials: tuple[Denial, ...] = ()
    gaps: tuple[Gap, ...] = ()
